//! What a path says about a file in any language.

pub fn is_recorded_output(path: &str) -> bool {
    path.ends_with(".snap") || path.ends_with(".golden")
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
