//! alp beside its baselines, printed as the table in docs/performance.md.

mod gate;
mod lab;
mod network;
mod pool;
mod queue;
mod session;
mod snapshot;
mod store;
mod workspace;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use self::lab::Lab;
use crate::project_root;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Benchmark {
    Gate,
    FirstRun,
    Network,
    Queue,
    PoolJob,
    PoolSlots,
    Workspace,
    Delegation,
    Wait,
    Snapshot,
    Store,
    Supervisor,
    Flood,
    Budget,
}

#[derive(clap::Args)]
pub struct Args {
    /// Run only these
    only: Vec<Benchmark>,
    /// Measure the release build in this directory, and build nothing
    #[arg(long, value_name = "DIRECTORY")]
    built: Option<PathBuf>,
}

/// One line of the table.
fn report(work: &str, measured: &str, beside: &str) {
    println!("| {work} | {measured} | {beside} |");
}

/// Times are in milliseconds.
fn report_ratio(work: &str, ours: f64, (baseline, theirs): (&str, f64)) {
    let measured = format!("{ours:.1} ms, {:.2}x", ours / theirs);
    report(work, &measured, &format!("{baseline}: {theirs:.1} ms"));
}

fn build() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(
        "build --release --locked --bins --examples -p alp -p alp-workspace -p alp-tests"
            .split(' '),
    );
    ensure!(
        cargo.current_dir(project_root()).status()?.success(),
        "the release build failed"
    );
    let xtask = std::env::current_exe()?;
    Ok(xtask
        .ancestors()
        .nth(2)
        .context("xtask is not in a target directory")?
        .join("release"))
}

fn budget(lab: &Lab) -> Result<()> {
    ensure!(
        Command::new(lab.built.join("examples/budget-delay"))
            .status()?
            .success(),
        "a CLI did not run"
    );
    Ok(())
}

pub fn run(args: Args) -> Result<()> {
    let setup = Command::new(project_root().join("scripts/setup-bench")).status()?;
    ensure!(
        setup.success(),
        "the benchmarks' tools could not be installed"
    );
    let built = args.built.map_or_else(build, Ok)?.canonicalize()?;
    println!("| Work | Measured | Compared with |\n|---|---|---|");
    let chosen = |benchmark: &&Benchmark| args.only.is_empty() || args.only.contains(benchmark);
    for benchmark in Benchmark::value_variants().iter().filter(chosen) {
        let lab = Lab::new(&built)?;
        match benchmark {
            Benchmark::Gate => gate::speed(&lab),
            Benchmark::FirstRun => gate::first_run(&lab),
            Benchmark::Network => network::speed(&lab),
            Benchmark::Queue => queue::speed(&lab),
            Benchmark::PoolJob => pool::job(&lab),
            Benchmark::PoolSlots => pool::slots(&lab),
            Benchmark::Workspace => workspace::cost(&lab),
            Benchmark::Delegation => session::delegation(&lab),
            Benchmark::Wait => session::wait(&lab),
            Benchmark::Snapshot => snapshot::speed(&lab),
            Benchmark::Store => store::speed(&lab),
            Benchmark::Supervisor => session::supervisor(&lab),
            Benchmark::Flood => gate::flood(&lab),
            Benchmark::Budget => budget(&lab),
        }?;
    }
    Ok(())
}
