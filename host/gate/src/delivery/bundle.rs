//! A run in a git bundle: its commits, and on top of them one more that holds its evidence.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::string::FromUtf8Error;

use alp_engine::{PLANTED, Scratch};
use alp_fs::{Kind, UntrustedDir};
use alp_land::land;
use alp_model::queue::ItemTask;
use alp_model::run::{Run, TaskFile};
use alp_model::{Code, Error, redact};
use alp_report::directory::{CHAIN, RUN, SNAPSHOTS};
use alp_workspace::{Checkout, LfsPointer, NewFile, Snapshots};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Lander;
use crate::scrub::Scrubber;
use crate::{Gate, isolation};

const EVIDENCE: &str = ".alp-evidence";
const FORMAT: u32 = 1;
/// Limited because a bundle is built in memory.
const MOST_LFS_BYTES: u64 = 2 << 30;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    start: String,
    task: String,
    /// From the top of the repository.
    task_file: PathBuf,
    cwd: PathBuf,
    /// The LFS content of the work, which is in the evidence's `lfs`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    lfs: BTreeSet<LfsPointer>,
}

pub fn export(gate: Gate, run: &Run) -> Result<Vec<u8>> {
    let refusal = |problem: &str, hint: &str| {
        Error::new(Code::NothingToApply, format!("{} {problem}", run.chain_id)).hint(hint)
    };
    ensure!(
        run.is_complete(),
        refusal("is not accepted", "only accepted work is exported")
    );
    ensure!(
        run.hops.len() == 1,
        refusal(
            "is a chain",
            "export one task for each run, and link them with `needs`"
        )
    );
    let start = run
        .worktree
        .as_ref()
        .and_then(|worktree| worktree.commit.clone());
    let start = start.ok_or_else(|| {
        refusal(
            "worked in the checkout itself",
            "give the task `scope.isolation: worktree`",
        )
    })?;
    let context = gate.context(gate.request_of(run)?, &drop);
    let scratch = Scratch::create(&gate.runs.home)?;
    let loaded = context.load(0)?;
    let hop = &run.hops[0];
    let snapshots = Snapshots::open(&loaded.checkout, scratch.path(), &[hop.dir.join(SNAPSHOTS)])?;
    let onto = snapshots.tree_of_commit(&start)?;
    let tree = hop.tree().context("the run has no snapshot")?;
    ensure!(
        isolation::base_of(run, 0)? == onto,
        refusal(
            "rests on changes that are not committed",
            "commit them, then `alp gate resume --rebase`"
        )
    );
    let lander = Lander::new(
        gate,
        &loaded.checkout,
        scratch.path(),
        scratch.path(),
        !run.sandbox,
        &drop,
    );
    let work = lander
        .accept(run, 0)?
        .context("its work has no judgement that is a pass")?;
    let tip = land(&lander, &start, &[work], &[])?.map_err(|refused| {
        let problem = format!("does not pass: {}", refused.setback.reasons.join("; "));
        refused.error.map_or(
            refusal(&problem, "`alp gate resume` judges it again"),
            |error| *error,
        )
    })?;
    let file = &context.request.chain[0];
    let top = loaded.checkout.top();
    let inside = |path: &Path| {
        path.canonicalize()
            .ok()
            .and_then(|real| Some(real.strip_prefix(top).ok()?.to_owned()))
    };
    // Collect LFS files from every commit, not just the last, so that each commit can be checked out.
    let mut lfs = BTreeSet::new();
    let mut commit = Some(tip.commit().to_owned());
    while let Some(id) = commit.filter(|id| *id != start) {
        lfs.extend(snapshots.lfs_pointers(Some(&onto), &snapshots.tree_of_commit(&id)?)?);
        commit = loaded.checkout.tip(&format!("{id}^"));
    }
    lfs.retain(|pointer| snapshots.open_lfs(pointer).is_some());
    ensure!(
        lfs.iter()
            .map(LfsPointer::size)
            .fold(0, u64::saturating_add)
            <= MOST_LFS_BYTES,
        refusal(
            &format!("adds over {} GiB of LFS content", MOST_LFS_BYTES >> 30),
            "apply it here, and push the branch"
        )
    );
    let manifest = Manifest {
        lfs,
        format: FORMAT,
        start: start.clone(),
        task: file.content.clone()?,
        task_file: inside(&file.path).unwrap_or("task.yaml".into()),
        cwd: inside(&context.request.cwd).unwrap_or_default(),
    };
    let new = |path: &Path, content| NewFile {
        path: Path::new(EVIDENCE).join(path),
        content: Some(content),
        is_executable: false,
    };
    let mut files = vec![new(
        Path::new("bundle.json"),
        serde_json::to_vec_pretty(&manifest)?,
    )];
    for pointer in &manifest.lfs {
        let content = snapshots.open_lfs(pointer).context("LFS content is gone")?;
        let content = alp_fs::read_bounded(content, pointer.size())?;
        files.push(new(&Path::new("lfs").join(pointer.digest()), content));
    }
    // Export only the files that alp wrote. Snapshots and quarantined files come from the worker, and were not judged.
    let evidence = UntrustedDir::open(&run.dir)?;
    let scrubber = Scrubber::of(&loaded.engine)?;
    let hop_name = hop.dir.file_name().unwrap_or_default();
    let is_evidence = |path: &Path| match path.iter().count() {
        0 => true,
        1 => [RUN, CHAIN].iter().any(|name| path == *name) || path == hop_name,
        _ => ![SNAPSHOTS, PLANTED]
            .iter()
            .any(|name| path == Path::new(hop_name).join(name)),
    };
    for entry in evidence.walk(Path::new(""), |entry| is_evidence(&entry.path)) {
        let entry = entry?;
        if entry.kind == Kind::File {
            let content = scrubber.clean(&evidence.read(&entry.path, u64::MAX)?);
            // Redact, because an earlier attempt's patch may contain a secret that the final work does not.
            let text =
                String::from_utf8(content).map(|text| redact(&text).into_owned().into_bytes());
            files.push(new(
                &entry.path,
                text.unwrap_or_else(FromUtf8Error::into_bytes),
            ));
        }
    }
    loaded.checkout.bundle(
        &start,
        &snapshots.commit(
            &snapshots.with_files(&tree, &files)?,
            tip.commit(),
            &format!("The evidence of {}\n", run.chain_id),
        )?,
    )
}

