//! Passes when the run changed or committed at least one path.

use alp_sdk::Result;
use alp_sdk::evaluator::{Evaluator, Facts, Finding, Judgement};
use serde::Deserialize;

pub struct SomethingChanged;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {}

impl Evaluator for SomethingChanged {
    type Config = Config;

    fn evaluate(_: Config, facts: &dyn Facts) -> Result<Judgement> {
        let nothing = facts
            .changes()?
            .is_empty()
            .then(|| Finding::new("no file was changed or committed"));
        Ok(Judgement::from_findings(nothing.into_iter().collect()))
    }
}

alp_sdk::export_evaluator!(SomethingChanged);

#[cfg(test)]
mod tests {
    use alp_sdk::evaluator::{FakeFacts, Verdict};

    use super::*;

    #[test]
    fn it_takes_a_changed_file() {
        let verdict = |after| {
            let facts = FakeFacts::default().file("a", Some("old"), after);
            SomethingChanged::evaluate(Config {}, &facts)
                .unwrap()
                .verdict
        };
        assert_eq!(verdict(Some("old")), Verdict::Fail);
        assert_eq!(verdict(Some("new")), Verdict::Pass);
        assert_eq!(verdict(None), Verdict::Pass);
    }
}
