//! No secret lands, whatever a task's criteria say.

use alp_engine::RecordedFacts;
use alp_model::criterion::{Criterion, CriterionResult, Test};
use alp_model::evaluation::Verdict;
use alp_workspace::Changes;
use serde_json::json;

use crate::Judge;

/// The id of the result.
pub const LEAKS: &str = "alp-leaks";
const SECRETS_EVALUATOR: &str = "secrets";
/// A shorter line of a secret, such as the last of a key, could be anyone's.
const SHORTEST_LINE: usize = 8;

impl Judge<'_> {
    /// A result that stands in the way, if `changes` add a credential or one of the user's own secrets.
    /// Where one of `criteria` runs `secrets` itself, what that allows is allowed.
    pub fn leaks(&self, changes: &Changes, criteria: &[Criterion]) -> Option<CriterionResult> {
        let own = criteria.iter().find_map(|criterion| match &criterion.test {
            Test::Evaluator { name, config } if name == SECRETS_EVALUATOR => {
                config.as_object().cloned()
            }
            _ => None,
        });
        let (mut config, known) = (own.unwrap_or_default(), self.engine.known_secrets());
        let lines = known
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
