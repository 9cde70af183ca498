//! Running a queue to its end under its limits, which `run`, `land` and `resume` share.

use std::io::{IsTerminal, Write};
use std::num::NonZeroU8;
use std::process::{Command, ExitCode, Stdio};

use alp_gate::Gate;
use alp_model::Time;
use alp_model::cost::Dollars;
use alp_model::queue::Queue;
use alp_queue::{Intake, News};
use alp_report::queue::Status;
use anyhow::{Context, Result};

use super::planning::{Base, Target, USUAL_JOBS};
use super::status;
use crate::output;
use crate::shared::background::{BackgroundFlags, leave_caller};
use crate::shared::goal::GoalFlags;
use crate::shared::pool::{PoolFlag, on_pool};

#[derive(clap::Args)]
pub struct Running {
    /// How many workers at once [default: 4, or the pool's slots]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroU8>,
    /// The most that the queue may cost, in dollars [default: 100]
    #[arg(long, value_name = "N")]
    pub max_usd: Option<Dollars>,
    /// Start nothing new after this: 07:00, 8h, or a date and time [default: 12h]
    #[arg(long, value_name = "TIME", value_parser = super::until::parse)]
    pub until: Option<Time>,
    /// Build the branch again whenever the branch that you started from moves
    #[arg(long)]
    pub follow_main: bool,
    #[command(flatten)]
    pub pool: PoolFlag,
    #[command(flatten)]
    pub background: BackgroundFlags,
    /// Print the status as JSON, and nothing else on stdout
    #[arg(long)]
    pub json: bool,
}

impl Running {
    pub fn begin(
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

    pub fn follow(&self, gate: Gate, queue: &Queue) -> Result<ExitCode> {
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
