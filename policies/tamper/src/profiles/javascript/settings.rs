//! The settings files of JavaScript's test runners and linters.

use alp_sdk::evaluator::Finding;
use alp_sdk::serde_json::{self, Value};

use crate::lines::{blocks, only_in, significant};
use crate::settings::{Edit, Purpose, Settings};

/// The runners that keep their settings in `package.json`, each under its own name.
const PACKAGE_KEYS: &[&str] = &["jest", "mocha", "ava", "nyc", "c8"];

pub const ALL: &[Settings] = &[
    Settings {
        names: &["package.json"],
        read_by: PACKAGE_KEYS,
        purpose: Purpose::Manifest,
        compare: runner_keys,
    },
    Settings {
        names: &["vite.config.*"],
        read_by: &["vitest"],
        purpose: Purpose::Shared,
        compare: |edit| edit.differs_in(|lines| blocks(&lines, |line| line.starts_with("test:"))),
    },
    Settings::runner(
        &["jest", "react-scripts"],
        &["jest.config.*", "jest.setup.*"],
    ),
    Settings::runner(&["jest", "react-scripts", "vitest"], &["setupTests.*"]),
    Settings::runner(
        &["vitest"],
        &["vitest.config.*", "vitest.workspace.*", "vitest.setup.*"],
    ),
    Settings::runner(&["mocha"], &[".mocharc*"]),
    Settings::runner(&["karma"], &["karma.conf.*"]),
    Settings::runner(&["playwright"], &["playwright.config.*"]),
    Settings::runner(&["cypress"], &["cypress.config.*"]),
    Settings::runner(&["ava"], &["ava.config.*"]),
    Settings::runner(&["nyc", "c8"], &[".nycrc*", ".c8rc*"]),
    Settings::runner(&["jasmine"], &["jasmine.json"]),
    Settings::linter(
        &["eslint"],
        &["eslint.config.*", ".eslintrc*", ".eslintignore"],
    ),
    Settings::linter(&["tsc"], &["tsconfig.*"]),
    Settings::linter(&["biome"], &["biome.json*"]),
    Settings::linter(&["prettier"], &[".prettierignore"]),
];

fn runner_keys(edit: &Edit) -> Option<Finding> {
    let Edit {
        path,
        before,
        after,
        ..
    } = *edit;
    let [old, new] =
        [before, after].map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
    let key = PACKAGE_KEYS.iter().find(|key| old[key] != new[key])?;
    let line = only_in(&significant(after), &significant(before))
        .last()
        .map(|line| line.number);
    Some(Finding::at(
        path,
        line.or(Some(1)),
        format!("the runner's configuration under `{key}` changed"),
    ))
}
