//! What git needs to work in a sandbox: its settings, the objects that a copy borrows, and a way past hidden files.

use std::ffi::OsString;
use std::path::Path;

use alp_fs::UntrustedDir;
use alp_sandbox::{Mount, SandboxPlan};
use anyhow::Result;

use super::SandboxSetup;
use crate::{Confinement, SANDBOX_DIRECTORY};

/// Turns off signing, since a sandbox has no signing key, and maintenance, which leaves its lock behind if it is killed.
const GIT_SETTINGS: &str =
    "'commit.gpgsign=false' 'tag.gpgsign=false' 'gc.auto=0' 'maintenance.auto=false'";

const EXCLUDE: &str = "info/exclude";
const EXCLUDE_BYTES: u64 = 16 << 20;

impl SandboxSetup {
    pub(super) fn add_git_settings(&mut self) {
        let mut settings = self
            .variables
            .get(&OsString::from("GIT_CONFIG_PARAMETERS"))
            .map(|own| format!("{} ", own.display()))
            .unwrap_or_default();
        settings += GIT_SETTINGS;
        self.set("GIT_CONFIG_PARAMETERS", settings);
    }

    /// The copy borrows git objects from the repository that it is mounted over.
    /// Mounts those elsewhere, and points `alternates` there.
    pub(super) fn lend_objects(&mut self, confinement: &Confinement) -> Result<()> {
        let mounted_copy = confinement.mounted_copy.as_ref();
        let Some(mounted_copy) = mounted_copy.filter(|_| !confinement.hide_workspace) else {
            return Ok(());
        };
        // Lend only the origin's directory or one that is already visible: a writer can edit `alternates`, or plant a link.
        let lendable = |plan: &SandboxPlan, path: &Path, name: &str| {
            path.canonicalize().ok().filter(|real| {
                let is_origins = mounted_copy
                    .origin
                    .iter()
                    .any(|own| *real == own.join(name));
                real.is_dir() && (is_origins || plan.shows_all_of(real))
            })
        };
        for (number, (file, lenders)) in mounted_copy.alternates.iter().enumerate() {
            let mut listed = String::new();
            for (index, lender) in lenders.iter().enumerate() {
                let Some(objects) = lendable(&self.plan, lender, "objects") else {
                    continue;
                };
                let place = Path::new(SANDBOX_DIRECTORY).join(format!("git/{number}.{index}"));
                listed += &format!("{}/objects\n", place.display());
                if let Some(lfs) = lendable(&self.plan, &lender.with_file_name("lfs"), "lfs") {
                    self.plan.mount(place.join("lfs"), Mount::From(lfs));
                }
                // Also show it at its real path, which another lender's `alternates` may name.
                self.plan.show(&objects);
                self.plan.mount(place.join("objects"), Mount::From(objects));
            }
            self.cover(file, listed.as_bytes())?;
        }
        Ok(())
    }

    /// Makes hidden files in the working tree empty and ignored, so that `git add -A` and `git clean` pass them by.
    pub(super) fn unlist_hidden_files(&mut self, confinement: &Confinement) -> Result<()> {
        let Some(repository) = self
            .checkout
            .as_ref()
            .map(|checkout| checkout.repository.clone())
            .filter(|_| !confinement.hide_workspace)
        else {
            return Ok(());
        };
        let work_tree = UntrustedDir::open_resolved(&repository.work_tree)?;
        let mut patterns = Vec::new();
        for path in &confinement.hidden {
            let path = self.plan.outside(path);
            if let Ok(inside) = path.strip_prefix(&repository.work_tree)
                && work_tree.is_file(inside)
            {
                patterns.extend(alp_workspace::exclusion(inside));
                self.cover(&path, b"")?;
            }
        }
        if patterns.is_empty() {
            return Ok(());
        }
        let git = UntrustedDir::open_resolved(&repository.common_dir)?;
        // Create the file if it is missing, since a mount needs one to cover. Both calls fail harmlessly if it exists.
        let _ = git.create_dir("info");
        let _ = git.create_new(EXCLUDE, 0o666);
        if git.is_file(EXCLUDE) {
            let content = [git.read(EXCLUDE, EXCLUDE_BYTES)?, patterns].concat();
            self.cover(&repository.common_dir.join(EXCLUDE), &content)?;
        }
        Ok(())
    }
}
