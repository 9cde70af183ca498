//! The remote machine's copy of the user's repository, which is kept between jobs.
//!
//! It holds only the user's history. A job's own objects, such as uncommitted work, stay in that job's store.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use alp_fs::{UntrustedDir, own};
use alp_settings::StateHome;
use alp_settings::files::write_atomically;
use alp_workspace::{Checkout, LfsPointer, Snapshots};
use anyhow::{Context, Result};

use crate::upload::PACK;
use crate::{Link, Manifest};

/// How many tips from earlier jobs the mirror offers to the sender, which then leaves their history out of its pack.
const MOST_OLD_TIPS: usize = 64;
const INCOMING: &str = "incoming";
/// The file that lists, newest first, the tips whose complete history the mirror has.
const WHOLE: &str = "whole";

pub struct Mirror {
    /// The directory that takes the place of the top of the user's checkout.
    pub top: PathBuf,
    directory: PathBuf,
    /// A lock, so that only one job at a time updates the mirror.
    _turn: File,
}

impl Mirror {
    /// Opens and locks the mirror. It is beside the state home, not inside, because sandboxes cannot read the state home.
    pub fn open(home: &StateHome, manifest: &Manifest) -> Result<Self> {
        let mut all = home.root().as_os_str().to_owned();
        all.push("-pool");
        let name = manifest.top.file_name().unwrap_or("project".as_ref());
        let open = || {
            let mut private = std::fs::DirBuilder::new();
            std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700)
                .recursive(true)
                .create(&all)?;
            let top = Path::new(&manifest.key).join("checkout").join(name);
            UntrustedDir::open(&all)?.create_dir_all(&top)?;
            let all = own::resolve(&all)?;
            let directory = all.join(&manifest.key);
            let top = all.join(top);
            let turn = own::create(directory.join("turn"))?;
            turn.lock()?;
            manifest.description.lay_out(&top)?;
            anyhow::Ok(Self {
                top,
                directory,
                _turn: turn,
            })
        };
        open().with_context(|| format!("cannot write in {}", all.display()))
    }

    fn receive_files(&self, link: &Link) -> Result<UntrustedDir> {
        let directory = UntrustedDir::open(&self.directory)?;
        let _ = directory.remove_tree(INCOMING);
        let incoming = directory.create_dir_all(INCOMING)?;
        link.receive_files(&incoming, u64::MAX).map(|()| incoming)
    }

    fn receive_history(&self, link: &Link, manifest: &Manifest, checkout: &Checkout) -> Result<()> {
        let listed = match own::read_to_string(self.directory.join(WHOLE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            listed => listed?,
        };
        let (named, old): (Vec<_>, Vec<_>) =
            listed.lines().partition(|id| manifest.tips.contains(*id));
        let old = &old[..old.len().min(MOST_OLD_TIPS)];
        let known = BTreeSet::from_iter(named.iter().chain(old).map(|id| (*id).to_owned()));
        // A clean-up of temporary files may have deleted objects since the last job.
        let is_sound = checkout.lacking(&known)?.is_empty();
        link.send(&Vec::from_iter(known.iter().filter(|_| is_sound)))?;
        if self.receive_files(link)?.is_file(PACK) {
            checkout.take_pack(&self.directory.join(INCOMING).join(PACK))?;
        }
        let whole = manifest.tips.iter().map(String::as_str);
        let whole = whole.chain(old.iter().copied().filter(|_| is_sound));
        let whole = String::from_iter(whole.map(|id| format!("{id}\n")));
        if whole != listed {
            write_atomically(&self.directory.join(WHOLE), whole)?;
        }
        manifest.description.set_refs(&self.top)
    }

    /// Receives what [`crate::Upload::send`] sends. Returns a store under `scratch` that has the job's trees.
    pub fn receive(
        &self,
        link: &Link,
        manifest: &Manifest,
        checkout: &Checkout,
        scratch: &Path,
    ) -> Result<Snapshots> {
        self.receive_history(link, manifest, checkout)?;
        let snapshots = Snapshots::open(checkout, &scratch.join("store"), &[])?;
        let own = UntrustedDir::open(scratch)?;
        link.receive_files(&own, u64::MAX)?;
        if own.is_file(PACK) {
            snapshots.take_pack(&scratch.join(PACK))?;
        }

        let storage = self.top.join(".git/lfs");
        let mut lacking = BTreeSet::new();
        for tree in BTreeSet::from_iter(&manifest.trees) {
            lacking.extend(snapshots.lfs_pointers(None, tree)?);
        }
        lacking.retain(|pointer| !pointer.is_in(&storage));
        link.send(&lacking)?;
        let incoming = self.receive_files(link)?;
        for pointer in LfsPointer::all_in(&incoming, "") {
            checkout.keep_lfs(&pointer, incoming.open_file(pointer.digest())?)?;
            incoming.remove_file(pointer.digest())?;
        }
        Ok(snapshots)
    }

    /// Writes the `wanted` files of the user's HEAD into the mirror's working tree, which is otherwise empty.
    pub fn show(
        &self,
        snapshots: &Snapshots,
        topic: &str,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let Some(head) = snapshots.checkout.repository.head() else {
            return Ok(());
        };
        let note = self
            .directory
            .join(format!("shown-{}", &alp_model::text::sha256(topic)[..16]));
        if own::read_to_string(&note).is_ok_and(|shown| shown == head) {
            return Ok(());
        }
        let tree = snapshots.tree_of_commit(&head)?;
        for path in snapshots
            .files(&tree)?
            .into_keys()
            .filter(|path| wanted(path))
        {
            let is_gits = path.iter().any(|step| step.eq_ignore_ascii_case(".git"));
            if let Some(content) = snapshots
                .read_file(&tree, &path)
                .ok()
                .flatten()
                .filter(|_| !is_gits)
            {
                // A directory from an earlier HEAD may be in the way. In that case keep the directory and skip the file.
                let _ = write_atomically(&self.top.join(path), content);
            }
        }
        write_atomically(&note, head)
    }
}
