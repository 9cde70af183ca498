//! Merging accepted runs onto a tip, and keeping what the branch has promised.

mod merged;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alp_engine::Scratch;
use alp_model::criterion::{Command, Criterion, CriterionResult};
use alp_model::gate::CriterionVerdict;
use alp_model::ids::TreeId;
use alp_model::run::Run;
use alp_model::text::listed;
use alp_report::directory::SNAPSHOTS;
use alp_settings::task::Options;
use alp_workspace::{Changes, Snapshots};
use anyhow::{Context as _, Result};

use self::merged::Merged;
pub use self::merged::Setback;
use super::commits::{Committer, with_trailers};
use crate::load::Loaded;
use crate::{Gate, Request, isolation};

/// Commands that have one directory and one policy, and so share a view, in the order that they came.
#[derive(Clone)]
struct Group {
    policy: (PathBuf, Options),
    owner: Arc<(Request, Loaded)>,
    /// Each with the ids of the task and the criterion that first asked for it.
    commands: Vec<(Command, String, String)>,
}

/// What the tasks that have landed have promised.
#[derive(Clone, Default)]
pub struct MergeQueue(Vec<Group>);

pub enum Merge {
    /// For each run its last commit, and its criteria on the merged tree. No branch has moved.
    Ready(Vec<(String, Vec<CriterionResult>)>),
    /// The run at this place does not merge onto those before it.
    Conflict(usize, Setback),
    Failed(Setback),
}

struct Member<'a> {
    run: &'a Run,
    owner: Arc<(Request, Loaded)>,
    passed: Vec<Criterion>,
    changes: Changes,
    steps: Vec<(TreeId, String)>,
}

fn is_same(one: &Command, other: &Command) -> bool {
    (&one.run, &one.cwd, one.network, &one.held_out)
        == (&other.run, &other.cwd, other.network, &other.held_out)
}

fn policy_of(loaded: &Loaded) -> (PathBuf, Options) {
    (
        loaded.directory.clone(),
        Options {
            on_tamper: None,
            probes: None,
            may_change_tests: None,
            retry: None,
            max_usd: None,
            ..loaded.task.options.clone()
        },
    )
}

/// The criteria that the run's last attempt passed. A person who accepted it has seen the others fail.
fn passed(run: &Run, loaded: &Loaded) -> Vec<Criterion> {
    let results = run
        .attempts()
        .next_back()
        .map_or(&[][..], |attempt| &attempt.criteria);
    let has_passed = |criterion: &&Criterion| {
        results
            .iter()
            .any(|result| result.ac_id == criterion.id && result.verdict == CriterionVerdict::Pass)
    };
    loaded
        .task
        .criteria
        .iter()
        .filter(has_passed)
        .cloned()
        .collect()
}

fn load(gate: Gate, run: &Run) -> Result<Arc<(Request, Loaded)>> {
    let request = gate.request_of(run)?;
    let loaded = gate.context(request.clone(), &drop).load(0)?;
    Ok(Arc::new((request, loaded)))
}

