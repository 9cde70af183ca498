//! Pushing to the user's remotes.

use anyhow::Result;

use crate::checkout::Checkout;
use crate::refs::PUSHED;

impl Checkout {
    /// Sets the remote's `branch` to exactly this commit, and never by force.
    pub fn push_commit(&self, remote: &str, commit: &str, branch: &str) -> Result<()> {
        // Git LFS normally uploads from a hook, and hooks are off here, so upload explicitly.
        if self.repository.common_dir.join("lfs/objects").is_dir() {
            self.ask(&["lfs", "push", "--", remote, commit])?;
        }
        self.ask(&["push", "-q", "--", remote, &format!("{commit}:{branch}")])?;
        if self.refs_with(commit, &["refs/remotes"])?.is_empty() {
            self.pin(PUSHED, commit)?;
        }
        Ok(())
    }

    /// Where the user's own `git push` goes.
    pub fn push_remote(&self) -> &str {
        self.setting("remote.pushdefault").unwrap_or("origin")
    }

    /// The account that owns `remote`, if it looks like a fork: that is, if another remote has a different owner.
    pub fn fork_owner(&self, remote: &str) -> Option<String> {
        let owner = |name: &str| {
            let url = |key: &str| self.setting(&format!("remote.{name}.{key}"));
            let url = url("pushurl").or_else(|| url("url"))?;
            let is_local = url.starts_with("file:") || !url.contains(':');
            let owner = url.trim_end_matches('/').rsplit(['/', ':']).nth(1);
            owner.filter(|_| !is_local).map(str::to_owned)
        };
        let own = owner(remote)?;
        let remotes = self.ask(&["remote"]).ok()?;
        let mut owners = remotes.lines().filter_map(owner);
        owners
            .any(|other| !other.eq_ignore_ascii_case(&own))
            .then_some(own)
    }
}
