//! Which changes belong to the tests, and which to the product.

use std::collections::BTreeSet;
use std::ops::Range;

use alp_sdk::Result;
use alp_sdk::evaluator::{File, Side};

use crate::code::Code;
use crate::language::Language;
use crate::runner::configs::{self, Format};
use crate::runner::lines::significant;
use crate::{Patch, file_name};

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

/// Prose or a picture: no code, test or setting.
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

pub fn is_recorded_output(path: &str) -> bool {
    path.ends_with(".snap") || path.ends_with(".golden")
}

/// A test, or a helper or data of tests. Stricter than by any word, since these files are put back.
pub fn is_test_file(path: &str) -> bool {
    let by_name = match Language::of(path) {
        Some(language) => language.profile().is_test_side(path),
        None => {
            file_name(path)
                .split(['.', '_', '-'])
                .any(|word| word == "test" || word == "tests")
                && configs::format_of(path, &BTreeSet::new()).is_none()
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
    is_test_file(path) || Language::of(path).is_some_and(|it| it.profile().has_tests_in_source())
}

/// All of it is a runner's settings.
pub fn is_settings_file(path: &str) -> bool {
    matches!(
        configs::format_of(path, &BTreeSet::new()),
        Some(Format::Whole | Format::PytestIni | Format::Conftest)
    ) || lists_known_failures(path)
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
    Language::of(path).is_none() && !is_inert(path) && NAMES.iter().any(|it| name.contains(it))
}

/// The lines, from 0, of each `#[cfg(test)] mod … { … }` at the top level of a Rust file.
fn test_modules(path: &str, text: &str) -> Vec<Range<usize>> {
    if Language::of(path) != Some(Language::Rust) || !text.contains("cfg(test)") {
        return Vec::new();
    }
    let code = Code::new(path, text, Language::Rust);
    let module = |at: usize| {
        let keyword = code
            .forward(at)
            .find(|at| !matches!(code.at(*at), "#" | "[" | "]" | "pub"))
            .filter(|at| code.at(*at) == "mod" && code.at(at + 2) == "{")?;
        Some(code.line(at) as usize - 1..code.line(code.partner(keyword + 2)) as usize)
    };
    let gates = (0..code.len()).filter(|at| {
        code.reads(*at, &["#", "[", "cfg", "(", "test", ")"]) && code.parent(*at).is_none()
    });
    gates.filter_map(module).collect()
}

/// A source file's product, and the tests that it holds.
fn split(path: &str, text: &str) -> [String; 2] {
    let (modules, mut parts) = (test_modules(path, text), [String::new(), String::new()]);
    for (index, line) in text.lines().enumerate() {
        parts[usize::from(modules.iter().any(|module| module.contains(&index)))] +=
            &format!("{line}\n");
    }
    parts
}

/// What a file does, without its comments, its layout and its tests.
fn meaning(path: &str, text: &str) -> String {
    let [product, _] = split(path, text);
    match Language::of(path) {
        Some(language) => {
            let code = Code::new(path, &product, language);
            let indents = code
                .tokens
                .iter()
                .filter(|_| language == Language::Python)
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
        || configs::format_of(path, &BTreeSet::new()) == Some(Format::Ci);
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
    /// The new product with the old tests, and the old product with the new tests.
    pub undone: File,
    pub alone: File,
    pub is_whole: bool,
    /// It takes nothing away.
    pub only_adds: bool,
}

/// `suspected` are other files whose changes bear on the checks, such as a Makefile.
pub fn test_edits(patch: &Patch, suspected: &BTreeSet<&str>) -> Result<Vec<TestEdit>> {
    let mut edits = Vec::new();
    for path in &patch.paths {
        let is_setting = is_settings_file(path) || suspected.contains(path.as_str());
        if is_setting || is_test_file(path) {
            let [old, new] = [Side::Before, Side::After].map(|side| patch.facts.read(path, side));
            let (old, new) = (old?, new?);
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
        } else if Language::of(path) == Some(Language::Rust)
            && let [Some(old), Some(new)] = patch.texts(path)?
        {
            let ([old_product, old_tests], [new_product, new_tests]) =
                (split(path, &old), split(path, &new));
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
