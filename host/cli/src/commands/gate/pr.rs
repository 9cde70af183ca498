use std::process::ExitCode;

use alp_gate::{RunSearch, Target};
use alp_settings::Environment;
use anyhow::{Context, Result};

use super::RunName;
use crate::commands::queue::with_gate;
use crate::shared::pull_request::{PullRequest, PullRequestSource};

/// Commit an isolated run's accepted work on a branch of its own, push that, and open a pull request with the evidence
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    #[command(flatten)]
    request: PullRequest,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (runs, dir) = args.name.find_as_user(env, RunSearch::ThisRepository)?;
    PullRequest::find_gh(env)?;
    // Only a delivery that changed no files in the checkout has created a branch for the run.
    let own_branch = |run: &alp_model::run::Run| {
        run.worktree
            .as_ref()?
            .deliveries
            .last()
            .filter(|delivery| delivery.files.is_none())?
            .commits
            .clone()
    };
    let (run, _) = runs.read(&dir)?;
    if own_branch(&run).is_none() {
        let code = super::apply::apply(
            env,
            &runs,
            &dir,
            &Target::NewBranch(format!(
                "alp/{}",
                run.chain_id.replace(|c: char| !c.is_alphanumeric(), "-")
            )),
        )?;
        if code != ExitCode::SUCCESS {
            return Ok(code);
        }
    }
    let (run, _) = runs.read(&dir)?;
    let (step, top) = own_branch(&run)
        .zip(run.worktree.as_ref())
        .context("the run has no branch")?;
    let source = PullRequestSource {
        top: &top.checkout,
        branch: &step.branch,
        base: None,
        runs: std::slice::from_ref(&run),
    };
    with_gate(env, &runs, |gate| {
        args.request
            .open(gate, &source, |tip| alp_report::run_request(&run, tip))
    })
}
