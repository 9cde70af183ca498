//! Bringing an isolated run's accepted work into the user's checkout, or giving it up.

use std::path::PathBuf;

use alp_engine::Engine;
use alp_model::scope::WriteScope;
use alp_model::session::Ending;
use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_store::{RootSpec, Store};
use alp_workspace::{Changes, Repository};
use anyhow::{Context, Result};

use crate::evidence::{CHANGES, HopSummary, OpenRun, Run, WorktreeRecord, read_json};
use crate::git::Git;

/// How a patch begins when it had to leave a change out.
const OMISSION: &[u8] = b"# Not in this patch";

pub struct Applied {
    pub checkout: PathBuf,
    pub hops: usize,
    pub files: usize,
    /// The worktree, if the run may still go on there.
    pub kept: Option<PathBuf>,
}

fn worktree(open: &OpenRun) -> Result<WorktreeRecord, Error> {
    let id = open.run.id();
    match &open.record.worktree {
        Some(worktree) if !worktree.removed => Ok(worktree.clone()),
        Some(_) => Err(Error::new(
            Code::NothingToApply,
            format!("{id} was applied or discarded already"),
        )
        .hint("each attempt's diff.patch is still in the run's directory")),
        None => Err(Error::new(
            Code::NothingToApply,
            format!("{id} has no worktree: it worked in the checkout itself"),
        )
        .hint("`scope.isolation: worktree` gives a run its own")),
    }
}

/// Leaves the work uncommitted. If any of it does not fit, nothing changes.
pub fn apply(env: &Environment, run: &Run) -> Result<Applied> {
    let mut open = run.reopen()?;
    let (id, summary, mut worktree) = (run.id(), run.summary()?, worktree(&open)?);
    let accepted = summary.accepted_hops();
    let hops = summary
        .hops
        .get(worktree.applied_hops..accepted)
        .unwrap_or_default();
    if hops.is_empty() {
        let error = Error::new(
            Code::NothingToApply,
            format!("{id} has no accepted work that is not applied yet"),
        );
        return Err(error.hint(format!("go on with `alp gate resume {id}`, or overrule the gate with `alp gate decide {id} accept`")).into());
    }
    let changes = sum(hops)?;
    let patch = changes
        .as_ref()
        .map(Changes::patch)
        .transpose()?
        .unwrap_or_default();
    let elsewhere = format!(
        "nothing was changed, and the work is still in {}",
        worktree.path.display()
    );
    if patch.starts_with(OMISSION) {
        let note = String::from_utf8_lossy(
            patch
                .split(|&byte| byte == b'\n')
                .next()
                .unwrap_or_default(),
        )
        .into_owned();
        return Err(Error::new(
            Code::ApplyIncomplete,
            format!("a patch cannot carry all the work: {note}"),
        )
        .hint(elsewhere)
        .into());
    }
    let files = patch
        .split(|&byte| byte == b'\n')
        .filter(|line| line.starts_with(b"diff --git "))
        .count();
    if !patch.is_empty() {
        let checkout = &worktree.checkout;
        let repository =
            Repository::discover(checkout)?.filter(|found| found.work_tree == *checkout);
        let repository = repository
            .with_context(|| format!("{} is no longer a git checkout", checkout.display()))?;
        let engine = Engine::open(env, checkout)?;
        // Otherwise a live worker there would be charged with these changes.
        let spec = RootSpec {
            workspace: checkout.clone(),
            scope: WriteScope::whole(checkout),
            runtime: "git".to_owned(),
            model: None,
            task: format!("alp gate apply {id}"),
        };
        let writer = Store::open(&engine.home)?.admit_root(spec, || ())?;
        let arguments = ["apply", "--binary", "--whitespace=nowarn"].map(AsRef::as_ref);
        let applied =
            Git::new(&engine, &repository, open.record.sandbox).run(&arguments, patch, &[checkout]);
        writer.finish(Ending {
            exit_code: Some(applied.is_err().into()),
            ..Ending::default()
        })?;
        applied.map_err(|error| match error.downcast::<Error>() {
            Ok(coded) => coded,
            Err(error) => Error::new(
                Code::ApplyConflict,
                format!("the work does not fit {}:\n{error}", checkout.display()),
            )
            .hint(elsewhere),
        })?;
    }
    worktree.applied_hops = accepted;
    open.record.worktree = Some(worktree.clone());
    open.save()?;
    if summary.is_complete() {
        remove(&mut open)?;
    }
    let kept = open
        .record
        .worktree
        .filter(|worktree| !worktree.removed)
        .map(|worktree| worktree.path);
    Ok(Applied {
        checkout: worktree.checkout,
        hops: hops.len(),
        files,
        kept,
    })
}

/// What was judged, not what lies in the worktree now: criteria may have left more there.
fn sum(hops: &[HopSummary]) -> Result<Option<Changes>> {
    let mut sum: Option<Changes> = None;
    for attempt in hops.iter().filter_map(|hop| hop.attempts.last()) {
        let path = attempt.dir.join(CHANGES);
        let changes: Changes = read_json(&path)?.ok_or_else(|| {
            Error::new(
                Code::ApplyIncomplete,
                format!("{} has no snapshots", attempt.dir.display()),
            )
            .hint("copy the work from the run's worktree")
        })?;
        sum = Some(match sum {
            Some(earlier) => earlier.followed_by(&changes)?,
            None => changes,
        });
    }
    Ok(sum)
}

/// Deletes the run's worktree, with whatever was not applied. The evidence stays.
pub fn discard(run: &Run) -> Result<PathBuf> {
    remove(&mut run.reopen()?)
}

fn remove(open: &mut OpenRun) -> Result<PathBuf> {
    let mut worktree = worktree(open)?;
    worktree.remove()?;
    open.record.worktree = Some(worktree.clone());
    open.save()?;
    Ok(worktree.path)
}
