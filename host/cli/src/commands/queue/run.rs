use std::io::{IsTerminal, Write};
use std::num::NonZeroU8;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use alp_gate::{Event, Gate};
use alp_model::backlog::Source;
use alp_model::cost::Dollars;
use alp_model::queue::Queue;
use alp_model::{Code, Error, Time};
use alp_queue::{Intake, News};
use alp_report::queue::Status;
use alp_settings::Environment;
use anyhow::{Context, Result};

use super::in_session::{Call, ask};
use super::sources::Sources;
use super::{QueueName, status};
use crate::output;
use crate::shared::background::{BackgroundFlags, leave_caller};
use crate::shared::goal::GoalFlags;
use crate::shared::interrupt::Interrupt;
use crate::shared::pool::{PoolFlag, on_pool};

const USUAL_JOBS: usize = 4;

#[derive(clap::Args)]
struct Running {
    /// How many workers at once [default: 4, or the pool's slots]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroU8>,
    /// The most that the queue may cost, in dollars [default: 100]
    #[arg(long, value_name = "N")]
    max_usd: Option<Dollars>,
    /// Start nothing new after this: 07:00, 8h, or a date and time [default: 12h]
    #[arg(long, value_name = "TIME", value_parser = super::until::parse)]
    until: Option<Time>,
    /// Build the branch again whenever the branch that you started from moves
    #[arg(long)]
    follow_main: bool,
    #[command(flatten)]
    pool: PoolFlag,
    #[command(flatten)]
    background: BackgroundFlags,
    /// Print the status as JSON, and nothing else on stdout
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Target {
    /// The branch that work lands on, which must not be checked out [default: a new one, alp/<queue>]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Run workers and checks unconfined, for a CI container that cannot have a sandbox
    #[arg(long)]
    no_sandbox: bool,
}

#[derive(clap::Args)]
pub struct Base {
    /// Take the tests that fail on the base as they are, and demand that no other fails
    #[arg(long)]
    known_failures: bool,
}

impl Base {
    pub fn look(&self, gate: Gate, plan: &mut alp_queue::PlannedQueue) -> Result<()> {
        plan.look_before_spending(gate, self.known_failures, &|event| match event {
            Event::Warning(text) => output::warning(text),
            _ if !std::io::stderr().is_terminal() => {}
            Event::Installing { command } => output::note(format!("installing: {command}")),
            Event::CriterionStarted { id } => output::note(format!(
                "trying your code as it is, before any work starts: {id}"
            )),
            _ => {}
        })
    }
}

impl Target {
    pub fn plan(&self, intake: &Intake, flags: &GoalFlags) -> Result<alp_queue::PlannedQueue> {
        flags.check_agents(intake.gate.env)?;
        let plan = intake.plan(
            Queue {
                checks: flags.checks().to_vec(),
                jobs: USUAL_JOBS,
                ..intake.blank(self.into.as_deref(), self.no_sandbox)?
            },
            &[],
        )?;
        plan.warnings.iter().for_each(output::warning);
        plan.refuse_empty()?;
        if flags.has_more_than_checks() && plan.tasks.iter().any(|(_, task)| task.origin.is_none())
        {
            output::warning(
                "task files get only --check and --require-proof, and no flag for the agent, the paths, the time or the review; set those in the files",
            );
        }
        Ok(plan)
    }
}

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
    let is_plain = target.into.is_none()
        && !target.no_sandbox
        && running.jobs.is_none()
        && !running.follow_main
        && running.pool.on.is_none()
        && !running.background.must_detach();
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
        max_usd: running.max_usd,
        until: running.until,
        require_proof: flags.require_proof,
        known_failures: base.known_failures,
    };
    status::print(&ask(call, &Interrupt::catch()?.stop)?, running.json)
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

