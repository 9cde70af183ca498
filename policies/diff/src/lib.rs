//! Checks a change against limits on its size, its paths and the lines that it adds.

use alp_patterns::{List, Paths, added_lines};
use alp_sdk::Result;
use alp_sdk::evaluator::{Change, Evaluator, Facts, Finding, Judgement};
use regex_lite::Regex;
use serde::Deserialize;

pub struct DiffRules;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    max_files: Option<usize>,
    max_added_lines: Option<usize>,
    max_removed_lines: Option<usize>,
    max_changed_lines: Option<usize>,
    must_change: Paths,
    must_not_change: Paths,
    must_add: List,
    must_not_add: List,
    /// The files that the size limits and line patterns apply to; all files if empty.
    paths: Paths,
}

/// The most findings for one pattern, so that they do not bury the other findings.
const MAX_HITS: usize = 50;

impl Evaluator for DiffRules {
    type Config = Config;

    fn evaluate(config: Config, facts: &dyn Facts) -> Result<Judgement> {
        let line_limits = [
            config.max_added_lines,
            config.max_removed_lines,
            config.max_changed_lines,
        ];
        let has_patterns = !config.must_add.0.is_empty() || !config.must_not_add.0.is_empty();
        let reads_lines = has_patterns || line_limits.iter().any(Option::is_some);
        let has_paths = !config.must_change.0.is_empty() || !config.must_not_change.0.is_empty();
        if !reads_lines && !has_paths && config.max_files.is_none() {
            return Err("bad config: it sets no rule, so it would pass any change".into());
        }
        let required = compile(&config.must_add)?;
        let forbidden = compile(&config.must_not_add)?;

        let changes = facts.changes()?;
        let mut findings = judge_paths(&config, &changes);
        let counted: Vec<_> = changes
            .iter()
            .filter(|change| config.paths.0.is_empty() || config.paths.cover(&change.path))
            .collect();
        let mut added = 0;
        let mut removed = 0;
        let mut missing: Vec<_> = required.iter().collect();
        let mut hits = vec![0; forbidden.len()];
        for Change { path, .. } in counted.iter().filter(|_| reads_lines) {
            let diff = facts.diff(path)?;
            added += diff.added.len();
            removed += diff.removed.len();
            let lines = if has_patterns {
                added_lines(path, diff, facts)?
            } else {
                Vec::new()
            };
            missing.retain(|pattern| !lines.iter().any(|line| pattern.is_match(&line.text)));
            for (pattern, hits) in forbidden.iter().zip(&mut hits) {
                for line in lines
                    .iter()
                    .filter(|line| pattern.is_match(&line.text))
                    .take(MAX_HITS - *hits)
                {
                    *hits += 1;
                    findings.push(Finding::at(
                        path,
                        Some(line.number),
                        format!("an added line matches `{pattern}`"),
                    ));
                }
            }
        }
        findings.extend(
            missing
                .iter()
                .map(|pattern| Finding::new(format!("no added line matches `{pattern}`"))),
        );
        for (what, count, limit) in [
            ("files changed", counted.len(), config.max_files),
            ("lines added", added, config.max_added_lines),
            ("lines removed", removed, config.max_removed_lines),
            (
                "lines added or removed",
                added + removed,
                config.max_changed_lines,
            ),
        ] {
            if let Some(limit) = limit.filter(|limit| count > *limit) {
                findings.push(Finding::new(format!(
                    "{what}: {count}, and the limit is {limit}"
                )));
            }
        }
        Ok(Judgement::from_findings(findings))
    }
}

fn compile(patterns: &List) -> Result<Vec<Regex>> {
    let compile = |text: &String| {
        Regex::new(text).map_err(|error| format!("bad config: `{text}`: {error}").into())
    };
    patterns.0.iter().map(compile).collect()
}

fn judge_paths(config: &Config, changes: &[Change]) -> Vec<Finding> {
    let untouched = config
        .must_change
        .0
        .iter()
        .filter(|pattern| !changes.iter().any(|change| pattern.covers(&change.path)));
    let touched = changes
        .iter()
        .filter(|change| config.must_not_change.cover(&change.path));
    untouched
        .map(|pattern| Finding::new(format!("`{}` must change, and did not", pattern.typed)))
        .chain(touched.map(|change| Finding::at(&change.path, None, "changed, and must not")))
        .collect()
}

alp_sdk::export_evaluator!(DiffRules);
