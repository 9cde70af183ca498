//! The user's branches and index. Git changes them as the user, with hooks off.

use std::path::PathBuf;

use alp_model::ids::TreeId;
use alp_model::run::Move;
use anyhow::Result;

use crate::checkout::Checkout;
use crate::files::{as_bytes, as_path};
use crate::git::GitCall;
use crate::snapshots::{Snapshots, oid};

impl Checkout {
    pub(crate) fn as_user(&self, arguments: &[&str], stdin: Vec<u8>) -> Result<Vec<u8>> {
        GitCall {
            confined: false,
            stdin,
            ..GitCall::new(&self.repository, arguments)
        }
        .run(&self.git)
    }

    pub(crate) fn ask(&self, arguments: &[&str]) -> Result<String> {
        Ok(
            String::from_utf8_lossy(self.as_user(arguments, Vec::new())?.trim_ascii_end())
                .into_owned(),
        )
    }

    /// The full name of the current branch, or `HEAD` if there is none.
    pub fn branch(&self) -> String {
        self.ask(&["symbolic-ref", "-q", "HEAD"])
            .unwrap_or("HEAD".to_owned())
    }

    /// The full name of a branch, if git takes `name` for one.
    pub fn branch_named(&self, name: &str) -> Option<String> {
        let full = format!("refs/heads/{name}");
        self.ask(&["check-ref-format", &full])
            .ok()
            .filter(|_| !name.starts_with('-') && name != "HEAD")
            .map(|_| full)
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        self.ask(&[
            "rev-parse",
            "-q",
            "--verify",
            &format!("{branch}^{{commit}}"),
        ])
        .ok()
    }

    pub fn contains(&self, branch: &str, commit: &str) -> bool {
        self.ask(&["merge-base", "--is-ancestor", commit, branch])
            .is_ok()
    }

    /// In any worktree of the repository.
    pub fn is_checked_out(&self, branch: &str) -> Result<bool> {
        Ok(self
            .ask(&["worktree", "list", "--porcelain"])?
            .lines()
            .any(|line| line.strip_prefix("branch ") == Some(branch)))
    }

    /// Fails unless the branch is where the move starts.
    pub fn move_branch(&self, step: &Move, reason: &str) -> Result<()> {
        let from = step.from.as_deref().unwrap_or_default();
        match &step.to {
            Some(to) => self.ask(&["update-ref", "-m", reason, &step.branch, to, from]),
            None => self.ask(&["update-ref", "-d", &step.branch, from]),
        }
        .map(drop)
    }

    /// What git is in the middle of, if anything: a merge, a rebase, or holding the index.
    pub fn busy_with(&self) -> Option<&'static str> {
        let marks = [
            "index.lock",
            "MERGE_HEAD",
            "CHERRY_PICK_HEAD",
            "REVERT_HEAD",
            "rebase-merge",
            "rebase-apply",
        ];
        marks
            .into_iter()
            .find(|mark| self.repository.git_dir.join(mark).exists())
    }

    pub fn staged(&self) -> Result<Vec<PathBuf>> {
        let listing = self.as_user(
            &["diff-index", "--cached", "--name-only", "-z", "HEAD", "--"],
            Vec::new(),
        )?;
        Ok(listing
            .split(|byte| *byte == 0)
            .filter(|name| !name.is_empty())
            .map(|name| as_path(name).to_owned())
            .collect())
    }
}

impl Snapshots {
    /// Makes the same changes to the user's index as lead from one tree to the other.
    pub fn update_index(&self, from: &TreeId, to: &TreeId) -> Result<()> {
        let mut edits = self.objects()?.compare(Some(oid(from)?), Some(oid(to)?))?;
        edits.sort_by_key(|edit| edit.after.is_some());
        let mut lines = Vec::new();
        for edit in edits {
            let (mode, id) = edit
                .after
                .map_or((0, oid(to)?), |blob| (blob.mode.bits(), blob.id));
            lines.extend(
                [
                    format!("{mode:o} {id}\t").as_bytes(),
                    as_bytes(&edit.path),
                    b"\0",
                ]
                .concat(),
            );
        }
        self.checkout
            .as_user(&["update-index", "-z", "--index-info"], lines)
            .map(drop)
    }
}
