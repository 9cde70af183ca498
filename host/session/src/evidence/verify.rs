//! Running the project's trusted commands on a child's work.

use std::time::Duration;

use alp_engine::{CheckRun, CheckSpec, Confinement, Ending, Engine, Stop};
use alp_model::evidence::{
    Fact, Item, Provenance, Requirement, SkipReason, Source, VERIFY_TAIL_BYTES, Verify,
    VerifySkipped, redact,
};
use alp_model::ids::ExecutionId;
use alp_model::scope::WriteScope;
use alp_model::session::Execution;
use alp_model::text::{excerpt, tail};
use alp_model::{Code, Error};
use alp_plugins::contract::{Check, CheckOutcome};
use alp_settings::{VerifyCommand, verify_is_trusted};
use alp_store::{Store, now};
use anyhow::{Result, bail};
use rustix::event::{PollFd, PollFlags, poll};
use serde::{Deserialize, Serialize};

use super::collect::Retry;
use crate::{Event, Peer, Service};

/// Read beyond the tail that is kept, so that a secret on its edge is still recognised.
const MARGIN_BYTES: usize = 1024;

#[derive(Serialize, Deserialize)]
pub(super) struct Verified {
    pub item: Item,
    /// For the evaluators.
    pub check: Check,
    /// New ways to run code that the command left behind. Any of them fails it.
    pub violations: Vec<String>,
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

/// A command that ran to its end, or to its time-out.
pub(super) fn kept(store: &Store, id: &ExecutionId, name: &str) -> Result<Option<Verified>> {
    store.document(id, &document(name))
}

fn skipped(name: &str, command: &str, reason: SkipReason, detail: String) -> Verified {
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
        item: fact.seen(Source::Verifier, Provenance::Unknown),
        check,
        violations: Vec::new(),
    }
}

fn clean_tail(text: &str) -> String {
    tail(&redact(text), VERIFY_TAIL_BYTES).to_owned()
}

pub(super) struct Verifier<'a> {
    pub service: &'a Service,
    pub engine: &'a Engine,
    pub execution: &'a Execution,
    /// The tree that the child left.
    pub left: Option<&'a str>,
    pub retry: Retry,
}

