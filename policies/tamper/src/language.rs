//! The languages whose tests are understood.

use crate::profiles::{self, Profile};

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
    pub const ALL: [Self; 7] = [
        Self::Rust,
        Self::Python,
        Self::JavaScript,
        Self::Go,
        Self::Java,
        Self::Kotlin,
        Self::Dart,
    ];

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

    pub fn profile(self) -> &'static dyn Profile {
        match self {
            Self::Rust => &profiles::Cargo,
            Self::Python => &profiles::Pytest,
            Self::JavaScript => &profiles::JavaScript,
            Self::Go => &profiles::Go,
            Self::Java => &profiles::Java,
            Self::Kotlin => &profiles::Kotlin,
            Self::Dart => &profiles::Dart,
        }
    }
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