/// Nothing in the bundle counts as proof: the work is only there to be judged.
pub fn import(checkout: &Checkout, file: &Path) -> Result<ItemTask> {
    let read = || {
        let evidence = checkout.unbundle(file)?;
        let manifest: Manifest = serde_json::from_slice(
            &checkout.file_in(&evidence, &format!("{EVIDENCE}/bundle.json"))?,
        )?;
        ensure!(manifest.format == FORMAT, "a later alp wrote it");
        let is_inside = |path: &Path| {
            path.components()
                .all(|part| matches!(part, std::path::Component::Normal(_)))
        };
        ensure!(
            is_inside(&manifest.cwd)
                && is_inside(&manifest.task_file)
                && manifest.start.bytes().all(|byte| byte.is_ascii_hexdigit()),
            "alp did not write it"
        );
        let work = checkout
            .tip(&format!("{evidence}^"))
            .filter(|work| checkout.contains(work, &manifest.start))
            .context("it holds no work")?;
        for pointer in &manifest.lfs {
            let path = format!("{EVIDENCE}/lfs/{}", pointer.digest());
            checkout.keep_lfs(pointer, &checkout.file_in(&evidence, &path)?[..])?;
        }
        let path = checkout.top().join(manifest.task_file);
        let file = TaskFile {
            real_path: path.clone(),
            path,
            content: Ok(manifest.task),
            written_by: None,
        };
        Ok(ItemTask {
            file,
            cwd: checkout.top().join(manifest.cwd),
            imported: Some((manifest.start, work)),
            origin: None,
        })
    };
    read().map_err(|error: anyhow::Error| {
        let error = Error::new(Code::BundleInvalid, format!("cannot use {}: {error:#}", file.display()));
        error.hint("it must come whole from `alp gate export`, and this clone must have the commit that it started from").into()
    })
}
