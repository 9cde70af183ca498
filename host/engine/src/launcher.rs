//! Choosing the bubblewrap that applies a plan.

use std::ffi::OsString;
use std::path::PathBuf;

use alp_sandbox::{Sandbox, SandboxPlan};
use alp_settings::{Environment, Project};
use anyhow::Result;

#[derive(Clone)]
pub struct Launcher {
    search_path: Option<OsString>,
    git_root: Option<PathBuf>,
}

impl Launcher {
    pub fn new(env: &Environment, project: &Project) -> Self {
        Self {
            search_path: env.get_os("PATH").map(Into::into),
            git_root: project.git_root.clone(),
        }
    }

    pub fn sandbox(&self, plan: SandboxPlan, sandboxed: bool) -> Result<Sandbox> {
        if !sandboxed {
            return Ok(Sandbox::Off);
        }
        // One that an agent could have written would run outside any sandbox.
        let out_of_reach = |program: &PathBuf| {
            !plan.is_writable(program)
                && !self.git_root.iter().any(|root| program.starts_with(root))
        };
        let found = which::which_in_global("bwrap", self.search_path.as_ref())
            .into_iter()
            .flatten();
        let program = found
            .flat_map(|program| program.canonicalize())
            .find(out_of_reach);
        Sandbox::bubblewrap(program, plan)
    }
}
