//! A person's judgment. It stands beside the gate's outcome, and never rewrites it.

use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_settings::files::write_json;
use anyhow::Result;

use super::{Decision, FINAL, FinalFile, Run, read_json, timestamp};

impl Run {
    /// Judges the hop at which the run stopped.
    pub fn decide(
        &self,
        env: &Environment,
        accepted: bool,
        reason: Option<String>,
    ) -> Result<Decision> {
        let id = self.id();
        let reason = reason.filter(|reason| !reason.trim().is_empty());
        if !accepted && reason.is_none() {
            let error = Error::new(Code::InvalidRequest, "a rejection needs a reason");
            return Err(error
                .hint("add --reason; `alp gate resume` tells it to the worker")
                .into());
        }
        let _lock = self.lock()?;
        let path = self
            .summary()?
            .hops
            .last()
            .map(|hop| hop.dir.join(FINAL))
            .unwrap_or_default();
        let Some(mut ending) = read_json::<FinalFile>(&path)? else {
            let error = Error::new(
                Code::RunNotDecidable,
                format!("{id} was cut off before its last hop had an outcome"),
            );
            return Err(error
                .hint(format!("finish it with `alp gate resume {id}`"))
                .into());
        };
        if let Some(earlier) = ending.decision {
            let word = earlier.word();
            let error = Error::new(
                Code::RunAlreadyDecided,
                format!("{id} was {word} at {}", earlier.timestamp),
            );
            return Err(error
                .hint("the first decision stands; resume the run or start another")
                .into());
        }
        let decision = Decision {
            accepted,
            reason,
            timestamp: timestamp(env),
        };
        ending.decision = Some(decision.clone());
        write_json(&path, &ending).map(|()| decision)
    }
}

impl Decision {
    pub fn word(&self) -> &'static str {
        if self.accepted {
            "accepted"
        } else {
            "rejected"
        }
    }
}
