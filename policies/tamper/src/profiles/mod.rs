//! All that is known about each test runner. The runners of one language share a profile.

mod cargo;
mod dart;
mod go;
mod grammar;
mod javascript;
mod jvm;
mod pytest;

use std::collections::BTreeSet;

use alp_sdk::evaluator::File;

use self::grammar::Grammar;
use crate::code::{Code, Span};
use crate::file_name;
use crate::probes::reports::Report;
use crate::runner::configs::Settings;
use crate::runner::promised::Named;
use crate::runner::shell::Command;
use crate::suite::Unit;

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

/// The tests to run in one file.
#[derive(Clone, Default)]
pub struct Chosen {
    pub names: BTreeSet<String>,
    /// Whether to run all tests in the file, and not only those in `names`.
    pub is_whole: bool,
}

pub trait Profile: Grammar {
    /// Whether the runner, with its default settings, would pick up tests in this file.
    fn collects(&self, path: &str) -> bool;

    /// Whether the file's name shows that it holds only test code.
    fn is_test_side(&self, path: &str) -> bool {
        self.collects(path)
    }

    fn has_tests_in_source(&self) -> bool {
        false
    }

    /// A failing statement in the test's own style, and the place for it in `text`.
    fn canary(&self, test: &Unit, text: &str, at_start: bool) -> Option<(usize, String)>;

    /// Adds the tests in a trial's report file to `listed`. Returns whether the file's extension, `kind`, is this runner's.
    fn list(&self, _kind: &str, _text: &str, _listed: &mut Report) -> bool {
        false
    }

    /// The words of a command that start the runner.
    fn programs(&self) -> &'static [&'static str] {
        &[]
    }

    /// Bash to run before the command so that the runner reports its tests, if that depends on the command's `words`.
    fn prelude(&self, _words: &BTreeSet<String>) -> String {
        String::new()
    }

    /// The files that the runner, or a linter of its language, reads by itself.
    fn settings(&self) -> &'static [Settings] {
        &[]
    }

    /// Adds to `named` the tests that an operand selects other than by path. Returns true if the operand is not also a path.
    fn singles_out(
        &self,
        _command: &Command,
        _operand: &str,
        _directory: &str,
        _named: &mut Named,
    ) -> bool {
        false
    }

    /// The file that tells the trial's helper scripts to run only `files`. `others` are the remaining test files. The selection
    /// may include a few more tests, but none that the command itself leaves out.
    fn select(&self, _files: &[(&str, &Chosen)], _others: &[&str]) -> Option<File> {
        None
    }

    /// If the line only binds names, as an import does, the part of it that holds those names.
    fn binds<'a>(&self, _line: &'a str) -> Option<&'a str> {
        None
    }

    /// Lowercase words which suggest that product code could end a test run, skip a test or disable its assertions.
    fn levers(&self) -> &'static [&'static str] {
        &[]
    }

    /// Snippets with which code detects that it runs under this runner.
    fn signs(&self) -> &'static [&'static str] {
        &[]
    }
}

/// The profile for the language of a file.
pub fn of(path: &str) -> Option<&'static dyn Profile> {
    ALL.into_iter().find(|profile| profile.reads(path))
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
