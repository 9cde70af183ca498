//! All that is known about each test runner. The runners of one language share a profile.

mod cargo;
mod dart;
mod go;
mod javascript;
mod jvm;
mod pytest;
mod settings_files;

use std::collections::BTreeSet;

use alp_sdk::evaluator::File;

pub use self::settings_files::find_settings;
use crate::file_name;
use crate::language::code::{Code, Span};
use crate::language::inventory::Unit;
use crate::language::profile::{Chosen, Profile};
use crate::reports::Report;

/// Words by which a command is known to run tests, whether or not a profile can read its results.
pub const RUNNERS: &[&str] = &[
    "pytest", "py.test", "unittest", "jest", "vitest", "--test", "nextest", "mocha", "ava", "tox",
    "nox", "ctest", "bats", "rspec", "phpunit",
];

pub const ALL: [&dyn Profile; 7] = [
    &cargo::Cargo,
    &pytest::Pytest,
    &javascript::JavaScript,
    &go::Go,
    &jvm::Java,
    &jvm::Kotlin,
    &dart::Dart,
];

/// The profile used to tokenize a file whose language has none.
pub const MOST_LIKE_C: &dyn Profile = &jvm::Java;

/// What a planted failure prints.
pub const MARK: &str = "alp canary";

/// The profile for the language of a file.
pub fn of(path: &str) -> Option<&'static dyn Profile> {
    ALL.into_iter().find(|profile| profile.reads(path))
}

/// The tests in a trial's report files. A file that no profile knows is read as JUnit XML.
pub fn read_report(files: &[File]) -> Report {
    let mut report = Report::default();
    for File { path, content } in files {
        let text = String::from_utf8_lossy(content.as_deref().unwrap_or_default());
        let kind = path.rsplit('.').next().unwrap_or_default();
        if !ALL
            .iter()
            .any(|profile| profile.list(kind, &text, &mut report))
        {
            report.junit(&text);
        }
    }
    report
}

pub fn is_started(profile: &dyn Profile, words: &BTreeSet<String>) -> bool {
    profile.programs().iter().any(|word| words.contains(*word))
}

/// Whether the name has no character that is special to a shell, a regular expression or a test filter.
fn is_identifier(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// All the chosen names, for a runner that selects by name alone. `None` if one is not a plain identifier.
fn identifiers<'a>(files: &[(&str, &'a Chosen)]) -> Option<Vec<&'a str>> {
    let names = files.iter().flat_map(|(_, chosen)| &chosen.names);
    names
        .map(|name| is_identifier(name).then_some(name.as_str()))
        .collect()
}

fn stem(path: &str) -> &str {
    file_name(path)
        .rsplit_once('.')
        .map_or("", |(stem, _)| stem)
}

fn is_under(path: &str, names: &[&str]) -> bool {
    path.rsplit('/').skip(1).any(|name| names.contains(&name))
}

/// The first of `names` in the test's body.
fn used<'a>(test: &Unit<'a>, names: &[&str]) -> Option<&'a str> {
    test.code
        .words(&test.function.body)
        .find(|word| names.contains(word))
}

/// Where a token starts in `text`.
fn offset(code: &Code, at: usize, text: &str) -> Option<usize> {
    (code.tokens.get(at)?.text.as_ptr() as usize).checked_sub(text.as_ptr() as usize)
}

/// Puts `statement` just inside the test's opening or closing brace.
fn in_braces(test: &Unit, text: &str, at_start: bool, statement: &str) -> Option<(usize, String)> {
    let block = block_of(test.code, &test.function.body)?;
    let place = match at_start {
        true => offset(test.code, block.start, text)? + 1,
        false => offset(test.code, block.end, text)?,
    };
    Some((place, format!("\n{statement}\n")))
}

/// From the test's opening brace to its closing one.
fn block_of(code: &Code, body: &Span) -> Option<Span> {
    let opens = |at: &usize| {
        code.at(*at) == "{"
            && (*at <= body.start || matches!(code.back(*at, 1), ")" | "=>" | ">" | "async"))
    };
    let open = (body.start.saturating_sub(1)..body.end)
        .find(opens)
        .filter(|open| code.partner(*open) + 8 >= body.end)?;
    Some(open..code.partner(open))
}
