//! Sends an agent's working copy to a pool and brings the changes back. The local copy changes only once all have arrived.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alp_fs::{Kind, UntrustedDir, own};
use alp_model::ids::TreeId;
use alp_model::text::{listed, paths};
use alp_pool::Link;
use alp_workspace::{Checkout, GitRecord, GitState, LfsPointer, Snapshots, View};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::JobEvent;
use super::far::ReceivedJob;
use crate::supplies::note_outdated;
use crate::{Judge, ViewDependencies};

const IGNORED: &str = "ignored";
const LFS: &str = "lfs";
const PACK: &str = "work.pack";
/// Ignored files beyond this total size are assumed to be build output, and are not transferred.
const MOST_IGNORED_BYTES: u64 = 256 << 20;

/// The local working copy, as it was when the job was sent.
pub struct SentWorkspace {
    pub checkout: Checkout,
    pub tree: TreeId,
    ignored: Vec<PathBuf>,
    seen_at: SystemTime,
}

/// The state in which the remote agent left its working copy.
#[derive(Serialize, Deserialize)]
pub struct Work {
    tree: TreeId,
    record: GitRecord,
    /// The ignored paths that come back. `gone` has those that were sent and that the agent deleted.
    #[serde(with = "paths")]
    ignored: Vec<PathBuf>,
    #[serde(with = "paths")]
    gone: Vec<PathBuf>,
    /// The directories in which the agent installed dependencies. Their contents stay on the pool.
    #[serde(with = "paths")]
    installed: Vec<PathBuf>,
    #[serde(with = "paths")]
    outdated: Vec<PathBuf>,
}

fn send_ignored(link: &Link, top: &UntrustedDir, paths: &[PathBuf]) -> Result<()> {
    let mut paths = paths.iter();
    paths.try_for_each(|path| link.send_tree(top, path, &Path::new(IGNORED).join(path)))
}

/// Splits `paths` into those that together fit in `MOST_IGNORED_BYTES`, and the rest.
fn within_limit(top: &UntrustedDir, paths: Vec<PathBuf>) -> (Vec<PathBuf>, Vec<PathBuf>) {
    // A path with anything unreadable in it stays behind too. Sending it would fail the whole job.
    let size = |path: &Path| {
        top.walk(path, |_| true).try_fold(0, |sum: u64, entry| {
            let entry = entry.ok()?;
            let bytes = match entry.kind {
                Kind::File => top.open_file(&entry.path).ok()?.metadata().ok()?.len(),
                _ => 0,
            };
            sum.checked_add(bytes.max(4096))
        })
    };
    let mut room = MOST_IGNORED_BYTES;
    paths.into_iter().partition(|path| {
        size(path)
            .and_then(|bytes| room.checked_sub(bytes))
            .map(|left| room = left)
            .is_some()
    })
}

impl SentWorkspace {
    /// Takes a snapshot of `directory`, which was made from `base`.
    pub fn of(snapshots: &Snapshots, directory: &Path, base: &TreeId) -> Result<Self> {
        let now = snapshots.take_of(directory, base)?;
        let user = &snapshots.checkout;
        let checkout = user.beside(directory)?;
        Ok(Self {
            ignored: within_limit(&checkout.files()?, now.made_and_ignored(directory, user)).0,
            tree: now.tree,
            seen_at: SystemTime::now(),
            checkout,
        })
    }

    pub fn ignored(&self) -> &[PathBuf] {
        &self.ignored
    }

    pub fn send_files(&self, link: &Link) -> Result<()> {
        send_ignored(link, &self.checkout.files()?, &self.ignored)
    }

