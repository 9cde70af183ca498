//! A run's accepted hops as commits on a branch's tip. Each hop's last commit has a tree that was judged.

use std::path::PathBuf;

use alp_engine::{PLANTED, RecordedFacts};
use alp_judge::{Candidate, Judge, Origin};
use alp_model::criterion::Criterion;
use alp_model::evaluation::{NoteKind, Verdict};
use alp_model::gate::CriterionVerdict;
use alp_model::ids::TreeId;
use alp_model::redact;
use alp_model::run::{Hop, Run};
use alp_model::text::{excerpt, printable};
use alp_workspace::{GitState, Snapshots};
use anyhow::{Context as _, Result};

use crate::context::Context;
use crate::event::Event;
use crate::isolation;
use crate::load::Loaded;

const SUBJECT_CHARS: usize = 72;
const SECRETS_EVALUATOR: &str = "secrets";

pub enum Refusal {
    Conflict(Vec<PathBuf>),
    /// Why the merged tree did not pass.
    Failed(Vec<String>),
}

pub struct Committer<'a> {
    pub context: &'a Context<'a>,
    /// They include the workspace's own objects.
    pub snapshots: &'a Snapshots,
}

impl Committer<'_> {
    /// Gives the last commit, and how many there are. No branch moves.
    pub fn commit(&self, run: &mut Run, parent: &str) -> Result<Result<(String, usize), Refusal>> {
        let (snapshots, mut tip, mut count) = (self.snapshots, parent.to_owned(), 0);
        let worktree = run.worktree.clone().context("the run has no worktree")?;
        let (first, mut told) = (run.first_own_hop(), worktree.applied_hops);
        for index in first.max(told)..run.accepted_hops() {
            let base = worktree
                .applied
                .clone()
                .filter(|_| index <= worktree.applied_hops)
                .map_or_else(|| isolation::base_of(run, index), Ok)?;
            let (tree, onto) = (
                run.hops[index].tree().context("a hop has no snapshot")?,
                snapshots.tree_of_commit(&tip)?,
            );
            let merged = snapshots.merge(&base, &onto, &tree)?;
            if !merged.conflicts.is_empty() {
                return Ok(Err(Refusal::Conflict(merged.conflicts)));
            }
            let loaded = self.context.load(index)?;
            if merged.tree != tree {
                let reasons =
                    self.judge_merge(&mut run.hops[index], &loaded, &tip, &merged.tree)?;
                if !reasons.is_empty() {
                    return Ok(Err(Refusal::Failed(reasons)));
                }
            }
            let steps = self.steps(run, told..=index, &loaded, &onto, &merged.tree);
            for (tree, message) in steps {
                tip = snapshots.commit(
                    &tree,
                    &tip,
                    &with_trailers(&message, &run.chain_id, &merged.tree),
                )?;
                count += 1;
            }
            told = index + 1;
        }
        Ok(Ok((tip, count)))
    }

    /// The trees that lead from `onto` to `merged`, each with its message. `hops` are those that no commit has told of yet.
    pub fn steps(
        &self,
        run: &Run,
        hops: std::ops::RangeInclusive<usize>,
        loaded: &Loaded,
        onto: &TreeId,
        merged: &TreeId,
    ) -> Vec<(TreeId, String)> {
        let index = *hops.end();
        let head_of = |hop: &Hop| hop.attempts.last()?.verdict.as_ref()?.head.clone();
        let start = if index == run.first_own_hop() {
            run.worktree
                .as_ref()
                .and_then(|worktree| worktree.commit.clone())
        } else {
            head_of(&run.hops[index - 1])
        };
        let own = start
            .zip(head_of(&run.hops[index]))
            .and_then(|(start, end)| self.replayed(loaded, &start, &end, onto));
        let mut steps = own.unwrap_or_default();
        if *steps.last().map_or(onto, |(tree, _)| tree) != *merged {
            steps.push((merged.clone(), message_of(&run.hops[hops.clone()])));
        }
        let expectations = run.hops[hops.clone()]
            .iter()
            .filter_map(|hop| hop.attempts.last())
            .flat_map(|attempt| attempt.notes_of(NoteKind::ChangedExpectation));
        let expectations: String = expectations
            .map(|finding| format!("\n- {finding}"))
            .collect();
        if let Some((_, message)) = steps.last_mut().filter(|_| !expectations.is_empty()) {
            *message = format!("{}\n\nChanged expectations:{expectations}", message.trim());
        }
        steps
    }

    /// Tries again what passed on the hop's own tree, and gives the reasons if that no longer does.
    fn judge_merge(
        &self,
        hop: &mut Hop,
        loaded: &Loaded,
        tip: &str,
        merged: &TreeId,
    ) -> Result<Vec<String>> {
        let (context, snapshots) = (self.context, self.snapshots);
        context.tell(Event::Merged {
            task_id: hop.task_id.clone(),
        });
        let results = hop
            .attempts
            .last()
            .map_or(&[][..], |attempt| &attempt.criteria);
        let passed = |criterion: &&Criterion| {
            results.iter().any(|result| {
                result.ac_id == criterion.id && result.verdict == CriterionVerdict::Pass
            })
        };
        let criteria: Vec<_> = loaded
            .task
            .criteria
            .iter()
            .filter(passed)
            .cloned()
            .collect();
        let on_step = |step: alp_judge::Step| context.on_step(step);
        let judge = Judge {
            seeks_tampering: false,
            ..context.judge(loaded, &hop.dir.join(PLANTED), &on_step)
        };
        let changes = Ok(snapshots.changes(
            &snapshots.tree_of_commit(tip)?,
            merged,
            &loaded.rules.prefix,
        )?);
        let report = judge.judge(
            Candidate {
                changes,
                unseen: Vec::new(),
                origin: Origin::Tree(snapshots, merged.clone(), GitState::CleanAt(tip)),
            },
            &criteria,
        );
        let mut reasons: Vec<_> = report
            .results
            .iter()
            .flat_map(alp_report::criterion_reasons)
            .collect();
        // A person who overruled the gate has seen those.
        reasons.extend(
            report
                .violations
                .iter()
                .filter(|_| hop.decision.is_none())
                .map(ToString::to_string),
        );
        reasons.extend(report.trouble.iter().map(ToString::to_string));
        hop.merged = report.results;
        Ok(reasons)
    }

    /// The worker's own commits, each as a tree on `onto` with its message. None if they must be squashed.
    fn replayed(
        &self,
        loaded: &Loaded,
        start: &str,
        end: &str,
        onto: &TreeId,
    ) -> Option<Vec<(TreeId, String)>> {
        let (snapshots, mut steps) = (self.snapshots, Vec::<(TreeId, String)>::new());
        for commit in snapshots.commits_between(start, end)? {
            let before = steps.last().map_or(onto, |(tree, _)| tree);
            let merged = snapshots
                .merge(&commit.parent_tree, before, &commit.tree)
                .ok()
                .filter(|merged| merged.conflicts.is_empty())?;
            let changes = snapshots
                .changes(before, &merged.tree, &loaded.rules.prefix)
                .ok()?;
            let breaks_rules = changes
                .list()
                .iter()
                .any(|change| loaded.rules.violation(&change.path).is_some());
            let secrets = loaded.engine.evaluate(
                SECRETS_EVALUATOR,
                &serde_json::json!({}),
                RecordedFacts {
                    changes: Some(changes),
                    ..RecordedFacts::default()
                },
                None,
            );
            if breaks_rules || secrets.verdict != Verdict::Pass {
                self.context.warn("the worker's commits are squashed, since one of them breaks a path rule or holds a secret");
                return None;
            }
            steps.extend((merged.tree != *before).then_some((merged.tree, commit.message)));
        }
        Some(steps)
    }
}

