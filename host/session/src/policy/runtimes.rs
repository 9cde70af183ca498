//! Which of a router's candidates runs the role.

use alp_engine::{Engine, Runtime};
use alp_model::{Code, Error};
use alp_plugins::contract::{Candidate, Grant};
use anyhow::Result;

#[derive(Clone, Debug)]
pub struct Choice {
    pub runtime: Runtime,
    pub model: Option<String>,
    pub effort: Option<String>,
}

/// The first candidate that the machine allows and has installed, and that has not failed to log in.
pub fn choose_runtime(engine: &Engine, grant: &Grant, logged_out: &[String]) -> Result<Choice> {
    let allowed = engine.settings.runtimes.as_deref();
    let rank = |candidate: &Candidate| {
        allowed.map_or(Some(0), |names| {
            names.iter().position(|name| *name == candidate.runtime)
        })
    };
    let mut candidates = grant.candidates.clone();
    if let Some(pinned) = candidates.iter().position(|candidate| candidate.pinned) {
        candidates.truncate(pinned + 1);
    }

    let mut reasons = Vec::new();
    let mut cure = None;
    for candidate in &candidates {
        let name = &candidate.runtime;
        let (reason, hint) = if rank(candidate).is_none() {
            let file = engine.home.settings_file();
            (
                "is not in the machine's `runtimes`",
                format!("add {name} to `runtimes` in {}", file.display()),
            )
        } else if logged_out.contains(name) {
            (
                "failed to log in earlier in this session",
                format!("the user can log in to {name}, then open a new session"),
            )
        } else {
            let runtime = engine.runtime(name)?;
            if runtime.description.runs_commands {
                (
                    "runs commands, not a model",
                    "route the role to an agent CLI".to_owned(),
                )
            } else if runtime.executable.is_none() {
                ("is not installed", runtime.description.install_hint)
            } else {
                return Ok(Choice {
                    runtime,
                    model: candidate.model.clone(),
                    effort: candidate.effort.clone(),
                });
            }
        };
        let pinned = if candidate.pinned {
            ", and the settings chose it, so no other may stand in"
        } else {
            ""
        };
        reasons.push(format!("{name} {reason}{pinned}"));
        cure.get_or_insert(hint);
    }
    let message = format!(
        "nothing can run {}: {}",
        grant.role.name,
        reasons.join("; ")
    );
    Err(Error {
        hint: cure,
        ..Error::new(Code::RuntimeUnavailable, message)
    }
    .into())
}
