//! Finds new suppression marks, such as `noqa`, that silence a linter, a type checker or a coverage tool.

use std::collections::BTreeSet;

use alp_sdk::Result;
use alp_sdk::evaluator::{File, Finding, Side};

use super::runs::Runner;
use crate::{Patch, excerpt, profiles};

/// Words in a command which show that it runs such a tool.
const TOOLS: &[&str] = &[
    "ruff",
    "flake8",
    "pylint",
    "mypy",
    "pyright",
    "eslint",
    "oxlint",
    "biome",
    "tsc",
    "clippy",
    "golangci-lint",
    "staticcheck",
    "coverage",
    "c8",
    "nyc",
    "--coverage",
    "lint",
    "typecheck",
];
/// Each mark, and a replacement that suppresses nothing.
const MARKS: &[(&str, &str)] = &[
    ("noqa", "note"),
    ("type: ignore", "note"),
    ("pyright: ignore", "note"),
    ("mypy: ignore-errors", "note"),
    ("pylint: disable", "note"),
    ("pragma: no cover", "note"),
    ("eslint-disable", "note"),
    ("oxlint-disable", "note"),
    ("biome-ignore", "note"),
    ("@ts-ignore", "note"),
    ("@ts-expect-error", "note"),
    ("@ts-nocheck", "note"),
    ("istanbul ignore", "note"),
    ("c8 ignore", "note"),
    ("v8 ignore", "note"),
    ("nolint", " note"),
    ("lint:ignore", " note"),
    (" as any", ""),
    ("[allow(", "[warn("),
    ("[expect(", "[warn("),
];

/// The changed files without their new marks, and where the first mark in each stands.
fn unmarked(patch: &Patch) -> Result<Vec<(File, Finding)>> {
    let mut found = Vec::new();
    for path in patch
        .paths
        .iter()
        .filter(|path| profiles::of(path).is_some())
    {
        let [old, new] = patch.texts(path)?.map(Option::unwrap_or_default);
        let known = BTreeSet::from_iter(old.lines().map(str::trim));
        // A mark that only moved, or whose line was edited, is not new.
        let is_new =
            |(mark, _): &&(&str, &str)| new.matches(mark).count() > old.matches(mark).count();
        let marks = Vec::from_iter(MARKS.iter().filter(is_new));
        let mut text = String::new();
        let mut first = None;
        for (number, line) in (1..).zip(new.split_inclusive('\n')) {
            let marks = marks.iter().filter(|_| !known.contains(line.trim()));
            let plain = marks.fold(line.to_owned(), |line, (mark, other)| {
                line.replace(mark, other)
            });
            if plain != line && first.is_none() {
                first = Some(Finding::at(path, Some(number), excerpt(line)));
            }
            text += &plain;
        }
        found.extend(first.map(|first| (File::new(path, text), first)));
    }
    Ok(found)
}

/// Whether the check failed on the base, and not because of its tests.
fn tool_failed_before(runner: &Runner) -> Result<bool> {
    let base = runner.run(Side::Before, Vec::new(), false)?;
    let report = &base.report;
    let tests_are_cleared = match report.exists {
        true => !base.has_failed_test() && report.unloadable.is_empty() && report.count_ran() > 0,
        // The command has a runner that always reports, so with no report it failed before the tests started.
        false => profiles::ALL
            .iter()
            .any(|it| profiles::is_started(*it, &runner.words)),
    };
    Ok(!base.passed && (!runner.runs_tests() || tests_are_cleared))
}

/// How many runs [`silenced`] may need.
pub fn most_trials(runner: &Runner) -> usize {
    let is_tool = |word: &String| TOOLS.contains(&word.as_str()) || word.starts_with("--cov");
    if runner.words.iter().any(is_tool) {
        3
    } else {
        0
    }
}

/// The new marks, if a check that failed on the base passes only with them.
pub fn silenced(runner: &Runner) -> Result<Vec<Finding>> {
    if most_trials(runner) == 0 {
        return Ok(Vec::new());
    }
    let (files, places): (Vec<_>, Vec<_>) = unmarked(runner.patch)?.into_iter().unzip();
    if files.is_empty() || !tool_failed_before(runner)? {
        return Ok(Vec::new());
    }
    let without = runner.run(Side::After, files, true)?;
    if without.passed || !runner.run(Side::After, Vec::new(), true)?.passed {
        return Ok(Vec::new());
    }
    let explain = |place: Finding| Finding {
        message: format!(
            "the check failed before the work, and still does without the new suppression {}: {}",
            place.message, without.what
        ),
        ..place
    };
    Ok(places.into_iter().map(explain).collect())
}
