//! A sandbox reads the user's toolchain caches, and what it writes there is its own.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use alp_fs::{Kind, UntrustedDir, own};
use alp_model::text::sha256;
use alp_sandbox::{Mount, Overlay, SandboxPlan};
use anyhow::{Context, Result};

use crate::confinement::show;
use crate::{Confinement, Engine};

impl Engine {
    /// Where overlays are refused, each cache starts empty but for its programs and settings.
    pub(crate) fn shield_caches(
        &self,
        plan: &mut SandboxPlan,
        confinement: &Confinement,
        layers: &Path,
    ) -> Result<()> {
        let caches = confinement
            .toolchain
            .shielded()
            .filter(|cache| plan.is_writable(cache));
        let overlay = |cache: &Path| Overlay {
            at: cache.into(),
            lower: cache.into(),
            layer: layers.join(&sha256(cache.as_os_str().as_encoded_bytes())[..12]),
        };
        // An overlay is the slowest kind of mount, and an empty cache needs none.
        let is_empty = |overlay: &Overlay| {
            overlay
                .lower
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_none())
        };
        let (mut private, overlays): (Vec<_>, Vec<_>) = caches.map(overlay).partition(is_empty);
        let works = overlays.is_empty()
            || *self
                .overlays_caches
                .get_or_init(|| self.try_overlays(&overlays).is_ok());
        match works {
            true => overlays
                .into_iter()
                .for_each(|overlay| plan.overlay(overlay)),
            false => private.extend(overlays),
        }
        for overlay in private {
            own::create_dir_all(&overlay.layer)?;
            plan.mount(&overlay.at, Mount::Private(overlay.layer));
            for kept in confinement
                .toolchain
                .read_only
                .iter()
                .filter(|path| path.starts_with(&overlay.at))
            {
                // What is hidden in the cache has a mount of its own, and stays hidden.
                if plan.mount_over(kept).0 == overlay.at && !kept.is_symlink() {
                    show(plan, kept);
                }
            }
        }
        Ok(())
    }
}

/// pnpm and uv install hard links to their stores, so a write in the checkout would change the store
/// and every project that shares it. Each such file that the sandbox could write becomes a copy.
pub(crate) fn unshare_dependencies(plan: &SandboxPlan, confinement: &Confinement) -> Result<()> {
    let names = confinement
        .toolchain
        .needs
        .iter()
        .flat_map(|needs| &needs.directories);
    let workspace = UntrustedDir::open_resolved(&confinement.workspace)?;
    let directories = names.filter(|name| plan.is_writable(&confinement.workspace.join(name)));
    let entries = directories.flat_map(|name| workspace.walk(name.as_ref(), |_| true));
    let shared = entries.flatten().filter(|entry| {
        entry.kind == Kind::File
            && workspace
                .metadata(&entry.path)
                .is_ok_and(|found| found.nlink() > 1)
    });
    for entry in Vec::from_iter(shared) {
        // Several sandboxes may be at it, so each has a draft of its own.
        let draft = entry
            .path
            .with_file_name(format!(".alp-{:x}", getrandom::u64()?));
        let copied = workspace.copy_tree(&entry.path, &workspace, &draft);
        let moved = copied.and_then(|()| workspace.rename(&draft, &workspace, &entry.path));
        moved
            .inspect_err(|_| drop(workspace.remove_file(&draft)))
            .with_context(|| {
                format!(
                    "cannot part {} from the store that it is linked to",
                    confinement.workspace.join(&entry.path).display()
                )
            })?;
    }
    Ok(())
}
