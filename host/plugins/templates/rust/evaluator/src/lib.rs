//! Fails a change that adds a forbidden word.

use alp_sdk::Result;
use alp_sdk::evaluator::{Evaluator, Facts, Finding, Judgement};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    forbidden: Vec<String>,
}

pub struct Plugin;

impl Evaluator for Plugin {
    type Config = Config;

    fn evaluate(config: Config, facts: &dyn Facts) -> Result<Judgement> {
        let mut findings = Vec::new();
        for change in facts.changes()? {
            for line in facts.diff(&change.path)?.added {
                for word in &config.forbidden {
                    if line.text.contains(word) {
                        let message = format!("adds `{word}`");
                        findings.push(Finding::at(&change.path, Some(line.number), message));
                    }
                }
            }
        }
        Ok(Judgement::from_findings(findings))
    }
}

alp_sdk::export_evaluator!(Plugin);

#[cfg(test)]
mod tests {
    use alp_sdk::evaluator::{FakeFacts, Verdict};

    use super::*;

    #[test]
    fn an_added_word_fails() {
        let forbidden = vec!["TODO".into()];
        let facts = FakeFacts::default().file("a.rs", None, Some("// TODO\n"));
        let judgement = Plugin::evaluate(Config { forbidden }, &facts).unwrap();
        assert_eq!(judgement.verdict, Verdict::Fail);
    }
}
