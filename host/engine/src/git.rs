//! Runs git in a sandbox, since git runs whatever programs a repository's configuration names.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::time::Duration;

use alp_model::{Code, Error};
use alp_workspace::{Checkout, Git, GitCall, Repository};
use anyhow::Result;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::Engine;
use crate::confinement::show;
use crate::utility::UtilityCommand;
use crate::variables::Variables;

const GIT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

impl Engine {
    /// The repository whose working tree holds `directory`.
    pub fn checkout(&self, directory: &Path, sandboxed: bool) -> Result<Option<Checkout>> {
        let repository = Repository::discover(directory)?;
        repository
            .map(|repository| Checkout::open(repository, self.git(sandboxed)?))
            .transpose()
    }

    fn git(&self, sandboxed: bool) -> Result<Git> {
        let mut template = UtilityCommand::new(self, Vec::new(), Path::new("/"), GIT_TIMEOUT)?;
        let program = self.tools.find("git", &template.plan);
        let program = program.ok_or_else(|| {
            Error::new(Code::GitUnavailable, "`git` is not on PATH").hint("install it")
        })?;
        self.show_program(&mut template.plan, &program);
        template.argv.push(program.clone().into());
        let tools = self.tools.clone();
        let no_places = self.no_places();
        let variables = self.env.variables.clone();
        let runner = Arc::new(move |call: GitCall| {
            if !call.confined {
                return as_user(&program, &variables, call);
            }
            let mut git = template.clone();
            git.argv.extend(call.arguments);
            git.variables.extend(call.variables);
            // Show the links on the way to these paths too: git gets them unresolved, and `~/.local/share` may be a link.
            let mut links = no_places.clone();
            for path in call.readable.iter().chain(&call.writable) {
                links.follow(path);
            }
            links.show_in(&mut git.plan, &|_| false);
            for path in call.readable {
                show(&mut git.plan, &path);
            }
            for path in call.writable {
                git.plan.grant(&path.canonicalize()?);
            }
            git.cwd = call.cwd;
            git.stdin = call.stdin;
            git.run(&tools, sandboxed)
        });
        let config_home = self
            .env
            .path("XDG_CONFIG_HOME")
            .unwrap_or(self.env.expand_or_keep("~/.config"));
        Ok(Git {
            runner,
            output_directories: self.plugins.output_directories()?.into(),
            user_directory: config_home.join("git"),
        })
    }
}

/// Runs git outside the sandbox, with the user's environment. Signing needs their ssh or gpg agent, and their terminal.
fn as_user(program: &Path, variables: &Variables, call: GitCall) -> Result<Output> {
    let mut stdin = std::fs::File::from(memfd_create("stdin", MemfdFlags::CLOEXEC)?);
    stdin.write_all(&call.stdin).and_then(|()| stdin.rewind())?;
    let mut git = Command::new(program);
    git.args(call.arguments)
        .env_clear()
        .envs(variables)
        .envs(call.variables)
        .current_dir(call.cwd);
    git.stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    Ok(alp_sandbox::spawn(&mut git, &[])?.wait_with_output()?)
}
