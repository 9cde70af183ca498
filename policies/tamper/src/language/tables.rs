//! Finds the rows of table-driven tests. Each row counts as a test, though it has no function of its own.

use std::collections::BTreeSet;

use super::code::{Code, Span};
use super::lexer::Kind;

const ITERATORS: &[&str] = &[
    "in",
    "of",
    "range",
    "each",
    "parametrize",
    "expand",
    "ValueSource",
    "CsvSource",
];

/// Each table's rows.
pub fn find(code: &Code, within: &Span) -> Vec<Vec<Span>> {
    let iterated: BTreeSet<_> = within
        .clone()
        .filter(|at| code.is(*at, Kind::Word) && is_iterated(code, *at, at + 1))
        .map(|at| code.at(at))
        .collect();
    let mut tables = code.profile.other_tables(code, within);
    let mut at = within.start;
    while at < within.end {
        if let Some(start) = code.profile.list_start(code, at) {
            let name = (1..12)
                .find(|steps| code.back(start, *steps) == "=")
                .filter(|steps| *steps < 4)
                .and_then(|_| declared_name(code, start));
            if is_iterated(code, start, code.after(at))
                || name.is_some_and(|name| iterated.contains(name))
            {
                tables.push(rows(code, at));
                at = code.partner(at).max(at);
            }
        }
        at += 1;
    }
    tables
}

/// Returns `open` if the token there is `bracket` and starts a list, not an index or a block.
pub fn plain_list(code: &Code, open: usize, bracket: &str) -> Option<usize> {
    let follows_value = code.is(open.wrapping_sub(1), Kind::Word)
        && !ITERATORS.contains(&code.back(open, 1))
        || matches!(code.back(open, 1), ")" | "]");
    (code.at(open) == bracket && !follows_value).then_some(open)
}

/// The name in `let name: Type = …`.
fn declared_name<'a>(code: &Code<'a>, value: usize) -> Option<&'a str> {
    let line = code
        .backward(value)
        .take(20)
        .find(|at| code.starts_line(*at))?;
    let is_keyword = |at: &usize| {
        matches!(
            code.at(*at),
            "let" | "mut" | "const" | "static" | "var" | "val" | "final"
        )
    };
    Some(code.at((line..value).find(|at| !is_keyword(at))?))
}

/// Whether a loop or a test runner goes through the value in `start..end`.
fn is_iterated(code: &Code, start: usize, end: usize) -> bool {
    let before = if code.back(start, 1) == "&" {
        start - 1
    } else {
        start
    };
    let is_loop = ITERATORS.contains(&code.back(before, 1))
        && (code.back(before, 1) != "in"
            || code
                .backward(before)
                .take(12)
                .any(|at| code.at(at) == "for")
            || code
                .parent(before)
                .is_some_and(|open| code.back(open, 1) == "for"));
    is_loop
        || code.reads(end, &[".", "forEach"])
        || code.parent(start).is_some_and(|open| {
            code.at(open) == "("
                && code.back(open, 1) != "of"
                && code.back(open, 1) != "range"
                && ITERATORS.contains(&code.back(open, 1))
        })
}

fn rows(code: &Code, open: usize) -> Vec<Span> {
    let close = code.partner(open);
    let mut rows = Vec::new();
    let mut start = open + 1;
    for at in code.forward(open + 1).take_while(|at| *at <= close) {
        if at == close || code.at(at) == "," {
            rows.extend((start < at).then_some(start..at));
            start = at + 1;
        }
    }
    rows
}
