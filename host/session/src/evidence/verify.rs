//! The project's trusted commands, as criteria for a child's work, and what is kept of each.

use std::time::Duration;

use alp_engine::Engine;
use alp_model::action::{StepEnding, StepResult};
use alp_model::criterion::Command;
use alp_model::evaluation::Judgement;
use alp_model::evidence::{
    EvidenceSource, Fact, Item, Provenance, Requirement, SkipReason, VERIFY_TAIL_BYTES, Verify,
    VerifySkipped,
};
use alp_model::ids::{ExecutionId, TreeId};
use alp_model::redact;
use alp_model::session::Execution;
use alp_model::text::tail;
use alp_plugins::contract::{Check, CheckOutcome};
use alp_settings::{VerifyCommand, verify_is_trusted};
use alp_store::Store;
use anyhow::Result;
use serde::{Deserialize, Serialize};

/// More than the tail that is kept, so that a secret that straddles the cut is still redacted.
pub(super) const READ_TAIL_BYTES: usize = VERIFY_TAIL_BYTES + 1024;

#[derive(Serialize, Deserialize)]
pub(super) struct Verified {
    pub item: Item,
    /// For the evaluators.
    pub check: Check,
    /// New ways to run code that the command left behind. Any of them fails it.
    pub violations: Vec<String>,
    /// The tamper check's judgement of the command's pass, from the diff and the probes.
    #[serde(default)]
    pub tamper: Option<Judgement>,
}

pub(super) fn required(execution: &Execution) -> impl Iterator<Item = &str> {
    execution
        .required_evidence
        .iter()
        .filter_map(|requirement| match requirement {
            Requirement::Verify(id) => Some(id.as_str()),
            _ => None,
        })
}

fn document(name: &str) -> String {
    format!("verify:{name}")
}

/// The stored result of the command `name`, if it ran to its end or timed out.
pub(super) fn kept(store: &Store, id: &ExecutionId, name: &str) -> Result<Option<Verified>> {
    store.document(id, &document(name))
}

pub(super) fn skipped(name: &str, command: &str, reason: SkipReason, detail: String) -> Verified {
    let check = Check {
        id: name.to_owned(),
        command: command.to_owned(),
        outcome: CheckOutcome::Skipped(detail.clone()),
        stdout_tail: String::new(),
        stderr_tail: String::new(),
    };
    let fact = Fact::VerifySkipped(VerifySkipped {
        command_id: name.to_owned(),
        reason,
        detail,
    });
    Verified {
        item: fact.seen(EvidenceSource::Verifier, Provenance::Unknown),
        check,
        violations: Vec::new(),
        tamper: None,
    }
}

fn clean_tail(text: &str) -> String {
    tail(&redact(text), VERIFY_TAIL_BYTES).to_owned()
}

/// The command called `name`, or why it may not run.
pub(super) fn permitted<'a>(
    engine: &'a Engine,
    id: &ExecutionId,
    name: &str,
) -> Result<&'a VerifyCommand, Box<Verified>> {
    let Engine {
        home,
        project,
        settings,
        ..
    } = engine;
    let Some(command) = settings.verify.iter().find(|command| command.id == name) else {
        let known: Vec<_> = settings
            .verify
            .iter()
            .map(|command| command.id.as_str())
            .collect();
        let detail = match known[..] {
            [] => "the project declares no verify commands; the user can add one with `alp init`"
                .to_owned(),
            _ => format!("verify.commands has no `{name}`, only {}", known.join(", ")),
        };
        return Err(skipped(name, "", SkipReason::NotConfigured, detail).into());
    };
    if !verify_is_trusted(home, project, settings) {
        let detail = format!(
            "the verify commands are not trusted; once the user has run `alp trust verify`, `alp delegation evidence {id}` runs it"
        );
        return Err(skipped(name, &command.run, SkipReason::Untrusted, detail).into());
    }
    Ok(command)
}

pub(super) fn criterion(command: &VerifyCommand) -> Command {
    Command {
        run: command.run.clone(),
        cwd: command.cwd.clone(),
        timeout: Some(Duration::from_millis(command.timeout_ms)),
        network: true,
        ..Command::default()
    }
}

impl Verified {
    /// The result of a command that ran on `tree`, while `writers` could change the files. None if it was stopped.
    pub fn of(
        command: &VerifyCommand,
        run: StepResult,
        tree: Option<&TreeId>,
        writers: &[ExecutionId],
        tamper: Option<Judgement>,
    ) -> Option<Self> {
        let violations = run.planted.iter().map(ToString::to_string).collect();
        let exit_code = match run.ending {
            StepEnding::Exited(code) => code,
            StepEnding::Stopped => return None,
            StepEnding::TimedOut => {
                let mut detail = format!(
                    "it was stopped after {} ms; `alp delegation evidence` tries again",
                    command.timeout_ms
                );
                detail.extend(run.denials.iter().map(|denial| format!("; {denial}")));
                return Some(Self {
                    violations,
                    ..skipped(&command.id, &command.run, SkipReason::Timeout, detail)
                });
            }
        };
        let check = alp_judge::as_check(&command.id, &command.run, &run);
        let verify = Verify {
            command_id: command.id.clone(),
            command: redact(&command.run).into_owned(),
            command_digest: command.digest(),
            exit_code,
            duration_ms: run.duration.as_millis() as u64,
            tail: clean_tail(&run.tail),
            ambiguous_with: writers.to_vec(),
            tree: tree.map(ToString::to_string),
            tree_changed: tree.map(|_| false),
            denials: run.denials,
            dropped_variables: if exit_code == 0 {
                Vec::new()
            } else {
                run.dropped_variables
            },
            hosts: run.hosts,
        };
        let provenance = if writers.is_empty() {
            Provenance::Observed
        } else {
            Provenance::Derived
        };
        Some(Self {
            item: Fact::Verify(verify).seen(EvidenceSource::Verifier, provenance),
            violations,
            tamper,
            check: Check {
                stdout_tail: clean_tail(&check.stdout_tail),
                stderr_tail: clean_tail(&check.stderr_tail),
                ..check
            },
        })
    }

    pub fn keep(&self, store: &Store, id: &ExecutionId) -> Result<()> {
        store.put_document(id, &document(&self.check.id), self)
    }
}
