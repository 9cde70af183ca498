//! Opening or updating a pull request through `gh`.

use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use alp_gate::{Event, Gate};
use alp_model::gate::Outcome;
use alp_model::run::Run;
use alp_model::text::excerpt;
use alp_model::{Code, Error};
use alp_report::VouchedTip;
use alp_settings::Environment;
use anyhow::{Context, Result, ensure};

use crate::output;

#[derive(clap::Args)]
pub struct PullRequest {
    /// The branch that it is meant for; by default a queue's own start, or the repository's default
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Where the branch is pushed, which may be a fork [default: git's remote.pushDefault, or origin]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
}

/// What a pull request is made from.
#[derive(Clone, Copy)]
pub struct PullRequestSource<'a> {
    pub top: &'a Path,
    /// The branch's full ref name.
    pub branch: &'a str,
    pub base: Option<&'a str>,
    /// The runs whose work the branch must have.
    pub runs: &'a [Run],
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

    /// Judges the branch's tip, pushes just that commit, and prints what `gh` does. `describe` gives the title and the body.
    pub fn open(
        &self,
        gate: Gate,
        source: &PullRequestSource,
        describe: impl FnOnce(&VouchedTip) -> (String, String),
    ) -> Result<ExitCode> {
        let PullRequestSource {
            top,
            branch,
            base,
            runs,
        } = *source;
        let gh = Self::find_gh(gate.env)?;
        let no_sandbox = runs.iter().any(|run| !run.sandbox);
        let checkout = gate
            .launcher
            .engine(top)?
            .checkout(top, !no_sandbox)?
            .context("the checkout is gone")?;
        let names = Vec::from_iter(runs.iter().map(|run| run.chain_id.clone()));
        let on_event = |event| {
            if let Event::Warning(text) = event {
                output::warning(text);
            }
        };
        let tip = match alp_gate::vouch(gate, &checkout, branch, &names, no_sandbox, &on_event)? {
            Ok(tip) => tip,
            Err(reasons) => {
                reasons
                    .iter()
                    .for_each(|reason| output::note(format!("gate: {reason}")));
                output::note(
                    "The branch has changed since alp made it, and does not pass, so nothing was pushed.",
                );
                return Ok(Outcome::Escalated.exit_code().into());
            }
        };
        let (title, body) = describe(&tip);
        let remote = self.remote.as_deref().unwrap_or(checkout.push_remote());
        checkout
            .push_commit(remote, &tip.commit, branch)
            .map_err(|error| {
                failure(
                    format!("cannot push to {remote}: {error:#}"),
                    "check that `git push` works here, or give --remote",
                )
            })?;
        let owner = checkout.fork_owner(remote).map(|owner| owner + ":");
        let head = owner.unwrap_or_default() + branch.trim_start_matches("refs/heads/");
        let mut command = Command::new(gh);
        command.args([
            "pr",
            "create",
            "--body-file=-",
            &format!("--title={title}"),
            &format!("--head={head}"),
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
        // Ignore a write error: if `gh` exits without reading, its stderr says why.
        let _ = child
            .stdin
            .take()
            .context("gh has no stdin")?
            .write_all(body.as_bytes());
        let ended = child.wait_with_output()?;
        let complaint = String::from_utf8_lossy(&ended.stderr);
        if !ended.status.success() && complaint.contains("already exists") {
            let address = alp_queue::update_pull_request(gate.env, &checkout, branch, &body)?;
            return output::line(address).map(|()| ExitCode::SUCCESS);
        }
        ensure!(
            ended.status.success(),
            failure(
                format!("gh failed: {}", excerpt(&complaint, 600)),
                "the branch is pushed; mend that and run this again"
            )
        );
        output::page(String::from_utf8_lossy(&ended.stdout).trim_end()).map(|()| ExitCode::SUCCESS)
    }
}
