//! Opening a pull request through `gh`.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use alp_engine::Engine;
use alp_model::text::excerpt;
use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::{Context, Result, ensure};

use crate::output;

#[derive(clap::Args)]
pub struct PullRequest {
    /// The branch that it is meant for; by default a queue's own start, or the repository's default
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Where the branch is pushed
    #[arg(long, value_name = "NAME", default_value = "origin")]
    remote: String,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
}

fn failure(message: String, hint: &str) -> Error {
    Error::new(Code::PullRequestFailed, message).hint(hint)
}

impl PullRequest {
    pub fn find_gh(env: &Environment) -> Result<std::path::PathBuf, Error> {
        which::which_in("gh", env.get_os("PATH"), &env.cwd).map_err(|_| {
            failure(
                "`gh` is not on PATH".to_owned(),
                "install GitHub's CLI, and run `gh auth login`",
            )
        })
    }

    /// Pushes `branch`, given by its full name, and prints what `gh` does.
    pub fn open(
        &self,
        env: &Environment,
        top: &Path,
        branch: &str,
        base: Option<&str>,
        (title, body): (String, String),
    ) -> Result<()> {
        let (gh, checkout) = (
            Self::find_gh(env)?,
            Engine::open(env, top)?
                .checkout(top, false)?
                .context("the checkout is gone")?,
        );
        checkout.push(&self.remote, branch).map_err(|error| {
            failure(
                format!("cannot push to {}: {error:#}", self.remote),
                "check that `git push` works here, or give --remote",
            )
        })?;
        let mut command = Command::new(gh);
        command.args([
            "pr",
            "create",
            "--body-file=-",
            &format!("--title={title}"),
            &format!("--head={}", branch.trim_start_matches("refs/heads/")),
        ]);
        command
            .args(
                self.base
                    .as_deref()
                    .or(base)
                    .map(|base| format!("--base={base}")),
            )
            .args(self.draft.then_some("--draft"));
        let mut child = command
            .current_dir(top)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start gh")?;
        // Where it exits without reading, its own words say why.
        let _ = child
            .stdin
            .take()
            .context("gh has no stdin")?
            .write_all(body.as_bytes());
        let ended = child.wait_with_output()?;
        ensure!(
            ended.status.success(),
            failure(
                format!(
                    "gh failed: {}",
                    excerpt(&String::from_utf8_lossy(&ended.stderr), 600)
                ),
                "the branch is pushed; mend that and run this again"
            )
        );
        output::line(String::from_utf8_lossy(&ended.stdout).trim_end())
    }
}
