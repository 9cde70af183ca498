//! What a hop does about failures that its worker could not mend.

use std::time::Duration;

use alp_judge::Report;
use alp_model::cost::Dollars;
use alp_model::criterion::CriterionVerdict;
use alp_model::limits::Limit;
use alp_model::review::Review;
use alp_model::run::{Attempt, EscalationReason};
use alp_model::weather::{MOST_WAITS, Policy, Weather};
use alp_store::now;
use anyhow::{Result, ensure};

use super::RunningHop;
use crate::{clock, preflight};

/// If a rate limit lasts longer than this, alp stops and tells the user instead of waiting.
const LONGEST_WAIT: Duration = Duration::from_hours(6);

impl RunningHop<'_> {
    /// Checks the set-up before `alp do` pays for a worker. A queue does this once for all its tasks instead.
    pub(super) fn look_before_spending(&mut self) -> Result<()> {
        if !self.context.request.is_goal {
            return Ok(());
        }
        preflight::installed_agents(&self.loaded.engine, &self.loaded.task)?;
        if let Some(files) = preflight::uncommitted(self.loaded, &self.site.snapshots, &[]) {
            self.context.warn(files);
        }
        preflight::refuse_missing_programs(self.loaded, &self.judge, self.site.base())
    }

    /// The weather to blame, if any, should the last attempt fail with this report and this review.
    pub(super) fn weather_behind(
        &self,
        report: &Report,
        review: Option<&Review>,
    ) -> Option<Weather> {
        // Look only at errors: an install that the work itself broke has already been turned into a failure.
        let unknown = report.results.iter();
        let unknown = unknown.filter(|result| result.verdict == CriterionVerdict::Error);
        let errors = unknown.filter_map(|result| report.runs.get(&result.ac_id)?.as_ref().err());
        let was_stopped = || {
            let worker = self.open.run.hops[self.index]
                .attempts
                .last()?
                .worker
                .as_ref()?;
            self.spent_share()
                .filter(|_| worker.agent_details.stopped_by == Some(Limit::Money))
        };
        self.context
            .runs
            .weather(self.loaded.checkout.top(), errors.chain(&report.trouble))
            .or_else(|| report.broken_base.clone())
            .or_else(|| match review.and_then(|review| review.weather.clone()) {
                Some(Weather::Money) => self.spent_share(),
                None if review.is_none() => was_stopped(),
                weather => weather,
            })
    }

    /// For a run with no money left: `Weather::Money` if only its share of the queue's money ran out, and not its own limit.
    fn spent_share(&self) -> Option<Weather> {
        let has_own = self.own_money_left() != Some(Dollars::ZERO);
        (has_own && self.context.request.share.is_some()).then_some(Weather::Money)
    }

    pub(super) fn end_for_money(&mut self) {
        self.context.announce();
        self.record().weather = self.spent_share();
        self.record().escalate(EscalationReason::Money);
    }

    /// For `alp do`: waits until the last worker's runtime may work again, and gives whether it did.
    pub(super) fn waits_out(&mut self) -> Result<bool> {
        let context = self.context;
        let hop = &self.open.run.hops[self.index];
        let mut met = hop.attempts.iter().rev().map_while(Attempt::weather);
        let Some(weather) = met.next().filter(|_| context.request.is_goal) else {
            return Ok(false);
        };
        let waits = met.count() as u32;
        let until = match weather.policy(waits, now()) {
            Policy::Wait(_, until) if waits < MOST_WAITS && hop.weather.is_none() => until,
            _ => return Ok(false),
        };
        if now().until(until) > LONGEST_WAIT {
            return Ok(false);
        }
        context.warn(format!("{weather}, so alp waits until {}", clock(until)));
        let was_stopped = context.stop.is_triggered_within(now().until(until));
        ensure!(!was_stopped, "it was cancelled");
        self.earlier_attempts += 1;
        self.rate_limited.clear();
        Ok(true)
    }
}
