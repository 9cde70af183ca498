//! Maintenance commands: `cargo xtask <command>`.

mod bench;
mod dist;
mod plugins;

use std::path::Path;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Rebuild the committed built-in components
    Plugins(plugins::Args),
    /// Build the tarball and the .deb
    Dist(dist::Args),
    /// Measure alp beside its baselines
    Bench(bench::Args),
}

fn project_root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Plugins(args) => plugins::run(args),
        Task::Dist(args) => dist::run(args),
        Task::Bench(args) => bench::run(args),
    }
}
