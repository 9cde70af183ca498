//! The flags that shape a queue before it starts, which `run`, `land` and `check` share.

use std::io::IsTerminal;

use alp_gate::{Event, Gate};
use alp_model::queue::Queue;
use alp_queue::Intake;
use anyhow::Result;

use crate::output;
use crate::shared::goal::GoalFlags;

pub const USUAL_JOBS: usize = 4;

#[derive(clap::Args)]
pub struct Target {
    /// The branch that work lands on, which must not be checked out [default: a new one, alp/<queue>]
    #[arg(long, value_name = "BRANCH")]
    pub into: Option<String>,
    /// Run workers and checks unconfined, for a CI container that cannot have a sandbox
    #[arg(long)]
    pub no_sandbox: bool,
}

#[derive(clap::Args)]
pub struct Base {
    /// Take the tests that fail on the base as they are, and demand that no other fails
    #[arg(long)]
    pub known_failures: bool,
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
