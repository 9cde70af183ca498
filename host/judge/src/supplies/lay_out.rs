//! Puts dependencies, included files and build output into a workspace or a view.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use alp_engine::Overlay;
use alp_fs::{Kind, UntrustedDir, own};
use alp_model::text::{path_to_text, sha256, text_to_path};
use alp_workspace::Checkout;
use anyhow::{Context, Result};

use super::outdated::spoil;
use super::{SuppliedPath, ViewDependencies, last_change, layers_of};
use crate::Judge;

/// A file in an overlay's layer that holds the borrowed directory's path from the top of the repository. The layers of
/// dependencies and build output have no such file.
const PLACE: &str = "place";

/// The files that a worker wrote in borrowed directories that are neither dependencies nor build
/// output. Each is given as where it lies now, and its path from the top of the repository.
pub fn written_to_borrowed(workspace: &Path) -> Vec<(PathBuf, PathBuf)> {
    let layers = layers_of(workspace);
    let mut written = Vec::new();
    let all = UntrustedDir::open(&layers).and_then(|all| all.entries(""));
    for layer in all
        .into_iter()
        .flatten()
        .map(|entry| layers.join(entry.path))
    {
        let upper = layer.join("upper");
        if let (Ok(place), Ok(files)) = (own::read(layer.join(PLACE)), UntrustedDir::open(&upper)) {
            let place = text_to_path(&String::from_utf8_lossy(&place));
            let entries = files
                .walk(Path::new(""), |_| true)
                .flatten()
                .filter(|entry| entry.kind == Kind::File);
            written.extend(entries.map(|entry| (upper.join(&entry.path), place.join(&entry.path))));
        }
    }
    written
}

impl SuppliedPath {
    /// The directory under `layers` in which this path's overlay stores writes.
    pub(super) fn layer(&self, layers: &Path) -> PathBuf {
        layers.join(&sha256(path_to_text(&self.source))[..16])
    }

    /// Opens the source's parent directory, and returns it with the source's file name.
    pub(super) fn open_source(&self) -> io::Result<(UntrustedDir, &Path)> {
        let parts = self.source.parent().zip(self.source.file_name());
        let (parent, name) = parts.ok_or(ErrorKind::InvalidInput)?;
        Ok((UntrustedDir::open_resolved(parent)?, Path::new(name)))
    }

    /// Whether the path can be created in `top`. A worker may have put a link or a file in the way.
    fn fits_in(&self, top: &UntrustedDir) -> bool {
        self.at.ancestors().all(|step| {
            top.kind(step).is_none_or(|kind| {
                kind == Kind::Directory || (step == self.at && !self.is_directory())
            })
        })
    }

    fn copy_to(&self, top: &UntrustedDir) -> io::Result<()> {
        let (parent, name) = self.open_source()?;
        parent.copy_tree(name, top, &self.at)?;
        self.outdated.iter().try_for_each(|file| spoil(top, file))
    }
}

impl Judge<'_> {
    /// Mounts directories as overlays where possible, and copies the rest. Build output is skipped if it would need a copy.
    pub(super) fn lay_out(
        &self,
        checkout: &Checkout,
        supplies: Vec<SuppliedPath>,
        caches: Vec<SuppliedPath>,
        layers: &Path,
        view_dependencies: &mut ViewDependencies,
    ) -> Result<()> {
        let top = checkout.files()?;
        let mut all = Vec::<(SuppliedPath, bool)>::new();
        let supplies = supplies.into_iter().map(|one| (one, false));
        for (supply, is_cache) in supplies.chain(caches.into_iter().map(|one| (one, true))) {
            let is_taken = all.iter().any(|(other, _)| {
                supply.at.starts_with(&other.at) || other.at.starts_with(&supply.at)
            });
            if !is_taken && supply.fits_in(&top) && supply.source.symlink_metadata().is_ok() {
                all.push((supply, is_cache));
            }
        }
        let mut overlays = Vec::new();
        for (supply, is_cache) in &all {
            if !(self.confinement.sandboxed && supply.is_directory() && supply.outdated.is_empty())
            {
                continue;
            }
            top.create_dir_all(&supply.at)?;
            view_dependencies
                .build_caches
                .extend(is_cache.then(|| (supply.clone(), last_change(&supply.source))));
            overlays.push(Overlay {
                at: checkout.top().join(&supply.at),
                layer: supply.layer(layers),
                lower: supply.source.clone(),
            });
        }
        if !overlays.is_empty() && self.engine.try_overlays(&overlays).is_ok() {
            for (supply, _) in all.iter().filter(|(supply, is_cache)| {
                !is_cache && !checkout.is_made_by_a_tool(&supply.source)
            }) {
                let layer = supply.layer(layers);
                if overlays.iter().any(|overlay| overlay.layer == layer) {
                    own::write(layer.join(PLACE), path_to_text(&supply.at))?;
                }
            }
            view_dependencies.overlays = overlays;
        } else {
            view_dependencies.build_caches.clear();
            all.retain(|(_, is_cache)| !is_cache);
        }
        for (supply, _) in all {
            let place = checkout.top().join(&supply.at);
            if !view_dependencies
                .overlays
                .iter()
                .any(|overlay| overlay.at == place)
            {
                let is_new = top.kind(&supply.at).is_none()
                    || top
                        .entries(&supply.at)
                        .is_ok_and(|inside| inside.is_empty());
                if is_new {
                    let copied = supply.copy_to(&top);
                    copied.with_context(|| format!("cannot copy {}", supply.source.display()))?;
                }
                view_dependencies
                    .open
                    .extend(top.is_dir(&supply.at).then_some(place));
            }
            view_dependencies.supplies.push(supply);
        }
        Ok(())
    }
}
