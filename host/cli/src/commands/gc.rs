use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use alp_gate::{Gate, Runs};
use alp_model::text::path_to_text;
use alp_queue::Leftovers;
use alp_settings::Environment;
use alp_workspace::remove_tree;
use anyhow::{Context, Result};
use indicatif::HumanBytes;
use jiff::Timestamp;
use serde_json::json;
use walkdir::WalkDir;

use crate::output;

/// Remove old logs and snapshots, and what landed tasks and their rivals have left
///
/// Verdicts, results, collected evidence, unapplied work and everything in a live session stay.
#[derive(clap::Args)]
pub struct Args {
    /// Remove only what ended more than this many days ago
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    older_than: u16,
    /// List what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    alp_settings::trust::refuse_inside_sandbox()?;
    let runs = super::gate::open_runs(env)?;
    super::queue::with_gate(env, &runs, |gate| collect(&args, gate))
}

fn collect(args: &Args, gate: Gate) -> Result<ExitCode> {
    let age = Duration::from_hours(24 * u64::from(args.older_than));
    let before = Timestamp::now().checked_sub(age)?;
    let left = Leftovers::find(gate, before.into())?;
    let mut garbage = old_execution_files(gate.runs, before)?;
    garbage.extend(alp_gate::garbage(gate.runs, SystemTime::now() - age)?);
    garbage.retain(|path| !left.needed.contains(path));
    garbage.extend(left.ignored.iter().cloned());
    let all = garbage.iter().chain(&left.workspaces);
    let found = all.filter(|path| path.exists());
    let mut found = Vec::from_iter(found.map(|path| (path, size(path))));
    if !args.dry_run {
        for error in left.close(gate) {
            output::warning(format!("{error:#}"));
        }
        for path in garbage.iter().filter(|path| path.exists()) {
            remove_tree(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        found.retain(|(path, _)| !path.exists());
    }
    let bytes = found.iter().map(|(_, bytes)| bytes).sum();
    let paths: Vec<_> = found.iter().map(|(path, _)| path_to_text(path)).collect();
    if args.json {
        output::json(&json!({ "dryRun": args.dry_run, "bytes": bytes, "paths": paths }))?;
    } else if args.dry_run {
        paths.iter().try_for_each(output::line)?;
        output::line(format!("Would free {}.", HumanBytes(bytes)))?;
    } else {
        output::line(format!("Freed {}.", HumanBytes(bytes)))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The directories of old executions. Those of a live session are kept, since it may still ask for their evidence.
fn old_execution_files(runs: &Runs, before: Timestamp) -> Result<Vec<PathBuf>> {
    let Runs { store, home, .. } = runs;
    store.detect_dead()?;
    let mut ended = store.ended_before(before.into())?;
    let live: BTreeSet<_> = store
        .live()?
        .into_iter()
        .map(|execution| execution.session)
        .collect();
    ended.retain(|execution| !live.contains(&execution.session));
    let directories = ended.iter().map(|execution| home.execution(&execution.id));
    Ok(directories.filter(|path| path.exists()).collect())
}

fn size(path: &Path) -> u64 {
    let entries = WalkDir::new(path).into_iter().flatten();
    let files = entries
        .flat_map(|entry| entry.metadata())
        .filter(|found| found.is_file());
    files.map(|file| file.len()).sum()
}
