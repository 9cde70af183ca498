//! What the judge looks for in every candidate, whatever its criteria say.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use alp_engine::RecordedFacts;
use alp_model::evaluation::{Finding, Judgement, Verdict};
use alp_model::text::path_to_text;
use alp_plugins::contract::PromisedCheck;
use alp_workspace::{ChangeKind, Changes, Side};
use serde_json::json;

use crate::Judge;
use crate::trials::Trials;

pub(crate) const TAMPER_EVALUATOR: &str = "tamper";
const MAX_VIOLATIONS: usize = 1000;

impl Judge<'_> {
    /// Finds the paths that break the path rules. A directory is skipped if `paths` also has something inside it.
    pub(crate) fn violations(&self, paths: &BTreeSet<PathBuf>) -> Vec<Finding> {
        let is_deepest = |path: &&PathBuf| {
            !paths
                .range::<PathBuf, _>(*path..)
                .nth(1)
                .is_some_and(|next| next.starts_with(path))
        };
        let broken = paths
            .iter()
            .filter(is_deepest)
            .filter_map(|path| self.confinement.rules.violation(path));
        broken.take(MAX_VIOLATIONS).collect()
    }

    /// Whether `changes`, which start at the top of the repository, weaken what other tasks have `promised`.
    pub fn guard(&self, changes: Changes, promised: &[(&str, &Path, &str)]) -> Judgement {
        let promised = promised.iter().map(|(task, cwd, command)| PromisedCheck {
            task: (*task).to_owned(),
            command: (*command).to_owned(),
            cwd: path_to_text(cwd),
        });
        let options = &self.confinement.options;
        let rules = &self.confinement.rules;
        let may_change = options.may_change_tests.iter().flatten();
        let mut facts = RecordedFacts {
            changes: Some(changes),
            ..RecordedFacts::default()
        };
        facts.work.terms.promised = promised.collect();
        facts.work.terms.may_change_tests = may_change
            .map(|glob| path_to_text(&rules.in_repository(glob.as_ref())))
            .collect();
        let found = self
            .engine
            .evaluate(TAMPER_EVALUATOR, &json!({}), facts, None);
        Judgement {
            verdict: options.on_tamper().weigh(found.verdict, false),
            ..found
        }
    }

    pub(crate) fn tampering(&self, facts: RecordedFacts, trials: Trials) -> Judgement {
        let changes = facts.changes.clone();
        let changes = changes.as_ref();
        if changes.is_some_and(|changes| changes.list().is_empty()) {
            return Judgement::new(Verdict::Pass, Vec::new());
        }
        let commands = trials.criteria.iter().filter_map(|it| it.command());
        let config = json!({"commands": Vec::from_iter(commands.map(|command| &command.run))});
        let run = &mut trials.into_function();
        let mut judgement = self
            .engine
            .evaluate(TAMPER_EVALUATOR, &config, facts, Some(run));
        let now = |path| changes?.read(path, Side::After).ok()?;
        for change in changes.iter().flat_map(|changes| changes.list()) {
            if matches!(change.kind, ChangeKind::Modified | ChangeKind::Deleted)
                && self.task_files.iter().any(|(path, text)| {
                    *path == change.path && now(path).is_none_or(|now| now != text.as_bytes())
                })
            {
                judgement.findings.push(Finding::at(
                    &change.path,
                    "a task file of this chain was changed",
                ));
                if judgement.verdict == Verdict::Pass {
                    judgement.verdict = Verdict::Fail;
                }
            }
        }
        judgement
    }
}
