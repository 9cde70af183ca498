//! The programs that alp itself runs outside any sandbox.

use std::ffi::OsString;
use std::path::PathBuf;

use alp_sandbox::{Sandbox, SandboxPlan};
use alp_settings::{Environment, Project};
use anyhow::Result;

#[derive(Clone)]
pub struct Tools {
    search_path: Option<OsString>,
    git_root: Option<PathBuf>,
}

impl Tools {
    pub fn new(env: &Environment, project: &Project) -> Self {
        Self {
            search_path: env.get_os("PATH").map(Into::into),
            git_root: project.git_root.clone(),
        }
    }

    /// The first of that name on `PATH` that no agent could have written.
    pub fn find(&self, name: &str, plan: &SandboxPlan) -> Option<PathBuf> {
        let out_of_reach = |program: &PathBuf| {
            !plan.is_writable(program)
                && !self.git_root.iter().any(|root| program.starts_with(root))
        };
        let found = which::which_in_global(name, self.search_path.as_ref())
            .into_iter()
            .flatten();
        found
            .flat_map(|program| program.canonicalize())
            .find(out_of_reach)
    }

    pub fn sandbox(&self, plan: SandboxPlan, sandboxed: bool) -> Result<Sandbox> {
        match sandboxed {
            true => Sandbox::bubblewrap(self.find("bwrap", &plan), plan),
            false => Ok(Sandbox::Off),
        }
    }
}
