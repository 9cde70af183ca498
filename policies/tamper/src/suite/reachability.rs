//! The places where an assertion is never reached, or its failure is thrown away.

use super::assertions::starts;
use crate::code::{Code, REACH};
use crate::language::Language;

/// If no assertion from `at` on can fail the test, where that ends.
pub fn unreachable_until(code: &Code, at: usize) -> Option<usize> {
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

/// If a condition starts at `at` and has no `else`, where the code that depends on it ends.
pub fn conditional_until(code: &Code, at: usize) -> Option<usize> {
    if code.at(at) != "if" {
        return None;
    }
    let end = match code.language {
        Language::Python => {
            (code.starts_line(at) && code.parent(at).is_none()).then(|| code.block_end(at))?
        }
        Language::Go => code
            .forward(at)
            .take(REACH)
            .find(|at| code.at(*at) == "{")
            .map(|open| code.after(open))?,
        _ => code
            .next_block(at)
            .map_or_else(|| code.statement_end(code.after(at + 1)), |block| block.end),
    };
    (!matches!(code.at(end), "else" | "elif")).then_some(end)
}
