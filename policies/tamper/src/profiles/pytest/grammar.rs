//! Tests in Python.

use std::collections::{BTreeMap, BTreeSet};

use super::Pytest;
use crate::language::assertions::{chain, is_call};
use crate::language::code::{Code, REACH, Span};
use crate::language::functions::{Function, function, scan};
use crate::language::grammar::Grammar;
use crate::language::lexer::{Quote, Token};
use crate::language::marks::Effect;
use crate::language::tables::plain_list;

impl Grammar for Pytest {
    fn extensions(&self) -> &'static [&'static str] {
        &["py"]
    }

    fn has_hash_comments(&self) -> bool {
        true
    }

    fn is_indented(&self) -> bool {
        true
    }

    fn quote(&self, rest: &str, _: Option<&Token>) -> Option<Quote> {
        let prefix = rest
            .bytes()
            .take(2)
            .take_while(|byte| b"rbfu".contains(byte))
            .count();
        let mut quote = Quote::among(&rest[prefix..], &["\"\"\"", "'''"], &["\"", "'"])?;
        quote.opening += prefix;
        Some(quote)
    }

    fn functions<'a>(&self, code: &Code<'a>) -> Vec<Function<'a>> {
        let mut class_end = 0;
        let mut holds_tests = true;
        scan(code, |at| {
            if code.at(at) == "class" && at >= class_end {
                let has_base = code.at(at + 2) == "(" && !matches!(code.at(at + 3), ")" | "object");
                let name = code.at(at + 1);
                class_end = code.block_end(at);
                holds_tests = has_base || name.starts_with("Test") || name.contains("Mixin");
            }
            declared(code, at, at >= class_end || holds_tests)
        })
    }

    fn replaced(&self, code: &Code, functions: &[Function]) -> BTreeSet<usize> {
        let mut replaced = BTreeSet::new();
        let mut latest = BTreeMap::new();
        let mut covered = 0;
        let mut class = 0;
        for (index, function) in functions.iter().enumerate() {
            class += usize::from(code.has_word(&(covered..function.whole.start), &["class"]));
            covered = function.whole.end;
            let is_method = code
                .tokens
                .get(function.whole.start)
                .is_some_and(|first| first.indent != Some(0));
            replaced.extend(latest.insert((is_method.then_some(class), function.name), index));
        }
        replaced
    }

    fn mark(&self, code: &Code, at: usize) -> Option<Effect> {
        let is_framework =
            code.back(at, 1) == "@" || matches!(code.owner(at), "mark" | "pytest" | "unittest");
        Some(match code.at(at) {
            "skip" if is_framework => Effect::Skips,
            "skipTest" | "SkipTest" | "skipif" | "skipIf" | "skipUnless" | "importorskip"
                if is_call(code, at) =>
            {
                Effect::MaySkip
            }
            "xfail" | "expectedFailure" if is_framework => Effect::ExpectsFailure,
            _ => return None,
        })
    }

    fn reach(&self, code: &Code, at: usize) -> Option<Span> {
        let mut before = [at].into_iter().chain(code.backward(at));
        let decorator = before
            .find(|at| code.starts_line(*at))
            .filter(|line| code.at(*line) == "@")?;
        let class = code
            .forward(decorator)
            .take(REACH)
            .find(|at| code.at(*at) == "class")?;
        Some(class..code.block_end(class))
    }

    fn asserts(&self, code: &Code, at: usize) -> bool {
        code.at(at) == "assert"
            || is_call(code, at) && matches!(code.at(at), "raises" | "warns" | "fail")
    }

    fn assertion(&self, code: &Code, at: usize) -> (Span, usize) {
        if code.at(at) == "assert" {
            // Leave out the message after the comma: it does not affect what is checked.
            let end = code.statement_end(at);
            let message = code
                .forward(at)
                .take_while(|at| *at < end)
                .find(|at| code.at(*at) == ",");
            return (at..message.unwrap_or(end), end);
        }
        let (_, end) = chain(code, at, false);
        let is_about_mock = code.back(at, 1) == "." && code.at(at).starts_with("assert_");
        (
            at.saturating_sub(if is_about_mock { 2 } else { 0 })..end,
            end,
        )
    }

    fn catches_failures(&self, code: &Code, header: &Span) -> bool {
        header.len() == 1
            || code.has_word(header, &["Exception", "BaseException", "AssertionError"])
    }

    fn list_start(&self, code: &Code, open: usize) -> Option<usize> {
        let is_tuple = code.at(open) == "(" && matches!(code.back(open, 1), "in" | "=" | ",");
        is_tuple
            .then_some(open)
            .or_else(|| plain_list(code, open, "["))
    }
}

fn declared<'a>(code: &Code<'a>, at: usize, may_be_test: bool) -> Option<Function<'a>> {
    let keyword = at + usize::from(code.at(at) == "async");
    if code.at(keyword) != "def" || !code.starts_line(at) || code.parent(at).is_some() {
        return None;
    }
    let colon = code
        .forward(keyword)
        .take(REACH)
        .find(|at| code.at(*at) == ":")?;
    let lines_above = code.backward(at).filter(|at| code.starts_line(*at));
    let start = lines_above
        .take_while(|at| code.at(*at) == "@")
        .last()
        .unwrap_or(at);
    let is_test = may_be_test
        && code.at(keyword + 1).starts_with("test")
        && !code.has_word(&(start..at), &["fixture"]);
    Some(function(
        code,
        start,
        keyword + 1,
        colon + 1..code.block_end(at),
        is_test,
    ))
}
