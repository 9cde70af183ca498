//! A plain description of a sandbox: its mounts, network, limits and services.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alp_model::limits::Limits;
use alp_model::text;
use serde::{Deserialize, Serialize};

use crate::{Doors, Service};

/// A directory with this many entries is not sealed (see `SandboxPlan::sealed`), since each entry would need a mount.
const MOST_SEALED_ENTRIES: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mount {
    ReadOnly,
    Writable,
    /// Empty and read-only, because nothing has asked to show it.
    Unlisted,
    /// Empty and read-only, because it was hidden on purpose.
    Hidden,
    /// Empty, writable, and gone with the sandbox.
    Temporary,
    /// Shows this other path, read-only.
    From(PathBuf),
    /// Shows this other directory, writable.
    Private(PathBuf),
    /// A symbolic link, in a directory that the sandbox made.
    Link(PathBuf),
    /// A read-only file with this content.
    File(Content),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Content(pub(crate) Arc<[u8]>);

impl Mount {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Unlisted | Self::Hidden)
    }

    pub fn file(content: impl AsRef<[u8]>) -> Self {
        Self::File(Content(content.as_ref().into()))
    }
}

/// Plans are logged, and the content does not belong in a log.
impl std::fmt::Debug for Content {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

/// A directory that has the content of `lower`, while what is written there goes to `layer`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlay {
    #[serde(with = "text::path")]
    pub at: PathBuf,
    #[serde(with = "text::path")]
    pub lower: PathBuf,
    /// One sandbox at a time may use it.
    #[serde(with = "text::path")]
    pub layer: PathBuf,
}

/// The deepest mount above a path decides what it is. Paths exist and have no symlinks in them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SandboxPlan {
    mounts: BTreeMap<PathBuf, Mount>,
    /// A directory of the host, and where the sandbox has it. All paths in a plan are the host's.
    moved: Option<(PathBuf, PathBuf)>,
    pub(crate) overlays: Vec<Overlay>,
    /// If set, the sandbox has a network of its own, and these doors are its only way out.
    pub doors: Option<Doors>,
    pub limits: Option<Limits>,
    /// alp starts a stage, which makes namespaces before bubblewrap runs. A plan with overlays gets a stage even without this.
    pub is_staged: bool,
    /// When alp runs as root in another user's checkout: that user and group, whose files the sandbox may write.
    pub guest_of: Option<(u32, u32)>,
    /// If set, each directory with a hidden file is sealed (see `sealed`), except under these paths, where new entries must show.
    pub unsealed: Option<Vec<PathBuf>>,
    /// Unlisted directories that are writable anyway. What is written there is gone with the sandbox.
    pub throwaway: Vec<PathBuf>,
    /// Each is ready before the next one starts, and the last before the command.
    pub services: Vec<Service>,
}

impl Default for SandboxPlan {
    /// Nothing of the host's, and a private `/tmp`.
    fn default() -> Self {
        let mounts = [
            ("/", Mount::Unlisted),
            ("/tmp", Mount::Temporary),
            ("/run", Mount::Hidden),
        ];
        Self {
            mounts: mounts.map(|(path, mount)| (path.into(), mount)).into(),
            moved: None,
            overlays: Vec::new(),
            doors: None,
            limits: None,
            is_staged: false,
            guest_of: None,
            unsealed: None,
            throwaway: Vec::new(),
            services: Vec::new(),
        }
    }
}

impl SandboxPlan {
    /// Parents come before their children.
    pub fn mounts(&self) -> impl Iterator<Item = (&Path, &Mount)> {
        self.mounts
            .iter()
            .map(|(path, mount)| (path.as_path(), mount))
    }

    /// The mount that decides what `path` is, and where it starts.
    pub fn mount_over(&self, path: &Path) -> (&Path, &Mount) {
        let mut above = path.ancestors();
        let found = above.find_map(|ancestor| self.mounts.get_key_value(ancestor));
        found.map_or((Path::new("/"), &Mount::Unlisted), |(root, mount)| {
            (root, mount)
        })
    }

    pub fn is_visible(&self, path: &Path) -> bool {
        matches!(self.mount_over(path).1, Mount::ReadOnly | Mount::Writable)
    }

    /// Whether it, or anything below it, is hidden or shown with another content.
    pub fn hides_any_of(&self, path: &Path) -> bool {
        let is_hidden_below = |(root, mount): (&Path, &Mount)| {
            (mount.is_empty() || matches!(mount, Mount::File(_))) && root.starts_with(path)
        };
        self.mount_over(path).1.is_empty() || self.mounts().any(is_hidden_below)
    }

