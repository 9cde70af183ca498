//! Whether a failure's output names a test that some work adds. It knows no runner, and errs towards yes.

use std::collections::BTreeSet;

use alp_model::criterion::CriterionResult;
use alp_workspace::{ChangeKind, Changes, Side};

/// What comes before a test's name, and before its title.
const DEFINERS: [&str; 5] = ["def", "fn", "fun", "func", "void"];
const TITLED: [&str; 3] = ["it", "test", "@test"];
/// A shorter name is found in any output.
const SHORTEST_NAME: usize = 5;

pub fn adds_test_of(changes: &Changes, failure: &CriterionResult) -> bool {
    let lines = Vec::from_iter(failure.failure_lines());
    let is_named = |name: &str| lines.iter().any(|line| mentions(line, name));
    changes.list().iter().any(|change| {
        let [before, after] = [Side::Before, Side::After].map(|side| {
            let content = changes.read(&change.path, side).ok().flatten();
            String::from_utf8(content.unwrap_or_default()).unwrap_or_default()
        });
        let file = change.path.file_name().unwrap_or_default();
        (change.kind == ChangeKind::Added && is_named(&file.to_string_lossy()))
            || (&names(&after) - &names(&before)).into_iter().any(is_named)
    })
}

fn is_of_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn mentions(line: &str, name: &str) -> bool {
    name.len() >= SHORTEST_NAME
        && line.match_indices(name).any(|(at, _)| {
            !line[..at].ends_with(is_of_word) && !line[at + name.len()..].starts_with(is_of_word)
        })
}

/// The functions and the titles of tests that `source` defines.
fn names(source: &str) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for line in source.lines() {
        let words = Vec::from_iter(line.split(|c| !is_of_word(c)).filter(|it| !it.is_empty()));
        let defined = words.windows(2).filter(|pair| DEFINERS.contains(&pair[0]));
        names.extend(defined.map(|pair| pair[1]));
        if let Some((call, rest)) = line.split_once(['"', '\'', '`'])
            && TITLED.contains(&call.trim_matches(|c: char| c == '(' || c.is_whitespace()))
        {
            names.extend(rest.split(['"', '\'', '`']).next());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_found_by_its_whole_name_or_title() {
        let source = "async def test_retry(x):\nfunc TestQueue(t *testing.T) {\n  it('adds two', () => {\nprint('other')";
        assert_eq!(
            Vec::from_iter(names(source)),
            ["TestQueue", "adds two", "test_retry"]
        );
        assert!(mentions("FAILED a.py::test_retry[1] - boom", "test_retry"));
        assert!(!mentions("FAILED a.py::test_retry_twice", "test_retry"));
    }
}
