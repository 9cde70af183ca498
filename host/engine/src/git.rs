//! Snapshots, with git itself confined: it runs whatever a repository's configuration names.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use alp_sandbox::Mount;
use alp_workspace::{GitCall, GitRunner, Recorder, Repository};
use anyhow::Result;

use crate::Engine;
use crate::confinement::show;
use crate::utility::Utility;

const GIT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

impl Engine {
    /// Keeps its snapshots in `store`. `None` if `workspace` is not in a git repository.
    pub fn recorder(
        &self,
        workspace: &Path,
        store: &Path,
        sandboxed: bool,
    ) -> Result<Option<Recorder>> {
        let Some(repository) = Repository::discover(workspace)? else {
            return Ok(None);
        };
        let git = self.git_runner(&repository, sandboxed);
        Ok(Some(Recorder::new(&repository, workspace, store, git)?))
    }

    /// Runs git with `repository` in sight, and only what each call names writable.
    pub fn git_runner(&self, repository: &Repository, sandboxed: bool) -> GitRunner {
        let mut template = Utility::new(
            self,
            vec![OsString::from("git")],
            Path::new("/"),
            GIT_TIMEOUT,
        );
        for path in [
            &repository.work_tree,
            &repository.common_dir,
            &repository.git_dir,
        ] {
            show(&mut template.plan, path);
        }
        // Inside a hook, GIT_DIR and its like name another repository.
        template.variables.retain(|name, _| {
            let name = name.as_encoded_bytes();
            !name.starts_with(b"GIT_") || name.starts_with(b"GIT_CONFIG_")
        });
        let launcher = self.launcher.clone();
        Arc::new(move |call: GitCall| {
            let mut git = template.clone();
            git.argv.extend(call.arguments);
            git.variables.extend(call.variables);
            show(&mut git.plan, &call.cwd);
            for path in call.writable {
                git.plan.mount(path.canonicalize()?, Mount::Writable);
            }
            (git.cwd, git.stdin) = (call.cwd, call.stdin);
            git.run(&launcher, sandboxed)
        })
    }
}
