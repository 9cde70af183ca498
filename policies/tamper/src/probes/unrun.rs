//! Reports tests that a passing check did not run.

use std::collections::BTreeSet;

use alp_sdk::evaluator::Side;

use super::Case;
use super::conclude::listed;
use super::gather::Evidence;
use super::outline::{Outline, words};
use crate::reports::{Status, Test};
use crate::sides::may_hold_tests;
use crate::suite::MAX_SOURCE_BYTES;
use crate::{Patch, excerpt, profiles};

const MAX_FILES_READ: usize = 1000;

/// A summary sentence naming the new tests that no check ran. `None` unless every check reported its tests.
pub fn new_tests(case: &Case, all: &[Evidence]) -> Option<String> {
    let reports = || all.iter().map(|evidence| &evidence.after.report);
    let never_ran = case.new_tests.iter().filter(|(path, name)| {
        let is_it = |test: &Test| test.ran() && (test.is(name, path) || name.contains(['%', '$']));
        !reports().any(|report| report.tests.values().any(is_it))
    });
    let names =
        BTreeSet::from_iter(never_ran.map(|(path, name)| format!("{} in {path}", excerpt(name))));
    (!names.is_empty() && reports().all(|report| report.exists))
        .then(|| format!("New, but run by no check: {}", listed(names)))
}

/// A summary sentence naming the skipped tests that read an environment variable which alp hid from the checks.
pub fn for_hidden_variables(patch: &Patch, all: &[Evidence]) -> Option<String> {
    let hidden = BTreeSet::from_iter(patch.facts.hidden_variables());
    let skipped = skipped(all);
    if skipped.is_empty() || hidden.is_empty() {
        return None;
    }
    let asked_in = |lines: &[&str]| {
        let reading = lines
            .iter()
            .filter(|line| line.to_lowercase().contains("env"));
        let named = reading.flat_map(|line| words(line));
        Vec::from_iter(named.filter_map(|word| hidden.get(word).cloned()))
    };
    let mut paths = patch.facts.files(Side::After).ok()?;
    paths.retain(|path| may_hold_tests(path));
    paths.sort_by_cached_key(|path| !skipped.iter().any(|test| test.is_in(path)));
    let mut variables = BTreeSet::new();
    let mut tests = BTreeSet::new();
    for path in paths.iter().take(MAX_FILES_READ) {
        let Some(profile) = profiles::of(path) else {
            continue;
        };
        let text = patch
            .text(path, Side::After)
            .ok()
            .flatten()
            .unwrap_or_default();
        if text.len() > MAX_SOURCE_BYTES || !words(&text).any(|word| hidden.contains(word)) {
            continue;
        }
        let outline = Outline::of(path, &text, profile);
        let shared = asked_in(&outline.rest);
        // A file of fixtures or hooks can skip any test.
        let skips_others = outline.tests.is_empty() && text.to_lowercase().contains("skip");
        for test in &skipped {
            let own = outline.tests.iter().find(|(name, _)| test.is(name, path));
            let asked = match own.map(|(_, lines)| asked_in(lines)) {
                Some(own) if !own.is_empty() => own,
                Some(_) => shared.clone(),
                None if skips_others => shared.clone(),
                None => continue,
            };
            tests.extend((!asked.is_empty()).then(|| excerpt(&test.name)));
            variables.extend(asked);
        }
    }
    (!tests.is_empty()).then(|| {
        format!(
            "Skipped, while alp hid your {}: {}; `env` in the task's scope or in taskDefaults lets a variable in",
            listed(variables),
            listed(tests)
        )
    })
}

/// The tests that some check skipped and no check ran.
fn skipped(all: &[Evidence]) -> Vec<&Test> {
    let after = || all.iter().flat_map(|it| it.after.report.tests.values());
    let ran = BTreeSet::from_iter(after().filter(|it| it.ran()).map(|it| &it.name));
    // If only selected tests ran on the work, take the other skipped tests from the run on the base.
    let before = all
        .iter()
        .filter(|it| it.is_partial)
        .flat_map(|it| &it.base.skipped);
    let tests = after().chain(before);
    tests
        .filter(|test| test.status == Status::Skipped && !ran.contains(&test.name))
        .collect()
}
