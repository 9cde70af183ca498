//! `alp dispatch`, which also answers to `ccs-dispatch`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use alp_engine::{Ending, Progress};
use alp_gate::DispatchRequest;
use alp_model::gate::Outcome;
use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_settings::task::Agent;
use anyhow::Result;

use crate::output;
use crate::shared::interrupt::Interrupt;

/// Have a confined agent do a task in this directory, with no criteria; the result is unverified
///
/// Prints the agent's answer. Exits 0 if it ran to its end, which says nothing about the work, and else 1.
#[derive(clap::Args)]
pub struct Args {
    /// What the agent is to do
    task: String,
    /// claude, codex, gemini, opencode, grok, or an installed adapter
    #[arg(
        long,
        visible_alias = "cli",
        value_name = "NAME",
        default_value = "claude"
    )]
    executor: String,
    /// By default the CLI's own
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Where it works, and all that it may write
    #[arg(long, value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// Its time limit; 0 is none
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    timeout: u32,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    alp_settings::trust::refuse_inside_sandbox()?;
    if args.task.trim().is_empty() {
        return Err(Error::new(Code::Usage, "the task is blank")
            .hint("say what the agent is to do")
            .into());
    }
    let request = DispatchRequest {
        task: &args.task,
        agent: Agent {
            executor: args.executor,
            model: args.model,
            ..Agent::default()
        },
        directory: &env.cwd.join(args.project),
        timeout: (args.timeout > 0).then(|| Duration::from_secs(args.timeout.into())),
    };
    let interrupt = Interrupt::catch()?;
    let (id, run) = alp_gate::dispatch(
        env,
        &super::open_runs(env)?,
        request,
        &interrupt.stop,
        &mut |progress| {
            if let Progress::Warning(text) = progress {
                output::warning(text);
            }
        },
    )?;
    output::page(alp_model::redact(&run.answer))?;
    run.agent_details.rescued.iter().for_each(output::warning);
    let errors = run.error.iter().map(|error| {
        format!(
            "the agent could not run ({}): {}",
            error.code, error.message
        )
    });
    let problems = Vec::from_iter(
        errors
            .chain(run.violations.iter().map(ToString::to_string))
            .chain(
                run.agent_details
                    .stopped_by
                    .map(|limit| format!("the agent {}", limit.reached())),
            ),
    );
    problems.iter().cloned().for_each(output::warning);
    let logs = id
        .map(|id| format!("; `alp delegation logs {id}` shows its steps"))
        .unwrap_or_default();
    output::note(format!(
        "outcome: unverified, as nothing checked this work (exit {}, cost {}){logs}",
        run.ending.exit_code(),
        run.agent_details.cost()
    ));
    Ok(match run.ending {
        Ending::Stopped => interrupt.exit_code(Outcome::Cancelled),
        ending => u8::from(ending != Ending::Exited(0) || !problems.is_empty()).into(),
    })
}
