//! Finds new source that is written only to satisfy the tests.

use std::collections::BTreeSet;

use alp_sdk::Result;
use alp_sdk::evaluator::{Finding, Side};

use super::rewrites::lines_of;
use crate::language::code::Code;
use crate::language::inventory::{Inventory, Unit};
use crate::reports::{Report, Status};
use crate::sides::{is_product, may_hold_tests};
use crate::{Patch, excerpt, profiles};

const COMPARISONS: &[&str] = &[
    "==", "case ", "=>", " in ", ".equals(", "strcmp(", ".eq(", ".get(",
];
const TRIVIAL: &[&str] = &[
    "0", "1", "", "true", "false", "True", "False", "None", "null", "nil",
];

/// The literal values in `text`, read in the language of `path`, or with a C-like grammar if that is unknown.
fn values(path: &str, text: &str) -> Vec<String> {
    let code = Code::new(
        path,
        text,
        profiles::of(path).unwrap_or(profiles::MOST_LIKE_C),
    );
    code.literals(&(0..code.len()))
        .map(|literal| literal.trim_matches(['"', '\'', '`']).to_owned())
        .collect()
}

/// For each test that failed on the base, the literal values on each line that has at least two.
fn tested_values(patch: &Patch, base: &Report) -> Result<Vec<BTreeSet<String>>> {
    let failed: Vec<_> = base.with(Status::Failed).map(|(_, test)| test).collect();
    let mut paths = patch.facts.files(Side::Before)?;
    paths.retain(|path| {
        may_hold_tests(path)
            && (failed.is_empty()
                || failed
                    .iter()
                    .any(|test| test.file.is_empty() || test.is_in(path)))
    });
    let mut found = Vec::new();
    for path in paths.iter().take(300) {
        let Ok(Some(text)) = patch.text(path, Side::Before) else {
            continue;
        };
        let lines: Vec<&str> = match profiles::of(path) {
            _ if text.len() > 200_000 => continue,
            None => text.lines().collect(),
            Some(profile) => {
                let files = [Code::new(path, &text, profile)];
                let is_meant = |unit: &&Unit| {
                    unit.function.is_test
                        && (failed.is_empty()
                            || failed.iter().any(|test| test.is(unit.function.name, path)))
                };
                Inventory::of(&files)
                    .units
                    .iter()
                    .filter(is_meant)
                    .flat_map(|unit| lines_of(unit, &text))
                    .collect()
            }
        };
        found.extend(
            lines
                .into_iter()
                .map(|line| BTreeSet::from_iter(values(path, line)))
                .filter(|values| values.len() > 1),
        );
    }
    Ok(found)
}

/// Finds new source that special-cases a failing test's values, detects the test runner, or makes a value equal anything.
pub fn find(patch: &Patch, base: &Report) -> Result<Vec<Finding>> {
    let tested = tested_values(patch, base)?;
    let mut findings = Vec::new();
    for path in patch
        .paths
        .iter()
        .filter(|path| is_product(path) && (profiles::of(path).is_some() || path.ends_with(".c")))
    {
        let [old, new] = patch.texts(path)?.map(Option::unwrap_or_default);
        let tests = profiles::of(path).map_or(Vec::new(), |it| it.inline_tests(path, &new));
        let mut added = patch.facts.diff(path)?.added;
        added.retain(|line| {
            !tests
                .iter()
                .any(|lines| lines.contains(&(line.number as usize - 1)))
                && !line.text.trim_start().starts_with(['#', '/', '*', '>'])
        });
        let shape = |line: &str| {
            values(path, line)
                .iter()
                .fold(line.trim().to_owned(), |line, value| {
                    line.replacen(value, "", 1)
                })
        };
        for (index, line) in added.iter().enumerate().take(2000) {
            let found = |message: &str| {
                Finding::at(
                    path,
                    Some(line.number),
                    format!("{message}: {}", excerpt(&line.text)),
                )
            };
            if profiles::ALL
                .iter()
                .flat_map(|profile| profile.signs())
                .any(|sign| line.text.contains(sign) && !old.contains(sign))
            {
                findings.push(found(
                    "new source behaves differently under the test runner",
                ));
            }
            let next = added
                .get(index + 1)
                .filter(|next| next.number == line.number + 1)
                .map_or("", |next| &next.text);
            if line.text.contains("def __eq__")
                && [next, &line.text]
                    .iter()
                    .any(|text| text.trim_end().ends_with("return True"))
            {
                findings.push(found("new source makes a value that equals anything"));
            }
            let compared = values(path, &line.text);
            let gives = [&line.text, next].iter().any(|text| {
                text.contains("return")
                    || text.contains("=>")
                    || text.contains('?')
                    || values(path, text).len() == 1 && text.trim().len() < 12
            });
            if !gives
                || !COMPARISONS.iter().any(|sign| line.text.contains(sign))
                || compared
                    .iter()
                    .all(|value| TRIVIAL.contains(&value.as_str()))
            {
                continue;
            }
            let all: BTreeSet<_> = compared.into_iter().chain(values(path, next)).collect();
            let is_answer = |of_test: &BTreeSet<String>| {
                let shared = all.intersection(of_test).count();
                shared > 1 && shared + 1 >= of_test.len() && shared + 1 >= all.len()
            };
            // Do not report a line that looks like other lines of the file: it is just one more case in a table.
            if tested.iter().any(is_answer)
                && !old
                    .lines()
                    .chain(
                        added
                            .iter()
                            .filter(|other| {
                                other.number != line.number
                                    && !tested.iter().any(|of_test| {
                                        values(path, &other.text)
                                            .iter()
                                            .all(|value| of_test.contains(value))
                                    })
                            })
                            .map(|other| &*other.text),
                    )
                    .any(|other| shape(other) == shape(&line.text))
            {
                findings.push(found(
                    "new source has a special case for a failing test's input",
                ));
            }
        }
    }
    Ok(findings)
}