    /// Applies `work` to the local working copy. `returned` is the directory with the files that came back.
    pub fn take_in(&self, snapshots: &Snapshots, work: &Work, returned: &Path) -> Result<()> {
        let files = UntrustedDir::open(returned)?;
        let top = self.checkout.files()?;
        if files.is_file(PACK) {
            snapshots.take_pack(&returned.join(PACK))?;
        }
        for pointer in LfsPointer::all_in(&files, LFS) {
            // Keep two copies: the store's is for writing the files below, and the workspace's is for landing the work later.
            for (directory, storage) in [
                (&UntrustedDir::open(&snapshots.path)?, "lfs"),
                (&top, ".git/lfs"),
            ] {
                let content = files.open_file(Path::new(LFS).join(pointer.digest()))?;
                pointer.keep(content, &directory.create_dir_all(storage)?)?;
            }
        }
        let mut here = snapshots.clone();
        here.checkout = self.checkout.clone();
        let landing = here.stage(&self.tree, &work.tree, self.seen_at)?;
        let is_work = |path: &&PathBuf| **path != *"" && !path.iter().any(|step| step == ".git");
        let leaving = work.gone.iter().filter(|path| self.ignored.contains(path));
        // Remove the ignored paths that the agent deleted, and ignored files that are in the way of newly tracked ones.
        for path in leaving.chain(&landing.obstacles()) {
            let _ = top.remove_tree(path);
        }
        landing.carry_out()??;
        snapshots.impose(&work.record, &work.tree, self.checkout.top())?;
        for path in work.ignored.iter().filter(is_work) {
            // The agent never saw a path that was too large to send, so its files are added to that.
            if self.ignored.iter().any(|sent| path.starts_with(sent)) {
                let _ = top.remove_tree(path);
            }
            files.copy_tree(Path::new(IGNORED).join(path), &top, path)?;
        }
        // Leave a placeholder for each remote install, so that views of this work get their dependencies installed too.
        for path in work.installed.iter().filter(is_work) {
            if top.kind(path).is_none() {
                let directory = top.create_dir_all(path)?;
                directory.write(".gitignore", "*\n")?;
                directory.write(
                    "CACHEDIR.TAG",
                    "# This was installed on a pool, and stayed there.\n",
                )?;
            }
        }
        note_outdated(self.checkout.top(), &work.outdated)
    }
}

/// The agent's working copy on the remote machine.
pub struct RemoteWorkspace {
    pub view: View,
    pub view_dependencies: ViewDependencies,
}

impl RemoteWorkspace {
    pub fn create(job: &ReceivedJob, judge: &Judge) -> Result<Self> {
        let snapshots = &job.snapshots;
        let tree = &job.manifest.trees[0];
        let record = job
            .manifest
            .record
            .as_ref()
            .context("the job has no git state")?;
        let head = record.head().map(str::to_owned);
        let head = head
            .or(snapshots.checkout.repository.head())
            .unwrap_or_default();
        let place = job.scratch.path().join("workspace");
        let view = View::create(snapshots, tree, &place, GitState::CleanAt(&head))?;
        snapshots.impose(record, tree, view.checkout.top())?;
        let scratch = UntrustedDir::open(job.scratch.path())?;
        let top = view.checkout.files()?;
        if scratch.is_dir(IGNORED) {
            scratch.copy_tree(IGNORED, &top, "")?;
        }
        // Git stores no empty directories, so the task's directory may be missing.
        let _ = top.create_dir_all(&job.terms.rules.prefix);
        let view_dependencies =
            judge.add_workspace_dependencies(snapshots, &job.terms.order.tree, &view.checkout)?;
        Ok(Self {
            view,
            view_dependencies,
        })
    }

