//! Who makes the next attempt, and with how much money.

use alp_model::cost::{Cost, Dollars};
use alp_model::criterion::CriterionResult;
use alp_model::run::{Attempt, Obstacle, Worker, agent_name};
use alp_model::session::{MAIN, WORKER};
use alp_model::text::{excerpt, path_to_text};
use alp_model::{Code, Error};
use alp_plugins::contract::{Circumstances, Decision, RouteRequest};
use alp_settings::task::Agent;
use anyhow::Result;

use super::RunningHop;

fn failure_of(attempt: &Attempt) -> String {
    let error = attempt
        .worker
        .iter()
        .flat_map(|worker| &worker.error)
        .map(|error| format!("{}: {}", error.code, error.message));
    excerpt(
        &Vec::from_iter(error.chain(attempt.criteria.iter().flat_map(CriterionResult::reasons)))
            .join("; "),
        2000,
    )
}

impl RunningHop<'_> {
    /// None where there is no limit. A cost that is unknown leaves nothing, since no limit could be kept.
    pub(super) fn money_left(&self) -> Option<Dollars> {
        let left = |limit: Dollars, spent: Cost| {
            spent
                .total()
                .map_or(Dollars::ZERO, |spent| limit.less(spent))
        };
        let of_task = || {
            self.loaded
                .task
                .options
                .max_usd
                .as_ref()
                .map(|limit| left(limit.0, self.open.run.hops[self.index].cost()))
        };
        self.context
            .request
            .max_usd
            .map(|limit| left(limit, self.open.run.cost()))
            .or_else(of_task)
    }

    /// Those who may make the attempt after so many retries, best first, less any that is rate-limited. With a router's reason.
    pub(super) fn candidates(&self, retries: u32) -> Result<(Vec<Agent>, Option<String>)> {
        let (task, engine) = (&self.loaded.task, &self.loaded.engine);
        let (mut agents, reason) = match task.names_agents()
            || task.worker.is_routed
            || engine.plugins.own_routers()?.0.is_empty()
        {
            true => (
                std::iter::once(task.worker_after(retries))
                    .chain(task.ladder.iter().skip(retries as usize))
                    .cloned()
                    .collect(),
                None,
            ),
            false => self.routed(retries)?,
        };
        agents.retain(|agent| !self.rate_limited.contains(&agent.to_string()));
        Ok((agents, reason))
    }

    fn routed(&self, retries: u32) -> Result<(Vec<Agent>, Option<String>)> {
        let (task, engine, last) = (
            &self.loaded.task,
            &self.loaded.engine,
            self.open.run.hops[self.index].attempts.last(),
        );
        let request = RouteRequest {
            caller: Some(MAIN.to_owned()),
            task: task.goal.clone(),
            workspace: path_to_text(&self.loaded.directory),
            write_scope: task.allowed_paths.clone(),
            exclude_scope: task.forbidden_paths.clone(),
            ..engine.route_request(
                WORKER,
                alp_settings::mode::choose(None, &engine.env, &engine.home)?
                    .map(|mode| mode.name)
                    .as_deref(),
            )
        };
        let known = Circumstances {
            attempt: retries + 1,
            last_worker: last.and_then(Attempt::worker_name),
            last_failure: last.map(failure_of),
            usd_left: self.money_left().map(Into::into),
            ..Circumstances::default()
        };
        let routed = engine.route_in(request, known)?;
        routed
            .warnings
            .iter()
            .filter(|warning| engine.is_news(warning))
            .for_each(|warning| self.context.warn(warning));
        let mut candidates = match routed.decision {
            Decision::Allow(grant) => grant.candidates,
            Decision::Refuse(refusal) => {
                return Err(Error {
                    code: refusal.code.into(),
                    message: refusal.message,
                    hint: refusal.hint,
                }
                .into());
            }
        };
        candidates.truncate(
            candidates
                .iter()
                .position(|candidate| candidate.pinned)
                .map_or(usize::MAX, |pinned| pinned + 1),
        );
        let (named, usable) = (
            Vec::from_iter(
                candidates
                    .iter()
                    .map(|one| agent_name(&one.runtime, one.model.as_deref())),
            ),
            engine.usable_runtimes(),
        );
        candidates.retain(|candidate| usable.contains(&candidate.runtime));
        if candidates.is_empty() {
            let error = Error::new(
                Code::RuntimeUnavailable,
                format!(
                    "the router `{}` chose {}, and none of those can run here",
                    routed.plugin,
                    named.join(", ")
                ),
            );
            return Err(error
                .hint("install one, or name an executor in the task")
                .into());
        }
        Ok((
            candidates
                .into_iter()
                .map(|one| Agent {
                    executor: one.runtime,
                    model: one.model,
                    ..Agent::default()
                })
                .collect(),
            routed.reason,
        ))
    }

    /// After a rate limit or an outage: whether another may take the attempt over, which then costs no retry.
    pub(super) fn moves_down(&mut self) -> Result<bool> {
        let hop = &self.open.run.hops[self.index];
        let is_limited = |attempt: &&Attempt| {
            matches!(
                attempt.worker.as_ref().and_then(Worker::obstacle),
                Some(Obstacle::RateLimit { .. } | Obstacle::Outage)
            )
        };
        let Some(name) = hop
            .attempts
            .last()
            .filter(is_limited)
            .and_then(Attempt::worker_name)
            .filter(|_| !self.loaded.task.worker.is_routed)
        else {
            return Ok(false);
        };
        let retries = self.retries(hop.attempts.len());
        self.rate_limited.push(name);
        let has_other = !self.candidates(retries)?.0.is_empty();
        self.earlier_attempts += usize::from(has_other);
        Ok(has_other)
    }
}
