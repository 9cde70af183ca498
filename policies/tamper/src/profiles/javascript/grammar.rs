//! Tests in JavaScript and TypeScript.

use super::JavaScript;
use crate::file_name;
use crate::language::assertions::is_call;
use crate::language::code::{Code, Span};
use crate::language::functions::{Function, function, is_helper, scan, test_call};
use crate::language::grammar::Grammar;
use crate::language::lexer::{Kind, Quote, Token};
use crate::language::marks::Effect;

const DECLARERS: &[&str] = &["it", "test", "describe", "context", "suite", "concurrent"];
/// The assertions that tape, tap and AVA offer as methods of a test's argument, as in `t.equal(…)`.
const CONTEXT_ASSERTIONS: &[&str] = &[
    "equal",
    "equals",
    "notEqual",
    "strictEqual",
    "deepEqual",
    "deepEquals",
    "notDeepEqual",
    "same",
    "strictSame",
    "match",
    "ok",
    "notOk",
    "is",
    "not",
    "true",
    "false",
    "truthy",
    "falsy",
    "throws",
    "throwsAsync",
    "doesNotThrow",
];

impl Grammar for JavaScript {
    fn extensions(&self) -> &'static [&'static str] {
        &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"]
    }

    fn quote(&self, rest: &str, last: Option<&Token>) -> Option<Quote> {
        let expects_value = || {
            last.is_none_or(|last| match last.kind {
                Kind::Sign => "(,=:[!&|?;".contains(last.text),
                _ => last.text == "return",
            })
        };
        let quote = Quote::among(rest, &["`"], &["\"", "'", "/"])?;
        (quote.close != "/" || expects_value() && !rest.starts_with("/>")).then_some(quote)
    }

    fn functions<'a>(&self, code: &Code<'a>) -> Vec<Function<'a>> {
        scan(code, |at| {
            test_call(code, at)
                .or_else(|| declared(code, at).filter(|found| is_helper(code, found)))
        })
    }

    fn mark(&self, code: &Code, at: usize) -> Option<Effect> {
        let owner = code.owner(at);
        let is_on_test = DECLARERS.contains(&owner) || is_option(code, at);
        Some(match code.at(at) {
            "xit" | "xtest" | "xdescribe" | "xcontext" if matches!(code.at(at + 1), "(" | ".") => {
                Effect::Skips
            }
            "only" if is_on_test => Effect::Focuses,
            "skip" | "fixme"
                if is_on_test || matches!(owner, "this" | "t" | "ctx") && is_call(code, at) =>
            {
                Effect::Skips
            }
            "skipIf" | "runIf" | "todo" if is_on_test => Effect::MaySkip,
            "failing" | "fails" | "fail" if is_on_test => Effect::ExpectsFailure,
            "mock" | "doMock" if matches!(owner, "jest" | "vi") && names_subject(code, at + 2) => {
                Effect::Overrides
            }
            _ => return None,
        })
    }

    fn reach(&self, code: &Code, at: usize) -> Option<Span> {
        match code.owner(at) {
            _ if code.at(at + 1) == ":" => code.around(at, 1),
            "this" | "t" => code.around(at, 2),
            _ => Some(at..code.statement_end(at)),
        }
    }

    fn asserts(&self, code: &Code, at: usize) -> bool {
        is_call(code, at) && matches!(code.at(at), "expect" | "fail")
            || matches!(code.at(at), "assert" | "expect")
                && code.at(at + 1) == "."
                && !matches!(code.at(at + 2), "extend" | "assertions")
            || is_context(code.at(at))
                && code.back(at, 1) != "."
                && code.at(at + 1) == "."
                && CONTEXT_ASSERTIONS.contains(&code.at(at + 2))
                && is_call(code, at + 2)
    }
}

/// Whether `word` is a usual name for the argument of a test or of a nested test.
fn is_context(word: &str) -> bool {
    matches!(word, "t" | "tt" | "st" | "sst" | "s2t")
}

/// Whether the string at `at` names the module under test: the one that this file is named after.
fn names_subject(code: &Code, at: usize) -> bool {
    let stem = |path| file_name(path).split('.').next();
    let module = code.tokens.get(at);
    module
        .is_some_and(|module| module.text.starts_with('.') && stem(module.text) == stem(code.path))
}

/// Whether the word at `at` is an option of a test, like `skip` in `test("name", { skip: true }, …)`.
fn is_option(code: &Code, at: usize) -> bool {
    let is_declaration =
        |call: Span| code.at(call.start) == "(" && DECLARERS.contains(&code.back(call.start, 1));
    code.at(at + 1) == ":"
        && code.at(at + 2) != "false"
        && code.around(at, 1).is_some_and(is_declaration)
}

fn declared<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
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
