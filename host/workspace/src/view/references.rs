//! A copy of a repository's refs, in the files that git itself would write. Some tools read those.

use std::path::Path;

use alp_fs::UntrustedDir;
use anyhow::{Context, Result, ensure};

use crate::checkout::Checkout;
use crate::files::as_path;
use crate::git::GitCall;
use crate::repository::Repository;

/// Git never packs these, since each worktree has its own.
const UNPACKED: [&[u8]; 3] = [b"refs/bisect/", b"refs/rewritten/", b"refs/worktree/"];

#[derive(Default)]
pub(super) struct References {
    packed: Vec<u8>,
    /// Each loose ref's name and file content.
    loose: Vec<(Vec<u8>, Vec<u8>)>,
    /// HEAD's text, if it is on a branch at the wanted commit.
    pub branch: Option<String>,
}

impl References {
    /// Every ref of `origin` but the stash.
    pub fn of(user: &Checkout, origin: &Repository, head: Option<&str>) -> Result<Self> {
        Self::parse(&Self::list(user, origin)?, head)
    }

    pub fn list(user: &Checkout, origin: &Repository) -> Result<Vec<u8>> {
        let format =
            "--format=%(HEAD):%(objectname):%(refname):%(symref):%(*objectname):%(*objecttype)";
        GitCall::new(origin, &["for-each-ref", format]).run(&user.git)
    }

    pub fn parse(listing: &[u8], head: Option<&str>) -> Result<Self> {
        let mut all = Self::default();
        let mut traits = "peeled fully-peeled sorted";
        for line in listing
            .split(|&byte| byte == b'\n')
            .filter(|line| !line.is_empty())
        {
            let fields = Vec::from_iter(line.split(|&byte| byte == b':')).try_into();
            let [mark, id, name, target, peeled, peeled_kind]: [&[u8]; 6] =
                fields.ok().context("git's list of refs is malformed")?;
            ensure!(
                name.starts_with(b"refs/"),
                "git's list of refs is malformed"
            );
            if mark == b"*" && head.is_some_and(|head| head.as_bytes() == id) {
                all.branch = str::from_utf8(name).ok().map(|name| format!("ref: {name}"));
            }
            if !target.is_empty() {
                all.loose
                    .push((name.into(), [b"ref: ", target, b"\n"].concat()));
            } else if UNPACKED.iter().any(|start| name.starts_with(start)) {
                all.loose.push((name.into(), [id, b"\n"].concat()));
            } else if name != b"refs/stash" {
                all.packed.extend([id, b" ", name, b"\n"].concat());
                match peeled_kind {
                    b"" => {}
                    // Before 2.45, git peels a tag of a tag by only one step, so do not claim that the refs are peeled.
                    b"tag" => traits = "sorted",
                    _ => all.packed.extend([b"^", peeled, b"\n"].concat()),
                }
            }
        }
        let header = format!("# pack-refs with: {traits} \n");
        all.packed.splice(..0, header.bytes());
        Ok(all)
    }

    pub fn write(&self, git_dir: &UntrustedDir) -> Result<()> {
        for (name, text) in &self.loose {
            git_dir.create_dir_all(as_path(name).with_file_name(""))?;
            replace(git_dir, as_path(name), text)?;
        }
        replace(git_dir, "packed-refs".as_ref(), &self.packed)
    }
}

/// Replaces a file atomically, so that a reader finds either the old content or the new.
pub(super) fn replace(git_dir: &UntrustedDir, name: &Path, content: &[u8]) -> Result<()> {
    const DRAFT: &str = "alp-draft";
    git_dir.write(DRAFT, content)?;
    Ok(git_dir.rename(DRAFT, git_dir, name)?)
}
