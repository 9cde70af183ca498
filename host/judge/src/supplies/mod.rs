//! What a workspace or a view gets besides its tree: dependencies, included files and warm builds.
//!
//! Each comes from the user's checkout or from a fresh install, and never from a worker.

mod install;
mod needs;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alp_engine::{Confinement, Overlay, StandIn};
use alp_model::ids::TreeId;
use alp_model::text::{path_to_text, sha256};
use alp_workspace::{Checkout, Repository, Snapshots, alternates_of, copy_tree, is_copy_of};
use anyhow::{Context, Result};

use self::needs::Survey;
use crate::{Judge, Step};

#[derive(Clone)]
struct Supply {
    /// From the top of the repository.
    at: PathBuf,
    /// If it is a link, it is supplied as one.
    source: PathBuf,
}

impl Supply {
    fn is_directory(&self) -> bool {
        self.source
            .symlink_metadata()
            .is_ok_and(|found| found.is_dir())
    }
}

#[derive(Default)]
pub struct Furnishing {
    supplies: Vec<Supply>,
    open: Vec<PathBuf>,
    overlays: Vec<Overlay>,
    /// The user's build output that is borrowed, each with when it last changed.
    build_caches: Vec<(Supply, Option<SystemTime>)>,
    _locks: Vec<File>,
}

/// What to furnish.
pub struct Room<'a> {
    pub snapshots: &'a Snapshots,
    /// Its files.
    pub tree: &'a TreeId,
    pub checkout: &'a Checkout,
    /// Gets what is written to the borrowed directories.
    pub layers: &'a Path,
    /// The directory in which the work was done, if this is a view of it.
    pub workers: Option<&'a Path>,
    /// It may start from the user's build output.
    pub warm: bool,
}

fn last_change(directory: &Path) -> Option<SystemTime> {
    let entries = fs::read_dir(directory)
        .ok()?
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    entries
        .flat_map(|entry| entry.metadata())
        .chain(directory.metadata())
        .flat_map(|found| found.modified())
        .max()
}

