//! Workers get the model with the lowest cost for each pass, and each retry the next one.

use alp_sdk::router::{Candidate, Circumstances, Decision, RouteRequest, Router, choosing};
use alp_sdk::{Access, Result};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    models: Vec<Model>,
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Model {
    runtime: String,
    model: String,
    usd: f64,
}

impl Model {
    /// For one attempt, and for one pass. With no history, every second attempt is taken to pass.
    fn costs(&self, known: &Circumstances) -> (f64, f64) {
        let mut rows = known.stats.iter();
        let row = rows
            .find(|row| row.executor == self.runtime && row.model.as_ref() == Some(&self.model));
        let cost = row.and_then(|row| row.cost_usd).unwrap_or(self.usd);
        let (passes, attempts) = row.map_or((0, 0), |row| (row.passes, row.attempts));
        (cost, cost * f64::from(attempts + 2) / f64::from(passes + 1))
    }
}

pub struct Cheapest;

impl Router for Cheapest {
    type Config = Config;

    fn route(config: Config, _: &RouteRequest, previous: Option<Decision>) -> Result<Decision> {
        let mut grant = match previous.ok_or("there is no answer to filter")? {
            Decision::Allow(grant) if grant.role.access == Access::Write => grant,
            other => return Ok(other),
        };
        let known = choosing::current();
        let mut models = config.models;
        models.retain(|model| {
            known.installed.contains(&model.runtime)
                && known
                    .usd_left
                    .is_none_or(|left| model.costs(&known).0 <= left)
        });
        models.sort_by(|one, other| one.costs(&known).1.total_cmp(&other.costs(&known).1));
        // Whichever has just failed goes last.
        let has_failed =
            |model: &Model| known.last_worker == Some(format!("{}/{}", model.runtime, model.model));
        let skipped = models
            .iter()
            .position(has_failed)
            .map_or(0, |place| place + 1);
        models.rotate_left(skipped);
        let Some(first) = models.first() else {
            let hint = "install a runtime that the plugin's config names, or raise max_usd";
            return Ok(Decision::refuse(
                "NO_MODEL_FITS",
                "no model is installed and affordable",
                hint,
            ));
        };
        let after = known
            .last_failure
            .as_ref()
            .map_or(String::new(), |why| format!(", after {why}"));
        let attempt = known.attempt;
        let cost = first.costs(&known).1;
        choosing::explain(&format!(
            "attempt {attempt}{after}: {} costs about ${cost:.2} for each pass",
            first.model
        ));
        let candidate = |model: Model| Candidate {
            runtime: model.runtime,
            model: Some(model.model),
            effort: None,
            pinned: false,
        };
        grant.candidates = models.into_iter().map(candidate).collect();
        Ok(Decision::Allow(grant))
    }
}

alp_sdk::export_router!(Cheapest);
