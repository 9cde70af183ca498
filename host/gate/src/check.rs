//! Runs a chain's criteria before any work, to show which of them prove nothing.

use alp_engine::Stop;
use alp_model::gate::CriterionVerdict;
use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::evidence::{CriterionFile, Runs, WorktreeRecord};
use crate::lint::Lint;
use crate::request::Loaded;
use crate::run::{Bench, Context};
use crate::{Event, Launcher, OnEvent, Request};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// False if a criterion could not run, or passes though it has `before: fail`.
    pub ready: bool,
    pub hops: Vec<BaselineHop>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaselineHop {
    pub task_id: String,
    /// Commands only: evaluators and guidance judge a change, and there is none yet.
    pub criteria: Vec<CriterionFile>,
    pub already_passing: Vec<String>,
    /// Those of them that have `before: fail`.
    pub must_fail_first: Vec<String>,
}

/// Starts no agent and keeps no evidence. An error means that some task of the chain would not load.
pub fn check(
    env: &Environment,
    request: &Request,
    launcher: &dyn Launcher,
    stop: &Stop,
    on_event: OnEvent,
) -> Result<Baseline> {
    request.ensure_permitted(launcher)?;
    let chain = load_chain(env, request, launcher)?;
    let mut context = Context {
        env,
        request,
        launcher,
        stop,
        on_event,
        runs: Runs::open(env)?.directory,
        unannounced: None,
    };
    let first = &chain[0];
    let isolate = || WorktreeRecord::create(env, first, "check", !request.no_sandbox);
    let worktree = first.task.isolated.value.then(isolate).transpose()?;
    let hops = chain
        .iter()
        .map(|loaded| check_hop(&mut context, loaded, worktree.as_ref()));
    let hops = hops.collect::<Result<Vec<_>>>();
    worktree.map(|mut worktree| worktree.remove()).transpose()?;
    let hops = hops?;
    let ran = |found: &CriterionFile| {
        matches!(
            found.verdict,
            CriterionVerdict::Pass | CriterionVerdict::Fail
        )
    };
    let ready = hops
        .iter()
        .all(|hop| hop.must_fail_first.is_empty() && hop.criteria.iter().all(ran));
    Ok(Baseline {
        ready: ready && !stop.is_triggered(),
        hops,
    })
}

/// At least one task.
fn load_chain(
    env: &Environment,
    request: &Request,
    launcher: &dyn Launcher,
) -> Result<Vec<Loaded>> {
    request.first()?;
    let mut chain: Vec<Loaded> = Vec::new();
    for file in &request.files {
        if chain
            .iter()
            .any(|earlier| earlier.file.real_path == file.real_path)
        {
            let error = Error::new(
                Code::ChainInvalid,
                format!("the chain comes back to {}", file.real_path.display()),
            );
            return Err(error.hint("remove `next` from its last task").into());
        }
        chain.push(request.load(env, launcher, file.clone())?);
    }
    if let Some(next) = chain.last().and_then(|last| last.file.next()) {
        let message = format!(
            "a run stops after {} links, before {}",
            request.defaults.max_depth,
            next.display()
        );
        return Err(Error::new(Code::ChainInvalid, message)
            .hint("raise CCS_DISPATCH_CHAIN_MAX_DEPTH")
            .into());
    }
    Ok(chain)
}

fn check_hop(
    context: &mut Context,
    loaded: &Loaded,
    worktree: Option<&WorktreeRecord>,
) -> Result<BaselineHop> {
    let bench = Bench::new(
        context,
        loaded,
        WorktreeRecord::workspace(worktree, loaded)?,
    )?;
    Lint::of(context.env, &loaded.task)
        .lines()
        .for_each(|line| context.tell(Event::Lint(line)));
    for agent in loaded
        .task
        .agents()
        .filter(|_| !context.launcher.in_session())
        .collect::<Vec<_>>()
    {
        let runtime = loaded.engine.runtime(&agent.executor)?;
        if runtime.executable.is_none() {
            context.warn(format!(
                "{} is not installed: {}",
                agent.executor, runtime.description.install_hint
            ));
        }
    }
    let commands: Vec<_> = loaded
        .task
        .criteria
        .iter()
        .filter(|criterion| criterion.command().is_some())
        .collect();
    let criteria = bench.try_criteria(context, &commands)?;
    let passing = || {
        commands
            .iter()
            .zip(&criteria)
            .filter(|(_, found)| found.verdict == CriterionVerdict::Pass)
            .map(|pair| *pair.0)
    };
    Ok(BaselineHop {
        task_id: loaded.task.id.clone(),
        already_passing: passing().map(|criterion| criterion.id.clone()).collect(),
        must_fail_first: passing()
            .filter(|criterion| criterion.fails_before())
            .map(|criterion| criterion.id.clone())
            .collect(),
        criteria,
    })
}
