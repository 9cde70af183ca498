//! `git status --porcelain`, without the cost of a sandbox where the answer is simple.

use anyhow::Result;
use git2::{Status, StatusOptions};

use crate::git::GitCall;
use crate::scanner::Scanner;

pub fn porcelain(scanner: &Scanner) -> Result<Vec<u8>> {
    if let Some(status) = scanner.is_plain().then(|| in_process(scanner)).flatten() {
        return Ok(status);
    }
    let call = GitCall::new(&scanner.repository, &["status", "--porcelain"]);
    call.writing(&scanner.store.path).run(&scanner.git)
}

/// None where there may be a rename, a conflict or a name to quote.
fn in_process(scanner: &Scanner) -> Option<Vec<u8>> {
    let repository = git2::Repository::open(&scanner.repository.git_dir).ok()?;
    if repository
        .config()
        .ok()?
        .get_entry("status.showUntrackedFiles")
        .is_ok()
    {
        return None;
    }
    let statuses = repository
        .statuses(Some(StatusOptions::new().include_untracked(true)))
        .ok()?;
    let (mut tracked, mut untracked) = (Vec::new(), Vec::new());
    for entry in &statuses {
        let (status, path) = (entry.status(), entry.path_bytes());
        let worktree = Status::WT_MODIFIED | Status::WT_DELETED;
        let staged = match status - worktree {
            Status::WT_NEW => b'?',
            Status::INDEX_MODIFIED => b'M',
            // With an edit on top, it may be `git add -N`, which libgit2 shows otherwise.
            Status::INDEX_NEW
                if !status.intersects(worktree)
                    && repository
                        .workdir()?
                        .join(crate::files::as_path(path))
                        .metadata()
                        .ok()?
                        .len()
                        > 0 =>
            {
                b'A'
            }
            Status::CURRENT => b' ',
            _ => return None,
        };
        let (lines, unstaged) = match status & worktree {
            _ if staged == b'?' => (&mut untracked, b'?'),
            Status::WT_MODIFIED => (&mut tracked, b'M'),
            Status::WT_DELETED => (&mut tracked, b'D'),
            _ => (&mut tracked, b' '),
        };
        if !path
            .iter()
            .all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(byte))
        {
            return None;
        }
        lines.extend([&[staged, unstaged, b' '], path, b"\n"].concat());
    }
    tracked.append(&mut untracked);
    Some(tracked)
}
