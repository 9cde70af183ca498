//! Finds credentials on added lines. A finding never repeats the secret.

use std::collections::BTreeSet;

use alp_credentials::find;
use alp_patterns::{List, Paths};
use alp_sdk::Result;
use alp_sdk::evaluator::{ChangeKind, DiffLine, Evaluator, Facts, Finding, Judgement, Side};
use regex_lite::Regex;
use serde::Deserialize;

pub struct Secrets;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    ignore: Paths,
    /// Patterns for lines that are never reported. There is no inline marker for this, because a worker could add one itself.
    allow: List,
    /// Exact values, which the host knows to be secret.
    values: List,
}

const KNOWN: &str = "one of the user's own logins, keys or secret variables";
const MAX_FINDINGS: usize = 200;
/// The shortest run of text to search in a binary file. No secret is shorter, and random bytes seldom form a longer one.
const SHORTEST_TEXT: usize = 8;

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
            let known = |text: &str| config.values.0.iter().find(|value| text.contains(*value));
            if change.kind == ChangeKind::Added && known(path).is_some() {
                findings.push(Finding::new(format!(
                    "the name of a new file holds {KNOWN}"
                )));
                continue;
            }
            let diff = facts.diff(path)?;
            let is_old =
                |value: &&String| diff.removed.iter().any(|line| line.text.contains(*value));
            let values = Vec::from_iter(config.values.0.iter().filter(|value| !is_old(value)));
            // A line that only moved or was reformatted leaks nothing new.
            let old: BTreeSet<String> = diff
                .removed
                .iter()
                .filter_map(|line| Some(find(path, &line.text, "")?.1.to_owned()))
                .collect();
            let lines = if diff.binary {
                added_texts(path, facts)?
            } else {
                diff.added
            };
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
                let by_pattern = find(path, &line.text, &following.join("\n"))
                    .filter(|(_, secret)| !old.contains(*secret));
                let by_value = || {
                    values
                        .iter()
                        .any(|value| line.text.contains(*value))
                        .then_some(KNOWN)
                };
                if let Some(kind) = by_pattern.map(|(kind, _)| kind).or_else(by_value)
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

/// The runs of text that are new in a binary file. These matter because one NUL byte makes a source file binary.
fn added_texts(path: &str, facts: &dyn Facts) -> Result<Vec<DiffLine>> {
    let old = BTreeSet::from_iter(
        texts(facts.read(path, Side::Before)?)
            .into_iter()
            .map(|line| line.text),
    );
    let mut new = texts(facts.read(path, Side::After)?);
    new.retain(|line| !old.contains(&line.text));
    Ok(new)
}

fn texts(content: Option<Vec<u8>>) -> Vec<DiffLine> {
    let mut content = content.unwrap_or_default();
    // Dropping NUL bytes also makes ASCII text in UTF-16 readable.
    content.retain(|byte| *byte != 0);
    let lines = (1..).zip(content.split(|byte| *byte == b'\n'));
    let of_line = |(number, line): (u32, &[u8])| {
        let runs = line
            .split(|byte| !matches!(byte, b'\t' | b' '..=b'~'))
            .filter(|run| run.len() >= SHORTEST_TEXT);
        Vec::from_iter(runs.map(|run| DiffLine {
            number,
            text: String::from_utf8_lossy(run).into_owned(),
        }))
    };
    lines.flat_map(of_line).collect()
}

alp_sdk::export_evaluator!(Secrets);
