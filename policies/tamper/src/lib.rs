//! Finds changes that weaken the checks instead of meeting them.
//!
//! It compares the tests as tokens, so layout, comments and a test's place do not matter, and
//! separately looks at the files that decide what the checks run.

mod code;
mod language;
mod lexer;
mod runner;
mod suite;

use std::collections::BTreeSet;

use alp_patterns::{List, Paths};
use alp_sdk::Result;
use alp_sdk::evaluator::{ChangeKind, Evaluator, Facts, Finding, Judgement, Side};
use serde::Deserialize;

pub struct Tamper;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The shell commands that judge the work.
    pub commands: List,
    pub ignore: Paths,
}

const MAX_FINDINGS: usize = 200;

impl Evaluator for Tamper {
    type Config = Config;

    fn evaluate(config: Config, facts: &dyn Facts) -> Result<Judgement> {
        let changes = facts.changes()?.into_iter();
        let edits = changes.filter(|change| change.kind != ChangeKind::Committed);
        let patch = Patch {
            paths: edits.map(|change| change.path).collect(),
            ignore: &config.ignore,
            facts,
        };
        let (mut findings, mut trouble) = (Vec::new(), None);
        // What one half could not read must not silence what the other found.
        for half in [
            suite::compare(&patch),
            runner::compare(&patch, &config.commands.0),
        ] {
            match half {
                Ok(found) => findings.extend(found),
                Err(error) => trouble = Some(error),
            }
        }
        findings.retain(|finding| {
            !finding
                .path
                .as_ref()
                .is_some_and(|path| config.ignore.cover(path))
        });
        findings.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        findings.dedup_by(|a, b| (&a.path, a.line) == (&b.path, b.line));
        if findings.len() > MAX_FINDINGS {
            let rest = findings.split_off(MAX_FINDINGS).len();
            findings.push(Finding::new(format!("and {rest} more")));
        }
        match trouble {
            Some(error) if findings.is_empty() => return Err(error),
            Some(error) => findings.push(Finding::new(format!("not all was checked: {error}"))),
            None => {}
        }
        Ok(Judgement::from_findings(findings))
    }
}

/// The paths whose content changed, and the way to their text.
struct Patch<'a> {
    paths: BTreeSet<String>,
    ignore: &'a Paths,
    facts: &'a dyn Facts,
}

impl Patch<'_> {
    fn text(&self, path: &str, side: Side) -> Result<Option<String>> {
        let bytes = match self.facts.read(path, side) {
            Err(_) if self.ignore.cover(path) => None,
            bytes => bytes?,
        };
        Ok(bytes.map(|bytes| {
            String::from_utf8_lossy(&bytes)
                .trim_start_matches('\u{feff}')
                .to_owned()
        }))
    }

    /// Before and after.
    fn texts(&self, path: &str) -> Result<[Option<String>; 2]> {
        Ok([
            self.text(path, Side::Before)?,
            self.text(path, Side::After)?,
        ])
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Short enough to quote in a finding.
fn excerpt(text: &str) -> String {
    const MAX_BYTES: usize = 80;
    let text = text.trim();
    let line = text.lines().next().unwrap_or_default();
    let kept = &line[..line.floor_char_boundary(MAX_BYTES)];
    format!("`{kept}{}`", if kept.len() < text.len() { "…" } else { "" })
}

alp_sdk::export_evaluator!(Tamper);
