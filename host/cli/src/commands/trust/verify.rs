use std::process::ExitCode;

use alp_settings::trust::{TASK_DEFAULTS, Trust, VERIFY, defaults_digest, verify_digest};
use alp_settings::{Environment, Settings};
use anyhow::Result;

use crate::output;
use crate::shared::confirm;
use crate::shared::project::ProjectArg;

/// Approve the project's verify commands and task defaults, so that alp may use them
///
/// Prints each command and asks for `yes` on a terminal. Any edit to the commands voids the
/// approval. Exits 1 if it is refused, or if the project declares no command.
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
        let state = if trust.revoke(VERIFY)? | trust.revoke(TASK_DEFAULTS)? {
            "are no longer"
        } else {
            "were not"
        };
        output::line(format!("The verify commands of {root} {state} trusted."))?;
        return Ok(ExitCode::SUCCESS);
    }
    let settings = Settings::load(env, &home, &project)?;
    let (commands, has_defaults) = (&settings.verify, settings.project != Default::default());
    if commands.is_empty() && !has_defaults {
        output::note(format!(
            "{root} declares no verify command. `alp init` writes one."
        ));
        return Ok(ExitCode::FAILURE);
    }
    let digest = verify_digest(commands);
    output::line(format!(
        "Verify commands of {root} ({}):",
        trust.state(VERIFY, &digest)
    ))?;
    for command in commands {
        let (id, cwd, limit) = (&command.id, &command.cwd, command.timeout_ms);
        output::line(format!("\nverify:{id}  ·  in {cwd:?}  ·  up to {limit} ms"))?;
        output::page(confirm::quoted(&command.run))?;
    }
    if has_defaults {
        output::line(format!(
            "\ntaskDefaults, plugins and toolchain ({})",
            trust.state(TASK_DEFAULTS, &defaults_digest(&settings))
        ))?;
        output::page(confirm::quoted(&settings.project.to_text()))?;
    }
    if !confirm::ask("alp will run these, in a sandbox, to check an agent's work.")? {
        return Ok(ExitCode::FAILURE);
    }
    trust.grant(VERIFY, &digest)?;
    trust.grant(TASK_DEFAULTS, &defaults_digest(&settings))?;
    output::line("Trusted, until one of them changes.")?;
    Ok(ExitCode::SUCCESS)
}
