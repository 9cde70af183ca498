//! The places where an assertion may not be reached, or its failure is thrown away.

use super::assertions::starts;
use super::code::{Code, REACH};

/// If a `try` that swallows failed assertions starts at `at`, where its block ends.
pub fn unreachable_until(code: &Code, at: usize) -> Option<usize> {
    if code.at(at) != "try" {
        return None;
    }
    let block = |at| match code.profile.is_indented() {
        true => Some(code.block_end(at)),
        false => code.next_block(at).map(|block| block.end),
    };
    let end = block(at)?;
    let handler = end..block(end).filter(|_| matches!(code.at(end), "except" | "catch"))?;
    let mut ahead = code.forward(end).take(REACH);
    let header = end..ahead.find(|at| matches!(code.at(*at), ":" | "{"))?;
    let reacts = handler.take(REACH).any(|at| {
        starts(code, at)
            || matches!(
                code.at(at),
                "raise" | "throw" | "rethrow" | "done" | "reject"
            )
    });
    (code.profile.catches_failures(code, &header) && !reacts).then_some(end)
}

/// If a condition starts at `at` and has no `else`, where the code that depends on it ends.
pub fn conditional_until(code: &Code, at: usize) -> Option<usize> {
    if code.at(at) != "if" {
        return None;
    }
    let end = if code.profile.is_indented() {
        (code.starts_line(at) && code.parent(at).is_none()).then(|| code.block_end(at))?
    } else if code.at(at + 1) == "(" {
        code.next_block(at)
            .map_or_else(|| code.statement_end(code.after(at + 1)), |block| block.end)
    } else {
        // Without parentheses there must be braces, and a `;` may come before them.
        let mut ahead = code.forward(at).take(REACH);
        code.after(ahead.find(|at| matches!(code.at(*at), "{" | "}"))?)
    };
    (!matches!(code.at(end), "else" | "elif")).then_some(end)
}
