//! Running git in the sandbox, for the little that changes a user's repository.

use std::ffi::OsStr;
use std::path::Path;

use alp_engine::Engine;
use alp_workspace::{GitCall, GitRunner, Repository};
use anyhow::{Result, ensure};

pub struct Git<'a> {
    repository: &'a Repository,
    runner: GitRunner,
}

impl<'a> Git<'a> {
    pub fn new(engine: &Engine, repository: &'a Repository, sandboxed: bool) -> Self {
        Self {
            repository,
            runner: engine.git_runner(repository, sandboxed),
        }
    }

    /// Runs at the top of the checkout, with no hooks. The error of a failed command is git's own text.
    pub fn run(&self, arguments: &[&OsStr], stdin: Vec<u8>, writable: &[&Path]) -> Result<()> {
        let no_hooks = [
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "core.fsmonitor=false",
        ]
        .map(OsStr::new);
        let output = (self.runner)(GitCall {
            arguments: no_hooks.iter().chain(arguments).map(Into::into).collect(),
            variables: Vec::new(),
            cwd: self.repository.work_tree.clone(),
            stdin,
            writable: writable.iter().map(Into::into).collect(),
        })?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(())
    }
}
