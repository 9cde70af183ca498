//! Showing an evaluator what the host recorded.

use std::cell::LazyCell;
use std::sync::Arc;

use alp_model::evaluation::Judgement;
use alp_model::text::{path_to_text, text_to_path};
use alp_plugins::Facts;
use alp_plugins::contract::{
    Change, ChangeKind, Check, DiffLine, Entry, FileDiff, FileMode, RunTrial, Side, Work,
};
use alp_workspace::{Changes, Mode};
use anyhow::{Context, Result};

use crate::Engine;

#[derive(Clone, Default)]
pub struct RecordedFacts {
    pub changes: Option<Changes>,
    pub checks: Vec<Check>,
    pub work: Work,
}

impl RecordedFacts {
    fn recorded(&self) -> Result<&Changes> {
        self.changes
            .as_ref()
            .context("there are no snapshots to compare")
    }
}

fn snapshot_side(side: Side) -> alp_workspace::Side {
    match side {
        Side::Before => alp_workspace::Side::Before,
        Side::After => alp_workspace::Side::After,
    }
}

impl Facts for RecordedFacts {
    fn changes(&self) -> Result<Vec<Change>> {
        let changes = self.recorded()?.list().iter().map(|change| Change {
            path: path_to_text(&change.path),
            kind: match change.kind {
                alp_workspace::ChangeKind::Added => ChangeKind::Added,
                alp_workspace::ChangeKind::Modified => ChangeKind::Modified,
                alp_workspace::ChangeKind::Deleted => ChangeKind::Deleted,
                alp_workspace::ChangeKind::Committed => ChangeKind::Committed,
            },
        });
        Ok(changes.collect())
    }

    fn files(&self, side: Side) -> Result<Vec<String>> {
        let files = self.recorded()?.files(snapshot_side(side))?;
        Ok(files.iter().map(|path| path_to_text(path)).collect())
    }

    fn read(&self, path: &str, side: Side) -> Result<Option<Vec<u8>>> {
        self.recorded()?
            .read(&text_to_path(path), snapshot_side(side))
    }

    fn diff(&self, path: &str) -> Result<FileDiff> {
        let diff = self.recorded()?.diff(&text_to_path(path))?;
        let lines = |lines: Vec<alp_workspace::DiffLine>| {
            lines
                .into_iter()
                .map(|line| DiffLine {
                    number: line.number,
                    text: line.text,
                })
                .collect()
        };
        Ok(FileDiff {
            binary: diff.binary,
            added: lines(diff.added),
            removed: lines(diff.removed),
        })
    }

    fn checks(&self) -> Result<Vec<Check>> {
        Ok(self.checks.clone())
    }

    fn work(&self) -> &Work {
        &self.work
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let mode = |mode| match mode {
            Mode::Executable => FileMode::Executable,
            Mode::Symlink => FileMode::Symlink,
            Mode::Submodule | Mode::Directory => FileMode::Submodule,
            Mode::File | Mode::Opaque => FileMode::File,
        };
        let entries = self.recorded()?.entries().into_iter();
        Ok(entries
            .map(|entry| Entry {
                path: path_to_text(&entry.path),
                before: entry.before.map(mode),
                after: entry.after.map(mode),
                renamed_from: entry.renamed_from.as_deref().map(path_to_text),
            })
            .collect())
    }
}

impl Engine {
    /// Fails unless a delegation can require this evaluator.
    /// A delegation passes no config, so that from the settings must be enough.
    pub fn check_required_evaluator(&self, name: &str) -> Result<()> {
        let checks = Vec::from_iter(self.settings.verify.iter().map(|it| it.id.clone()));
        self.plugins
            .check_evaluator(name, &serde_json::json!({}), &checks)
    }

    /// Any trouble with the evaluator is `unknown`.
    pub fn evaluate(
        &self,
        evaluator: &str,
        config: &serde_json::Value,
        facts: RecordedFacts,
        trials: Option<RunTrial>,
    ) -> Judgement {
        let mut answer = self
            .plugins
            .evaluate(evaluator, config, Arc::new(facts), trials);
        let notes = answer.notes.iter_mut().map(|note| &mut note.finding);
        // Redact the findings, since they may quote the work and are stored in the evidence.
        let secrets = LazyCell::new(|| self.secrets());
        for finding in answer.findings.iter_mut().chain(notes) {
            finding.message = secrets.redact(&finding.message);
            finding.path = finding.path.as_deref().map(|path| secrets.redact(path));
        }
        answer
    }
}
