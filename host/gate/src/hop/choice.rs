//! Who makes the next attempt, and with how much money.

use alp_engine::Engine;
use alp_model::cost::{Cost, Dollars};
use alp_model::run::{Attempt, Obstacle, Worker, agent_name};
use alp_model::{Code, Error};
use alp_plugins::contract::{Circumstances, Decision};
use alp_settings::task::Agent;
use anyhow::Result;

use super::RunningHop;
use crate::context::Context;
use crate::load::LoadedTask;

/// The routers' choice of workers, best first, with their reason. None if the task makes its own, or there is only the default router.
pub fn routed(
    context: &Context,
    loaded: &LoadedTask,
    known: Circumstances,
) -> Result<Option<(Vec<Agent>, Option<String>)>> {
    let task = &loaded.task;
    let engine = &loaded.engine;
    if task.names_agents() || task.worker.is_routed || engine.plugins.own_routers()?.0.is_empty() {
        return Ok(None);
    }
    let routed = engine.route_in(engine.worker_request(task, &loaded.directory)?, known)?;
    routed
        .warnings
        .iter()
        .filter(|warning| engine.is_news(warning))
        .for_each(|warning| context.warn(warning));
    let mut candidates = match routed.decision {
        Decision::Allow(grant) => grant.candidates,
        Decision::Refuse(refusal) => return Err(Error::from(refusal).into()),
    };
    candidates.truncate(
        candidates
            .iter()
            .position(|candidate| candidate.pinned)
            .map_or(usize::MAX, |pinned| pinned + 1),
    );
    let named = Vec::from_iter(
        candidates
            .iter()
            .map(|one| agent_name(&one.runtime, one.model.as_deref())),
    );
    let usable = engine.usable_runtimes();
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
    Ok(Some((
        candidates
            .into_iter()
            .map(|one| Agent {
                executor: one.runtime,
                model: one.model,
                ..Agent::default()
            })
            .collect(),
        routed.reason,
    )))
}

impl RunningHop<'_> {
    /// What the next agent may spend. None where there is no limit.
    pub(super) fn money_left(&self) -> Option<Dollars> {
        let share =
            self.context
                .request
                .share
                .map(|share| match self.context.launcher.is_out_of_money() {
                    true => Dollars::ZERO,
                    false => share.less(self.open.run.cost().at_most()),
                });
        share.into_iter().chain(self.own_money_left()).min()
    }

    /// What is left of the run's or the task's own limit. Outside a queue, an unknown cost counts as all spent, since
    /// the limit could not be enforced.
    pub(super) fn own_money_left(&self) -> Option<Dollars> {
        let left = |limit: Dollars, spent: Cost| match spent.has_unknown
            && self.context.request.queued.is_none()
        {
            true => Dollars::ZERO,
            false => limit.less(spent.at_most()),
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

    /// The agents that may make the attempt after `retries` retries, best first, without the rate-limited ones. Also
    /// returns the router's reason, if a router chose.
    pub(super) fn candidates(&self, retries: u32) -> Result<(Vec<Agent>, Option<String>)> {
        let task = &self.loaded.task;
        let last = self.open.run.hops[self.index].attempts.last();
        let known = Circumstances {
            usd_left: self.money_left().map(Into::into),
            ..Engine::circumstances_after(last, retries + 1)
        };
        let (mut agents, reason) = routed(self.context, self.loaded, known)?.unwrap_or_else(|| {
            let own = std::iter::once(task.worker_after(retries))
                .chain(task.ladder.iter().skip(retries as usize));
            (own.cloned().collect(), None)
        });
        agents.retain(|agent| !self.rate_limited.contains(&agent.to_string()));
        Ok((agents, reason))
    }

    /// After a rate limit or an outage, returns whether another agent can take over. Taking over does not use up a retry.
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