    pub fn shows_all_of(&self, path: &Path) -> bool {
        self.is_visible(path) && !self.hides_any_of(path)
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        *self.mount_over(path).1 == Mount::Writable
    }

    pub fn mount(&mut self, path: impl Into<PathBuf>, mount: Mount) {
        self.mounts.insert(path.into(), mount);
    }

    pub fn uncover(&mut self, path: &Path) {
        self.mounts
            .retain(|root, mount| root != path || *mount != Mount::Hidden);
    }

    /// The host's directories in which what the sandbox writes ends up.
    pub(crate) fn written(&self) -> Vec<PathBuf> {
        let direct = self.mounts.iter().filter_map(|(path, mount)| match mount {
            Mount::Writable if self.overlays.iter().all(|overlay| overlay.at != *path) => {
                Some(path)
            }
            Mount::Private(source) => Some(source),
            _ => None,
        });
        direct
            .chain(self.overlays.iter().map(|overlay| &overlay.layer))
            .cloned()
            .collect()
    }

    pub(crate) fn is_throwaway(&self, path: &Path) -> bool {
        self.throwaway.iter().any(|own| own == path)
            && self.mounts.get(path) == Some(&Mount::Unlisted)
    }

    /// The sandbox's paths of the directories whose files take up memory.
    pub(crate) fn in_memory(&self) -> Vec<PathBuf> {
        let throwaway = self.throwaway.iter().filter(|path| self.is_throwaway(path));
        let usual = ["/tmp", "/dev"].map(PathBuf::from);
        throwaway.cloned().chain(usual).collect()
    }

    pub fn overlay(&mut self, overlay: Overlay) {
        self.mount(&overlay.at, Mount::Writable);
        self.overlays.push(overlay);
    }

    /// Makes `path` readable if it is not. It never uncovers the whole of `/tmp` or `/run`, or a
    /// file that is shown with another content.
    pub fn show(&mut self, path: &Path) {
        let is_replaced = matches!(self.mounts.get(path), Some(Mount::File(_)));
        let is_own = path == Path::new("/tmp") || path == Path::new("/run");
        if !self.is_visible(path) && !is_replaced && !is_own {
            self.mount(path, Mount::ReadOnly);
        }
    }

    /// Makes `path` writable, with all below it that was shown read-only. What is hidden there stays hidden.
    pub fn grant(&mut self, path: &Path) {
        self.mount(path, Mount::Writable);
        let below = self.mounts().filter(|(root, mount)| {
            root.starts_with(path) && matches!(mount, Mount::ReadOnly | Mount::Link(_))
        });
        for root in Vec::from_iter(below.map(|(root, _)| root.to_owned())) {
            if root.parent().is_some_and(|parent| self.is_writable(parent)) {
                self.mounts.remove(&root);
            }
        }
    }

    /// Takes write access away from `path` and all below it. Call it after every grant.
    pub fn protect(&mut self, path: &Path) {
        for (root, mount) in &mut self.mounts {
            if root.starts_with(path) && *mount == Mount::Writable {
                *mount = Mount::ReadOnly;
            }
        }
        if self.is_writable(path) {
            self.mount(path, Mount::ReadOnly);
        }
    }

    /// Shows `directory`, with every mount under it, in the place of `at`.
    pub fn mounted_copy(&mut self, directory: &Path, at: &Path) {
        self.mount(directory, Mount::ReadOnly);
        self.moved = Some((directory.to_owned(), at.to_owned()));
    }

    /// Translates a path on the host to the path in the sandbox.
    pub fn inside(&self, path: &Path) -> PathBuf {
        self.moved
            .as_ref()
            .and_then(|(from, to)| translate(path, from, to))
            .unwrap_or(path.into())
    }

    /// Translates a path in the sandbox to the path on the host.
    pub fn outside(&self, path: &Path) -> PathBuf {
        let moved = self
            .moved
            .as_ref()
            .filter(|(from, _)| !path.starts_with(from));
        moved
            .and_then(|(from, to)| translate(path, to, from))
            .unwrap_or(path.into())
    }

    /// Each mount by its place in the sandbox, with its path on the host. Parents come first.
    pub(crate) fn placed(&self) -> BTreeMap<PathBuf, (PathBuf, Mount)> {
        let mounts = self.sealed().into_iter();
        let uncovered = mounts.filter(|(path, _)| self.outside(path) == *path);
        uncovered
            .map(|(path, mount)| (self.inside(&path), (path, mount)))
            .collect()
    }

