//! What evaluators were shown of an attempt, for a later process.

use std::path::Path;

use alp_engine::RecordedFacts;
use alp_model::{Code, Error};
use alp_plugins::contract::{Check, CheckOutcome};
use alp_settings::Environment;
use anyhow::Result;

use super::{
    AttemptSummary, CHANGES, CRITERIA, CriterionFile, Runs, attempt_directories, read_json,
};

/// `name` is an attempt's directory, or a hop's directory or a run, meaning its last attempt.
pub fn attempt_facts(env: &Environment, name: &Path) -> Result<RecordedFacts> {
    let named = env.cwd.join(name);
    let last_of = |hop: &Path| attempt_directories(hop).pop().map(|(_, dir)| dir);
    let dir = match last_of(&named) {
        Some(dir) => Some(dir),
        None if named.join(CRITERIA).is_dir() => Some(named),
        None => Runs::open(env)?
            .find(name)?
            .summary()?
            .hops
            .iter()
            .rev()
            .find_map(|hop| last_of(&hop.dir)),
    };
    let dir = dir.ok_or_else(|| {
        Error::new(
            Code::RunNotFound,
            format!("{} holds no attempt", name.display()),
        )
        .hint("name a run in which a worker ran")
    })?;
    Ok(RecordedFacts {
        changes: read_json(&dir.join(CHANGES))?,
        checks: AttemptSummary::read(0, dir, &[])?
            .criteria
            .iter()
            .filter_map(CriterionFile::as_check)
            .collect(),
    })
}

impl CriterionFile {
    fn as_check(&self) -> Option<Check> {
        let outcome = match self.exit_code {
            _ if self.timed_out => CheckOutcome::TimedOut,
            Some(code) => CheckOutcome::Exited(code),
            None => CheckOutcome::Skipped("it did not run".to_owned()),
        };
        Some(Check {
            id: self.ac_id.clone(),
            command: self.cmd.clone()?,
            outcome,
            stdout_tail: self.stdout_tail.clone(),
            stderr_tail: self.stderr_tail.clone(),
        })
    }
}
