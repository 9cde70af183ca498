//! Tests in Go.

use super::Go;
use crate::language::assertions::{chain, is_call};
use crate::language::code::{Code, REACH, Span};
use crate::language::functions::{Function, function, scan};
use crate::language::grammar::Grammar;
use crate::language::lexer::{Kind, Quote, Token};
use crate::language::marks::Effect;

const FAILURES: &[&str] = &["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"];
/// The usual names of a test's `*testing.T`.
const HANDLES: &[&str] = &["t", "tb", "b", "f", "tt"];
const OUTPUT: &str = "// Output:";

impl Grammar for Go {
    fn extensions(&self) -> &'static [&'static str] {
        &["go"]
    }

    fn directives(&self) -> &'static [&'static str] {
        &["//go:build", "// +build", OUTPUT]
    }

    fn quote(&self, rest: &str, _: Option<&Token>) -> Option<Quote> {
        let quote = Quote::among(rest, &["`"], &["\"", "'"])?;
        Some(Quote {
            escapes: !quote.spans_lines,
            ..quote
        })
    }

    fn functions<'a>(&self, code: &Code<'a>) -> Vec<Function<'a>> {
        scan(code, |at| declared(code, at))
    }

    fn mark(&self, code: &Code, at: usize) -> Option<Effect> {
        Some(match code.at(at) {
            word if code.is(at, Kind::Directive) && !word.starts_with(OUTPUT) => Effect::MaySkip,
            "Skip" | "Skipf" | "SkipNow" if HANDLES.contains(&code.owner(at)) => Effect::Skips,
            "Exit" if code.owner(at) == "os" && code.at(at + 2) == "0" => Effect::Overrides,
            "TestMain" => {
                let mut words = code.words(&code.next_block(at)?).take(10 * REACH);
                let runs = words.any(|word| word.contains("Run") || word.contains("Main"));
                (!runs).then_some(Effect::Overrides)?
            }
            _ => return None,
        })
    }

    fn asserts(&self, code: &Code, at: usize) -> bool {
        code.at(at).starts_with(OUTPUT)
            || is_failure(code, at)
            || matches!(code.at(at), "assert" | "require") && code.at(at + 1) == "."
    }

    /// For a call such as `t.Error`, the asserted condition is in the enclosing `if`.
    fn assertion(&self, code: &Code, at: usize) -> (Span, usize) {
        let (call, end) = chain(code, at, false);
        let condition = code
            .parent(at)
            .filter(|_| is_failure(code, at))
            .and_then(|open| {
                let mut header = code
                    .backward(open)
                    .take_while(|at| !matches!(code.at(*at), "func" | "for" | "else"));
                Some(header.find(|at| code.at(*at) == "if")? + 1..open)
            });
        (condition.unwrap_or(call), end)
    }

    fn is_incidental(&self, code: &Code, subject: &Span) -> bool {
        code.has_word(subject, &["NoError"])
            || subject.len() >= 4 && code.reads(subject.end - 4, &["err", "!", "=", "nil"])
    }

    fn list_start(&self, code: &Code, open: usize) -> Option<usize> {
        if code.at(open) != "{" || code.back(open, 1) == "struct" {
            return None;
        }
        let before = code.backward(open).take(6);
        let ty = before
            .take_while(|at| !matches!(code.at(*at), "=" | "range" | "("))
            .last()?;
        matches!(code.at(ty), "[" | "map").then_some(ty)
    }
}

fn is_failure(code: &Code, at: usize) -> bool {
    FAILURES.contains(&code.at(at)) && HANDLES.contains(&code.owner(at)) && is_call(code, at)
}

fn declared<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
    if code.at(at) != "func" || code.parent(at).is_some() || !code.starts_line(at) {
        return None;
    }
    let name_at = if code.at(at + 1) == "(" {
        code.after(at + 1)
    } else {
        at + 1
    };
    let name = code.at(name_at);
    let mut rests = ["Test", "Fuzz", "Example"]
        .into_iter()
        .filter_map(|prefix| name.strip_prefix(prefix));
    let is_test = name != "TestMain" && rests.any(|rest| !rest.starts_with(char::is_lowercase));
    Some(function(
        code,
        at,
        name_at,
        code.next_block(name_at)?,
        is_test,
    ))
}
