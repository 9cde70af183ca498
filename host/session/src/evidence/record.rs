//! Records the facts of a run at its end, before anyone else can change the workspace.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use alp_engine::{AgentRun, Engine, ToolUse};
use alp_model::evidence::{
    Change, Completeness, EvidenceSource, Fact, Item, Outcome, Provenance, ToolCall, ToolResult,
};
use alp_model::redact;
use alp_model::session::{Execution, Status};
use alp_model::text::sha256;
use alp_model::{Code, Error};
use alp_settings::files::write_atomically;
use alp_store::Store;
use alp_workspace::{ChangeKind, Changes, PathRules, Recorder, Snapshots, Writer};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{PATCH, SNAPSHOTS};

const DOCUMENT: &str = "run";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct RunRecord {
    version: u32,
    pub items: Vec<Item>,
    pub completeness: Completeness,
    /// The child's own changes, without what others wrote meanwhile.
    pub changes: Option<Changes>,
}

impl RunRecord {
    /// Loads the execution's record. If it left none, returns a record in which everything is unknown.
    pub fn load(store: &Store, execution: &Execution) -> Result<Self> {
        match store.document::<Self>(&execution.id, DOCUMENT)? {
            Some(record) if record.version > VERSION => {
                let error = Error::new(
                    Code::DatabaseTooNew,
                    format!("{} was recorded by a newer alp", execution.id),
                );
                Err(error.hint("upgrade alp").into())
            }
            Some(record) => Ok(record),
            None => Ok(Self {
                version: VERSION,
                items: vec![unknown_change(
                    match (execution.status, execution.started_at) {
                        (_, None) => "it never started",
                        (Status::Interrupted, _) => {
                            "it was interrupted, so no snapshot was taken at its end"
                        }
                        _ if execution.parent.is_none() && execution.scope.is_writer() => {
                            "it is a gate attempt, whose evidence `alp gate show` has"
                        }
                        _ => "its end was not recorded",
                    },
                )],
                completeness: Completeness::Unsupported,
                changes: None,
            }),
        }
    }
}

/// A read-only agent cannot change anything, so it gets snapshots only if evidence is required of it.
fn needs_snapshots(execution: &Execution) -> bool {
    execution.scope.is_writer() || !execution.required_evidence.is_empty()
}

/// The snapshots of an execution's workspace, and path rules for its directory in the checkout. None outside git.
pub(super) fn snapshots(
    engine: &Engine,
    execution: &Execution,
) -> Result<Option<(Snapshots, PathRules)>> {
    let Some(checkout) = engine.checkout(&execution.workspace, true)? else {
        return Ok(None);
    };
    let rules = PathRules::new(execution.workspace.strip_prefix(checkout.top())?);
    let store = engine.home.execution(&execution.id).join(SNAPSHOTS);
    Ok(Some((Snapshots::open(&checkout, &store, &[])?, rules)))
}

/// The workspace as it was just before an agent's launch.
pub struct Recording(Option<Recorder>);

impl Recording {
    pub fn begin(engine: &Engine, execution: &Execution) -> Result<Self> {
        let found = needs_snapshots(execution)
            .then(|| snapshots(engine, execution))
            .transpose()?
            .flatten();
        let mut recorder = found
            .map(|(snapshots, rules)| Recorder::open(&snapshots, &rules))
            .transpose()?;
        recorder
            .iter_mut()
            .try_for_each(|recorder| recorder.begin(Writer::Agent))?;
        Ok(Self(recorder))
    }

    /// All that changed in the workspace, whoever did it.
    fn end(self) -> Result<Changes> {
        let mut recorder = self.0.context("the workspace is not in a git repository")?;
        recorder.end(&|_| false)?;
        Ok(recorder
            .changes()?
            .restricted_to(|path| !path.starts_with("..")))
    }
}

