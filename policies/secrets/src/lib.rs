//! Finds credentials on added lines. A finding never repeats the secret.

use alp_credentials::find;
use alp_patterns::{List, Paths, added_lines};
use alp_sdk::Result;
use alp_sdk::evaluator::{ChangeKind, Evaluator, Facts, Finding, Judgement};
use regex_lite::Regex;
use serde::Deserialize;

pub struct Secrets;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    ignore: Paths,
    /// A line that matches one of these is no finding. There is no such mark for use in the file
    /// itself, because the worker could write it.
    allow: List,
}

const MAX_FINDINGS: usize = 200;

impl Evaluator for Secrets {
    type Config = Config;

    fn evaluate(config: Config, facts: &dyn Facts) -> Result<Judgement> {
        let compile = |text: &String| {
            Regex::new(text).map_err(|error| format!("bad config: `{text}`: {error}"))
        };
        let allowed = config
            .allow
            .0
            .iter()
            .map(compile)
            .collect::<std::result::Result<Vec<_>, _>>()?;
        let changes = facts.changes()?;
        let mut findings = Vec::new();
        for change in changes
            .iter()
            .filter(|change| change.kind != ChangeKind::Deleted)
        {
            let path = change.path.as_str();
            if config.ignore.cover(path) {
                continue;
            }
            let diff = facts.diff(path)?;
            // A line that only moved or was reformatted leaks nothing new.
            let old: std::collections::BTreeSet<String> = diff
                .removed
                .iter()
                .filter_map(|line| Some(find(path, &line.text, "")?.1.to_owned()))
                .collect();
            let lines = added_lines(path, diff, facts)?;
            for (index, line) in lines.iter().enumerate() {
                let following: Vec<_> = lines[index + 1..]
                    .iter()
                    .take(if line.text.contains("PRIVATE KEY") {
                        4
                    } else {
                        0
                    })
                    .map(|line| line.text.as_str())
                    .collect();
                if let Some((kind, secret)) = find(path, &line.text, &following.join("\n"))
                    && !old.contains(secret)
                    && !allowed.iter().any(|pattern| pattern.is_match(&line.text))
                    && findings.len() < MAX_FINDINGS
                {
                    findings.push(Finding::at(
                        path,
                        Some(line.number),
                        format!("an added line holds {kind}"),
                    ));
                }
            }
        }
        Ok(Judgement::from_findings(findings))
    }
}

alp_sdk::export_evaluator!(Secrets);
