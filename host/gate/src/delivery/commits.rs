//! Choosing the commits, and their messages, for one hop's work.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use alp_land::MergePart;
use alp_model::commit_message::from_worker;
use alp_model::evaluation::NoteKind;
use alp_model::ids::TreeId;
use alp_model::redact;
use alp_model::run::{Hop, Run};
use alp_model::text::excerpt;
use alp_workspace::Snapshots;

use crate::context::Context;
use crate::load::LoadedTask;
use crate::scrub::Scrubber;

pub struct Committer<'a> {
    pub context: &'a Context<'a>,
    /// These snapshots can also read the workspace's own git objects.
    pub snapshots: &'a Snapshots,
    /// The part's tree before alp ticked its backlog file.
    pub unticked: &'a TreeId,
}

impl Committer<'_> {
    /// One tree and message for each commit of `part`. `hops` are the hops that no earlier commit covers. With
    /// `never_none`, work that changes nothing gets a commit too.
    pub fn steps(
        &self,
        run: &Run,
        hops: RangeInclusive<usize>,
        loaded: &LoadedTask,
        part: &MergePart,
        never_none: bool,
    ) -> Vec<(TreeId, String)> {
        let index = *hops.end();
        let onto = &part.onto;
        let merged = &part.tree;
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
            .and_then(|(start, end)| {
                self.replayed(loaded, &start, &end, onto, &self.drafts(run, &start)?)
            });
        let mut steps = own.unwrap_or_default();
        if let Some((last, _)) = steps.last_mut().filter(|(last, _)| last == self.unticked) {
            last.clone_from(merged);
        }
        if *steps.last().map_or(onto, |(tree, _)| tree) != *merged
            || (never_none && steps.is_empty())
        {
            let queued = self.context.request.queued.as_ref();
            let message = match queued.and_then(|queued| queued.origin.as_ref()) {
                Some(origin) => origin.message.clone(),
                None => message_of(&run.hops[hops.clone()]),
            };
            steps.push((merged.clone(), message));
        }
        let expectations = run.hops[hops.clone()]
            .iter()
            .filter_map(|hop| hop.attempts.last())
            .flat_map(|attempt| attempt.notes_of(NoteKind::ChangedExpectation));
        let expectations: String = expectations
            .map(|finding| {
                format!(
                    "\n{}",
                    from_worker(&format!("- {}", excerpt(&finding.to_string(), 400)))
                )
            })
            .collect();
        if let Some((_, message)) = steps.last_mut().filter(|_| !expectations.is_empty()) {
            *message = format!("{}\n\nChanged expectations:{expectations}", message.trim());
        }
        steps
    }

    /// The paths at which the user had uncommitted changes when a run in place copied the checkout at commit `start`.
    fn drafts(&self, run: &Run, start: &str) -> Option<Vec<PathBuf>> {
        let Some(copy) = run
            .worktree
            .as_ref()
            .filter(|worktree| worktree.in_place_hop.is_some())
        else {
            return Some(Vec::new());
        };
        self.snapshots
            .differences(
                &self.snapshots.tree_of_commit(start).ok()?,
                copy.delivered()?,
            )
            .ok()
    }

    /// The worker's own commits, each as a tree on `onto` with its message. None if they must be squashed.
    fn replayed(
        &self,
        loaded: &LoadedTask,
        start: &str,
        end: &str,
        onto: &TreeId,
        drafts: &[PathBuf],
    ) -> Option<Vec<(TreeId, String)>> {
        let snapshots = self.snapshots;
        let mut steps = Vec::<(TreeId, String)>::new();
        let judge = self.context.judge(loaded, Path::new(""), &|_| {});
        let scrubber = Scrubber::of(&loaded.engine).ok()?;
        for commit in snapshots.commits_between(start, end)? {
            if snapshots
                .differences(&commit.parent_tree, &commit.tree)
                .ok()?
                .iter()
                .any(|path| drafts.contains(path))
            {
                self.context.warn(
                    "the worker's commits are squashed, since one of them holds changes of yours",
                );
                return None;
            }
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
            let has_known_secret =
                scrubber.clean(commit.message.as_bytes()) != commit.message.as_bytes();
            let is_secret = has_known_secret || redact(&commit.message) != commit.message;
            if breaks_rules || is_secret || judge.leaks(&changes, &loaded.task.criteria).is_some() {
                self.context.warn("the worker's commits are squashed, since one of them breaks a path rule or holds a secret");
                return None;
            }
            steps.extend(
                (merged.tree != *before).then_some((merged.tree, from_worker(&commit.message))),
            );
        }
        Some(steps)
    }
}

fn message_of(hops: &[Hop]) -> String {
    let goals: Vec<_> = hops.iter().map(|hop| hop.goal.trim()).collect();
    goals.join("\n\n")
}