impl MergeQueue {
    fn add<'a>(
        &mut self,
        owner: &Arc<(Request, Loaded)>,
        criteria: impl Iterator<Item = &'a Criterion>,
    ) {
        let (policy, task) = (policy_of(&owner.1), &owner.1.task.id);
        let place = self
            .0
            .iter()
            .position(|group| group.policy == policy)
            .unwrap_or_else(|| {
                self.0.push(Group {
                    policy,
                    owner: owner.clone(),
                    commands: Vec::new(),
                });
                self.0.len() - 1
            });
        // The newest knows of all that the queue hides.
        self.0[place].owner = owner.clone();
        for (id, command) in
            criteria.filter_map(|criterion| Some((&criterion.id, criterion.command()?)))
        {
            match self.0[place]
                .commands
                .iter_mut()
                .find(|(known, ..)| is_same(known, command))
            {
                Some((known, ..)) => {
                    known.timeout = known
                        .timeout
                        .zip(command.timeout)
                        .map(|(one, other)| one.max(other))
                }
                None => self.0[place].commands.push((
                    Command {
                        artifacts: Vec::new(),
                        ..command.clone()
                    },
                    task.clone(),
                    id.clone(),
                )),
            }
        }
    }

    /// Call for each run that has landed.
    pub fn promise(&mut self, gate: Gate, run: &Run) -> Result<()> {
        let owner = load(gate, run)?;
        let lasts = |criterion: &&Criterion| {
            criterion.id != crate::load::CONFLICTS
                && criterion
                    .command()
                    .is_some_and(|command| !command.may_lapse)
        };
        self.add(&owner, passed(run, &owner.1).iter().filter(lasts));
        Ok(())
    }

    pub fn merge(&self, gate: Gate, runs: &[&Run], tip: &str) -> Result<Merge> {
        let owners = runs
            .iter()
            .map(|run| load(gate, run))
            .collect::<Result<Vec<_>>>()?;
        let scratch = Scratch::create(&gate.runs.home)?;
        let stores = Vec::from_iter(
            runs.iter()
                .flat_map(|run| &run.hops)
                .map(|hop| hop.dir.join(SNAPSHOTS)),
        );
        let snapshots = Snapshots::open(
            &owners
                .first()
                .context("there is nothing to merge")?
                .1
                .checkout,
            scratch.path(),
            &stores,
        )?;
        let snapshots = runs
            .iter()
            .flat_map(|run| &run.worktree)
            .fold(snapshots, |wider, worktree| wider.borrowing(&worktree.path));
        let (mut tree, mut members, mut all) =
            (snapshots.tree_of_commit(tip)?, Vec::new(), self.clone());
        for (place, (run, owner)) in runs.iter().zip(owners).enumerate() {
            let (hop, loaded) = (&run.hops[0], &owner.1);
            let merged = snapshots.merge(
                &isolation::base_of(run, 0)?,
                &tree,
                &hop.tree().context("the run has no snapshot")?,
            )?;
            let changes = snapshots.changes(&tree, &merged.tree, &loaded.rules.prefix)?;
            let mut reasons = Vec::from_iter((!merged.conflicts.is_empty()).then(|| {
                format!(
                    "it conflicts with the branch in {}",
                    listed(&merged.conflicts, 10)
                )
            }));
            reasons.extend(
                changes
                    .list()
                    .iter()
                    .filter(|_| hop.decision.is_none())
                    .find_map(|change| loaded.rules.violation(&change.path))
                    .map(|broken| format!("once merged: {broken}")),
            );
            if !reasons.is_empty() {
                return Ok(Merge::Conflict(
                    place,
                    Setback {
                        reasons,
                        ..Setback::default()
                    },
                ));
            }
            let context = gate.context(owner.0.clone(), &drop);
            let steps = Committer {
                context: &context,
                snapshots: &snapshots,
            }
            .steps(run, 0..=0, loaded, &tree, &merged.tree);
            let passed = passed(run, loaded);
            all.add(&owner, passed.iter());
            tree = merged.tree;
            members.push(Member {
                run,
                owner,
                passed,
                changes,
                steps,
            });
        }
        let merged = Merged {
            gate,
            snapshots: &snapshots,
            tip,
            tree: &tree,
        };
        let results = match merged.judge_all(&all, &members)? {
            Ok(results) => results,
            Err(setback) => return Ok(Merge::Failed(setback)),
        };
        let (mut commit, mut ready) = (tip.to_owned(), Vec::new());
        for (member, results) in members.iter().zip(results) {
            for (step, message) in &member.steps {
                commit = snapshots.commit(
                    step,
                    &commit,
                    &with_trailers(message, &member.run.chain_id, &tree),
                )?;
            }
            ready.push((commit.clone(), results));
        }
        Ok(Merge::Ready(ready))
    }

    /// Records that the run has landed, and removes its workspace.
    pub fn close(gate: Gate, dir: &Path, results: Option<Vec<CriterionResult>>) -> Result<()> {
        let mut open = gate.runs.own(dir, gate.stop)?;
        let (Some(tree), Some(worktree)) = (
            open.run.hops.first().and_then(|hop| hop.tree()),
            open.run
                .worktree
                .as_mut()
                .filter(|worktree| !worktree.removed),
        ) else {
            return Ok(());
        };
        (worktree.applied_hops, worktree.applied) = (1, Some(tree));
        let top = worktree.checkout.clone();
        results
            .into_iter()
            .for_each(|results| open.run.hops[0].merged = results);
        let checkout = gate
            .launcher
            .engine(&top)?
            .checkout(&top, open.run.sandbox)?
            .context("the checkout is gone")?;
        let snapshots = isolation::snapshots(&open.run, 0, &checkout)?;
        super::discard::remove_workspace(&mut open, Some(&snapshots)).map(drop)
    }
}