impl Judge<'_> {
    pub fn furnish(&self, room: Room) -> Result<Furnishing> {
        let Room {
            snapshots,
            tree,
            checkout,
            ..
        } = room;
        let (user, prefix, sandboxed) = (
            &snapshots.checkout,
            &self.confinement.rules.prefix,
            self.confinement.sandboxed,
        );
        let survey = Survey {
            env: &self.engine.env,
            snapshots,
            tree,
            files: &snapshots.files(tree)?,
            workers: room.workers,
            in_place: sandboxed,
        };
        let plan = survey.plan(
            &self.confinement.toolchain.needs,
            self.confinement
                .options
                .setup
                .as_deref()
                .map(|command| (command, &**prefix)),
        )?;
        let below_prefix = |pattern: &String| match pattern.trim_end_matches('/').contains('/') {
            true => path_to_text(
                &Path::new("/")
                    .join(prefix)
                    .join(pattern.trim_start_matches("./").trim_start_matches('/')),
            ),
            false => pattern.clone(),
        };
        let patterns: Vec<_> = self
            .confinement
            .options
            .include
            .iter()
            .flatten()
            .map(below_prefix)
            .collect();
        let included = self.borrow(user, user.included(&patterns)?)?;

        let (mut furnishing, mut supplies) = (Furnishing::default(), Vec::new());
        for install in plan.installs.iter().filter(|_| sandboxed) {
            let installed = self.install(&survey, install, &included)?;
            // So that whatever it built from them is built again.
            for file in installed
                .newer
                .iter()
                .map(|path| checkout.top().join(path))
                .filter(|file| {
                    file.canonicalize().is_ok_and(|real| real == *file) && file.is_file()
                })
            {
                File::open(file)?.set_modified(SystemTime::now())?;
            }
            supplies.extend(installed.supplies);
            furnishing._locks.push(installed.lock);
        }
        supplies.extend(
            self.borrow(user, plan.borrowed)?
                .into_iter()
                .chain(included),
        );
        supplies.retain(|supply| survey.is_free(&supply.at));
        let caches = plan.build_caches.into_iter().filter(|_| room.warm);
        let caches = self.borrow(user, caches.collect())?;
        self.lay_out(checkout, supplies, caches, room.layers, &mut furnishing)?;
        // With no sandbox to give it the checkout's path, an install is good only where it was made.
        for install in plan.installs.iter().filter(|_| !sandboxed) {
            self.run_install(install, user, checkout, &furnishing)?;
        }
        let outputs = furnishing.build_caches.iter().filter_map(|(cache, _)| {
            cache
                .at
                .ancestors()
                .filter(|above| *above != "" && !survey.holds(above))
                .last()
        });
        let outputs: Vec<_> = outputs.map(Path::to_owned).collect();
        checkout.exclude(
            furnishing
                .supplies
                .iter()
                .map(|supply| &*supply.at)
                .chain(outputs.iter().map(PathBuf::as_path)),
        )?;
        furnishing
            .open
            .extend(outputs.iter().map(|path| checkout.top().join(path)));
        Ok(furnishing)
    }

    /// Wherever the user's links lead, but never what a sandbox may not read: a worker in place can leave a link too.
    fn borrow(&self, user: &Checkout, paths: Vec<PathBuf>) -> Result<Vec<Supply>> {
        let plan = (self.confinement.sandboxed && !paths.is_empty())
            .then(|| self.engine.sandbox_plan(&self.confinement))
            .transpose()?;
        let supply = |at: PathBuf| {
            let source = user.top().join(&at).canonicalize().ok()?;
            if plan.as_ref().is_none_or(|plan| plan.shows_all_of(&source)) {
                return Some(Supply { at, source });
            }
            let warning = format!(
                "{} is left out, since a sandbox may not read all of {}; see sandbox.expose",
                at.display(),
                source.display()
            );
            if self.engine.is_news(&warning) {
                (self.on_step)(Step::Warning(warning));
            }
            None
        };
        Ok(paths.into_iter().filter_map(supply).collect())
    }

    /// Directories become overlays where that works, and all else is copied. Build output is not worth a copy.
    fn lay_out(
        &self,
        checkout: &Checkout,
        supplies: Vec<Supply>,
        caches: Vec<Supply>,
        layers: &Path,
        furnishing: &mut Furnishing,
    ) -> Result<()> {
        let (top, mut all) = (checkout.top(), Vec::<(Supply, bool)>::new());
        for (supply, is_cache) in supplies
            .into_iter()
            .map(|one| (one, false))
            .chain(caches.into_iter().map(|one| (one, true)))
        {
            let place = top.join(&supply.at);
            let is_taken = all.iter().any(|(other, _)| {
                supply.at.starts_with(&other.at) || other.at.starts_with(&supply.at)
            });
            // A worker may have put a link or a file on the way.
            let is_plain = place
                .ancestors()
                .take(supply.at.iter().count())
                .all(|step| {
                    step.symlink_metadata().map_or(true, |found| {
                        found.is_dir() || (step == place && !supply.is_directory())
                    })
                });
            let is_there = supply.source.symlink_metadata().is_ok();
            all.extend((!is_taken && is_plain && is_there).then_some((supply, is_cache)));
        }
        let mut overlays = Vec::new();
        for (supply, is_cache) in all
            .iter()
            .filter(|(supply, _)| supply.is_directory() && self.confinement.sandboxed)
        {
            let (at, lower) = (top.join(&supply.at), supply.source.canonicalize()?);
            fs::create_dir_all(&at)?;
            furnishing
                .build_caches
                .extend(is_cache.then(|| (supply.clone(), last_change(&lower))));
            overlays.push(Overlay {
                at,
                layer: layers.join(&sha256(path_to_text(&lower))[..16]),
                lower,
            });
        }
        if !overlays.is_empty() && self.engine.try_overlays(&overlays).is_ok() {
            furnishing.overlays = overlays;
        } else {
            furnishing.build_caches.clear();
            all.retain(|(_, is_cache)| !is_cache);
        }
        for (supply, _) in all {
            let place = top.join(&supply.at);
            let is_new = place.symlink_metadata().is_err()
                || place
                    .read_dir()
                    .is_ok_and(|mut entries| entries.next().is_none());
            if !furnishing
                .overlays
                .iter()
                .any(|overlay| overlay.at == place)
            {
                is_new
                    .then(|| copy_tree(&supply.source, &place))
                    .transpose()
                    .with_context(|| format!("cannot copy {}", supply.source.display()))?;
                furnishing.open.extend(place.is_dir().then_some(place));
            }
            furnishing.supplies.push(supply);
        }
        Ok(())
    }
}

impl Furnishing {
    /// Whether `path`, from the top of the repository, was supplied or lies in what was.
    pub fn holds(&self, path: &Path) -> bool {
        self.supplies
            .iter()
            .any(|supply| path.starts_with(&supply.at))
    }

    /// The same, but not for a single file that has been changed in `top` since.
    pub fn accounts_for(&self, top: &Path, path: &Path) -> bool {
        self.supplies.iter().any(|supply| {
            path.starts_with(&supply.at)
                && (supply.is_directory()
                    || alp_fs::UntrustedDir::open(top)
                        .is_ok_and(|top| is_copy_of(&top, path, &supply.source)))
        })
    }

    /// The user has built meanwhile, so a tool may have taken their output for this tree's.
    pub(crate) fn may_be_stale(&self) -> bool {
        self.build_caches
            .iter()
            .any(|(cache, then)| last_change(&cache.source) != *then)
    }

    /// `confinement`, moved from the user's checkout to `copy`, whose git state came from `origin`.
    pub fn stand_in(
        &self,
        confinement: &Confinement,
        user: &Checkout,
        copy: &Checkout,
        origin: Option<&Repository>,
    ) -> Confinement {
        Confinement {
            workspace: confinement.rules.workspace_in(copy),
            scope: confinement.rules.confine(copy),
            stand_in: Some(StandIn {
                directory: copy.top().to_owned(),
                at: user.top().to_owned(),
                alternates: alternates_of(copy.top(), &user.repository, origin),
                origin: origin.map(|origin| origin.common_dir.clone()),
                open: self
                    .open
                    .iter()
                    .filter(|path| path.canonicalize().is_ok_and(|real| real == **path))
                    .cloned()
                    .collect(),
                overlays: self.overlays.clone(),
            }),
            ..confinement.clone()
        }
    }
}
