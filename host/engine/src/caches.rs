//! Lets a sandbox read the user's toolchain caches, while its writes go to a private layer.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use alp_fs::{Kind, UntrustedDir, own};
use alp_model::text::sha256;
use alp_sandbox::{Mount, Overlay, SandboxPlan};
use anyhow::{Context, Result};

use crate::confinement::show;
use crate::{Confinement, Engine};

/// Places that tools write whenever they run.
pub const TOOL_CACHES: &str = "~/.local/state/mise ~/.cache/mise ~/.cache/ms-playwright ~/.cache/puppeteer ~/.cache/Cypress \
    ~/.cache/pre-commit ~/.cache/huggingface/hub ~/.cache/coursier ~/.ivy2/cache ~/.nuget/packages";

impl Engine {
    /// Puts an overlay on each cache.
    /// Where overlays are unavailable, a preset's cache starts empty but for its programs and settings.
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
        let mut others = self.other_caches(plan, confinement);
        others.retain(|cache| !overlays.iter().any(|own| own.at.starts_with(cache)));
        // Without overlays, these caches stay read-only instead of starting empty, since their content cannot
        // always be fetched again.
        let others = Vec::from_iter(others.iter().map(|cache| overlay(cache)));
        let works = (overlays.is_empty() && others.is_empty())
            || *self.overlays_caches.get_or_init(|| {
                self.try_overlays(&[&overlays[..], &others].concat())
                    .is_ok()
            });
        match works {
            true => overlays
                .into_iter()
                .chain(others)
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
                // Skip paths under a deeper mount, so that anything hidden in the cache stays hidden.
                if plan.mount_over(kept).0 == overlay.at && !kept.is_symlink() {
                    show(plan, kept);
                }
            }
        }
        Ok(())
    }

    /// The existing `TOOL_CACHES` that the sandbox could otherwise only read, and that contain none of the work.
    fn other_caches(&self, plan: &SandboxPlan, confinement: &Confinement) -> BTreeSet<PathBuf> {
        let all = self.paths_in(TOOL_CACHES).into_iter();
        let holds_work = |cache: &Path| {
            let mut mounts = plan.mounts();
            plan.inside(&confinement.workspace).starts_with(cache)
                || mounts.any(|(path, mount)| path.starts_with(cache) && *mount == Mount::Writable)
        };
        all.flat_map(|cache| cache.canonicalize())
            .filter(|cache| cache.is_dir() && *plan.mount_over(cache).1 == Mount::ReadOnly)
            .filter(|cache| !holds_work(cache))
            .collect()
    }

    /// Lets any tool make its own cache in the home directory, which is otherwise empty.
    pub(crate) fn open_home(&self, plan: &mut SandboxPlan, confinement: &Confinement) {
        let home = self.user_home();
        let moved = self.paths_in("$XDG_CACHE_HOME $XDG_STATE_HOME $XDG_DATA_HOME");
        let moved = moved.iter().flat_map(|path| path.canonicalize());
        let moved = Vec::from_iter(moved.filter(|path| !path.starts_with(&home)));
        for path in moved.into_iter().chain([home.clone()]) {
            if *plan.mount_over(&path).1 == Mount::Unlisted && path != Path::new("/") {
                plan.mount(&path, Mount::Unlisted);
                plan.throwaway.push(path);
            }
        }
        // Keep the directory that holds the project, such as `~/src`, read-only.
        // A write there should fail, not vanish with the sandbox.
        let workspace = plan.inside(&confinement.workspace);
        let projects = workspace
            .ancestors()
            .find(|above| above.parent() == Some(&home));
        if let Some(projects) = projects.filter(|path| *plan.mount_over(path).1 == Mount::Unlisted)
            && !projects
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        {
            plan.mount(projects, Mount::Unlisted);
        }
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
        // Use a random name for the draft, since several sandboxes may be copying the same file.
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
