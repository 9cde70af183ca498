//! Finding the assertions that can still fail.

use std::collections::BTreeSet;

use super::code::{Code, Span};
use super::lexer::Kind;
use super::reachability::{conditional_until, unreachable_until};
use super::strength::{self, Strength};

pub struct Assertion<'a> {
    pub code: &'a Code<'a>,
    pub span: Span,
    pub canonical: String,
    pub strength: Strength,
    /// The function that it calls, which may be a helper with assertions of its own.
    pub word: &'a str,
    /// The assertion only checks that a step gave no error, so it may be removed once that step cannot fail.
    pub is_incidental: bool,
    /// It stands under an `if` with no `else`.
    pub is_conditional: bool,
}

/// The assertions in `span`, less those that cannot fail or are never reached.
pub fn find<'a>(code: &'a Code<'a>, span: &Span) -> Vec<Assertion<'a>> {
    let mut found = Vec::new();
    let mut at = span.start;
    // Where each `if` around `at` ends.
    let mut conditions = Vec::new();
    while at < span.end.min(code.len()) {
        while conditions.pop_if(|end| *end <= at).is_some() {}
        conditions.extend(conditional_until(code, at));
        if let Some(end) = unreachable_until(code, at) {
            at = end.max(at + 1);
        } else if let Some((subject, end)) = extent(code, at) {
            if !is_vacuous(code, at, &subject) {
                found.push(Assertion {
                    code,
                    canonical: code.canonical(&subject),
                    strength: strength::of(code, at, &subject),
                    word: code.at(at),
                    is_incidental: code.profile.is_incidental(code, &subject),
                    // In Go the nearest `if` is part of the assertion, so it does not count as a condition.
                    is_conditional: conditions.len() > usize::from(!subject.contains(&at)),
                    span: subject,
                });
            }
            // Skip the whole assertion, with any block in it. The exception is `assertAll`, whose block holds separate
            // assertions.
            at = if code.at(at) == "assertAll" {
                at + 1
            } else {
                end.max(at + 1)
            };
        } else {
            at += 1;
        }
    }
    found
}

/// The calls in `span` that hand values to one of `helpers`, each of which asserts something.
pub fn helper_calls<'a>(
    code: &'a Code<'a>,
    span: &Span,
    helpers: &BTreeSet<&str>,
) -> Vec<Assertion<'a>> {
    let mut calls = Vec::new();
    let mut at = span.start;
    while at < span.end {
        let call = at..code.after(at + 1);
        if let Some(end) = unreachable_until(code, at).or_else(|| Some(extent(code, at)?.1)) {
            at = end.max(at + 1);
        } else if code.at(at + 1) == "("
            && helpers.contains(code.at(at))
            && code.literals(&call).next().is_some()
        {
            let canonical = code.canonical(&call);
            let word = code.at(at);
            at = call.end;
            calls.push(Assertion {
                code,
                span: call,
                canonical,
                strength: Strength::Plain,
                word,
                is_incidental: false,
                is_conditional: false,
            });
        } else {
            at += 1;
        }
    }
    calls
}

pub fn is_named(word: &str, stem: &str) -> bool {
    word.strip_prefix(stem)
        .is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// Whether an assertion is made by the word at `at`.
pub fn starts(code: &Code, at: usize) -> bool {
    let is_declared = matches!(
        code.back(at, 1),
        "fn" | "def" | "func" | "fun" | "function" | "import"
    );
    let may_start = code.is(at, Kind::Word) && !is_declared || code.is(at, Kind::Directive);
    may_start && (is_call(code, at) && sounds_like_one(code, at) || code.profile.asserts(code, at))
}

pub fn is_call(code: &Code, at: usize) -> bool {
    matches!(code.at(at + 1), "(" | "<")
}

pub fn sounds_like_one(code: &Code, at: usize) -> bool {
    let word = code.at(at).trim_start_matches('_');
    let is_helper = code.back(at, 1) != "." || matches!(code.owner(at), "self" | "this");
    is_named(word, "assert")
        || is_helper
            && ["check", "verify", "expect"]
                .iter()
                .any(|stem| is_named(word, stem))
}

fn extent(code: &Code, at: usize) -> Option<(Span, usize)> {
    starts(code, at).then(|| code.profile.assertion(code, at))
}

/// An assertion that is a chain of calls, and where it ends.
pub fn chain(code: &Code, at: usize, takes_blocks: bool) -> (Span, usize) {
    let mut end = at + 1;
    loop {
        end = match code.at(end) {
            "(" | "[" if !code.starts_line(end) => code.after(end),
            "{" if takes_blocks || code.back(end, 1) == "!" => code.after(end),
            "<" if end == at + 1 => {
                (end..end + 20)
                    .find(|at| code.at(*at) == ">")
                    .unwrap_or(end)
                    + 1
            }
            "!" if end == at + 1 => end + 1,
            // Each `.expect` or `.andExpect` in a chain is a separate assertion.
            "." if matches!(code.at(end + 1), "expect" | "andExpect") => return (at..end, end),
            "." => end + 2,
            _ => return (at..end, end),
        };
    }
}

/// Whether the word belongs to the assertion library, and not to what is being tested.
fn is_vocabulary(word: &str) -> bool {
    ["assert", "expect", "to", "should", "isEqual"]
        .iter()
        .any(|stem| is_named(word, stem))
        || matches!(
            word,
            "t" | "self" | "require" | "be" | "is" | "not" | "isTrue" | "isFalse" | "ok" | "eq"
        )
        || word.ends_with("Equal")
        || matches!(word, "equal" | "equals")
}

fn is_constant(word: &str) -> bool {
    matches!(
        word,
        "true" | "false" | "True" | "False" | "None" | "null" | "nil" | "undefined"
    )
}

fn is_vacuous(code: &Code, at: usize, subject: &Span) -> bool {
    let word = code.at(at);
    let has = |texts: &[&str]| subject.clone().any(|at| code.reads(at, texts));
    let is_failure = word == "assert" && matches!(code.at(at + 1), "False" | "0")
        || code.reads(at + 1, &["!", "(", "false"]);
    let operands: Vec<_> = code
        .slice(subject)
        .iter()
        .filter(|token| {
            token.kind != Kind::Sign && !(token.kind == Kind::Word && is_vocabulary(token.text))
        })
        .collect();
    let (left, right) = operands.split_at(operands.len() / 2);
    let is_own_helper = !matches!(word, "assert" | "expect") && operands.is_empty();
    let is_library = is_vocabulary(word) && code.back(at, 1) != "."
        || word.starts_with("assert")
        || !subject.contains(&at);
    let names_nothing = operands
        .iter()
        .all(|token| token.kind != Kind::Word || is_constant(token.text))
        && (operands.len() < 2 || matches!(word, "assert" | "expect"));
    let is_reflexive = left.len() == right.len()
        && left.iter().zip(right).all(|(a, b)| a.text == b.text)
        && !has(&["-"])
        && !has(&["+"]);
    is_library
        && !is_failure
        && !is_own_helper
        && (names_nothing
            && (operands.iter().all(|token| token.kind != Kind::Text) || word == "expect")
            || is_reflexive)
}