impl Running {
    fn begin(
        &self,
        intake: &Intake,
        target: &Target,
        base: Option<&Base>,
        flags: &GoalFlags,
    ) -> Result<ExitCode> {
        if self.background.must_detach() {
            return self.background.detach();
        }
        on_pool(intake.gate, self.pool.on.as_deref(), |gate| {
            let mut plan = target.plan(&Intake { gate, ..*intake }, flags)?;
            plan.queue.require_proof = flags.require_proof;
            base.map(|base| base.look(gate, &mut plan)).transpose()?;
            // Set the limits before the queue is stored, so that they also apply if it is killed and resumed.
            self.set_limits(gate, &mut plan.queue);
            plan.create(&gate.runs.store)?;
            let queue = plan.queue.clone();
            drop(plan);
            self.follow(gate, &queue)
        })
    }

    fn set_limits(&self, gate: Gate, queue: &mut Queue) {
        if self.pool.on.is_some() {
            let engine = gate.launcher.engine(&gate.env.cwd).ok();
            let pool = engine.as_ref().and_then(|engine| engine.pool.as_ref());
            queue.pool = pool.map(|pool| pool.name.clone());
            queue.jobs = pool.map_or(USUAL_JOBS, |pool| pool.slots());
        }
        queue.follows_base |= self.follow_main;
        queue.jobs = self.jobs.map_or(queue.jobs, |jobs| jobs.get().into());
        queue.max_usd = self.max_usd.or(queue.max_usd);
        queue.until = self
            .until
            .or(queue.until.filter(|until| alp_store::now() < *until));
    }

    fn follow(&self, gate: Gate, queue: &Queue) -> Result<ExitCode> {
        let is_detached = self.background.detached;
        is_detached.then(rustix::process::setsid).transpose()?;
        let shows_steps =
            std::io::stderr().is_terminal() || self.background.progress || is_detached;
        let announce = |queue: &Queue| {
            match (self.json, is_detached) {
                (false, _) => output::line(format!(
                    "queue: {}  ·  lands on {}",
                    queue.name,
                    queue.branch_name()
                ))?,
                (true, true) => output::json(&super::read(gate.env, gate.runs, queue)?.json())?,
                (true, false) => {}
            }
            if let Some((max_usd, until)) = queue.max_usd.zip(queue.until) {
                output::note(format!(
                    "limits: {max_usd} (--max-usd), and nothing starts after {} (--until)",
                    alp_gate::clock(until)
                ));
            }
            is_detached.then(|| leave_caller(&queue.dir)).transpose()
        };
        let worked =
            alp_queue::run(
                gate,
                queue,
                |queue| self.set_limits(gate, queue),
                &|news| match news {
                    News::Begun(queue) => announce(queue).err().iter().for_each(output::error),
                    News::Changed(item) if shows_steps => {
                        output::note(alp_report::queue::line(item))
                    }
                    News::Changed(_) => {}
                    News::Warning(text) => output::warning(text),
                },
            );
        let status = super::read(gate.env, gate.runs, queue)?;
        if !status.is_live {
            super::report::write(&status, None)
                .and_then(|_| tell_the_user(gate, &status))
                .unwrap_or_else(|error| output::warning(format!("{error:#}")));
        }
        worked.and_then(|()| status::print(&status, self.json))
    }
}

/// Runs the machine's `queue.onEnd`.
fn tell_the_user(gate: Gate, status: &Status) -> Result<()> {
    let Some(script) = gate
        .launcher
        .engine(&status.queue.top)?
        .settings
        .on_queue_end
        .clone()
    else {
        return Ok(());
    };
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", &script])
        .env("ALP_QUEUE", &status.queue.name)
        .env("ALP_QUEUE_SUMMARY", status.summary())
        .env(
            "ALP_QUEUE_REPORT",
            status.queue.dir.join(super::report::FILE),
        );
    let mut child = shell
        .stdin(Stdio::piped())
        .stdout(std::io::stderr())
        .spawn()?;
    // Ignore a write error: the script need not read its stdin.
    let _ = child
        .stdin
        .take()
        .context("the shell has no stdin")?
        .write_all(status.json().to_string().as_bytes());
    let ended = child.wait()?;
    anyhow::ensure!(ended.success(), "queue.onEnd failed: {ended}");
    Ok(())
}
