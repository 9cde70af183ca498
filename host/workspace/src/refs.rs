//! The user's branches and index. Git changes them as the user, with hooks off.

use std::path::{Path, PathBuf};

use alp_fs::UntrustedDir;
use alp_model::ids::TreeId;
use alp_model::promise::{Commit, reverts_in};
use alp_model::run::Move;
use anyhow::Result;

use crate::checkout::Checkout;
use crate::files::{as_bytes, as_path};
use crate::git::GitCall;
use crate::snapshots::{Snapshots, oid};

/// Reading a history of a million commits would take longer than most checks.
const LONGEST_HISTORY: usize = 50_000;
const RUN_TRAILERS: &str = "%(trailers:key=Alp-Run,valueonly,unfold,separator=%x1f)";
/// The prefix of refs that mark commits as pushed, for when git keeps no remote-tracking ref.
pub(crate) const PUSHED: &str = "refs/alp/pushed";

fn last_run(trailers: &str) -> Option<String> {
    let last = trailers.rsplit('\x1f').next();
    last.filter(|run| !run.is_empty()).map(str::to_owned)
}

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

    /// The full ref name for the branch `name`, or None if git does not allow that name.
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

    pub fn tree_of(&self, commit: &str) -> Option<TreeId> {
        let tree = format!("{commit}^{{tree}}");
        self.ask(&["rev-parse", "-q", "--verify", &tree])
            .ok()
            .map(TreeId)
    }

    pub fn contains(&self, branch: &str, commit: &str) -> bool {
        self.ask(&["merge-base", "--is-ancestor", commit, branch])
            .is_ok()
    }

    /// Whether the branch's reflog shows that it has had this commit.
    pub fn once_had(&self, branch: &str, commit: &str) -> bool {
        self.ask(&["merge-base", "--fork-point", branch, commit])
            .is_ok_and(|found| found == commit)
    }

    pub fn last_shared(&self, one: &str, other: &str) -> Option<String> {
        self.ask(&["merge-base", one, other]).ok()
    }

    /// Whether `commit` has been pushed or tagged, or is on a branch other than `own`.
    pub fn is_shared(&self, commit: &str, own: &str) -> Result<bool> {
        let holders =
            self.refs_with(commit, &["refs/heads", "refs/remotes", "refs/tags", PUSHED])?;
        Ok(holders.lines().any(|name| name != own))
    }

    pub(crate) fn refs_with(&self, commit: &str, places: &[&str]) -> Result<String> {
        let asked = ["for-each-ref", "--format=%(refname)", "--contains", commit];
        self.ask(&[&asked[..], places].concat())
    }

    /// The runs that changed a file between two commits. The run that wrote `line` comes first, then all runs, newest first.
    pub fn runs_behind(
        &self,
        tip: &str,
        since: &str,
        path: &Path,
        line: Option<u64>,
    ) -> Vec<String> {
        let path = path.to_string_lossy();
        let format = format!("--format={RUN_TRAILERS}");
        let log = |range: &[&str]| {
            let start = [
                "--literal-pathspecs",
                "log",
                "--no-show-signature",
                "--no-notes",
                &format,
            ];
            self.ask(&[&start[..], range].concat()).unwrap_or_default()
        };
        let author = line.and_then(|line| {
            let lines = format!("-L{line},{line}");
            let blame = self.ask(&["blame", "--porcelain", &lines, tip, "--", &path]);
            Some(log(&["-1", blame.ok()?.split(' ').next()?, "--"]))
        });
        let all = log(&[tip, &format!("^{since}"), "--", &path]);
        let trailers = author.iter().flat_map(|it| it.lines()).chain(all.lines());
        trailers.filter_map(last_run).collect()
    }

    /// Whether any worktree has the branch checked out. A rebase or a bisection of the branch counts, though HEAD is detached.
    pub fn is_checked_out(&self, branch: &str) -> Result<bool> {
        let common = UntrustedDir::open(&self.repository.common_dir)?;
        let linked = common.entries("worktrees").unwrap_or_default();
        let mut git_dirs = linked
            .iter()
            .map(|entry| &*entry.path)
            .chain([Path::new("")]);
        let returns_to_it = |git_dir: &Path| {
            let names = [
                "rebase-merge/head-name",
                "rebase-apply/head-name",
                "BISECT_START",
            ];
            let mut names = names
                .into_iter()
                .flat_map(|file| common.read(git_dir.join(file), 4096));
            names.any(|name| {
                [branch, branch.trim_start_matches("refs/heads/")]
                    .map(str::as_bytes)
                    .contains(&name.trim_ascii())
            })
        };
        let worktrees = self.ask(&["worktree", "list", "--porcelain"])?;
        Ok(worktrees
            .lines()
            .any(|line| line.strip_prefix("branch ") == Some(branch))
            || git_dirs.any(returns_to_it))
    }

    /// The commits that lead to `tip` and not to `since`, newest first.
    pub fn history(&self, tip: &str, since: Option<&str>) -> Result<Vec<Commit>> {
        let most = format!("--max-count={LONGEST_HISTORY}");
        let since = since.map(|since| format!("^{since}"));
        let format = format!("--format=%H %at {RUN_TRAILERS}%n%b");
        let mut arguments = vec![
            "log",
            "--no-show-signature",
            "--no-notes",
            "-z",
            &most,
            &format,
            tip,
        ];
        arguments.extend(since.as_deref().into_iter().chain(["--"]));
        let commit = |entry: &str| {
            let (line, body) = entry.split_once('\n')?;
            let mut fields = line.splitn(3, ' ');
            Some(Commit {
                id: fields.next()?.to_owned(),
                time: fields.next()?.parse().unwrap_or_default(),
                run: fields.next().and_then(last_run),
                reverts: reverts_in(body),
            })
        };
        Ok(self
            .ask(&arguments)?
            .split('\0')
            .filter_map(commit)
            .collect())
    }

    /// The commits that lead to `tip` and whose message has one of `marks`, each with its message, newest first.
    pub fn messages_with(&self, tip: &str, marks: &[&str]) -> Result<Vec<(String, String)>> {
        let marks = Vec::from_iter(marks.iter().map(|mark| format!("--grep={mark}")));
        let mut arguments = vec![
            "log",
            "--no-show-signature",
            "--no-notes",
            "--topo-order",
            "--fixed-strings",
            "-z",
            "--format=%H %B",
        ];
        arguments.extend(marks.iter().map(String::as_str).chain([tip, "--"]));
        let log = self.ask(&arguments)?;
        let commits = log.split('\0').filter_map(|commit| commit.split_once(' '));
        Ok(commits
            .map(|(id, message)| (id.to_owned(), message.to_owned()))
            .collect())
    }

    /// Whether git has every object that `tip` adds to `since`.
    pub fn is_whole(&self, tip: &str, since: &str) -> bool {
        self.ask(&[
            "rev-list",
            "--objects",
            "--quiet",
            tip,
            &format!("^{since}"),
            "--",
        ])
        .is_ok()
    }

    /// Keeps `git gc` from pruning a commit that no branch has, by a ref below `owner`.
    pub fn pin(&self, owner: &str, commit: &str) -> Result<()> {
        self.ask(&["update-ref", &format!("{owner}/{commit}"), commit])
            .map(drop)
    }

    /// The commits that `owner` has pinned.
    pub fn pinned(&self, owner: &str) -> Result<Vec<String>> {
        let listing = self.ask(&["for-each-ref", "--format=%(objectname)", owner])?;
        Ok(listing.lines().map(str::to_owned).collect())
    }

    pub fn unpin(&self, owner: &str, commit: &str) -> Result<()> {
        self.ask(&["update-ref", "-d", &format!("{owner}/{commit}")])
            .map(drop)
    }

    /// Moves a branch. Fails unless the branch is at `step.from`.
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
    /// Applies the changes between the two trees to the user's index.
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
