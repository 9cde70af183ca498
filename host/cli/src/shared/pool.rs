//! `--on`.

use alp_gate::{Gate, Standalone};
use anyhow::Result;

#[derive(clap::Args)]
pub struct On {
    /// Run workers, reviewers and checks on this pool of the machine's settings; `local` is none
    #[arg(long, value_name = "POOL")]
    pub on: Option<String>,
}

impl On {
    /// `earlier` is the pool of the run or the queue that goes on.
    pub fn with<T>(
        &self,
        gate: Gate,
        earlier: Option<&str>,
        work: impl FnOnce(Gate) -> Result<T>,
    ) -> Result<T> {
        let Some(name) = self.on.as_deref().or(earlier) else {
            return work(gate);
        };
        let launcher = &Standalone::new(gate.env, &gate.runs.store).on(Some(name))?;
        work(Gate { launcher, ..gate })
    }
}