/// Stores the run's facts, and returns the outcome that the child claims. Call before the execution gets its final status.
pub fn record_end(
    store: &Store,
    engine: &Engine,
    execution: &Execution,
    run: &AgentRun,
    recording: Recording,
) -> Result<Outcome> {
    let (change, changes) = match &recording.end() {
        Ok(all) => {
            let (item, own) = attribute(
                execution,
                all,
                run.isolated,
                &store.overlapping_in_time(execution)?,
            );
            // Save the patch now, since the user's `git gc` may later prune the objects that it is made from.
            let patch = engine.home.execution(&execution.id).join(PATCH);
            if !own.list().is_empty()
                && let Err(error) = own
                    .patch()
                    .and_then(|bytes| write_atomically(&patch, &bytes))
            {
                tracing::warn!("cannot save the patch of {}: {error:#}", execution.id);
            }
            (item, Some(own))
        }
        Err(_) if !needs_snapshots(execution) => {
            let nothing = Change {
                outside_scope_verified: true,
                ..Change::default()
            };
            (
                Fact::Change(nothing).seen(EvidenceSource::Git, Provenance::Observed),
                None,
            )
        }
        Err(why) => (unknown_change(&format!("{why:#}")), None),
    };
    let completeness = run.completeness;
    let mut items = vec![change];
    items.extend(
        run.tool_calls.iter().map(|call| {
            tool_call(call).seen(EvidenceSource::Transcript, completeness.provenance())
        }),
    );
    if !run.answer.is_empty() {
        let digest = sha256(redact(&run.answer).as_bytes());
        items.push(
            Fact::Output { digest }.seen(EvidenceSource::AgentOutput, Provenance::SelfReported),
        );
    }
    store.put_document(
        &execution.id,
        DOCUMENT,
        &RunRecord {
            version: VERSION,
            items,
            completeness,
            changes,
        },
    )?;
    Ok(Outcome::parse(&run.answer))
}

fn unknown_change(why: &str) -> Item {
    Fact::Change(Change {
        note: Some(why.to_owned()),
        ..Change::default()
    })
    .seen(EvidenceSource::Git, Provenance::Unknown)
}

fn tool_call(call: &ToolUse) -> Fact {
    let result = call.result_digest.clone().map(|digest| ToolResult {
        digest,
        bytes: call.result_bytes,
        tail: redact(&call.result_tail).into_owned(),
    });
    let summary = redact(&call.summary).into_owned();
    Fact::ToolCall {
        call: ToolCall {
            name: call.name.clone(),
            summary,
            is_error: call.is_error,
            result,
        },
    }
}

/// Splits what changed during a run between the child and whoever else could write.
fn attribute(
    execution: &Execution,
    all: &Changes,
    isolated: bool,
    others: &[Execution],
) -> (Item, Changes) {
    let Execution {
        workspace, scope, ..
    } = execution;
    let can_write = |writer: &Execution, path: &Path| writer.scope.allows(&workspace.join(path));
    let can_commit = scope.roots.contains(workspace);
    let only_committed = all
        .list()
        .iter()
        .filter(|change| change.kind == ChangeKind::Committed);
    let only_committed: HashSet<&Path> =
        only_committed.map(|change| change.path.as_path()).collect();
    let is_own = |path: &Path| {
        if only_committed.contains(path) {
            can_commit
        } else {
            can_write(execution, path)
        }
    };
    let own = all.restricted_to(is_own);
    let strays = all.restricted_to(|path| {
        !is_own(path)
            && !only_committed.contains(path)
            && !others.iter().any(|other| can_write(other, path))
    });

    let commit = own.commit().filter(|_| can_commit).map(str::to_owned);
    let edited: Vec<&PathBuf> = own
        .list()
        .iter()
        .map(|change| &change.path)
        .filter(|path| !only_committed.contains(path.as_path()))
        .collect();
    let rivals = others.iter().filter(|other| {
        let shares_head = other.scope.roots.contains(&other.workspace)
            && same_checkout(&other.workspace, workspace);
        edited.iter().any(|path| can_write(other, path)) || (commit.is_some() && shares_head)
    });
    let ambiguous_with: Vec<_> = rivals.map(|other| other.id.clone()).collect();
    let note = if !isolated {
        Some(
            "a scope root or exclusion was replaced during the run, so the kernel did not hold the scope throughout",
        )
    } else if !ambiguous_with.is_empty() {
        Some("another execution could have made some of these changes")
    } else {
        None
    };
    let change = Change {
        paths: own.paths(),
        commit,
        outside_scope: strays.paths(),
        outside_scope_verified: isolated,
        ambiguous_with,
        tree: Some(all.tree().to_string()),
        ignored_directories: own.ignored_directories().to_vec(),
        note: note.map(str::to_owned),
    };
    let provenance = if note.is_some() {
        Provenance::Derived
    } else {
        Provenance::Observed
    };
    (
        Fact::Change(change).seen(EvidenceSource::Git, provenance),
        own,
    )
}

fn same_checkout(one: &Path, other: &Path) -> bool {
    let git_directory = |path| Some(alp_workspace::Repository::discover(path).ok()??.git_dir);
    git_directory(one) == git_directory(other)
}
