//! Where a hop's work lies, and how it becomes a candidate.

use std::path::{Path, PathBuf};

use alp_engine::{Confinement, MountsAtStart, RemoteRunner};
use alp_fs::{Kind, UntrustedDir};
use alp_judge::{Candidate, HookOutcome, Judge, Origin, ViewDependencies, written_to_borrowed};
use alp_model::ids::TreeId;
use alp_model::run::Worktree;
use alp_workspace::{Checkout, GitState, PathRules, Recorder, Snapshots, Writer};
use anyhow::{Context, Result};

use crate::isolation;

const MAX_LEFT_OUT: usize = 200;

pub struct WorkSite {
    pub snapshots: Snapshots,
    rules: PathRules,
    place: Place,
}

enum Place {
    Checkout {
        /// Opened only once the write scope is held, so that another writer's changes are not recorded as this hop's.
        recorder: Option<Box<Recorder>>,
        disowned: Vec<PathBuf>,
        /// The checks get a view, and not the checkout itself.
        on_view: bool,
    },
    Workspace {
        worktree: Box<Worktree>,
        checkout: Box<Checkout>,
        base: TreeId,
        view_dependencies: ViewDependencies,
    },
}

impl WorkSite {
    pub fn checkout(
        snapshots: Snapshots,
        rules: &PathRules,
        disowned: Vec<PathBuf>,
        on_view: bool,
    ) -> Self {
        Self {
            snapshots,
            rules: rules.clone(),
            place: Place::Checkout {
                recorder: None,
                disowned,
                on_view,
            },
        }
    }

    pub fn workspace(
        snapshots: Snapshots,
        judge: &Judge,
        worktree: &Worktree,
        base: TreeId,
    ) -> Result<Self> {
        let checkout = Box::new(snapshots.checkout.beside(&worktree.path)?);
        let view_dependencies = judge.add_workspace_dependencies(&snapshots, &base, &checkout)?;
        Ok(Self {
            snapshots,
            rules: judge.confinement.rules.clone(),
            place: Place::Workspace {
                worktree: Box::new(worktree.clone()),
                checkout,
                base,
                view_dependencies,
            },
        })
    }

    /// The repository that the worker works in.
    pub fn repository(&self) -> &Checkout {
        match &self.place {
            Place::Checkout { .. } => &self.snapshots.checkout,
            Place::Workspace { checkout, .. } => checkout,
        }
    }

    /// Adapts `confinement` for a worker that starts at this site now.
    pub fn confine(&self, confinement: &Confinement) -> Confinement {
        let user = &self.snapshots.checkout;
        match &self.place {
            Place::Checkout { .. } => Confinement {
                scope: self.rules.confine(user),
                ..confinement.clone()
            },
            Place::Workspace {
                checkout,
                view_dependencies,
                ..
            } => view_dependencies.mounted_copy(confinement, user, checkout, None),
        }
    }

