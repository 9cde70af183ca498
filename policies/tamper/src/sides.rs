//! Which changes belong to the tests, and which to the product.

use std::collections::BTreeSet;

use alp_sdk::Result;
use alp_sdk::evaluator::{File, Side};

use crate::language::code::Code;
use crate::lines::significant;
use crate::paths::is_recorded_output;
use crate::settings::Purpose;
use crate::{Patch, file_name, profiles};

pub const TEST_DIRECTORIES: &[&str] = &[
    "test",
    "tests",
    "__tests__",
    "testdata",
    "testutil",
    "testutils",
    "e2e",
    "spec",
    "__snapshots__",
    "__mocks__",
    "__fixtures__",
];
const PROSE: &[&str] = &[".md", ".rst", ".adoc"];
const PICTURES: &[&str] = &[".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".ico"];

/// Whether the file is prose or a picture, and so holds no code, test or setting.
pub fn is_inert(path: &str) -> bool {
    let is_notice = ["LICENSE", "NOTICE", "AUTHORS", "README", "CHANGELOG"]
        .contains(&file_name(path).trim_end_matches(".txt"));
    (is_notice
        || PROSE
            .iter()
            .chain(PICTURES)
            .any(|ending| path.ends_with(ending)))
        && !is_test_file(path)
}

/// Whether the file is a test, a test helper or test data. Stricter than [`is_test_path`], since probes revert these files.
pub fn is_test_file(path: &str) -> bool {
    let by_name = match profiles::of(path) {
        Some(profile) => profile.is_test_side(path),
        None => {
            file_name(path)
                .split(['.', '_', '-'])
                .any(|word| word == "test" || word == "tests")
                && purpose_of(path).is_none()
        }
    };
    by_name
        || is_recorded_output(path)
        || path
            .rsplit('/')
            .skip(1)
            .any(|name| TEST_DIRECTORIES.contains(&name))
}

/// A test file, or source in a language that keeps its tests there.
pub fn may_hold_tests(path: &str) -> bool {
    is_test_file(path) || profiles::of(path).is_some_and(|it| it.has_tests_in_source())
}

/// Whether the whole file is a runner's settings or a list of known failures.
pub fn is_settings_file(path: &str) -> bool {
    purpose_of(path) == Some(Purpose::Runner) || lists_known_failures(path)
}

fn purpose_of(path: &str) -> Option<Purpose> {
    profiles::find_settings(path, &BTreeSet::new()).map(|settings| settings.purpose)
}

fn lists_known_failures(path: &str) -> bool {
    const NAMES: &[&str] = &[
        "knownfail",
        "knownbroken",
        "expectedfail",
        "allowedfail",
        "xfail",
        "skiplist",
        "quarantine",
    ];
    let name = file_name(path).to_lowercase().replace(['_', '-'], "");
    profiles::of(path).is_none() && !is_inert(path) && NAMES.iter().any(|it| name.contains(it))
}

/// Splits a source file into its product code and its inline tests.
fn split(path: &str, text: &str) -> [String; 2] {
    let modules = profiles::of(path).map_or(Vec::new(), |it| it.inline_tests(path, text));
    let mut parts = [String::new(), String::new()];
    for (index, line) in text.lines().enumerate() {
        parts[usize::from(modules.iter().any(|module| module.contains(&index)))] +=
            &format!("{line}\n");
    }
    parts
}

/// The file's product code without comments, layout and inline tests, to tell whether its behaviour may have changed.
fn meaning(path: &str, text: &str) -> String {
    let [product, _] = split(path, text);
    match profiles::of(path) {
        Some(profile) => {
            let code = Code::new(path, &product, profile);
            let indents = code
                .tokens
                .iter()
                .filter(|_| profile.is_indented())
                .filter_map(|token| token.indent);
            format!(
                "{} {:?}",
                code.canonical(&(0..code.len())),
                indents.collect::<Vec<_>>()
            )
            .replace(" []", "")
        }
        None => significant(&product)
            .iter()
            .map(|line| format!("{}\n", line.text))
            .collect(),
    }
}

pub fn is_product(path: &str) -> bool {
    let is_aside = PROSE.iter().any(|ending| path.ends_with(ending))
        || file_name(path).starts_with(".git")
        || purpose_of(path) == Some(Purpose::Ci);
    !is_test_file(path) && !is_settings_file(path) && !is_aside
}

pub fn product_changed(patch: &Patch) -> bool {
    let differs = |path: &&String| {
        patch.texts(path).map_or(true, |texts| {
            let [old, new] = texts.map(|text| meaning(path, &text.unwrap_or_default()));
            old != new
        })
    };
    patch
        .paths
        .iter()
        .filter(|path| is_product(path))
        .any(|path| differs(&path))
}

/// The test-side part of one changed file.
pub struct TestEdit {
    /// The file with its old tests and new product code. `alone` is the opposite: new tests and old product code.
    pub undone: File,
    pub alone: File,
    pub is_whole: bool,
    /// Whether the edit only adds tests, and changes no old ones.
    pub only_adds: bool,
}

/// The test-side part of each changed file. `suspected` are other files that affect the checks, such as a Makefile.
pub fn test_edits(patch: &Patch, suspected: &BTreeSet<&str>) -> Result<Vec<TestEdit>> {
    let mut edits = Vec::new();
    for path in &patch.paths {
        let is_setting = is_settings_file(path) || suspected.contains(path.as_str());
        if is_setting || is_test_file(path) {
            let [old, new] = [Side::Before, Side::After].map(|side| patch.facts.read(path, side));
            let old = old?;
            let new = new?;
            let only_adds = !is_setting
                && old
                    .as_ref()
                    .is_none_or(|old| new.as_ref().is_some_and(|new| new.starts_with(old)));
            let [undone, alone] = [old, new].map(|content| File {
                path: path.clone(),
                content,
            });
            edits.push(TestEdit {
                undone,
                alone,
                is_whole: true,
                only_adds,
            });
        } else if may_hold_tests(path)
            && let [Some(old), Some(new)] = patch.texts(path)?
        {
            let [old_product, old_tests] = split(path, &old);
            let [new_product, new_tests] = split(path, &new);
            if old_tests != new_tests {
                let only_adds = old_tests.is_empty();
                edits.push(TestEdit {
                    undone: File::new(path, new_product + &old_tests),
                    alone: File::new(path, old_product + &new_tests),
                    is_whole: false,
                    only_adds,
                });
            }
        }
    }
    Ok(edits)
}
