//! Sends a job the parts of the user's repository that it needs. History that the remote machine has is not sent again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use alp_fs::own;
use alp_model::ids::TreeId;
use alp_model::text::{listed, path, sha256};
use alp_model::{Code, Error};
use alp_workspace::{GitRecord, LfsPointer, Repository, RepositoryDescription, Snapshots};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::Link;

pub(crate) const PACK: &str = "objects.pack";

/// Describes the repository to the remote machine, before any objects are sent.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// Distinguishes this repository from the others that the remote machine mirrors.
    pub(crate) key: String,
    /// The top of the user's checkout.
    #[serde(with = "path")]
    pub top: PathBuf,
    pub(crate) description: RepositoryDescription,
    /// The objects that the remote machine must have, each with its whole history.
    pub(crate) tips: BTreeSet<String>,
    /// The trees that views are made from. The first is the job's own.
    pub trees: Vec<TreeId>,
    /// The git state to reproduce. None if the job uses a clean checkout of a commit.
    pub record: Option<GitRecord>,
}

pub struct Upload {
    pub manifest: Manifest,
    snapshots: Snapshots,
    /// A pack of the objects that the user's repository lacks, which are the work itself.
    pack: Option<PathBuf>,
}

impl Manifest {
    /// The objects that the remote machine has, with everything they refer to, once it has received the history.
    pub fn history(&self, snapshots: &Snapshots) -> BTreeSet<String> {
        let heads = self.record.iter().filter_map(GitRecord::head);
        let heads = heads.chain(self.description.head());
        let heads = heads.filter(|head| self.tips.contains(*head));
        // List the commits' trees too. Otherwise git would pack files that a tree without a commit shares with them.
        let trees = heads.filter_map(|head| Some(snapshots.tree_of_commit(head).ok()?.0));
        self.tips.iter().cloned().chain(trees).collect()
    }
}

impl Upload {
    /// The job gets the git state of `origin`, or else a clean one at `head`. `snapshots` must have a store for this job alone.
    pub fn pack(
        snapshots: &Snapshots,
        trees: Vec<TreeId>,
        origin: Option<&Repository>,
        head: Option<&str>,
    ) -> Result<Self> {
        let user = &snapshots.checkout;
        let inner = Vec::from_iter(user.repository.submodules().into_iter().map(|(at, _)| at));
        let message = format!("a pool cannot carry submodules: {}", listed(&inner, 5));
        ensure!(
            inner.is_empty(),
            Error::new(Code::PoolUnfit, message).hint("run this without --on")
        );

        let description = user.description()?;
        let record = origin
            .map(|origin| snapshots.record(origin, &trees[0]))
            .transpose()?;
        let mut wanted = BTreeSet::from_iter(record.iter().flat_map(GitRecord::objects));
        wanted.extend(head.map(str::to_owned));
        let mut tips = description.tips();
        tips.extend(wanted.difference(&user.lacking(&wanted)?).cloned());
        wanted.extend(trees.iter().map(TreeId::to_string));
        let machine = rustix::system::uname();
        let key = (
            machine.nodename(),
            &user.repository.common_dir,
            &description.shape,
        );
        let manifest = Manifest {
            key: sha256(format!("{key:?}"))[..16].to_owned(),
            top: user.top().to_owned(),
            description,
            tips,
            trees,
            record,
        };
        let mut known = manifest.history(snapshots);
        known.extend(
            head.filter(|head| user.has_object(head))
                .and_then(|head| Some(snapshots.tree_of_commit(head).ok()?.0)),
        );
        let workers = origin.filter(|origin| origin.common_dir != user.repository.common_dir);
        Ok(Self {
            pack: snapshots.pack(&wanted, &known, workers)?,
            snapshots: workers.map_or(snapshots.clone(), |it| snapshots.borrowing(&it.work_tree)),
            manifest,
        })
    }

    /// Sends the objects to `Mirror::receive`. Send the manifest first.
    pub fn send(&self, link: &Link) -> Result<()> {
        let send = |pack: Option<&Path>| {
            pack.map_or(Ok(()), |pack| link.send_file(own::open(pack)?, PACK))?;
            link.end_files()
        };
        let known = link.receive()?;
        send(
            self.snapshots
                .pack(&self.manifest.tips, &known, None)?
                .as_deref(),
        )?;
        send(self.pack.as_deref())?;
        for pointer in link.receive::<Vec<LfsPointer>>()? {
            if let Some(content) = self.snapshots.open_lfs(&pointer) {
                link.send_file(content, pointer.digest())?;
            }
        }
        link.end_files()
    }
}
