//! Runs a chain's criteria before any work, to show which of them prove nothing.

use alp_engine::{Engine, PLANTED, Scratch};
use alp_judge::{Candidate, Judge, Origin};
use alp_model::criterion::{CriterionResult, CriterionVerdict};
use alp_model::evaluation::Judgement;
use alp_model::{Code, Error};
use alp_plugins::contract::Circumstances;
use alp_settings::task::file;
use alp_workspace::{GitState, Recorder, Snapshots};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::delivery::in_place;
use crate::event::Event;
use crate::hop::routed;
use crate::isolation;
use crate::lint::Lint;
use crate::load::LoadedTask;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// False if a criterion could not run, or passes though it has `before: fail`, or the routers give no worker.
    pub ready: bool,
    pub hops: Vec<BaselineHop>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaselineHop {
    pub task_id: String,
    /// Commands only: evaluators and guidance judge a change, and there is none yet.
    pub criteria: Vec<CriterionResult>,
    pub already_passing: Vec<String>,
    /// The criteria in `already_passing` that have `before: fail`.
    pub must_fail_first: Vec<String>,
    /// The worker that the routers choose for the first attempt, if the task leaves the choice to them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routed_to: Option<String>,
    /// Why the routers could not choose a worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routing_error: Option<Error>,
}

/// Starts no agent and keeps no evidence. An error means that some task of the chain would not load.
pub fn check(context: &Context) -> Result<Baseline> {
    let chain = load_chain(context)?;
    let isolated = chain.first().is_some_and(|first| first.task.isolated);
    if !isolated {
        chain
            .iter()
            .try_for_each(|loaded| isolation::check_place(None, loaded))?;
    }
    let hops = chain
        .iter()
        .map(|loaded| check_hop(context, loaded, isolated))
        .collect::<Result<Vec<_>>>()?;
    let ran = |found: &CriterionResult| {
        matches!(
            found.verdict,
            CriterionVerdict::Pass | CriterionVerdict::Fail
        )
    };
    let ready = hops.iter().all(|hop| {
        hop.must_fail_first.is_empty()
            && hop.routing_error.is_none()
            && hop.criteria.iter().all(ran)
    });
    Ok(Baseline {
        ready: ready && !context.stop.is_triggered(),
        hops,
    })
}

fn load_chain(context: &Context) -> Result<Vec<LoadedTask>> {
    let files = &context.request.chain;
    let invalid = |message: String, hint: &str| {
        Err(Error::new(Code::ChainInvalid, message).hint(hint).into())
    };
    if let Some((last, earlier)) = files.split_last()
        && earlier.iter().any(|file| file.real_path == last.real_path)
    {
        return invalid(
            format!("the chain comes back to {}", last.real_path.display()),
            "remove `next` from its last task",
        );
    }
    let chain = (0..files.len().max(1))
        .map(|index| context.load(index))
        .collect::<Result<_>>()?;
    match files
        .last()
        .and_then(|last| file::next(context.env, last))
        .filter(|_| context.request.queued.is_none())
    {
        Some(next) => invalid(
            format!(
                "a run stops after {} links, before {}",
                context.request.defaults.max_depth,
                next.display()
            ),
            "raise CCS_DISPATCH_CHAIN_MAX_DEPTH",
        ),
        None => Ok(chain),
    }
}

fn check_hop(context: &Context, loaded: &LoadedTask, isolated: bool) -> Result<BaselineHop> {
    let task = &loaded.task;
    let engine = &loaded.engine;
    task.warnings
        .iter()
        .for_each(|warning| context.warn(warning));
    Lint::of(context.env, task)
        .lines()
        .for_each(|line| context.tell(Event::Lint(line)));
    let of_task = task.options.max_usd.as_ref().map(|limit| limit.0);
    let known = Circumstances {
        usd_left: context.request.max_usd.or(of_task).map(Into::into),
        ..Engine::circumstances_after(None, 1)
    };
    let (routed_to, routing_error) = match routed(context, loaded, known) {
        Ok(chosen) => (
            chosen.and_then(|(agents, _)| Some(agents.first()?.to_string())),
            None,
        ),
        Err(error) => (None, Some(Error::of(error.as_ref()))),
    };
    let chooses_itself = routed_to.is_none() && routing_error.is_none();
    for agent in task
        .agents()
        .filter(|agent| chooses_itself && !agent.is_routed)
    {
        let runtime = engine.runtime(&agent.executor)?;
        if runtime.executable.is_none() {
            context.warn(format!(
                "{} is not installed: {}",
                agent.executor, runtime.description.install_hint
            ));
        }
    }
    let commands: Vec<_> = task
        .criteria
        .iter()
        .filter(|criterion| criterion.command().is_some())
        .cloned()
        .collect();
    let scratch = Scratch::create(&engine.home)?;
    let on_step = |step: alp_judge::Step| context.on_step(step);
    let mut judge = Judge {
        seeks_tampering: false,
        ..context.judge(loaded, &engine.home.root().join(PLANTED), &on_step)
    };
    let mut snapshots = Snapshots::open(&loaded.checkout, scratch.path(), &[])?;
    let head = context
        .request
        .queued
        .as_ref()
        .map(|queued| Ok(queued.start.clone()))
        .or(isolated.then(|| isolation::start(loaded)))
        .transpose()?;
    let mut recorder = None;
    let origin = match &head {
        None if context.works_on_copies() => {
            let now = in_place::look(&mut snapshots, &mut judge)?;
            Origin::Tree(&snapshots, now, GitState::AsIn(&loaded.checkout.repository))
        }
        None => Origin::Checkout(Some(
            recorder.insert(Recorder::open(&snapshots, &loaded.rules)?),
        )),
        Some(head) => Origin::Tree(
            &snapshots,
            snapshots.tree_of_commit(head)?,
            GitState::CleanAt(head),
        ),
    };
    let mut report = judge.judge(Candidate::base(origin), &commands);
    for (_, result) in commands
        .iter()
        .zip(&mut report.results)
        .filter(|(criterion, result)| criterion.fails_before() && result.failed())
    {
        if let Some(why) = loaded.missing_program(result) {
            result.take(Judgement::unknown(why));
        }
    }
    report.ensure_ran()?;
    let passing = || {
        commands
            .iter()
            .zip(&report.results)
            .filter(|(_, found)| found.verdict == CriterionVerdict::Pass)
            .map(|pair| pair.0)
    };
    Ok(BaselineHop {
        task_id: task.id.clone(),
        already_passing: passing().map(|criterion| criterion.id.clone()).collect(),
        must_fail_first: passing()
            .filter(|criterion| criterion.fails_before())
            .map(|criterion| criterion.id.clone())
            .collect(),
        criteria: report.results,
        routed_to,
        routing_error,
    })
}
