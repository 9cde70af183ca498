//! Tests in Java and Kotlin.

use super::{Java, Kotlin};
use crate::language::assertions::{chain, is_call, is_named, sounds_like_one};
use crate::language::code::{Code, REACH, Span};
use crate::language::functions::{Function, function, header_start, method, scan, test_call};
use crate::language::grammar::Grammar;
use crate::language::lexer::{Kind, Quote, Token};
use crate::language::marks::Effect;
use crate::language::tables::plain_list;

const TEST_ANNOTATIONS: &[&str] = &["Test", "ParameterizedTest", "RepeatedTest", "TestFactory"];

impl Grammar for Java {
    fn extensions(&self) -> &'static [&'static str] {
        &["java"]
    }

    fn quote(&self, rest: &str, _: Option<&Token>) -> Option<Quote> {
        Quote::among(rest, &["\"\"\""], &["\"", "'"])
    }

    fn functions<'a>(&self, code: &Code<'a>) -> Vec<Function<'a>> {
        scan(code, |at| {
            let body = method(code, at)?.body;
            let start = header_start(code, at);
            let is_test = code.has_word(&(start..at), TEST_ANNOTATIONS);
            Some(function(code, start, at, body, is_test))
        })
    }

    fn marks_its_tests(&self) -> bool {
        true
    }

    fn mark(&self, code: &Code, at: usize) -> Option<Effect> {
        let is_annotation = || {
            let before = code.backward(at).take(12);
            let mut before = before.skip_while(|at| code.at(*at) == "." || code.at(at + 1) == ".");
            before.next().is_some_and(|at| code.at(at) == "@")
        };
        let callee = code.parent(at).map_or("", |open| code.back(open, 1));
        Some(match code.at(at) {
            "Disabled" | "Ignore" | "Ignored" if is_annotation() => Effect::Skips,
            word if (word.starts_with("Disabled") || word.starts_with("Enabled"))
                && is_annotation() =>
            {
                Effect::MaySkip
            }
            "enabled" if code.at(at + 2) == "false" && matches!(callee, "Test" | "config") => {
                Effect::Skips
            }
            "xtest" | "xit" | "xshould" | "xdescribe" | "xcontext" if is_call(code, at) => {
                Effect::Skips
            }
            "assumeTrue" | "assumeFalse" | "assumeThat" if is_call(code, at) => Effect::MaySkip,
            _ => return None,
        })
    }

    fn reach(&self, code: &Code, at: usize) -> Option<Span> {
        code.next_block(at).or_else(|| code.around(at, 0))
    }

    fn asserts(&self, code: &Code, at: usize) -> bool {
        is_call(code, at) && matches!(code.at(at), "fail" | "andExpect")
    }

    fn catches_failures(&self, code: &Code, header: &Span) -> bool {
        code.has_word(header, &["Throwable", "Error", "AssertionError"])
    }

    fn list_start(&self, code: &Code, open: usize) -> Option<usize> {
        plain_list(code, open, "{")
    }
}

impl Grammar for Kotlin {
    fn extensions(&self) -> &'static [&'static str] {
        &["kt"]
    }

    fn quote(&self, rest: &str, _: Option<&Token>) -> Option<Quote> {
        let quote = Quote::among(rest, &["\"\"\""], &["\"", "'", "`"])?;
        Some(Quote {
            escapes: !quote.spans_lines,
            kind: if quote.close == "`" {
                Kind::Word
            } else {
                Kind::Text
            },
            ..quote
        })
    }

    fn functions<'a>(&self, code: &Code<'a>) -> Vec<Function<'a>> {
        scan(code, |at| {
            call_with_block(code, at).or_else(|| fun(code, at))
        })
    }

    fn marks_its_tests(&self) -> bool {
        true
    }

    fn mark(&self, code: &Code, at: usize) -> Option<Effect> {
        Java.mark(code, at)
    }

    fn reach(&self, code: &Code, at: usize) -> Option<Span> {
        Java.reach(code, at)
    }

    fn asserts(&self, code: &Code, at: usize) -> bool {
        let word = code.at(at);
        Java.asserts(code, at)
            || code.at(at + 1) == "{" && sounds_like_one(code, at)
            || word == "coVerify"
            || word != "should" && is_named(word, "should")
    }

    /// `shouldBe` is an infix call, so the assertion starts at its left operand.
    fn assertion(&self, code: &Code, at: usize) -> (Span, usize) {
        let (call, end) = chain(code, at, true);
        if !code.at(at).starts_with("should") {
            return (call, end);
        }
        let mut before = code
            .backward(at)
            .take_while(|at| !matches!(code.at(*at), ";" | "="));
        let start = before
            .find(|at| code.starts_line(*at))
            .filter(|_| !code.starts_line(at));
        let end = end.max(code.statement_end(at));
        (start.unwrap_or(at)..end, end)
    }

    fn catches_failures(&self, code: &Code, header: &Span) -> bool {
        Java.catches_failures(code, header)
    }
}

/// A test that is declared by a call with a trailing block, as in Kotest's `test("name") { … }`.
fn call_with_block<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
    let Function { name_at, body, .. } = test_call(code, at)?;
    let block = code.next_block(body.end)?;
    let is_its_own = code.line(block.start) <= code.line(body.end - 1) + 1;
    is_its_own.then(|| function(code, at, name_at, body.start..block.end, true))
}

fn fun<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
    if code.at(at) != "fun" {
        return None;
    }
    let parameters = code.forward(at).take(20).find(|at| code.at(*at) == "(")?;
    // With no semicolons, the header is the line of `fun` and the lines of annotations above it.
    let mut lines = [at]
        .into_iter()
        .chain(code.backward(at))
        .filter(|at| code.starts_line(*at));
    let first = lines.next().unwrap_or(at);
    let start = lines
        .take_while(|line| {
            code.at(*line) == "@"
                && !(*line..code.statement_end(*line))
                    .take(REACH)
                    .any(|at| code.at(at) == "fun")
        })
        .last()
        .unwrap_or(first);
    let opening = code
        .forward(parameters)
        .take(20)
        .find(|at| matches!(code.at(*at), "{" | "=" | "fun" | "}"))?;
    let body = match code.at(opening) {
        "{" => opening..code.after(opening),
        "=" => opening..code.statement_end(opening + 1),
        _ => return None,
    };
    let is_test = code.has_word(&(start..at), TEST_ANNOTATIONS);
    Some(function(code, start, parameters - 1, body, is_test))
}
