//! Changing the user's checkout and branch as one step. If alp is killed half way, its next command finishes it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alp_engine::{Engine, Stop};
use alp_fs::own;
use alp_model::ids::TreeId;
use alp_model::queue::Queue;
use alp_model::run::{Move, Run};
use alp_model::scope::WriteScope;
use alp_model::session::Ending;
use alp_model::text::listed;
use alp_model::{Code, Error};
use alp_report::directory::SNAPSHOTS;
use alp_settings::Environment;
use alp_store::RootSpec;
use alp_workspace::{Checkout, Snapshots};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::isolation;
use crate::runs::{OpenRun, Runs};

/// A landing that changes more files than this takes the whole checkout as its write scope.
const MOST_PATHS_HELD: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct CheckoutUpdate {
    #[serde(with = "alp_model::text::path")]
    pub checkout: PathBuf,
    /// The checkout's files go from the first tree to the second.
    pub files: Option<(TreeId, TreeId)>,
    /// The branch moves last. If it were ahead of the files or the index, the user's next commit would revert the work.
    pub commits: Option<Move>,
    #[serde(flatten)]
    pub owner: Owner,
}

/// The run or queue whose work lands, with its record as it should be after the landing.
#[derive(PartialEq, Serialize, Deserialize)]
pub enum Owner {
    #[serde(rename = "record")]
    Run(Box<Run>),
    #[serde(rename = "queue")]
    Queue(Box<Queue>),
}

impl Owner {
    fn name(&self) -> &str {
        match self {
            Self::Run(run) => &run.chain_id,
            Self::Queue(queue) => &queue.name,
        }
    }

    fn dir(&self) -> &Path {
        match self {
            Self::Run(run) => &run.dir,
            Self::Queue(queue) => &queue.dir,
        }
    }

    fn is_sandboxed(&self) -> bool {
        match self {
            Self::Run(run) => run.sandbox,
            Self::Queue(queue) => !queue.no_sandbox,
        }
    }
}

/// While this lock is held, no other landing changes the checkout.
pub struct CheckoutLock {
    _lock: File,
    /// When the lock was acquired, which is just before the caller snapshots the checkout.
    pub seen_at: SystemTime,
}

pub fn conflict(checkout: &Checkout, paths: &[PathBuf], hint: &str) -> anyhow::Error {
    let message = format!(
        "nothing was changed, as this does not fit {}: {}",
        checkout.top().display(),
        listed(paths, 50)
    );
    Error::new(Code::ApplyConflict, message).hint(hint).into()
}

impl CheckoutLock {
    pub fn wait_for(runs: &Runs, checkout: &Checkout) -> Result<Self> {
        let lock = own::open(&checkout.repository.git_dir)?;
        lock.lock()?;
        let turn = Self {
            _lock: lock,
            seen_at: SystemTime::now(),
        };
        for landing in runs
            .store
            .landings::<CheckoutUpdate>()?
            .into_iter()
            .filter(|landing| landing.checkout == checkout.top())
        {
            landing.finish(runs, checkout)?;
        }
        Ok(Self {
            seen_at: SystemTime::now(),
            ..turn
        })
    }

    /// Applies `landing` to the checkout. If its owner is a run, `open` must be that run.
    pub fn land(
        &self,
        runs: &Runs,
        mut open: Option<&mut OpenRun>,
        snapshots: &Snapshots,
        landing: CheckoutUpdate,
    ) -> Result<()> {
        let checkout = &snapshots.checkout;
        let reason = format!("alp: {}", landing.owner.name());
        let mut change = || {
            let staged = landing
                .files
                .as_ref()
                .map(|(from, to)| snapshots.stage(from, to, self.seen_at))
                .transpose()
                .context("nothing was changed")?;
            let obstacles: Vec<_> = staged
                .iter()
                .flat_map(|staged| staged.obstacles())
                .collect();
            if !obstacles.is_empty() {
                return Err(conflict(checkout, &obstacles, "move those files away"));
            }
            runs.store.begin_landing(&landing.checkout, &landing)?;
            let abandon = |error| runs.store.end_landing(&landing.checkout).and(Err(error));
            if let Some(staged) = staged
                && let Err(error) = staged.carry_out()?
            {
                return abandon(error);
            }
            let unfinished =
                "the files are in place, and the next `alp gate` command does the rest";
            if let Some(step) = &landing.commits {
                follow_in_index(snapshots, step).context(unfinished)?;
                if let Err(error) = checkout.move_branch(step, &reason) {
                    follow_in_index(snapshots, &step.back())?;
                    if let Some((from, to)) = &landing.files {
                        snapshots
                            .stage(to, from, SystemTime::now())?
                            .carry_out()??;
                    }
                    return abandon(
                        error.context("the branch did not move, so nothing was changed"),
                    );
                }
            }
            landing
                .conclude(runs, open.as_deref_mut())
                .context(unfinished)
        };
        let Some((from, to)) = &landing.files else {
            return change();
        };
        // Take a write scope, or a worker that is running in the checkout would be blamed for these changes.
        let top = checkout.top();
        let changed = snapshots.differences(from, to)?;
        let scope = match changed.len() {
            ..=MOST_PATHS_HELD => WriteScope {
                roots: changed.iter().map(|path| top.join(path)).collect(),
                exclusions: Vec::new(),
            },
            _ => WriteScope::whole(top),
        };
        let spec = RootSpec {
            workspace: top.to_owned(),
            scope,
            runtime: "git".to_owned(),
            model: None,
            task: reason.clone(),
        };
        let writer = runs.store.admit_root(spec, || ())?;
        let changed = change();
        let released = writer.finish(Ending {
            exit_code: Some(changed.is_err().into()),
            ..Ending::default()
        });
        changed.and(released.map(drop))
    }
}

