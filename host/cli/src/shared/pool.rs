//! `--on`.

use alp_gate::{Gate, Standalone};
use anyhow::Result;

#[derive(clap::Args)]
pub struct PoolFlag {
    /// Run workers, reviewers and checks on this pool of the machine's settings; `local` is none
    #[arg(long, value_name = "POOL")]
    pub on: Option<String>,
}

/// Calls `work` with a gate whose agents and checks run on `pool`, if there is one.
pub fn on_pool<T>(
    gate: Gate,
    pool: Option<&str>,
    work: impl FnOnce(Gate) -> Result<T>,
) -> Result<T> {
    if pool.is_none() {
        return work(gate);
    }
    let launcher = &Standalone::new(gate.env, &gate.runs.store).on(pool)?;
    work(Gate { launcher, ..gate })
}
