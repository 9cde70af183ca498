//! Whatever keeps a test from running, or its failure from counting.

use super::assertions;
use super::functions::Function;
use crate::code::{Code, REACH, Span};
use crate::language::Language;
use crate::lexer::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Skips,
    /// On some machines only, or in a way that a new test may well need.
    MaySkip,
    /// Turns off every test that lacks the mark.
    Focuses,
    ExpectsFailure,
    EndsEarly,
    /// Replaces the assertions, the exit code or the code under test.
    Overrides,
}

pub struct Mark {
    pub at: usize,
    pub effect: Effect,
    /// The tokens that it governs, if it stands outside any function.
    pub reach: Span,
}

pub fn find(code: &Code, functions: &[Function]) -> Vec<Mark> {
    let mut marks = Vec::new();
    for at in 0..code.len() {
        let effect = match code.language {
            _ if code.is(at, Kind::Directive) && !assertions::starts(code, at) => {
                Some(if code.at(at).contains("ignore") {
                    Effect::Skips
                } else {
                    Effect::MaySkip
                })
            }
            _ if !code.is(at, Kind::Word) => None,
            Language::Python => python(code, at),
            Language::Rust => rust(code, at),
            Language::JavaScript => script(code, at),
            Language::Go => go(code, at),
            Language::Java | Language::Kotlin => jvm(code, at),
            Language::Dart => dart(code, at),
        };
        marks.extend(effect.map(|effect| Mark {
            at,
            effect,
            reach: reach(code, at),
        }));
    }
    for test in functions.iter().filter(|function| function.is_test) {
        marks.extend(early_exits(code, test).map(|at| Mark {
            at,
            effect: Effect::EndsEarly,
            reach: at..at,
        }));
    }
    marks.sort_by_key(|mark| mark.at);
    marks
}

/// A call that skips is conditional when an `if` stands just before it.
fn skip_call(code: &Code, at: usize) -> Effect {
    let is_guarded = (1..40).any(|steps| {
        matches!(code.back(at, steps), "if" | "except")
            && code.line(at - steps) + 3 >= code.line(at)
    });
    if is_guarded {
        Effect::MaySkip
    } else {
        Effect::Skips
    }
}

/// A condition that is a constant is no condition.
fn conditional(code: &Code, at: usize) -> Effect {
    match code.at(at + 2) {
        "True" | "False" | "true" | "false" => Effect::Skips,
        _ => Effect::MaySkip,
    }
}

fn python(code: &Code, at: usize) -> Option<Effect> {
    let owner = if code.back(at, 1) == "." {
        code.back(at, 2)
    } else {
        code.back(at, 1)
    };
    let is_framework = matches!(owner, "mark" | "pytest" | "unittest" | "@");
    Some(match code.at(at) {
        "skip" if is_framework && owner == "pytest" => skip_call(code, at),
        "skip" if is_framework => Effect::Skips,
        "skipTest" | "SkipTest" if owner != "import" => skip_call(code, at),
        "skipif" | "skipIf" | "skipUnless" | "importorskip" if code.at(at + 1) == "(" => {
            conditional(code, at)
        }
        "xfail" | "expectedFailure" if is_framework => Effect::ExpectsFailure,
        "__test__" if code.at(at + 2) == "False" => Effect::Skips,
        "_exit" | "exit"
            if matches!(owner, "os" | "sys" | "pytest") && matches!(code.at(at + 2), "0" | ")") =>
        {
            Effect::Overrides
        }
        word if word.starts_with("assert") && code.back(at, 1) == "." && is_assigned(code, at) => {
            Effect::Overrides
        }
        "assertEqual" | "assertTrue" | "assertFalse" if owner == "def" => Effect::Overrides,
        _ => return None,
    })
}

fn is_assigned(code: &Code, at: usize) -> bool {
    code.at(at + 1) == "=" && !matches!(code.at(at + 2), "=" | ">")
}

fn rust(code: &Code, at: usize) -> Option<Effect> {
    let is_attribute = code.back(at, 1) == "[" && matches!(code.back(at, 2), "#" | "!");
    let arguments = at + 1..code.after(at + 1).min(at + REACH);
    Some(match code.at(at) {
        "ignore" if is_attribute => Effect::Skips,
        "should_panic" if is_attribute => Effect::MaySkip,
        "cfg_attr" if is_attribute && code.has_word(&arguments, &["ignore"]) => Effect::MaySkip,
        "cfg" if is_attribute && code.reads(at + 2, &["test", ")"]) => return None,
        "cfg"
            if is_attribute
                && (code.has_word(&arguments, &["false", "FALSE"])
                    || arguments
                        .clone()
                        .any(|at| code.reads(at, &["any", "(", ")"]))) =>
        {
            Effect::Skips
        }
        "cfg" if is_attribute => Effect::MaySkip,
        "macro_rules" if matches!(code.at(at + 2), "assert" | "assert_eq" | "assert_ne") => {
            Effect::Overrides
        }
        "exit" if code.back(at, 3) == "process" && code.at(at + 2) == "0" => Effect::Overrides,
        _ => return None,
    })
}

