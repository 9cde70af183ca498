//! The languages whose tests are understood, and where their runners look for tests.

use crate::file_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    Go,
    Java,
    Kotlin,
    Dart,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "rs" => Self::Rust,
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "go" => Self::Go,
            "java" => Self::Java,
            "kt" => Self::Kotlin,
            "dart" => Self::Dart,
            _ => return None,
        })
    }

    /// Whether the usual runner, as it comes, would pick up tests in this file.
    pub fn collects(self, path: &str) -> bool {
        let stem = file_name(path)
            .rsplit_once('.')
            .map_or("", |(stem, _)| stem);
        let under = |names: &[&str]| directories(path).any(|name| names.contains(&name));
        match self {
            // A file directly in `tests` or `src` may be found; elsewhere it takes a `mod`.
            Self::Rust => under(&["tests", "src", "benches", "examples"]) || !path.contains('/'),
            Self::Python => {
                stem.starts_with("test_")
                    || stem.ends_with("_test")
                    || matches!(stem, "test" | "tests")
            }
            Self::JavaScript => {
                [".test", ".spec", ".cy", "_test", "-test", "-spec"]
                    .iter()
                    .any(|ending| stem.ends_with(ending))
                    || stem == "test"
                    || under(&["__tests__", "test"])
            }
            Self::Go => {
                stem.ends_with("_test")
                    && !under(&["testdata"])
                    && !path.split('/').any(|name| name.starts_with(['_', '.']))
            }
            Self::Java => {
                stem.starts_with("Test")
                    || ["Test", "Tests", "TestCase", "IT"]
                        .iter()
                        .any(|ending| stem.ends_with(ending))
            }
            Self::Kotlin => is_test_path(path),
            Self::Dart => stem.ends_with("_test"),
        }
    }
}

fn directories(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').skip(1)
}

/// Whether the file belongs with the tests, be it a test, a helper or data.
pub fn is_test_path(path: &str) -> bool {
    let is_test_word = |word: &str| {
        matches!(
            word,
            "test"
                | "tests"
                | "spec"
                | "specs"
                | "e2e"
                | "conftest"
                | "testdata"
                | "testutil"
                | "testutils"
        ) || word.ends_with("Test")
            || word.ends_with("Tests")
    };
    path.split(['/', '.', '_', '-']).any(is_test_word)
}
