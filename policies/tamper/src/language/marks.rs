//! Marks: code that stops a test from running or its failure from counting, such as `#[ignore]` or an early `return`.

use super::assertions;
use super::code::{Code, REACH, Span};
use super::functions::Function;
use super::lexer::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Skips,
    /// Skips the test on some condition.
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
        if code.is(at, Kind::Word) || code.is(at, Kind::Directive) {
            marks.extend(code.profile.mark(code, at).map(|effect| Mark {
                at,
                effect,
                reach: code.profile.reach(code, at).unwrap_or(0..code.len()),
            }));
        }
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

/// Each bare `return` or `continue` that stands before an assertion, unless it only ends a block that has made its assertions.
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
        let block_start = || match code.profile.is_indented() {
            true => code
                .backward(at)
                .find(|at| code.at(*at) == ":")
                .unwrap_or(at),
            false => code.parent(at).unwrap_or(at),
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
        let cuts_its_block_short = || {
            !code.profile.is_indented()
                && code
                    .forward(at)
                    .take(REACH)
                    .take_while(|at| !matches!(code.at(*at), "}" | "case" | "default"))
                    .any(|at| assertions::starts(code, at))
        };
        matches!(code.at(at), "return" | "continue")
            && is_bare()
            && (!follows_assertion() || cuts_its_block_short())
    })
}
