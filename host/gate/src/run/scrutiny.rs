//! What the host looks for in every attempt, whatever its criteria say.

use std::collections::BTreeSet;
use std::path::PathBuf;

use alp_engine::Violation;
use alp_model::evaluation::{Finding, Judgement, Verdict};
use alp_workspace::Changes;
use serde_json::json;

use super::Context;
use super::hop::Hop;
use crate::task::Criterion;

const TAMPER_EVALUATOR: &str = "tamper";
const MAX_VIOLATIONS: usize = 1000;

impl Hop<'_> {
    /// Any of these is a hard stop.
    pub fn violations(
        &self,
        forbidden: Vec<PathBuf>,
        changes: Option<&Changes>,
        planted: &[Violation],
    ) -> Vec<Finding> {
        let mut paths = BTreeSet::new();
        if let Some(changes) = changes {
            paths.extend(changes.list().iter().map(|change| change.path.clone()));
            paths.extend(changes.ignored_directories().iter().cloned());
        }
        for unseen in forbidden {
            if !paths
                .range(unseen.clone()..)
                .next()
                .is_some_and(|path| path.starts_with(&unseen))
            {
                paths.insert(unseen);
            }
        }
        let out_of_scope = paths
            .iter()
            .filter_map(|path| self.bench.rules.violation(path));
        planted
            .iter()
            .map(|violation| self.bench.finding(violation))
            .chain(out_of_scope)
            .take(MAX_VIOLATIONS)
            .collect()
    }

    pub fn tampering(&self, context: &Context, changes: Option<&Changes>) -> Judgement {
        let mut judgement = if changes.is_some_and(|changes| changes.list().is_empty()) {
            Judgement {
                verdict: Verdict::Pass,
                findings: Vec::new(),
            }
        } else {
            let commands: Vec<_> = self
                .bench
                .task
                .criteria
                .iter()
                .filter_map(Criterion::command)
                .collect();
            self.bench.engine.evaluate(
                TAMPER_EVALUATOR,
                &json!({"commands": commands}),
                changes,
                &[],
            )
        };
        let edited = self.task_files.findings(context.env);
        if !edited.is_empty() && judgement.verdict == Verdict::Pass {
            judgement.verdict = Verdict::Fail;
        }
        judgement.findings.extend(edited);
        judgement
    }
}