    /// What runs a worker of this site on the judge's pool, if it has one.
    pub fn remote_runner<'a>(&self, judge: &Judge<'a>) -> Option<RemoteRunner<'a>> {
        match &self.place {
            Place::Checkout { .. } => None,
            Place::Workspace { base, .. } => judge.remote_runner(&self.snapshots, base, None),
        }
    }

    /// Records the changes since the last snapshot. If a killed process left a span open, they count as its writer's,
    /// except at paths that its mounts kept it out of. Otherwise they count as someone else's.
    pub fn catch_up(&mut self, mounts_at_start: &MountsAtStart) -> Result<()> {
        let Place::Checkout {
            recorder, disowned, ..
        } = &mut self.place
        else {
            return Ok(());
        };
        let is_fresh = recorder.is_none();
        let opened = recorder.take().map_or_else(
            || Recorder::open(&self.snapshots, &self.rules).map(Box::new),
            Ok,
        )?;
        let recorder = recorder.insert(opened);
        recorder.disowned.clone_from(disowned);
        match recorder.is_open() {
            true => drop(recorder.end(&|path| mounts_at_start.kept_out(path))?),
            false if is_fresh => {}
            false => drop(recorder.end(&|_| true)?),
        }
        self.snapshots = recorder.snapshots().clone();
        Ok(())
    }

    pub fn recorder(&mut self) -> Option<&mut Recorder> {
        match &mut self.place {
            Place::Checkout { recorder, .. } => recorder.as_deref_mut(),
            Place::Workspace { .. } => None,
        }
    }

    pub fn begin_work(&mut self) -> Result<()> {
        self.recorder()
            .map_or(Ok(()), |recorder| recorder.begin(Writer::Agent))
    }

    /// Ends the worker's span, and returns the paths that others changed meanwhile.
    pub fn end_work(&mut self, mounts_at_start: &MountsAtStart) -> Result<Vec<PathBuf>> {
        let span = self
            .recorder()
            .map(|recorder| recorder.end(&|path| mounts_at_start.kept_out(path)));
        Ok(span.transpose()?.unwrap_or_default().foreign)
    }

    /// Where checks find the work's starting point, before there is any work.
    pub fn base(&mut self) -> Origin<'_> {
        match &mut self.place {
            Place::Checkout { recorder, .. } => Origin::Checkout(recorder.as_deref_mut()),
            Place::Workspace { checkout, base, .. } => Origin::Tree(
                &self.snapshots,
                base.clone(),
                GitState::AsIn(&checkout.repository),
            ),
        }
    }

    /// Call before [`Self::candidate`], since the hook may rewrite the work.
    pub fn run_hook(&self, judge: &Judge) -> HookOutcome {
        let Place::Workspace {
            worktree,
            checkout,
            base,
            ..
        } = &self.place
        else {
            return judge.skip_hook(&self.snapshots.checkout);
        };
        let trees = || {
            Ok((
                base.clone(),
                isolation::take(&self.snapshots, worktree)?.tree,
            ))
        };
        judge.run_hook(&self.snapshots, checkout, worktree.commit.as_deref(), trees)
    }

    /// The work as it is now, and the ignored paths that are no part of it.
    pub fn candidate(&mut self) -> Result<(Candidate<'_>, Vec<PathBuf>)> {
        let Self {
            snapshots,
            rules,
            place,
        } = self;
        match place {
            Place::Checkout {
                recorder, on_view, ..
            } => {
                let recorder = recorder.as_deref_mut().context("no snapshot was taken")?;
                let changes = Ok(recorder.changes()?);
                let unseen = recorder.unseen_changes();
                let origin = match on_view {
                    true => Origin::Tree(
                        snapshots,
                        recorder.tree(),
                        GitState::AsIn(&snapshots.checkout.repository),
                    ),
                    false => Origin::Checkout(Some(recorder)),
                };
                Ok((
                    Candidate {
                        changes,
                        unseen,
                        origin,
                    },
                    Vec::new(),
                ))
            }
            Place::Workspace {
                worktree,
                checkout,
                base,
                view_dependencies,
            } => {
                let now = isolation::take(snapshots, worktree)?;
                let mut unseen = rules.existing_forbidden(checkout);
                unseen.retain(|path| {
                    now.ignored
                        .iter()
                        .any(|ignored| rules.prefix.join(path).starts_with(ignored))
                });
                unseen.retain(|path| {
                    !view_dependencies.accounts_for(checkout.top(), &rules.prefix.join(path))
                });
                let changes = Ok(snapshots.changes(base, &now.tree, &rules.prefix)?);
                let mut left_out = now.made_and_ignored(checkout.top(), &snapshots.checkout);
                left_out.retain(|path| !view_dependencies.accounts_for(checkout.top(), path));
                let top = checkout.files()?;
                let left_out = left_out
                    .iter()
                    .flat_map(|path| files_in(&top, path))
                    .chain(
                        written_to_borrowed(checkout.top())
                            .into_iter()
                            .map(|(_, path)| path),
                    )
                    .take(MAX_LEFT_OUT)
                    .collect();
                let origin =
                    Origin::Tree(snapshots, now.tree, GitState::AsIn(&checkout.repository));
                Ok((
                    Candidate {
                        changes,
                        unseen,
                        origin,
                    },
                    left_out,
                ))
            }
        }
    }
}

/// The files at or below `path`. Both `path` and the results are relative to `top`.
fn files_in(top: &UntrustedDir, path: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = top.walk(path, |_| true).flatten();
    entries
        .filter(|entry| entry.kind != Kind::Directory)
        .map(|entry| entry.path.into())
}