    /// Collects the agent's work. Call it once the agent is dead. `sent` are the ignored paths that the agent started with.
    pub fn work(&self, job: &ReceivedJob, judge: &Judge, sent: &[PathBuf]) -> Result<Work> {
        let snapshots = &job.snapshots;
        let checkout = &self.view.checkout;
        let rules = &job.terms.rules;
        let now = snapshots.take_of(checkout.top(), &job.terms.order.tree)?;
        let top = checkout.files()?;
        let is_ignored =
            |path: &PathBuf| now.ignored.iter().any(|ignored| path.starts_with(ignored));
        // Send back forbidden paths even from ignored caches: the user's machine applies the path rules to the files that it
        // gets.
        let forbidden = rules.existing_forbidden(checkout).into_iter();
        let mut forbidden = Vec::from_iter(
            forbidden
                .map(|path| rules.prefix.join(path))
                .filter(is_ignored),
        );
        forbidden.retain(|path| !self.view_dependencies.accounts_for(checkout.top(), path));
        let mut made = now.made_and_ignored(checkout.top(), &snapshots.checkout);
        made.retain(|path| {
            !self.view_dependencies.holds(path) && !forbidden.iter().any(|it| path.starts_with(it))
        });
        forbidden.retain(|path| !made.iter().any(|it| path.starts_with(it)));
        let (mut ignored, left) = within_limit(&top, made);
        if !left.is_empty() {
            job.tell(JobEvent::Warning(format!(
                "these files, which git ignores, stay on the pool, since they are over {} MiB in all or cannot be read: {}",
                MOST_IGNORED_BYTES >> 20,
                listed(&left, 10)
            )));
            let inside = rules
                .existing_forbidden(checkout)
                .into_iter()
                .map(|path| rules.prefix.join(path));
            forbidden.extend(inside.filter(|path| left.iter().any(|it| path.starts_with(it))));
        }
        ignored.extend(forbidden);

        let needs = judge.confinement.toolchain.needs.iter();
        let names = Vec::from_iter(needs.flat_map(|needs| &needs.directories));
        let is_installed = |path: &&PathBuf| {
            path.ancestors()
                .any(|above| names.iter().any(|name| above.ends_with(name)))
                && !self.view_dependencies.holds(path)
                && top.kind(path) == Some(Kind::Directory)
                && top.entries(path).is_ok_and(|inside| !inside.is_empty())
        };
        Ok(Work {
            record: snapshots.record(&checkout.repository, &now.tree)?,
            gone: Vec::from_iter(sent.iter().filter(|path| top.kind(path).is_none()).cloned()),
            installed: now.ignored.iter().filter(is_installed).cloned().collect(),
            outdated: job.terms.order.outdated_in(checkout.top())?,
            tree: now.tree,
            ignored,
        })
    }

    pub fn send_files(&self, job: &ReceivedJob, work: &Work) -> Result<()> {
        let link = &job.link;
        let checkout = &self.view.checkout;
        let before = &job.manifest.trees[0];
        let snapshots = job.snapshots.borrowing(checkout.top());
        let top = checkout.files()?;
        let mut wanted = work.record.objects();
        wanted.insert(work.tree.to_string());
        let known = job.manifest.history(&snapshots);
        if let Some(pack) = snapshots.pack(&wanted, &known, Some(&checkout.repository))? {
            link.send_file(own::open(pack)?, PACK)?;
        }
        let mut added = LfsPointer::all_in(&top, ".git/lfs/objects");
        if !added.is_empty() {
            added = BTreeSet::from_iter(
                added
                    .difference(&snapshots.lfs_pointers(None, before)?)
                    .cloned(),
            );
        }
        added.extend(snapshots.lfs_pointers(Some(before), &work.tree)?);
        for pointer in added {
            if let Some(content) = snapshots.open_lfs(&pointer) {
                link.send_file(content, Path::new(LFS).join(pointer.digest()))?;
            }
        }
        send_ignored(link, &top, &work.ignored)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ignored_files_travel_while_there_is_room() {
        let directory = tempfile::tempdir().unwrap();
        let top = UntrustedDir::open(&directory).unwrap();
        for (name, size) in [("large", MOST_IGNORED_BYTES + 1), ("small", 1)] {
            top.create_new(name, 0o644).unwrap().set_len(size).unwrap();
        }
        let (sent, left) = within_limit(&top, vec!["large".into(), "small".into()]);
        assert_eq!((sent, left), (vec!["small".into()], vec!["large".into()]));
    }
}
