use std::process::ExitCode;

use alp_engine::Engine;
use alp_settings::trust::{HOOK, TASK_DEFAULTS, Trust, VERIFY, defaults_digest, verify_digest};
use alp_settings::{Environment, Settings};
use alp_workspace::Hook;
use anyhow::Result;

use crate::output;
use crate::shared::confirm;
use crate::shared::project::ProjectArg;

/// Approve the project's verify commands, task defaults and pre-commit hook, so that alp may use them
///
/// Prints each command and asks for `yes` on a terminal. Any edit to the commands voids the
/// approval. A hook gets a question of its own. Exits 1 if it is refused, or if there is nothing to approve.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// Take the approval back
    #[arg(long)]
    revoke: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (home, project) = args.project.open(env)?;
    let trust = Trust::open(&home, &project);
    let root = project.root.display();
    if args.revoke {
        let state = if trust.revoke(VERIFY)? | trust.revoke(TASK_DEFAULTS)? | trust.revoke(HOOK)? {
            "are no longer"
        } else {
            "were not"
        };
        output::line(format!("The verify commands of {root} {state} trusted."))?;
        return Ok(ExitCode::SUCCESS);
    }
    let settings = Settings::load(env, &home, &project)?;
    let declares = !settings.verify.is_empty() || settings.project != Default::default();
    let engine = Engine::open(env, &project.root)?;
    let checkout = engine.checkout(&project.root, true).ok().flatten();
    let hook = checkout.and_then(|checkout| checkout.pre_commit_hook());
    if !declares && hook.is_none() {
        output::note(format!(
            "{root} declares no verify command. `alp init` writes one."
        ));
        return Ok(ExitCode::FAILURE);
    }
    let mut is_granted = false;
    if declares {
        if !ask_for_commands(&trust, &settings, &root)? {
            return Ok(ExitCode::FAILURE);
        }
        is_granted = true;
    }
    if let Some(hook) = hook {
        is_granted |= ask_for_hook(&trust, &hook)?;
    }
    Ok(if is_granted {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn ask_for_hook(trust: &Trust, hook: &Hook) -> Result<bool> {
    let path = &hook.path;
    let digest = hook.digest();
    output::line(format!(
        "\nThe hook {path:?} ({}):",
        trust.state(HOOK, &digest)
    ))?;
    output::page(confirm::quoted(&String::from_utf8_lossy(&hook.script)))?;
    let agreed = confirm::ask("alp will run this hook, in a sandbox, before each verdict.")?;
    if agreed {
        trust.grant(HOOK, &digest)?;
        output::line("The hook is trusted, until it changes.")?;
    }
    Ok(agreed)
}

fn ask_for_commands(
    trust: &Trust,
    settings: &Settings,
    root: &impl std::fmt::Display,
) -> Result<bool> {
    let commands = &settings.verify;
    let has_defaults = settings.project != Default::default();
    let digest = verify_digest(commands);
    output::line(format!(
        "Verify commands of {root} ({}):",
        trust.state(VERIFY, &digest)
    ))?;
    for command in commands {
        let id = &command.id;
        let cwd = &command.cwd;
        let limit = command.timeout_ms;
        output::line(format!("\nverify:{id}  ·  in {cwd:?}  ·  up to {limit} ms"))?;
        output::page(confirm::quoted(&command.run))?;
    }
    if has_defaults {
        output::line(format!(
            "\ntaskDefaults, plugins and toolchain ({})",
            trust.state(TASK_DEFAULTS, &defaults_digest(settings))
        ))?;
        output::page(confirm::quoted(&settings.project.to_text()))?;
    }
    if !confirm::ask("alp will run these, in a sandbox, to check an agent's work.")? {
        return Ok(false);
    }
    trust.grant(VERIFY, &digest)?;
    trust.grant(TASK_DEFAULTS, &defaults_digest(settings))?;
    output::line("Trusted, until one of them changes.")?;
    Ok(true)
}
