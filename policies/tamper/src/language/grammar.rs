//! What the comparison of tests needs to know about a language's syntax.

use std::collections::BTreeSet;
use std::ops::Range;

use alp_sdk::Result;
use alp_sdk::evaluator::Finding;

use super::code::{Code, Span};
use super::functions::Function;
use super::lexer::{Quote, Token};
use super::marks::Effect;
use super::{assertions, tables};
use crate::Patch;

pub trait Grammar {
    fn extensions(&self) -> &'static [&'static str];

    fn reads(&self, path: &str) -> bool {
        let extension = path.rsplit_once('.');
        extension.is_some_and(|(_, extension)| self.extensions().contains(&extension))
    }

    /// Whether blocks go by indentation.
    fn is_indented(&self) -> bool {
        false
    }

    /// Whether comments start with `#`, and not with `//` or `/*`.
    fn has_hash_comments(&self) -> bool {
        false
    }

    /// The prefixes of comments that the runner acts on, such as `//go:build`.
    fn directives(&self) -> &'static [&'static str] {
        &[]
    }

    /// The string that starts `rest`, if one does.
    fn quote(&self, rest: &str, last: Option<&Token>) -> Option<Quote>;

    /// The file's tests and helper functions in order, without nested ones.
    fn functions<'a>(&self, code: &Code<'a>) -> Vec<Function<'a>>;

    /// Whether the language marks tests with an attribute. If not, a test-like name counts only in a test file.
    fn marks_its_tests(&self) -> bool {
        false
    }

    /// The indices of the functions that a later one of the same name silently replaces.
    fn replaced(&self, _code: &Code, _functions: &[Function]) -> BTreeSet<usize> {
        BTreeSet::new()
    }

    /// The token at which the tests start, in a source file that also holds product code.
    fn tests_start(&self, _code: &Code) -> Option<usize> {
        None
    }

    /// The line ranges, counted from 0, that hold tests in a source file that also holds product code.
    fn inline_tests(&self, _path: &str, _text: &str) -> Vec<Range<usize>> {
        Vec::new()
    }

    /// What the word or the directive at `at` does to tests.
    fn mark(&self, code: &Code, at: usize) -> Option<Effect>;

    /// The class, module or group that a mark outside any function applies to. `None` means the whole file.
    fn reach(&self, _code: &Code, _at: usize) -> Option<Span> {
        None
    }

    /// Whether an assertion starts at `at`, other than a call with a name such as `assert…` or `check…`.
    fn asserts(&self, code: &Code, at: usize) -> bool;

    /// The tokens that the assertion at `at` checks, and the index where it ends.
    fn assertion(&self, code: &Code, at: usize) -> (Span, usize) {
        assertions::chain(code, at, false)
    }

    /// Whether the assertion only checks that a step gave no error.
    fn is_incidental(&self, _code: &Code, _subject: &Span) -> bool {
        false
    }

    /// Whether the handler with this header would catch a failed assertion.
    fn catches_failures(&self, code: &Code, header: &Span) -> bool {
        code.at(header.start) == "catch"
    }

    /// If the bracket at `open` opens a list of values, where that list's expression starts.
    fn list_start(&self, code: &Code, open: usize) -> Option<usize> {
        tables::plain_list(code, open, "[")
    }

    /// The rows of each table that is written in another form than a list.
    fn other_tables(&self, _code: &Code, _within: &Span) -> Vec<Vec<Span>> {
        Vec::new()
    }

    /// Finds tests that stop running though no test function has changed.
    fn other_losses(
        &self,
        _patch: &Patch,
        _before: &[&Code],
        _after: &[&Code],
    ) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }
}