    /// The writable directories above a mount, which must not be renamed.
    /// Otherwise an agent could replace one with a new directory, or a link for the next sandbox to follow.
    pub(crate) fn pins(&self) -> BTreeSet<&Path> {
        let above = self.mounts.keys().flat_map(|path| path.ancestors().skip(1));
        above
            .filter(|path| self.is_writable(path) && !self.mounts.contains_key(*path))
            .collect()
    }

    /// The mounts, with each directory that holds a hidden file rebuilt from one mount per entry.
    /// A mount on the file alone would be lost when a process outside renames another file over it.
    fn sealed(&self) -> BTreeMap<PathBuf, Mount> {
        let mut mounts = self.mounts.clone();
        let Some(unsealed) = &self.unsealed else {
            return mounts;
        };
        let hidden = self
            .mounts
            .iter()
            .filter(|(path, mount)| **mount == Mount::Hidden && !path.is_dir());
        for directory in BTreeSet::from_iter(hidden.filter_map(|(path, _)| path.parent())) {
            let is_plain = *self.mount_over(directory).1 == Mount::ReadOnly
                && directory != Path::new("/")
                && !unsealed.iter().any(|live| directory.starts_with(live));
            let entries = std::fs::read_dir(directory)
                .ok()
                .filter(|_| is_plain)
                .map(|entries| Vec::from_iter(entries.flatten().take(MOST_SEALED_ENTRIES)));
            let Some(entries) = entries.filter(|entries| entries.len() < MOST_SEALED_ENTRIES)
            else {
                continue;
            };
            for path in entries.iter().map(std::fs::DirEntry::path) {
                let mount = path.read_link().map_or(Mount::ReadOnly, Mount::Link);
                mounts.entry(path).or_insert(mount);
            }
            mounts.insert(directory.to_owned(), Mount::Hidden);
        }
        mounts
    }
}

fn translate(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(
        to.components()
            .chain(path.strip_prefix(from).ok()?.components())
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pinned(plan: &SandboxPlan) -> SandboxPlan {
        let mut pinned = plan.clone();
        plan.pins()
            .into_iter()
            .for_each(|pin| pinned.mount(pin, Mount::Writable));
        pinned
    }

    fn under(plan: &SandboxPlan, root: &str) -> Vec<String> {
        let mounts = plan.mounts().filter(|(path, _)| path.starts_with(root));
        mounts
            .map(|(path, mount)| format!("{} {mount:?}", path.display()))
            .collect()
    }

    #[test]
    fn protection_pins_ancestors_and_beats_deeper_grants() {
        let mut plan = SandboxPlan::default();
        plan.mount("/w", Mount::Writable);
        plan.mount("/w/a/b/c", Mount::Writable);
        plan.protect(Path::new("/w/a/b"));
        let expected = [
            "/w Writable",
            "/w/a Writable",
            "/w/a/b ReadOnly",
            "/w/a/b/c ReadOnly",
        ];
        assert_eq!(under(&pinned(&plan), "/w"), expected);
    }

    #[test]
    fn a_grant_inside_a_grant_is_pinned_too() {
        let mut plan = SandboxPlan::default();
        plan.mount("/git", Mount::Writable);
        plan.mount("/git/worktrees/one", Mount::Writable);
        let expected = [
            "/git Writable",
            "/git/worktrees Writable",
            "/git/worktrees/one Writable",
        ];
        assert_eq!(under(&pinned(&plan), "/git"), expected);
    }

    #[test]
    fn a_grant_takes_in_what_was_listed_below_it() {
        let mut plan = SandboxPlan::default();
        plan.show(Path::new("/git/objects"));
        plan.mount("/git/keys", Mount::Hidden);
        plan.show(Path::new("/git/keys/public"));
        plan.grant(Path::new("/git"));
        let expected = [
            "/git Writable",
            "/git/keys Hidden",
            "/git/keys/public ReadOnly",
        ];
        assert_eq!(under(&plan, "/git"), expected);
    }

    #[test]
    fn protection_does_not_uncover_what_is_hidden() {
        let mut plan = SandboxPlan::default();
        plan.mount("/h", Mount::Hidden);
        plan.mount("/npmrc", Mount::file("clean"));
        plan.protect(Path::new("/h/config"));
        plan.show(Path::new("/h/bin"));
        plan.show(Path::new("/npmrc"));
        assert_eq!(under(&plan, "/npmrc"), ["/npmrc File(5 bytes)"]);
        plan.show(Path::new("/tmp"));
        assert_eq!(under(&plan, "/h"), ["/h Hidden", "/h/bin ReadOnly"]);
        assert_eq!(under(&plan, "/tmp"), ["/tmp Temporary"]);
    }
}
