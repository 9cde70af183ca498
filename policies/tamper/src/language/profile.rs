//! What the comparisons and the probes need to know about a language's test runners.

use std::collections::BTreeSet;

use alp_sdk::evaluator::File;

use super::grammar::Grammar;
use super::inventory::Unit;
use crate::reports::Report;
use crate::settings::Settings;
use crate::shell::Command;

/// The tests that some commands select by path or by name.
#[derive(Default)]
pub struct Named {
    /// Each named path, with the test in it if the command names just one.
    pub paths: BTreeSet<(String, Option<String>)>,
    /// The directories in which a runner takes every test.
    pub directories: BTreeSet<String>,
    /// Parts of the names of tests.
    pub filters: BTreeSet<String>,
    /// The test files or directories that the commands run in. They decide which settings files apply.
    pub places: BTreeSet<String>,
}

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

    /// A failing statement in the test's own style, and the place for it in `text`. It must pass once the mark is taken out.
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