impl Verifier<'_> {
    pub fn verify(&self, name: &str, peer: &Peer) -> Result<Verified> {
        let (store, id) = (&self.service.store, &self.execution.id);
        if let Some(kept) = kept(store, id, name)?
            && (matches!(kept.item.fact, Fact::Verify(_)) || self.retry == Retry::AllButTimeouts)
        {
            return Ok(kept);
        }
        let Engine {
            home,
            project,
            settings,
            ..
        } = self.engine;
        let Some(command) = settings.verify.iter().find(|command| command.id == name) else {
            let known: Vec<_> = settings
                .verify
                .iter()
                .map(|command| command.id.as_str())
                .collect();
            let detail = match known[..] {
                [] => {
                    "the project declares no verify commands; the user can add one with `alp init`"
                        .to_owned()
                }
                _ => format!("verify.commands has no `{name}`, only {}", known.join(", ")),
            };
            return Ok(skipped(name, "", SkipReason::NotConfigured, detail));
        };
        if !verify_is_trusted(home, project, settings) {
            let detail = format!(
                "the verify commands are not trusted; once the user has run `alp trust verify`, `alp delegation evidence {id}` runs it"
            );
            return Ok(skipped(name, &command.run, SkipReason::Untrusted, detail));
        }
        peer.send(Event::Note(format!(
            "verify:{name} runs: {}",
            excerpt(&redact(&command.run), 200)
        )));
        match until_hangup(peer, |stop| self.run(command, stop)) {
            Ok(Some(verified)) => {
                store.put_document(id, &document(name), &verified)?;
                Ok(verified)
            }
            Ok(None) => bail!("the caller is gone"),
            Err(error) => Ok(skipped(
                name,
                &command.run,
                SkipReason::NotStarted,
                Error::of(error.as_ref()).to_string(),
            )),
        }
    }

    /// None if it was stopped.
    fn run(&self, command: &VerifyCommand, stop: &Stop) -> Result<Option<Verified>> {
        let Self {
            engine, execution, ..
        } = self;
        let workspace = &execution.workspace;
        let cwd = workspace
            .join(&command.cwd)
            .canonicalize()
            .ok()
            .filter(|cwd| cwd.starts_with(workspace));
        let Some(cwd) = cwd else {
            let message = format!(
                "{} is missing, or leads out of the workspace",
                workspace.join(&command.cwd).display()
            );
            return Err(Error::new(Code::WorkspaceNotFound, message).into());
        };
        let span = Execution {
            created_at: now(),
            ended_at: None,
            ..(*execution).clone()
        };
        let tree = match super::recorder(engine, execution)? {
            Some(mut recorder) => Some(recorder.current_tree()?),
            None => None,
        };
        let scope = unclaimed(&execution.scope, &self.service.store.live()?);
        let confinement = Confinement::new(workspace, scope, engine.toolchain()?);
        let spec = CheckSpec {
            id: command.id.clone(),
            command: command.run.clone(),
            cwd,
            timeout: Some(Duration::from_millis(command.timeout_ms)),
            network: true,
            tail_bytes: VERIFY_TAIL_BYTES + MARGIN_BYTES,
        };
        let run = engine
            .checker(confinement, &engine.home.execution(&execution.id), false)?
            .run(&spec, stop)?;
        let exit_code = match run.ending {
            Ending::Exited(code) => code,
            Ending::Stopped => return Ok(None),
            Ending::TimedOut => return Ok(Some(timed_out(command, &run))),
        };
        let mut writers = self.service.store.overlapping_in_time(&span)?;
        writers.retain(|other| other.scope.overlap(&WriteScope::whole(workspace)).is_some());
        let verify = Verify {
            command_id: command.id.clone(),
            command: redact(&command.run).into_owned(),
            command_digest: command.digest(),
            exit_code,
            duration_ms: run.duration.as_millis().try_into()?,
            tail: clean_tail(&run.tail),
            ambiguous_with: writers.into_iter().map(|other| other.id).collect(),
            tree_changed: self.left.map(|left| tree.as_deref() != Some(left)),
            tree,
            denials: run.denials.clone(),
        };
        let undisturbed = verify.ambiguous_with.is_empty() && verify.tree_changed != Some(true);
        let provenance = if undisturbed {
            Provenance::Observed
        } else {
            Provenance::Derived
        };
        Ok(Some(Verified {
            item: Fact::Verify(verify).seen(Source::Verifier, provenance),
            violations: violations(&run),
            check: Check {
                stdout_tail: clean_tail(&run.check.stdout_tail),
                stderr_tail: clean_tail(&run.check.stderr_tail),
                ..run.check
            },
        }))
    }
}

fn violations(run: &CheckRun) -> Vec<String> {
    run.violations.iter().map(ToString::to_string).collect()
}

fn timed_out(command: &VerifyCommand, run: &CheckRun) -> Verified {
    let mut detail = format!(
        "it was stopped after {} ms; `alp delegation evidence` tries again",
        command.timeout_ms
    );
    detail.extend(run.denials.iter().map(|denial| format!("; {denial}")));
    Verified {
        violations: violations(run),
        ..skipped(&command.id, &command.run, SkipReason::Timeout, detail)
    }
}

/// The scope, less what a live writer holds now: what the command left there would be charged to it.
fn unclaimed(scope: &WriteScope, live: &[Execution]) -> WriteScope {
    let mut scope = scope.clone();
    for other in live {
        scope.roots.retain(|root| !other.scope.allows(root));
        let inside = other.scope.roots.iter().filter(|root| scope.allows(root));
        let inside: Vec<_> = inside.cloned().collect();
        scope.exclusions.extend(inside);
    }
    scope
}

fn until_hangup<T>(peer: &Peer, work: impl FnOnce(&Stop) -> Result<T>) -> Result<T> {
    let stop = &Stop::new()?;
    std::thread::scope(|scope| {
        if let Some(hangup) = peer.hangup() {
            scope.spawn(move || {
                let mut watched = [
                    PollFd::new(&hangup, PollFlags::empty()),
                    PollFd::new(stop, PollFlags::IN),
                ];
                while poll(&mut watched, None) == Err(rustix::io::Errno::INTR) {}
                stop.trigger();
            });
        }
        let result = work(stop);
        stop.trigger();
        result
    })
}