fn message_of(hops: &[Hop]) -> String {
    let goals: Vec<_> = hops.iter().map(|hop| hop.goal.trim()).collect();
    let all = goals.join("\n\n");
    let subject = excerpt(all.lines().next().unwrap_or_default(), SUBJECT_CHARS);
    match all.strip_prefix(&subject) {
        Some(rest) => format!("{subject}\n\n{}", rest.trim()),
        None => format!("{subject}\n\n{all}"),
    }
}

/// Only alp says which run and tree a commit comes from.
pub fn with_trailers(message: &str, run: &str, judged: &TreeId) -> String {
    let message = printable(&redact(message)).to_string();
    let lines: Vec<_> = message
        .lines()
        .filter(|line| !line.to_lowercase().starts_with("alp-"))
        .collect();
    let text = lines.join("\n");
    let is_trailer = |line: &str| {
        line.split_once(": ")
            .is_some_and(|(key, _)| !key.contains(' '))
    };
    let has_trailers = text
        .trim()
        .rsplit_once("\n\n")
        .is_some_and(|(_, last)| last.lines().all(is_trailer));
    format!(
        "{}\n{}Alp-Run: {run}\nAlp-Tree: {judged}\n",
        text.trim(),
        if has_trailers { "" } else { "\n" }
    )
}
