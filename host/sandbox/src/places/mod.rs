//! The list of the host's places that a sandbox may read.

mod packages;
mod programs;
mod system;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use alp_fs::UntrustedDir;

use crate::{Mount, SandboxPlan};

/// The most symlinks that the kernel follows in one path.
const MOST_LINKS: usize = 40;
/// These hold the files of many programs or people, so they are never listed whole.
const SHARED: [&str; 6] = ["/tmp", "/run", "/var/tmp", "/opt", "/srv", "/mnt"];

/// Each place is kept by its real path, with the links that lead to it.
#[derive(Clone, Debug, Default)]
pub struct Places {
    home: PathBuf,
    /// Directories that agents can write. A path that passes through one is not added, since an agent may have changed it.
    written: Vec<PathBuf>,
    shown: BTreeSet<PathBuf>,
    links: BTreeMap<PathBuf, PathBuf>,
    /// Paths inside a listed place that must stay hidden.
    withheld: BTreeSet<PathBuf>,
    /// The programs and directories that have been looked at.
    seen: BTreeSet<PathBuf>,
}

impl Places {
    /// `home` and `written` are real paths.
    pub fn new(home: &Path, written: &[PathBuf]) -> Self {
        // Ignore a written directory that contains the home: a session opened there still needs the toolchains in it.
        let narrow = written.iter().filter(|path| !home.starts_with(path));
        Self {
            home: home.to_owned(),
            written: narrow.cloned().collect(),
            ..Self::default()
        }
    }

    /// Whether showing `directory` would show the files of many programs or projects.
    pub fn is_too_wide(&self, directory: &Path) -> bool {
        let in_home = [".local/share", ".config", ".cache"].map(|name| self.home.join(name));
        let mut shared = in_home
            .iter()
            .map(PathBuf::as_path)
            .chain(SHARED.map(Path::new));
        shared.any(|shared| shared.starts_with(directory))
    }

    pub fn is_written(&self, real: &Path) -> bool {
        self.written.iter().any(|root| real.starts_with(root))
    }

    /// Gives the real path, and lists the links on the way to it, but not the place itself.
    pub fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        let mut links = Vec::new();
        let mut rest = Some(path.to_owned()).filter(|path| path.is_absolute())?;
        while let Some(part) = rest.components().next() {
            let mut after: PathBuf = rest.components().skip(1).collect();
            match part {
                Component::ParentDir => drop(real.pop()),
                Component::CurDir => {}
                part => real.push(part),
            }
            if real.starts_with("/proc") || links.len() > MOST_LINKS {
                return None;
            }
            if self.is_written(&real) {
                self.links.extend(links);
                return None;
            }
            if real.symlink_metadata().ok()?.is_symlink() {
                let target = real.read_link().ok()?;
                after = target.join(after);
                links.push((real.clone(), target));
                real.pop();
            }
            rest = after;
        }
        if real.starts_with("/dev") && !real.starts_with("/dev/shm") {
            return None;
        }
        self.links.extend(links);
        Some(real)
    }

    /// Lists a file, or a directory with all that is in it.
    pub fn add(&mut self, path: &Path) {
        if let Some(real) = self.follow(path).filter(|real| !self.is_too_wide(real)) {
            self.shown.insert(real);
        }
    }

    /// Mounts what is listed, less what `is_hidden` names.
    pub fn show_in(&self, plan: &mut SandboxPlan, is_hidden: &dyn Fn(&Path) -> bool) {
        for path in self.shown.iter().filter(|path| !is_hidden(path)) {
            plan.show(path);
        }
        for (link, target) in self.links.iter().filter(|(link, _)| !is_hidden(link)) {
            let around = plan.mount_over(link).1;
            if around.is_empty() || *around == Mount::Temporary {
                plan.mount(link, Mount::Link(target.clone()));
            }
        }
    }

    /// Covers what lies in a listed place and is not shown, less what `is_exposed` names.
    pub fn withhold_in(&self, plan: &mut SandboxPlan, is_exposed: &dyn Fn(&Path) -> bool) {
        for path in self.withheld.iter().filter(|path| !is_exposed(path)) {
            if !plan.is_visible(path) {
                continue;
            } else if path.is_dir() {
                plan.mount(path, Mount::Hidden);
            } else if path.exists() {
                // Show an empty file. Hiding it would make the plan rebuild its directory, with a mount for each entry.
                plan.mount(path, Mount::file(""));
            }
        }
    }
}

/// The start of a regular file. Anything else gives nothing: an agent may have left a pipe there.
fn read_start(path: &Path, bytes: u64) -> String {
    let mut start = Vec::new();
    let mut read = || {
        let real = path.canonicalize()?;
        let directory = UntrustedDir::open_resolved(real.with_file_name(""))?;
        let file = directory.open_file(real.file_name().unwrap_or_default())?;
        file.take(bytes).read_to_end(&mut start)
    };
    let _ = read();
    String::from_utf8_lossy(&start).into_owned()
}

fn children(directory: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    directory.read_dir().into_iter().flatten().flatten()
}
