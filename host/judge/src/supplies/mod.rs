//! What a workspace or a view gets besides its tree: dependencies, included files and warm builds.
//!
//! Each comes from the user's checkout or from a fresh install, and never from a worker.

mod digest;
pub(crate) mod hook;
mod inert;
mod install;
mod lay_out;
mod lock_files;
mod needs;
mod order;
mod outdated;
mod reads;
mod scripts;
mod sources;
mod tool;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alp_engine::{Confinement, MountedCopy, Overlay};
use alp_fs::{Kind, UntrustedDir};
use alp_model::ids::TreeId;
use alp_workspace::{Checkout, Repository, Snapshots, alternates_of, is_copy_of};
use anyhow::Result;

pub use self::lay_out::written_to_borrowed;
pub(crate) use self::needs::Purpose;
pub use self::order::DependencyRequest;
pub(crate) use self::outdated::note_outdated;
use self::sources::SuppliedPath;
use crate::Judge;

#[derive(Default)]
pub struct ViewDependencies {
    supplies: Vec<SuppliedPath>,
    open: Vec<PathBuf>,
    overlays: Vec<Overlay>,
    /// The user's build output that is borrowed, each with when it last changed.
    build_caches: Vec<(SuppliedPath, Option<SystemTime>)>,
    _locks: Vec<File>,
}

/// The view that gets the dependencies.
pub struct TargetView<'a> {
    pub snapshots: &'a Snapshots,
    /// The tree whose dependencies the view gets.
    pub tree: &'a TreeId,
    pub checkout: &'a Checkout,
    /// The directory that receives writes to the borrowed directories.
    pub layers: &'a Path,
    /// The directory in which the work was done. A merged tree has none.
    pub workers: Option<&'a Path>,
    /// Whether the view may borrow the user's build output.
    pub warm: bool,
}

/// Where a workspace keeps what its worker writes to the borrowed directories.
pub fn layers_of(workspace: &Path) -> PathBuf {
    workspace.with_added_extension("layers")
}

fn last_change(directory: &Path) -> Option<SystemTime> {
    let directory = UntrustedDir::open(directory).ok()?;
    let entries = directory.entries("").ok()?.into_iter();
    entries
        .filter(|entry| entry.kind == Kind::Directory)
        .flat_map(|entry| directory.metadata(entry.path))
        .chain(directory.metadata(""))
        .flat_map(|found| found.modified())
        .max()
}

impl Judge<'_> {
    pub fn add_dependencies(&self, room: TargetView) -> Result<ViewDependencies> {
        self.add_dependencies_for(Purpose::of_view(room.workers), &room)
    }

    /// Adds dependencies to a workspace that was made from `base`.
    pub fn add_workspace_dependencies(
        &self,
        snapshots: &Snapshots,
        base: &TreeId,
        checkout: &Checkout,
    ) -> Result<ViewDependencies> {
        // Nothing runs in this copy. Each job on the pool installs dependencies in its own.
        if self.engine.pool.is_some() {
            return Ok(ViewDependencies::default());
        }
        let room = TargetView {
            snapshots,
            tree: base,
            checkout,
            layers: &layers_of(checkout.top()),
            workers: None,
            warm: true,
        };
        self.add_dependencies_for(Purpose::Workspace, &room)
    }

    fn add_dependencies_for(
        &self,
        purpose: Purpose,
        room: &TargetView,
    ) -> Result<ViewDependencies> {
        let user = &room.snapshots.checkout;
        let checkout = room.checkout;
        let top = checkout.files()?;
        let sandboxed = self.confinement.sandboxed;
        let survey = self.survey(room.snapshots, room.tree, purpose)?;
        let sources = match self.order {
            Some(order) => order.sources(),
            None => self.sources(&survey, room.warm)?,
        };

        let mut view_dependencies = ViewDependencies::default();
        let mut supplies = Vec::new();
        for install in sources.installs.iter().filter(|_| sandboxed) {
            let installed = self
                .install(&survey, install, &sources.included)
                .map_err(|error| self.blame(error, &survey, install, &sources.included))?;
            // Touch the files that changed since the install, so that build tools rebuild whatever the install built from them.
            for file in installed.newer.iter().flat_map(|path| top.open_file(path)) {
                file.set_modified(SystemTime::now())?;
            }
            supplies.extend(installed.supplies);
            view_dependencies._locks.push(installed.lock);
        }
        supplies.extend(sources.borrowed.into_iter().chain(sources.included));
        supplies.retain(|supply| survey.is_free(&supply.at));
        self.lay_out(
            checkout,
            supplies,
            sources.build_caches,
            room.layers,
            &mut view_dependencies,
        )?;
        for install in &sources.installs {
            // Without a sandbox, a view cannot appear at the checkout's path, so the install must run in the view itself.
            if !sandboxed {
                self.run_install(install, user, checkout, &view_dependencies)?;
            }
            install.note_for_merges()?;
        }
        let outputs = view_dependencies
            .build_caches
            .iter()
            .filter_map(|(cache, _)| {
                cache
                    .at
                    .ancestors()
                    .filter(|above| *above != "" && !survey.holds(above))
                    .last()
            });
        let outputs: Vec<_> = outputs.map(Path::to_owned).collect();
        checkout.exclude(
            view_dependencies
                .supplies
                .iter()
                .map(|supply| &*supply.at)
                .chain(outputs.iter().map(PathBuf::as_path)),
        )?;
        view_dependencies
            .open
            .extend(outputs.iter().map(|path| checkout.top().join(path)));
        Ok(view_dependencies)
    }
}

impl ViewDependencies {
    /// Whether `path`, relative to the top of the repository, is a supplied path or is inside one.
    pub fn holds(&self, path: &Path) -> bool {
        self.supplies
            .iter()
            .any(|supply| path.starts_with(&supply.at))
    }

    /// Like [`Self::holds`], but false for a supplied single file that has since been changed in `top`.
    pub fn accounts_for(&self, top: &Path, path: &Path) -> bool {
        self.supplies.iter().any(|supply| {
            path.starts_with(&supply.at)
                && (supply.is_directory()
                    || UntrustedDir::open(top)
                        .is_ok_and(|top| is_copy_of(&top, path, &supply.source)))
        })
    }

    /// Each borrowed directory, with the overlay layer that receives writes to it.
    pub(crate) fn layers(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        let overlays = self.overlays.iter();
        overlays.map(|overlay| (&*overlay.at, overlay.layer.join("upper")))
    }

    /// Whether the user's build output changed since it was borrowed. A tool may then have mistaken it for this tree's.
    pub(crate) fn may_be_stale(&self) -> bool {
        self.build_caches
            .iter()
            .any(|(cache, then)| last_change(&cache.source) != *then)
    }

    /// `confinement`, moved from the user's checkout to `copy`, whose git state came from `origin`.
    pub fn mounted_copy(
        &self,
        confinement: &Confinement,
        user: &Checkout,
        copy: &Checkout,
        origin: Option<&Repository>,
    ) -> Confinement {
        Confinement {
            workspace: confinement.rules.workspace_in(copy),
            scope: confinement.rules.confine(copy),
            mounted_copy: Some(MountedCopy {
                directory: copy.top().to_owned(),
                at: user.top().to_owned(),
                alternates: alternates_of(copy.top(), &user.repository, origin),
                origin: origin.map(|origin| origin.common_dir.clone()),
                open: self
                    .open
                    .iter()
                    .filter(|path| UntrustedDir::open_resolved(path).is_ok())
                    .cloned()
                    .collect(),
                overlays: self.overlays.clone(),
            }),
            ..confinement.clone()
        }
    }
}
