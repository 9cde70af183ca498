//! Stops work that adds a secret, whatever the task's criteria are.

use alp_engine::RecordedFacts;
use alp_model::criterion::{Criterion, CriterionResult, Test};
use alp_model::evaluation::Verdict;
use alp_workspace::Changes;
use serde_json::json;

use crate::Judge;

/// The criterion id under which a leak is reported.
pub const LEAKS: &str = "alp-leaks";
const SECRETS_EVALUATOR: &str = "secrets";
/// Shorter lines of a secret, such as the last line of a key, are ignored because they could match unrelated text.
const SHORTEST_LINE: usize = 8;

impl Judge<'_> {
    /// Returns a result that blocks the work if `changes` add a credential or one of the user's own secrets. If one of `criteria`
    /// runs the `secrets` evaluator, its exceptions apply here too.
    pub fn leaks(&self, changes: &Changes, criteria: &[Criterion]) -> Option<CriterionResult> {
        let own = criteria.iter().find_map(|criterion| match &criterion.test {
            Test::Evaluator { name, config } if name == SECRETS_EVALUATOR => {
                config.as_object().cloned()
            }
            _ => None,
        });
        let mut config = own.unwrap_or_default();
        let known = self.engine.known_secrets();
        let lines = known
            .values()
            .iter()
            .flat_map(|secret| secret.lines())
            .map(str::trim);
        // The first and last lines of a key in PEM are the same in every key.
        let values = lines.filter(|line| line.len() >= SHORTEST_LINE && !line.starts_with("-----"));
        config.insert("values".to_owned(), json!(Vec::from_iter(values)));
        let facts = RecordedFacts {
            changes: Some(changes.clone()),
            ..RecordedFacts::default()
        };
        let found = self
            .engine
            .evaluate(SECRETS_EVALUATOR, &config.into(), facts, None);
        (found.verdict != Verdict::Pass).then(|| {
            let mut result = CriterionResult::unmet(LEAKS, "No secret is added", String::new());
            result.take(found);
            result
        })
    }
}