/// Gives the index the changes of `step`, if that moves the current branch.
fn follow_in_index(snapshots: &Snapshots, step: &Move) -> Result<()> {
    match (&step.from, &step.to) {
        (Some(from), Some(to)) if step.branch == snapshots.checkout.branch() => snapshots
            .update_index(
                &snapshots.tree_of_commit(from)?,
                &snapshots.tree_of_commit(to)?,
            ),
        _ => Ok(()),
    }
}

/// What became of a landing that was cut off.
enum Recovery {
    /// Lists the files that were left alone because the user has changed them since.
    Finished(Vec<PathBuf>),
    /// The user has committed or switched branches since.
    GivenUp,
}

impl CheckoutUpdate {
    fn conclude(&self, runs: &Runs, open: Option<&mut OpenRun>) -> Result<()> {
        match &self.owner {
            Owner::Run(record) => {
                let open = open.context("the run is not open")?;
                open.run = Run::clone(record);
                open.save()?;
            }
            Owner::Queue(record) => {
                let change = |queue: &mut Queue, _| queue.merges.clone_from(&record.merges);
                runs.store.change_queue(&record.name, change)?;
            }
        }
        runs.store.end_landing(&self.checkout)
    }

    /// Finishes an interrupted landing. None if the landing had not begun.
    fn finish(&self, runs: &Runs, checkout: &Checkout) -> Result<Option<Recovery>> {
        let has_moved = |step: &&Move| match (&step.to, checkout.tip(&step.branch)) {
            (_, tip) if tip == step.from => false,
            (Some(to), Some(_)) => checkout.contains(&step.branch, to),
            (to, tip) => *to == tip,
        };
        let end = |recovery| runs.store.end_landing(&self.checkout).map(|()| recovery);
        let to_move = self.commits.as_ref().filter(|step| !has_moved(step));
        if !self.owner.dir().exists() || (to_move.is_some() && self.files.is_none()) {
            return end(None);
        }
        let is_overtaken = |step: &Move| {
            checkout.tip(&step.branch) != step.from || checkout.branch() != step.branch
        };
        if to_move.is_some_and(is_overtaken) {
            return end(Some(Recovery::GivenUp));
        }
        let (mut open, mut snapshots) = match &self.owner {
            Owner::Run(run) => (
                Some(runs.own(&run.dir, &Stop::new()?)?),
                isolation::snapshots(run, run.hops.len() - 1, checkout)?,
            ),
            Owner::Queue(queue) => (
                None,
                Snapshots::open(checkout, &queue.dir.join(SNAPSHOTS), &[])?,
            ),
        };
        let mut kept = Vec::new();
        if let Some((from, to)) = &self.files {
            let (seen_at, now, rest);
            seen_at = SystemTime::now();
            now = snapshots.take()?;
            (rest, kept) = snapshots.rest_of_landing(from, to, &now)?;
            snapshots.stage(&now, &rest, seen_at)?.carry_out()??;
        }
        let mut steps = self.commits.iter();
        if let Some(step) =
            steps.find(|step| to_move.is_some() || checkout.tip(&step.branch) == step.to)
        {
            follow_in_index(&snapshots, step)?;
        }
        if let Some(step) = to_move {
            checkout.move_branch(step, &format!("alp: {}", self.owner.name()))?;
        }
        self.conclude(runs, open.as_mut())
            .map(|()| Some(Recovery::Finished(kept)))
    }
}

/// Finishes the landings that a killed process left half done, and returns a message about each.
pub fn finish_landings(env: &Environment, runs: &Runs) -> Result<Vec<String>> {
    let finish = |landing: &CheckoutUpdate| -> Result<Option<Recovery>> {
        let top: &Path = &landing.checkout;
        let Some(checkout) = Engine::open(env, top)?.checkout(top, landing.owner.is_sandboxed())?
        else {
            return Ok(None);
        };
        let lock = own::open(&checkout.repository.git_dir)?;
        let is_abandoned = || {
            anyhow::Ok(
                lock.try_lock().is_ok()
                    && runs
                        .store
                        .landings::<CheckoutUpdate>()?
                        .iter()
                        .any(|still| still.owner == landing.owner),
            )
        };
        if is_abandoned()? {
            landing.finish(runs, &checkout)
        } else {
            Ok(None)
        }
    };
    let outcomes = runs
        .store
        .landings::<CheckoutUpdate>()?
        .into_iter()
        .filter(|landing| landing.checkout.is_dir())
        .filter_map(|landing| {
            let cut_off = format!(
                "{} was cut off while it changed {}",
                landing.owner.name(),
                landing.checkout.display()
            );
            Some(match finish(&landing).transpose()? {
                Ok(Recovery::GivenUp) => format!("{cut_off}, and you have committed or switched branches since, so alp moved no branch. Some of its files may be there: look at `git status`, and run the command again"),
                Ok(Recovery::Finished(kept)) if kept.is_empty() => format!("{cut_off}; that is now finished"),
                Ok(Recovery::Finished(kept)) => format!(
                    "{cut_off}; that is now finished, but for what you have changed since: {}",
                    listed(&kept, 50)
                ),
                Err(error) => format!("{cut_off}, and that cannot be finished yet: {error:#}"),
            })
        });
    Ok(outcomes.collect())
}
