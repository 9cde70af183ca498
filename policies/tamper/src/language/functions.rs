//! The tests and helper functions of a file, in the forms that several languages share.

use super::code::{Code, REACH, Span};
use super::lexer::Kind;

pub struct Function<'a> {
    pub name: &'a str,
    pub name_at: usize,
    /// The whole function, with its attributes, decorators and parameters.
    pub whole: Span,
    pub body: Span,
    /// Whether the runner treats the function as a test, going by its name, attributes and class.
    pub is_test: bool,
}

const TEST_CALLS: &[&str] = &[
    "it",
    "test",
    "specify",
    "xit",
    "xtest",
    "xspecify",
    "fit",
    "testWidgets",
    "should",
    "xshould",
];
/// What may follow `test.` or `it.` in a test, as opposed to a suite or a hook.
const TEST_MODIFIERS: &[&str] = &[
    "only",
    "skip",
    "todo",
    "each",
    "for",
    "concurrent",
    "serial",
    "failing",
    "fails",
    "fail",
    "fixme",
    "skipIf",
    "runIf",
];

/// The functions that `starts_at` finds, without nested ones.
pub fn scan<'a>(
    code: &Code<'a>,
    mut starts_at: impl FnMut(usize) -> Option<Function<'a>>,
) -> Vec<Function<'a>> {
    let mut found = Vec::new();
    let mut at = 0;
    while at < code.len() {
        let function = starts_at(at);
        at = function
            .as_ref()
            .map_or(0, |function| function.whole.end)
            .max(at + 1);
        found.extend(function);
    }
    found
}

/// Whether the function declares no tests. One that does, such as Dart's `main`, is searched for tests instead.
pub fn is_helper(code: &Code, function: &Function) -> bool {
    !function
        .body
        .clone()
        .take(50 * REACH)
        .any(|at| test_call(code, at).is_some())
}

pub fn function<'a>(
    code: &Code<'a>,
    start: usize,
    name_at: usize,
    body: Span,
    is_test: bool,
) -> Function<'a> {
    Function {
        name: code.tokens.get(name_at).map_or("", |name| name.text),
        name_at,
        whole: start..body.end,
        body,
        is_test,
    }
}

/// Where the attributes, annotations and modifiers before `at` start.
pub fn header_start(code: &Code, at: usize) -> usize {
    let header = code
        .backward(at)
        .take_while(|at| !matches!(code.at(*at), ";" | "{"));
    header.last().unwrap_or(at)
}

/// A method declaration at `at`, as Java and Dart write it: a type, a name, parameters and a block.
pub fn method<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
    let follows_type =
        code.is(at.wrapping_sub(1), Kind::Word) || matches!(code.back(at, 1), ">" | "]");
    if code.at(at + 1) != "("
        || !code.is(at, Kind::Word)
        || !follows_type
        || matches!(
            code.back(at, 1),
            "new" | "else" | "return" | "record" | "await"
        )
    {
        return None;
    }
    let after = code.after(at + 1);
    if !matches!(code.at(after), "{" | "throws" | "async") {
        return None;
    }
    Some(function(code, at, at, code.next_block(after)?, false))
}

/// A test that is declared by a call at `at`, as in `test("name", …)` or `it.each(rows)("name", …)`.
pub fn test_call<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
    if !TEST_CALLS.contains(&code.at(at))
        || code.back(at, 1) == "." && !matches!(code.back(at, 2), "Deno" | "t")
    {
        return None;
    }
    let mut next = at + 1;
    while code.at(next) == "." && TEST_MODIFIERS.contains(&code.at(next + 1)) {
        next += 2;
    }
    if code.at(code.after(next)) == "(" && next > at + 1 {
        next = code.after(next);
    }
    let is_named = code.is(next + 1, Kind::Text)
        || code.is(next + 1, Kind::Word)
            && code.forward(next + 1).take(8).any(|at| code.at(at) == ",");
    if code.at(next) != "(" || !is_named || code.back(at, 1) == "function" {
        return None;
    }
    Some(function(
        code,
        at,
        next + 1,
        next + 2..code.after(next),
        true,
    ))
}
