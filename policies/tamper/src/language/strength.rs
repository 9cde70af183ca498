//! Rates how strict an assertion is, and whether its replacement is less strict.

use std::collections::BTreeSet;

use super::assertions::Assertion;
use super::code::{Code, Span};
use super::lexer::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Many wrong answers satisfy the assertion.
    Loose,
    /// The assertion checks only a part of the answer.
    Partial,
    Plain,
    Exact,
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
    "isInstanceOf",
    "isinstance",
    "NotNil",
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
const PARTIAL: &[&str] = &[
    "in",
    "assertIn",
    "contains",
    "Contains",
    "includes",
    "toContain",
    "toMatch",
    "toMatchObject",
    "objectContaining",
    "arrayContaining",
    "stringContaining",
    "startswith",
    "startsWith",
    "starts_with",
    "HasPrefix",
    "shouldContain",
    "toHaveBeenCalled",
    "assert_called",
    "atLeastOnce",
    "oneOf",
    "toBeOneOf",
    "anyOf",
    "isIn",
    "shouldBeIn",
];
const TOLERANCES: &[&str] = &[
    "abs", "rel", "atol", "rtol", "abs_tol", "rel_tol", "delta", "epsilon",
];

pub fn of(code: &Code, at: usize, subject: &Span) -> Strength {
    let has = |texts: &[&str]| subject.clone().any(|at| code.reads(at, texts));
    // The condition of Go's `if` is the opposite of what is asserted.
    let is_inverted = !subject.contains(&at);
    let (equal, unequal, either) = match is_inverted {
        true => (["!", "="], ["=", "="], ["&", "&"]),
        false => (["=", "="], ["!", "="], ["|", "|"]),
    };
    let orders = subject.clone().any(|at| {
        code.reads(at, &[if is_inverted { "<" } else { ">" }, "=", "0"])
            || is_inverted && code.reads(at, &["<", "0"])
            || code.reads(at, &[">", "0"]) && !matches!(code.back(at, 1), "=" | "-")
    });
    if code.has_word(subject, LOOSE)
        || has(&unequal)
        || has(&["is", "not"])
        || has(&[".", "not", "."])
        || has(&either) && !has(&["(", "|", "|"])
        || orders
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
    match has(&equal) || code.words(subject).any(is_exact) {
        true => Strength::Exact,
        false if code.has_word(subject, PARTIAL) => Strength::Partial,
        false => Strength::Plain,
    }
}

/// Whether `new` is of a laxer kind than `old`, or allows a larger error.
pub fn is_laxer(old: &Assertion, new: &Assertion) -> bool {
    new.strength < old.strength
        && (new.strength == Strength::Loose
            || (old.strength, new.strength) == (Strength::Exact, Strength::Partial))
        || tolerance(old)
            .zip(tolerance(new))
            .is_some_and(|(old, new)| new > old)
}

fn tolerance(assertion: &Assertion) -> Option<f64> {
    let code = assertion.code;
    let name = assertion
        .span
        .clone()
        .find(|at| TOLERANCES.contains(&code.at(*at)) && matches!(code.at(at + 1), "=" | ":"))?;
    code.at(name + 2).parse().ok()
}

/// The values and types that `old` names and `new` does not, provided that `new` names no others.
pub fn dropped_values<'a>(old: &Assertion<'a>, new: &Assertion<'a>) -> Vec<&'a str> {
    let had = values(old);
    let has = values(new);
    // A type is not dropped if a longer word contains its name, as `throwsStateError` does.
    let is_dropped = |value: &&str| {
        !(has.contains(value)
            || value.starts_with(char::is_uppercase) && new.canonical.contains(value))
    };
    if has.is_subset(&had) {
        had.iter().copied().filter(is_dropped).collect()
    } else {
        Vec::new()
    }
}

fn values<'a>(assertion: &Assertion<'a>) -> BTreeSet<&'a str> {
    let code = assertion.code;
    let is_value = |at: &usize| match code.tokens.get(*at) {
        Some(token) if token.kind == Kind::Word => {
            let is_name = !matches!(code.at(at + 1), "(" | "." | ":")
                && !matches!(token.text, "True" | "False" | "None");
            let is_field = code.back(*at, 1) == "." && token.text.contains(char::is_lowercase);
            token.text.starts_with(char::is_uppercase) && is_name && !is_field
        }
        _ => code.literals(&(*at..at + 1)).next().is_some() && !is_message(assertion, *at),
    };
    assertion
        .span
        .clone()
        .filter(is_value)
        .filter_map(|at| Some(code.tokens.get(at)?.text))
        .collect()
}

/// The functions that say how the assertion compares, as opposed to those that it tests.
pub fn matchers<'a>(assertion: &Assertion<'a>) -> Vec<&'a str> {
    let code = assertion.code;
    let span = &assertion.span;
    let outermost = code.forward(span.start).take_while(|at| *at < span.end);
    let is_chain = assertion.word != "assert" || code.at(span.start + 1) == ".";
    outermost
        .filter(|at| code.is(*at, Kind::Word))
        .take(if is_chain { usize::MAX } else { 1 })
        .map(|at| code.at(at))
        .collect()
}

/// Whether the string at `at` follows the operands, and so only explains a failure.
fn is_message(assertion: &Assertion, at: usize) -> bool {
    let code = assertion.code;
    let call = code.parent(at).unwrap_or(at);
    let commas = code.backward(at).filter(|at| code.at(*at) == ",").count();
    let operands = if assertion.strength == Strength::Exact && code.back(call, 2) != "assert" {
        2
    } else {
        1
    };
    let is_outermost = code
        .parent(call)
        .is_none_or(|outer| outer < assertion.span.start);
    let callee = code.back(call, 1 + usize::from(code.back(call, 1) == "!"));
    let is_assert = (callee == assertion.word || code.back(call, 3) == "assert")
        && (callee.starts_with("assert") || assertion.word == "assert");
    // As in tape's `t.equal(a, b, "message")`.
    let is_method = operands == 2 && code.owner(call.saturating_sub(1)) == assertion.word;
    // If the first argument is Go's `t`, the operands come one place later, so treat no string as a message.
    let takes_message = code.at(call + 1) != "t" && (is_assert || is_method);
    code.is(at, Kind::Text)
        && (code.back(at, 2) == "reason" || is_outermost && takes_message && commas >= operands)
}

/// Whether only the message differs.
pub fn is_reworded(old: &Assertion, new: &Assertion) -> bool {
    let spell = |assertion: &Assertion| -> String {
        let rest = assertion
            .span
            .clone()
            .filter(|at| !is_message(assertion, *at));
        rest.map(|at| assertion.code.canonical(&(at..at + 1)))
            .collect()
    };
    spell(old) == spell(new)
}