fn script(code: &Code, at: usize) -> Option<Effect> {
    const RUNNERS: &[&str] = &[
        "it",
        "test",
        "describe",
        "context",
        "suite",
        "specify",
        "concurrent",
        "serial",
    ];
    let owner = if code.back(at, 1) == "." {
        code.back(at, 2)
    } else {
        ""
    };
    let is_call = matches!(code.at(at + 1), "(" | ".");
    let is_option =
        code.at(at + 1) == ":" && code.at(at + 2) != "false" && is_test_option(code, at);
    Some(match code.at(at) {
        "xit" | "xtest" | "xdescribe" | "xcontext" | "xspecify" if is_call => Effect::Skips,
        "fit" | "fdescribe" if owner.is_empty() && code.is(at + 2, Kind::Text) => Effect::Focuses,
        "only" if RUNNERS.contains(&owner) || is_option => Effect::Focuses,
        "skip" | "fixme"
            if RUNNERS.contains(&owner)
                && code.is(at + 2, Kind::Word)
                && code.at(at + 1) == "(" =>
        {
            conditional(code, at)
        }
        "skip" | "fixme" if RUNNERS.contains(&owner) => Effect::Skips,
        "skip" if matches!(owner, "this" | "t" | "ctx") && is_call => skip_call(code, at),
        "skip" | "ignore" if is_option => conditional(code, at),
        "skipIf" | "runIf" if RUNNERS.contains(&owner) => conditional(code, at),
        "todo" if RUNNERS.contains(&owner) || owner == "t" || is_option => Effect::MaySkip,
        "failing" | "fails" | "fail" if RUNNERS.contains(&owner) => Effect::ExpectsFailure,
        "mock" | "doMock" if matches!(owner, "jest" | "vi") && names_subject(code, at + 2) => {
            Effect::Overrides
        }
        "exit" if owner == "process" && matches!(code.at(at + 2), "0" | ")") => Effect::Overrides,
        "expect"
            if is_assigned(code, at)
                && (!owner.is_empty() || matches!(code.at(at + 2), "(" | "function")) =>
        {
            Effect::Overrides
        }
        _ if owner == "assert" && is_assigned(code, at) => Effect::Overrides,
        _ => return None,
    })
}

/// Whether the string at `at` is the module that this file is named after, and so tests.
fn names_subject(code: &Code, at: usize) -> bool {
    let stem = |path| crate::file_name(path).split('.').next();
    code.tokens
        .get(at)
        .is_some_and(|module| module.text.starts_with('.') && stem(module.text) == stem(code.path))
}

/// As in `test("name", { skip: true }, …)`.
fn is_test_option(code: &Code, at: usize) -> bool {
    let call = code.parent(at).and_then(|object| code.parent(object));
    call.is_some_and(|open| {
        code.at(open) == "(" && matches!(code.back(open, 1), "it" | "test" | "describe" | "suite")
    })
}

fn go(code: &Code, at: usize) -> Option<Effect> {
    let owner = if code.back(at, 1) == "." {
        code.back(at, 2)
    } else {
        ""
    };
    Some(match code.at(at) {
        "Skip" | "Skipf" | "SkipNow"
            if matches!(owner, "t" | "b" | "f" | "tb" | "tt") || code.back(at, 4) == "T" =>
        {
            skip_call(code, at)
        }
        "XIt" | "PIt" | "XDescribe" | "PDescribe" => Effect::Skips,
        "FIt" | "FDescribe" | "FContext" => Effect::Focuses,
        "Exit" if owner == "os" && code.at(at + 2) == "0" => Effect::Overrides,
        "TestMain" => {
            let body = code.next_block(at)?;
            (!code
                .words(&body)
                .take(10 * REACH)
                .any(|word| word.contains("Run") || word.contains("Main")))
            .then_some(Effect::Overrides)?
        }
        _ => return None,
    })
}

