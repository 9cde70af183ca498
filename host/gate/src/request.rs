//! All that a run needs from its caller.

use std::path::{Path, PathBuf};

use alp_model::run::TaskFile;
use alp_settings::Environment;
use alp_settings::task::{Defaults, file};
use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The chain's task files as they were when it was asked for, first to last.
    pub(crate) chain: Vec<TaskFile>,
    /// What `scope.cwd` is relative to.
    #[serde(with = "alp_model::text::path")]
    pub(crate) cwd: PathBuf,
    pub(crate) defaults: Defaults,
    /// An unknown key is a load error, and a chain that stops early is escalated.
    pub strict: bool,
    pub no_sandbox: bool,
    /// No worker runs: the working tree is judged against its merge base with this.
    pub against: Option<String>,
}

impl Request {
    /// Reads `task` and the files that follow it. What is wrong with them is told by the run.
    pub fn new(env: &Environment, task: &Path) -> Result<Self> {
        let (defaults, mut chain) = (Defaults::from_variables(env)?, vec![file::read(env, task)]);
        file::follow(env, &mut chain, defaults.max_depth, &|path| {
            file::read(env, path)
        });
        Ok(Self {
            chain,
            cwd: env.cwd.clone(),
            defaults,
            strict: false,
            no_sandbox: false,
            against: None,
        })
    }
}
