//! Finding the assertions that can still fail.

use std::collections::BTreeSet;

use super::reachability::{conditional_until, unreachable_until};
use super::strength::{self, Strength};
use crate::code::{Code, REACH, Span};
use crate::language::Language;
use crate::lexer::Kind;

pub struct Assertion<'a> {
    pub code: &'a Code<'a>,
    pub span: Span,
    pub canonical: String,
    pub strength: Strength,
    /// The function that it calls, which may be a helper with assertions of its own.
    pub word: &'a str,
    /// It only checks that a step gave no error, and goes when that step can no longer fail.
    pub is_incidental: bool,
    /// It stands under an `if` with no `else`.
    pub is_conditional: bool,
}

const FAILURES: &[&str] = &["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"];
const TAP_CHECKS: &[&str] = &[
    "is",
    "not",
    "ok",
    "true",
    "false",
    "truthy",
    "equal",
    "same",
    "deepEqual",
    "throws",
    "throwsAsync",
];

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
                    is_incidental: is_incidental(code, &subject),
                    // In Go the nearest `if` is the assertion itself.
                    is_conditional: conditions.len() > usize::from(!subject.contains(&at)),
                    span: subject,
                });
            }
            // A block, as in `assertAll { … }` or `assertThrows(() -> { … })`, is part of it.
            at = if matches!(code.at(at), "assertAll" | "assertSoftly") {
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
            let (canonical, word) = (code.canonical(&call), code.at(at));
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

fn is_named(word: &str, stem: &str) -> bool {
    word.strip_prefix(stem)
        .is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// Whether an assertion is made by the word at `at`.
pub fn starts(code: &Code, at: usize) -> bool {
    let (word, next) = (code.at(at).trim_start_matches('_'), code.at(at + 1));
    if code.is(at, Kind::Directive) {
        return word.starts_with("// Output");
    }
    if !code.is(at, Kind::Word)
        || matches!(
            code.back(at, 1),
            "fn" | "def" | "func" | "fun" | "function" | "import"
        )
    {
        return false;
    }
    let (is_call, is_member) = (matches!(next, "(" | "<"), code.back(at, 1) == ".");
    let is_helper = !is_member || matches!(code.back(at, 2), "self" | "this");
    let by_name = is_named(word, "assert")
        || is_helper
            && ["check", "verify", "expect"]
                .iter()
                .any(|stem| is_named(word, stem));
    match code.language {
        Language::Rust => {
            word == "should_panic"
                || next == "!"
                    && (word.contains("assert") || matches!(word, "panic" | "unreachable"))
                || is_call && (by_name || matches!(word, "unwrap_err" | "expect_err"))
        }
        Language::Python => {
            word == "assert"
                || is_call && (by_name || matches!(word, "raises" | "warns" | "fail"))
                || code.reads(at, &["raise", "AssertionError"])
        }
        Language::Go => {
            is_call && (by_name || word == "Expect" || is_go_failure(code, at))
                || matches!(word, "assert" | "require") && next == "."
                || is_call
                    && is_member
                    && matches!(word, "Equal" | "True" | "False" | "NoError")
                    && matches!(code.back(at, 2), "s" | "suite" | ")")
        }
        Language::JavaScript => {
            is_call && (by_name || word == "expect" || word == "fail")
                || matches!(word, "assert" | "expect")
                    && next == "."
                    && !matches!(code.at(at + 2), "extend" | "assertions")
                || is_member
                    && (word == "should"
                        || is_call && code.back(at, 2) == "t" && TAP_CHECKS.contains(&word))
                || is_call
                    && !is_member
                    && matches!(
                        word,
                        "strictEqual" | "deepStrictEqual" | "deepEqual" | "equal" | "ok"
                    )
        }
        Language::Java | Language::Kotlin | Language::Dart => {
            word == "assert"
                || (is_call || next == "{")
                    && (by_name || matches!(word, "fail" | "andExpect" | "coVerify"))
                || code.language == Language::Kotlin && word != "should" && is_named(word, "should")
                || code.language == Language::Dart
                    && next == ":"
                    && matches!(word, "expect" | "verify")
        }
    }
}

fn is_go_failure(code: &Code, at: usize) -> bool {
    FAILURES.contains(&code.at(at))
        && code.back(at, 1) == "."
        && matches!(code.back(at, 2), "t" | "tb" | "b" | "f" | "tt")
}

/// What the assertion at `at` says, and where it ends.
fn extent(code: &Code, at: usize) -> Option<(Span, usize)> {
    if !starts(code, at) {
        return None;
    }
    let word = code.at(at);
    if matches!(code.language, Language::Python | Language::Java)
        && matches!(word, "assert" | "raise")
    {
        let end = code.statement_end(at);
        // Its message is no part of what it demands.
        let separator = if code.language == Language::Python {
            ","
        } else {
            ":"
        };
        let message = code
            .forward(at)
            .take_while(|at| *at < end)
            .find(|at| code.at(*at) == separator);
        return Some((at..message.unwrap_or(end), end));
    }
    let mut end = at + 1;
    loop {
        end = match code.at(end) {
            "(" | "[" if !code.starts_line(end) => code.after(end),
            "{" if code.language == Language::Kotlin || code.back(end, 1) == "!" => code.after(end),
            "<" if end == at + 1 => {
                (end..end + 20)
                    .find(|at| code.at(*at) == ">")
                    .unwrap_or(end)
                    + 1
            }
            "!" if end == at + 1 => end + 1,
            // Each of these in a chain is an assertion of its own.
            "." if matches!(code.at(end + 1), "expect" | "andExpect") => break,
            "." => end + 2,
            _ => break,
        };
    }
    if code.language == Language::Go && is_go_failure(code, at) {
        let block = code.parent(at);
        let condition = block.and_then(|open| {
            code.backward(open)
                .take_while(|at| !matches!(code.at(*at), "func" | "for" | "else"))
                .find(|at| code.at(*at) == "if")
        });
        return Some((
            condition
                .zip(block)
                .map_or(at..end, |(start, open)| start + 1..open),
            end,
        ));
    }
    if word.starts_with("should") || matches!(word, "unwrap_err" | "expect_err") {
        let mut before = code
            .backward(at)
            .take_while(|at| !matches!(code.at(*at), ";" | "="));
        let start = before
            .find(|at| code.starts_line(*at))
            .filter(|_| !code.starts_line(at));
        end = end.max(code.statement_end(at));
        return Some((start.unwrap_or(at)..end, end));
    }
    if code.at(at + 1) == ":" {
        end = code
            .forward(at)
            .take(REACH)
            .find(|at| matches!(code.at(*at), "," | ")"))
            .unwrap_or(end);
    }
    let is_about_receiver = code.back(at, 1) == "." && word.starts_with("assert_");
    Some((
        if is_about_receiver {
            at.saturating_sub(2)
        } else {
            at
        }..end,
        end,
    ))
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
    if code.language == Language::Go && is_go_failure(code, at) {
        if has(&["false", "&", "&"]) || has(&["&", "&", "false"]) {
            return true;
        }
    } else if has(&["or", "True"])
        || has(&["True", "or"])
        || has(&["|", "|", "true"]) && !has(&["(", "|", "|", "true"])
        || has(&["true", "|", "|"])
    {
        return true;
    }
    // Python takes `assert (x, "why")` for a tuple, which is always true.
    let is_tuple = word == "assert"
        && code.language == Language::Python
        && code.at(at + 1) == "("
        && code.after(at + 1) == subject.end
        && code
            .forward(at + 2)
            .take_while(|at| *at < subject.end)
            .any(|at| code.at(at) == ",");
    let lacks_matcher = word == "expect"
        && code.language == Language::JavaScript
        && code.back(at, 1) != "."
        && code.at(at + 1) == "("
        && (code.after(at + 1) == subject.end || is_named(code.back(subject.end, 1), "to"));
    if is_tuple || lacks_matcher {
        return true;
    }
    let is_failure = matches!(word, "fail" | "panic" | "unreachable" | "raise")
        || FAILURES.contains(&word) && subject.contains(&at)
        || matches!(word, "assert") && matches!(code.at(at + 1), "False" | "0")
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

fn is_incidental(code: &Code, subject: &Span) -> bool {
    code.language == Language::Go
        && (code.has_word(subject, &["NoError"])
            || subject.len() >= 4 && code.reads(subject.end - 4, &["err", "!", "=", "nil"]))
}