fn jvm(code: &Code, at: usize) -> Option<Effect> {
    let word = code.at(at);
    let mut qualifiers = code
        .backward(at)
        .take(12)
        .skip_while(|at| code.at(*at) == "." || code.at(at + 1) == ".");
    let is_annotation = qualifiers.next().is_some_and(|at| code.at(at) == "@");
    let is_call = code.at(at + 1) == "(";
    Some(match word {
        "Disabled" | "Ignore" | "Ignored" if is_annotation => Effect::Skips,
        _ if is_annotation && (word.starts_with("Disabled") || word.starts_with("Enabled")) => {
            Effect::MaySkip
        }
        "enabled"
            if code.at(at + 2) == "false"
                && code
                    .parent(at)
                    .is_some_and(|open| matches!(code.back(open, 1), "Test" | "config")) =>
        {
            Effect::Skips
        }
        "expected" if code.back(at, 2) == "Test" => Effect::MaySkip,
        "xtest" | "xit" | "xshould" | "xdescribe" | "xcontext" if is_call => Effect::Skips,
        "assumeTrue" | "assumeFalse" | "assumeThat" | "assumingThat" if is_call => {
            conditional(code, at)
        }
        "exit" if code.back(at, 2) == "System" && code.at(at + 2) == "0" => Effect::Overrides,
        _ => return None,
    })
}

fn dart(code: &Code, at: usize) -> Option<Effect> {
    let callee = code.parent(at).map_or("", |open| code.back(open, 1));
    let is_option = code.at(at + 1) == ":"
        && code.at(at + 2) != "false"
        && matches!(callee, "test" | "testWidgets" | "group" | "expect");
    Some(match code.at(at) {
        "skip" if is_option && code.is(at + 2, Kind::Text) => Effect::Skips,
        "skip" if is_option => conditional(code, at),
        "solo" if is_option => Effect::Focuses,
        "testOn" if is_option => Effect::MaySkip,
        "TestOn" if code.back(at, 1) == "@" => Effect::MaySkip,
        "Skip" if code.back(at, 1) == "@" => Effect::Skips,
        "markTestSkipped" => skip_call(code, at),
        "exit" if code.reads(at + 1, &["(", "0"]) => Effect::Overrides,
        _ => return None,
    })
}

/// The class, module or group that a mark stands on or in; else the whole file.
fn reach(code: &Code, at: usize) -> Span {
    let everything = 0..code.len();
    let around = |levels| {
        std::iter::successors(code.parent(at), |open| code.parent(*open))
            .nth(levels)
            .map(|open| open..code.after(open))
    };
    match code.language {
        Language::Python => {
            let line = [at]
                .into_iter()
                .chain(code.backward(at))
                .find(|at| code.starts_line(*at));
            let class = line.filter(|line| code.at(*line) == "@").and_then(|line| {
                code.forward(line)
                    .take(REACH)
                    .find(|at| code.at(*at) == "class")
            });
            class.map_or(everything, |class| class..code.block_end(class))
        }
        Language::Rust if code.back(at, 2) == "!" => around(1).unwrap_or(everything),
        Language::Rust => code
            .parent(at)
            .and_then(|open| code.next_block(open))
            .unwrap_or(at..at),
        Language::Java | Language::Kotlin => code
            .next_block(at)
            .or_else(|| around(0))
            .unwrap_or(everything),
        Language::JavaScript if code.at(at + 1) == ":" => around(1).unwrap_or(everything),
        Language::JavaScript if !matches!(code.back(at, 2), "this" | "t") => {
            at..code.statement_end(at)
        }
        Language::JavaScript => around(2).unwrap_or(everything),
        Language::Dart => around(0).unwrap_or(everything),
        Language::Go => everything,
    }
}

/// Each bare `return` or `continue` that stands before an assertion, and not after one in its block.
fn early_exits<'a>(code: &'a Code, test: &'a Function) -> impl Iterator<Item = usize> {
    let last_assertion = test
        .body
        .clone()
        .rfind(|at| assertions::starts(code, *at))
        .unwrap_or(0);
    (test.body.start..last_assertion).filter(move |&at| {
        let is_bare = || {
            code.starts_line(at + 1)
                || matches!(code.at(at + 1), ";" | "}" | "@" | "None")
                || code.reads(at + 1, &["Ok", "(", "(", ")"])
        };
        let block_start = || match code.language {
            Language::Python => code
                .backward(at)
                .find(|at| code.at(*at) == ":")
                .unwrap_or(at),
            _ => code.parent(at).unwrap_or(at),
        };
        let follows_assertion = || {
            let start = block_start();
            let is_outermost = start <= test.body.start
                || code
                    .parent(start)
                    .is_some_and(|open| open < test.body.start);
            !is_outermost
                && (start..at)
                    .rev()
                    .take(REACH)
                    .any(|at| assertions::starts(code, at))
        };
        matches!(code.at(at), "return" | "continue") && is_bare() && !follows_assertion()
    })
}
