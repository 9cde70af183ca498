//! Showing an evaluator what the host recorded.

use std::sync::Arc;

use alp_model::evaluation::Judgement;
use alp_model::text::{path_to_text, text_to_path};
use alp_plugins::Facts;
use alp_plugins::contract::{Change, ChangeKind, Check, DiffLine, FileDiff, RunTrial, Side};
use alp_workspace::Changes;
use anyhow::{Context, Result};

use crate::Engine;

pub struct RecordedFacts {
    pub changes: Option<Changes>,
    pub checks: Vec<Check>,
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
}

impl Engine {
    /// Any trouble with the evaluator is `unknown`.
    pub fn evaluate(
        &self,
        evaluator: &str,
        config: &serde_json::Value,
        changes: Option<&Changes>,
        checks: &[Check],
        trials: Option<RunTrial>,
    ) -> Judgement {
        let facts = RecordedFacts {
            changes: changes.cloned(),
            checks: checks.to_vec(),
        };
        self.plugins
            .evaluate(evaluator, config, Arc::new(facts), trials)
    }
}
