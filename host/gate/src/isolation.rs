//! `scope.isolation: worktree`: a workspace that belongs to one run.

use std::path::Path;

use alp_engine::Engine;
use alp_fs::{UntrustedDir, own};
use alp_judge::layers_of;
use alp_model::ids::TreeId;
use alp_model::run::{Run, Worktree};
use alp_model::{Code, Error};
use alp_report::directory::SNAPSHOTS;
use alp_workspace::{Checkout, GitState, Snapshot, Snapshots, View, remove_tree};
use anyhow::{Context, Result};

use crate::load::LoadedTask;

/// The commit that a workspace for `loaded` starts from.
pub fn start(loaded: &LoadedTask) -> Result<String, Error> {
    loaded.checkout.repository.head().ok_or_else(|| {
        let error = loaded.task.source.fault(
            "scope.isolation",
            "a worktree starts from HEAD, and there is no commit yet",
        );
        error.hint("make a first commit")
    })
}

/// Creates a workspace under `parent` with the files of `tree`.
pub fn create(
    parent: &Path,
    name: &str,
    snapshots: &Snapshots,
    state: GitState,
    tree: &TreeId,
) -> Result<Worktree> {
    own::create_dir_all(parent).with_context(|| format!("cannot write {}", parent.display()))?;
    // Add a random suffix: a run's name can be reused, but its workspace must never be.
    let directory = tempfile::Builder::new()
        .prefix(&format!("{name}-"))
        .tempdir_in(parent.canonicalize()?)?;
    View::create(snapshots, tree, directory.path(), state)?;
    Ok(Worktree {
        git_dir: directory.path().join(".git"),
        path: directory.keep(),
        checkout: snapshots.checkout.top().to_owned(),
        applied_hops: 0,
        removed: false,
        base: Some(tree.clone()),
        applied: None,
        commit: match state {
            GitState::CleanAt(head) => Some(head.to_owned()),
            GitState::AsIn(repository) => repository.head(),
        },
        deliveries: Vec::new(),
        undone: false,
        in_place_hop: None,
    })
}

/// What a workspace holds now.
pub fn take(snapshots: &Snapshots, worktree: &Worktree) -> Result<Snapshot> {
    let before = worktree
        .delivered()
        .context("the run does not say what it started from")?;
    let mut now = snapshots.take_of(&worktree.path, worktree.base.as_ref().unwrap_or(before))?;
    // A file of the user's that the worker has only made git ignore must not count as deleted.
    if worktree.in_place_hop.is_some() && !now.ignored.is_empty() {
        let top = UntrustedDir::open(&worktree.path)?;
        let mut hidden = snapshots.differences(before, &now.tree)?;
        hidden.retain(|path| {
            now.ignored.iter().any(|ignored| path.starts_with(ignored)) && top.kind(path).is_some()
        });
        now.tree = snapshots.with_paths_of(&now.tree, before, &hidden)?;
    }
    Ok(now)
}

/// Checks that `loaded` can work in a chain that has `worktree`, or none.
pub fn check_place(worktree: Option<&Worktree>, loaded: &LoadedTask) -> Result<(), Error> {
    let source = &loaded.task.source;
    let Some(worktree) = worktree else {
        let error = source.fault(
            "scope.isolation",
            "a new worktree would lack the work of the earlier tasks",
        );
        return if loaded.task.isolated {
            Err(error.hint("set it in the chain's first task, for the whole chain"))
        } else {
            Ok(())
        };
    };
    // Don't follow symlinks: a worker may have replaced the directory with one, to get access to its target.
    let is_there =
        UntrustedDir::open(&worktree.path).is_ok_and(|top| top.is_dir(&loaded.rules.prefix));
    if loaded.checkout.top() == worktree.checkout && is_there {
        return Ok(());
    }
    let error = source.fault(
        "scope.cwd",
        format!(
            "{} is not in the chain's worktree",
            loaded.directory.display()
        ),
    );
    Err(error.hint("an isolated chain stays in one repository, and sees only what is committed"))
}

/// The trees of the hop at `index`, with those of the hops before it.
pub fn snapshots(run: &Run, index: usize, checkout: &Checkout) -> Result<Snapshots> {
    let stores: Vec<_> = run
        .hops
        .iter()
        .take(index + 1)
        .map(|hop| hop.dir.join(SNAPSHOTS))
        .collect();
    let (own, earlier) = stores.split_last().context("the run has no task")?;
    Snapshots::open(checkout, own, earlier)
}

/// What the hop at `index` started from.
pub fn base_of(run: &Run, index: usize) -> Result<TreeId> {
    let earlier = run.hops[run.first_own_hop().min(index)..index]
        .iter()
        .rev()
        .find_map(|hop| hop.tree());
    earlier
        .or_else(|| run.worktree.as_ref()?.base.clone())
        .context("the run does not say what it started from")
}

/// The checkout that an isolated run came from. If that has moved, it is the one at `cwd`, and the record is mended.
pub fn home_checkout(run: &mut Run, engine: &Engine, cwd: &Path) -> Result<Checkout> {
    let id = run.chain_id.clone();
    let sandboxed = run.sandbox;
    let (worktree, setup) = run
        .worktree
        .as_mut()
        .zip(run.setup.as_mut())
        .context("the run has no worktree")?;
    let at = |directory: &Path| {
        directory
            .is_dir()
            .then(|| engine.checkout(directory, sandboxed))
            .transpose()
            .map(Option::flatten)
    };
    if let Some(checkout) = at(&worktree.checkout)?.filter(|found| found.top() == worktree.checkout)
    {
        return Ok(checkout);
    }
    let moved = at(cwd)?.filter(|found| worktree.base.as_ref().is_none_or(|base| found.has(base)));
    let checkout = moved.ok_or_else(|| {
        let error = Error::new(
            Code::WorkspaceNotFound,
            format!(
                "{id} came from {}, which is no longer a git checkout",
                worktree.checkout.display()
            ),
        );
        error.hint("if the repository has moved, run this in its new place")
    })?;
    if let Ok(inside) = setup.cwd.strip_prefix(&worktree.checkout) {
        setup.cwd = checkout.top().join(inside);
    }
    worktree.checkout = checkout.top().to_owned();
    setup.repository = checkout.repository.common_dir.clone();
    checkout.lend_objects_to(&worktree.path, None)?;
    Ok(checkout)
}

/// Deletes the workspace's directories directly. Git is not used, since it would read files that the worker controls.
pub fn remove(worktree: &mut Worktree) -> Result<()> {
    for path in [
        &worktree.path,
        &worktree.git_dir,
        &layers_of(&worktree.path),
    ] {
        if UntrustedDir::open_resolved(path).is_ok() {
            remove_tree(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    worktree.removed = true;
    Ok(())
}
