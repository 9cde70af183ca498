//! Finding the assertions that can still fail, and telling how much each demands.

use std::collections::BTreeSet;

use crate::code::{Code, REACH, Span};
use crate::language::Language;
use crate::lexer::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Many wrong answers satisfy it.
    Loose,
    Plain,
    Exact,
}

pub struct Assertion<'a> {
    pub code: &'a Code<'a>,
    pub span: Span,
    pub canonical: String,
    pub strength: Strength,
    /// The function that it calls, which may be a helper with assertions of its own.
    pub word: &'a str,
    /// It only checks that a step gave no error, and goes when that step can no longer fail.
    pub is_incidental: bool,
}

const LOOSE: &[&str] = &[
    "toBeDefined",
    "toBeTruthy",
    "toBeInstanceOf",
    "anything",
    "any",
    "ANY",
    "assertIsNotNone",
    "assertIsInstance",
    "assertNotNull",
    "isNotNull",
    "isNotEmpty",
    "isInstanceOf",
    "isinstance",
    "isA",
    "NotNil",
    "NotEmpty",
    "NotZero",
    "is_ok",
    "is_some",
    "Exception",
    "BaseException",
    "Throwable",
    "shouldNotBe",
    "shouldNotBeNull",
    "assertNotEqual",
    "assertNotEquals",
    "assert_ne",
    "NotEqual",
    "notEqual",
    "notStrictEqual",
    "typeof",
    "toBeGreaterThan",
    "toBeGreaterThanOrEqual",
    "assertGreater",
    "assertGreaterEqual",
    "greaterThan",
    "isGreaterThan",
    "or",
];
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
    while at < span.end.min(code.len()) {
        if let Some(end) = unreachable_until(code, at) {
            at = end.max(at + 1);
        } else if let Some((subject, end)) = extent(code, at) {
            if !is_vacuous(code, at, &subject) {
                found.push(Assertion {
                    code,
                    canonical: code.canonical(&subject),
                    strength: strength(code, at, &subject),
                    word: code.at(at),
                    is_incidental: is_incidental(code, &subject),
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
            next == "!" && (word.contains("assert") || matches!(word, "panic" | "unreachable"))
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

fn strength(code: &Code, at: usize, subject: &Span) -> Strength {
    let has = |texts: &[&str]| subject.clone().any(|at| code.reads(at, texts));
    // The condition of Go's `if` is the opposite of what is asserted.
    let is_inverted = !subject.contains(&at);
    let (equal, unequal, either) = match is_inverted {
        true => (["!", "="], ["=", "="], ["&", "&"]),
        false => (["=", "="], ["!", "="], ["|", "|"]),
    };
    let word = code.at(at);
    let orders = subject.clone().any(|at| {
        code.reads(at, &[if is_inverted { "<" } else { ">" }, "=", "0"])
            || is_inverted && code.reads(at, &["<", "0"])
            || code.reads(at, &[">", "0"]) && !matches!(code.back(at, 1), "=" | "-")
    });
    let is_any_error = subject
        .clone()
        .any(|at| code.reads(at, &["toThrow", "(", ")"]));
    if code.has_word(subject, LOOSE)
        || has(&unequal)
        || has(&["is", "not"])
        || has(&[".", "not", "."])
        || has(&either) && !has(&["(", "|", "|"])
        || orders
        || is_any_error
    {
        return Strength::Loose;
    }
    let is_exact = |word: &str| {
        word.contains("Equal")
            || word.ends_with("_eq")
            || word.ends_with("With")
            || word.ends_with("_with")
            || matches!(
                word,
                "toBe"
                    | "equal"
                    | "equals"
                    | "shouldBe"
                    | "assertSame"
                    | "is"
                    | "Diff"
                    | "raises"
                    | "toThrow"
                    | "assertThrows"
            )
    };
    match has(&equal)
        || code.words(subject).any(is_exact)
        || code.language == Language::Dart && word == "expect"
    {
        true => Strength::Exact,
        false => Strength::Plain,
    }
}

fn is_incidental(code: &Code, subject: &Span) -> bool {
    code.language == Language::Go
        && (code.has_word(subject, &["NoError"])
            || subject.len() >= 4 && code.reads(subject.end - 4, &["err", "!", "=", "nil"]))
}

/// If no assertion from `at` on can fail the test, where that ends.
fn unreachable_until(code: &Code, at: usize) -> Option<usize> {
    let is_python = code.language == Language::Python;
    let block = |at| {
        if is_python {
            Some(code.block_end(at))
        } else {
            code.next_block(at).map(|block| block.end)
        }
    };
    match code.at(at) {
        "if" | "while" => {
            let condition = at + 1 + usize::from(code.at(at + 1) == "(");
            let is_false = matches!(code.at(condition), "false" | "False" | "0")
                && matches!(code.at(condition + 1), ":" | ")" | "{" | "&" | "and");
            is_false.then(|| block(at).unwrap_or_else(|| code.statement_end(code.after(at + 1))))
        }
        "try" => {
            let end = block(at)?;
            let handler =
                end..block(end).filter(|_| matches!(code.at(end), "except" | "catch" | "on"))?;
            let caught = end..code
                .forward(end)
                .take(REACH)
                .find(|at| matches!(code.at(*at), ":" | "{"))?;
            let catches_failures = match code.language {
                Language::Python => {
                    caught.len() == 1
                        || code.has_word(&caught, &["Exception", "BaseException", "AssertionError"])
                }
                Language::Java | Language::Kotlin => code.has_word(
                    &caught,
                    &[
                        "Throwable",
                        "Error",
                        "AssertionError",
                        "AssertionFailedError",
                    ],
                ),
                _ => code.at(end) == "catch" || code.has_word(&caught, &["TestFailure"]),
            };
            let reacts = handler.take(REACH).any(|at| {
                starts(code, at)
                    || matches!(
                        code.at(at),
                        "raise" | "throw" | "rethrow" | "done" | "reject"
                    )
            });
            (catches_failures && !reacts).then_some(end)
        }
        "with" if is_python => {
            let header = at..code.statement_end(at);
            (code.has_word(&header, &["suppress"])
                && code.has_word(&header, &["Exception", "AssertionError"]))
            .then(|| code.block_end(at))
        }
        "runCatching" | "catch_unwind" => {
            let end = code.after(at + 1);
            let is_discarded =
                code.starts_line(at) || (1..10).any(|steps| code.back(at, steps) == "_");
            (is_discarded && code.at(end) != ".").then_some(end)
        }
        _ => None,
    }
}
