//! Finding the tests and helper functions in a file.

use crate::code::{Code, REACH, Span};
use crate::language::Language;
use crate::lexer::Kind;

pub struct Function<'a> {
    pub name: &'a str,
    pub name_at: usize,
    /// With its attributes, decorators and parameters.
    pub whole: Span,
    pub body: Span,
    /// Its name, its marks and its class make the runner run it.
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
    "blocTest",
    "should",
    "xshould",
];
const TEST_ANNOTATIONS: &[&str] = &[
    "Test",
    "ParameterizedTest",
    "RepeatedTest",
    "TestFactory",
    "Property",
];
const TEST_ATTRIBUTES: &[&str] = &[
    "test",
    "rstest",
    "test_case",
    "quickcheck",
    "wasm_bindgen_test",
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

/// In order, and never one inside another.
pub fn find<'a>(code: &Code<'a>) -> Vec<Function<'a>> {
    let mut found = Vec::new();
    // In Python: where the class around ends, and whether it holds tests.
    let mut class = (0, true);
    let mut at = 0;
    while at < code.len() {
        if code.language == Language::Python && code.at(at) == "class" && at >= class.0 {
            let has_base = code.at(at + 2) == "(" && !matches!(code.at(at + 3), ")" | "object");
            let name = code.at(at + 1);
            class = (
                code.block_end(at),
                has_base || name.starts_with("Test") || name.contains("Mixin"),
            );
        }
        let function = match code.language {
            Language::Python => python(code, at, at >= class.0 || class.1),
            Language::Rust => rust(code, at),
            Language::Go => go(code, at),
            Language::Java => method(code, at),
            Language::Kotlin => test_call(code, at).or_else(|| kotlin(code, at)),
            Language::Dart => test_call(code, at)
                .or_else(|| method(code, at).filter(|found| is_helper(code, found))),
            Language::JavaScript => test_call(code, at)
                .or_else(|| script_function(code, at).filter(|found| is_helper(code, found))),
        };
        at = function
            .as_ref()
            .map_or(0, |function| function.whole.end)
            .max(at + 1);
        found.extend(function);
    }
    found
}

/// A function that declares tests, such as Dart's `main`, is looked into instead.
fn is_helper(code: &Code, function: &Function) -> bool {
    !function
        .body
        .clone()
        .take(50 * REACH)
        .any(|at| test_call(code, at).is_some())
}

fn function<'a>(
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

fn python<'a>(code: &Code<'a>, at: usize, may_be_test: bool) -> Option<Function<'a>> {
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

/// Where the attributes, annotations and modifiers before `at` start.
fn header_start(code: &Code, at: usize) -> usize {
    let header = code
        .backward(at)
        .take_while(|at| !matches!(code.at(*at), ";" | "{"));
    header.last().unwrap_or(at)
}

fn rust<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
    if code.at(at) != "fn" || !code.is(at + 1, Kind::Word) {
        return None;
    }
    let start = header_start(code, at);
    let is_test = (start..at).any(|at| {
        TEST_ATTRIBUTES.contains(&code.at(at))
            && code.parent(at).is_some_and(|open| code.at(open) == "[")
    });
    Some(function(code, start, at + 1, code.next_block(at)?, is_test))
}

fn go<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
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

/// As Java and Dart declare one: a type, a name, parameters, a block.
fn method<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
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
    let start = if code.language == Language::Java {
        header_start(code, at)
    } else {
        at
    };
    let header = start..at;
    let by_name = code.at(at).starts_with("test")
        && code.has_word(&header, &["public"])
        && extends_test_case(code);
    // JUnit passes over a private test without a word.
    let is_test = (code.has_word(&header, TEST_ANNOTATIONS) || by_name)
        && !code.has_word(&header, &["private", "static"]);
    Some(function(code, start, at, code.next_block(after)?, is_test))
}

fn extends_test_case(code: &Code) -> bool {
    (0..code.len().min(2 * REACH)).any(|at| code.reads(at, &["extends", "TestCase"]))
}

fn kotlin<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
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
    let is_test =
        code.has_word(&(start..at), TEST_ANNOTATIONS) && !code.has_word(&(start..at), &["private"]);
    Some(function(code, start, parameters - 1, body, is_test))
}

fn script_function<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
    let value = at + 3 + usize::from(code.at(at + 3) == "async");
    let body = match code.at(at) {
        "function" if code.is(at + 1, Kind::Word) => code.next_block(at)?,
        "const" | "let" if code.at(at + 2) == "=" && code.reads(code.after(value), &["=", ">"]) => {
            let start = code.after(value) + 2;
            start..if code.at(start) == "{" {
                code.after(start)
            } else {
                code.statement_end(start)
            }
        }
        _ => return None,
    };
    Some(function(code, at, at + 1, body, false))
}

/// As in `it.each(rows)("name", …)`, `test("name") { … }` or Kotest's `"name" { … }`.
fn test_call<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
    let is_kotlin = code.language == Language::Kotlin;
    if is_kotlin && code.is(at, Kind::Text) && code.starts_line(at) && code.at(at + 1) == "{" {
        return Some(function(code, at, at, at + 1..code.after(at + 1), true));
    }
    if !TEST_CALLS.contains(&code.at(at))
        || code.back(at, 1) == "." && !matches!(code.back(at, 2), "Deno" | "t")
    {
        return None;
    }
    let mut next = at + 1;
    while code.at(next) == "." && TEST_MODIFIERS.contains(&code.at(next + 1)) {
        next += 2;
    }
    if code.at(next) == "<" {
        next = (next..next + 40).find(|at| code.reads(*at, &[">", "("]))? + 1;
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
    let mut end = code.after(next);
    if is_kotlin {
        end = code
            .next_block(end)
            .filter(|block| code.line(block.start) <= code.line(end - 1) + 1)?
            .end;
    }
    Some(function(code, at, next + 1, next + 2..end, true))
}
