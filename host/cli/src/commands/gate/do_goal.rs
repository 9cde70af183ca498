//! `alp do`.

use std::io::IsTerminal;
use std::process::ExitCode;

use alp_gate::{Call, Request, Target};
use alp_model::gate::Outcome;
use alp_model::run::Run;
use alp_model::{Code, Error};
use alp_queue::id_for;
use alp_settings::Environment;
use anyhow::Result;

use super::ask::{ask_on, open_runs};
use super::ending::ReportFlags;
use super::progress::Progress;
use crate::output;
use crate::shared::background::BackgroundFlags;
use crate::shared::goal::GoalFlags;
use crate::shared::interrupt::Interrupt;
use crate::shared::pool::PoolFlag;

/// Have an agent reach a goal in a workspace of its own, and accept that only if the checks pass
///
/// Your checkout stays as it is until you apply the work. Exits as `alp gate run` does.
#[derive(clap::Args)]
pub struct Args {
    /// What the agent is to do
    goal: String,
    #[command(flatten)]
    flags: GoalFlags,
    /// Commit accepted work on the current branch
    #[arg(long)]
    commit: bool,
    /// Run the worker and the checks unconfined, for a CI container that cannot have a sandbox
    #[arg(long)]
    no_sandbox: bool,
    /// Stop once the run has cost this many dollars
    #[arg(long, value_name = "N")]
    max_usd: Option<alp_model::cost::Dollars>,
    #[command(flatten)]
    pool: PoolFlag,
    #[command(flatten)]
    background: BackgroundFlags,
    #[command(flatten)]
    reporting: ReportFlags,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    alp_settings::trust::refuse_inside_sandbox()?;
    if args.goal.trim().is_empty() {
        return Err(Error::new(Code::Usage, "the goal is blank")
            .hint("say what the agent is to do")
            .into());
    }
    let mut task = args.flags.task(env)?;
    if args.background.must_detach() {
        return args.background.detach();
    }
    task["id"] = id_for(&args.goal).into();
    task["goal"] = args.goal.into();
    let mut request = Request::of_text(env, "alp do", serde_json::to_string_pretty(&task)?)?;
    request.no_sandbox = args.no_sandbox;
    request.max_usd = args.max_usd;
    request.require_proof = args.flags.require_proof;
    request.is_goal = true;
    let interrupt = Interrupt::catch()?;
    let progress = Progress::new(&args.background, args.reporting.json)?;
    let run: Run = ask_on(
        env,
        args.pool.on.as_deref(),
        Call::Run(request),
        &interrupt.stop,
        &|event| progress.show(event),
    )?;
    drop(progress);
    let code = interrupt.exit_code(args.reporting.tell(&run, env)?);
    interrupt.release();
    let patch = alp_gate::patch(env, &run)?;
    let id = &run.chain_id;
    let is_accepted = run.outcome == Outcome::Accepted;
    if args.reporting.json {
        output::keep_stdout();
    }
    alp_report::diffstat(&patch)
        .iter()
        .try_for_each(output::line)?;
    if is_accepted && args.commit {
        return super::apply::apply(env, &open_runs(env)?, &run.dir, &Target::Commit);
    }
    output::line(match is_accepted {
        true => format!("next: alp gate apply {id} --commit"),
        false => format!("next: alp gate resume {id} --hint \"…\""),
    })?;
    let can_ask =
        std::io::stdin().is_terminal() && std::io::stderr().is_terminal() && !args.reporting.json;
    match can_ask && run.outcome != Outcome::Cancelled {
        true => offer(env, &run, &patch).map(|chosen| chosen.unwrap_or(code)),
        false => Ok(code),
    }
}

/// Asks the user what to do with the work. Returns the exit code of the apply, if they chose to apply or commit.
fn offer(env: &Environment, run: &Run, patch: &[u8]) -> Result<Option<ExitCode>> {
    let is_accepted = run.outcome == Outcome::Accepted;
    let apply = |target| super::apply::apply(env, &open_runs(env)?, &run.dir, &target).map(Some);
    loop {
        output::note(format!(
            "[s]how, {}[d]iscard, or Enter to leave it:",
            if is_accepted {
                "[a]pply, [c]ommit, "
            } else {
                ""
            }
        ));
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        match answer.trim() {
            "" => return Ok(None),
            "s" | "show" => super::diff::print(patch)?,
            "a" | "apply" if is_accepted => return apply(Target::Files),
            "c" | "commit" if is_accepted => return apply(Target::Commit),
            "d" | "discard" => {
                return super::discard::discard(env, &open_runs(env)?, &run.dir).map(|()| None);
            }
            _ => {}
        }
    }
}
