//! The three ways to start a queue: `run`, `land` and `resume`.

use std::path::PathBuf;
use std::process::ExitCode;

use alp_gate::Gate;
use alp_model::backlog::Source;
use alp_model::{Code, Error};
use alp_queue::Intake;
use alp_settings::Environment;
use anyhow::Result;

use super::in_session::{Call, ask};
use super::planning::{Base, Target};
use super::running::Running;
use super::sources::Sources;
use super::{QueueName, status};
use crate::shared::goal::GoalFlags;
use crate::shared::interrupt::Interrupt;
use crate::shared::pool::on_pool;

/// Work on tasks side by side, each in a workspace of its own, and land those that are accepted
///
/// Before the branch moves, the merged tree must pass the task's criteria and the commands of every
/// task that the branch has. `--check` and `--require-proof` are asked of every task; the other flags of `alp do` are for
/// a checklist's items. It first tries each agent, and runs the checks that tasks share on the base.
/// Exits 0 if all landed, else 10, and 2 if nothing could start.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    base: Base,
    #[command(flatten)]
    flags: GoalFlags,
    #[command(flatten)]
    running: Running,
}

/// Go on with a queue: with what was cut off, and with what a person has mended or accepted since
#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    name: QueueName,
    #[command(flatten)]
    running: Running,
}

/// Judge the bundles of `alp gate export` again, and land them through the merge queue
///
/// No worker runs. Exits as `alp queue run` does.
#[derive(clap::Args)]
pub struct Land {
    #[arg(required = true, value_name = "FILE", help = "The bundles")]
    files: Vec<PathBuf>,
    /// A command that every bundle must pass besides the criteria that it brings
    #[arg(long, value_name = "CMD")]
    check: Vec<String>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    running: Running,
}

pub fn run(args: Args, gate: Gate) -> Result<ExitCode> {
    let intake = Intake {
        gate,
        sources: &args.sources.list(),
        are_bundles: false,
        goal_task: &|| args.flags.item(gate.env),
    };
    args.running
        .begin(&intake, &args.target, Some(&args.base), &args.flags)
}

pub fn in_session(
    Args {
        sources,
        target,
        base,
        flags,
        running,
    }: &Args,
    env: &Environment,
) -> Result<ExitCode> {
    // Name every flag, so that a new one does not compile until it is passed on or refused here.
    let Target { into, no_sandbox } = target;
    let Base { known_failures } = *base;
    let Running {
        jobs,
        max_usd,
        until,
        follow_main,
        pool,
        background,
        json,
    } = running;
    let is_plain = into.is_none()
        && !no_sandbox
        && jobs.is_none()
        && !follow_main
        && pool.on.is_none()
        && !background.must_detach();
    let refusal = Error::new(
        Code::GateNotInSession,
        "--into, --no-sandbox, --jobs, --follow-main, --on and --background are not available inside a session",
    );
    anyhow::ensure!(
        is_plain,
        refusal.hint("drop them, or run the queue from a plain terminal")
    );
    let backlog = alp_queue::Backlog::read(
        env,
        &sources.list(),
        &|| flags.item(env),
        flags.checks(),
        None,
        &[],
    )?;
    let call = Call::RunQueue {
        backlog: Box::new(backlog),
        checks: flags.checks().to_vec(),
        cwd: env.cwd.clone(),
        max_usd: *max_usd,
        until: *until,
        require_proof: flags.require_proof,
        known_failures,
    };
    status::print(&ask(call, &Interrupt::catch()?.stop)?, *json)
}

pub fn land(args: Land, gate: Gate) -> Result<ExitCode> {
    let intake = Intake {
        gate,
        sources: &Vec::from_iter(args.files.into_iter().map(Source::Path)),
        are_bundles: true,
        goal_task: &|| Ok(serde_json::Value::Null),
    };
    args.running.begin(
        &intake,
        &args.target,
        None,
        &GoalFlags::checking(args.check),
    )
}

pub fn resume(args: Resume, gate: Gate) -> Result<ExitCode> {
    let queue = args.name.find(gate.env, gate.runs)?;
    if args.running.background.must_detach() {
        args.running.background.detach()
    } else {
        let pool = args.running.pool.on.as_deref().or(queue.pool.as_deref());
        on_pool(gate, pool, |gate| args.running.follow(gate, &queue))
    }
}
