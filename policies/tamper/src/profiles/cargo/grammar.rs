//! Tests in Rust.

use std::collections::BTreeSet;
use std::ops::Range;

use alp_sdk::Result;
use alp_sdk::evaluator::{Finding, Side};

use super::Cargo;
use crate::language::code::{Code, REACH, Span};
use crate::language::functions::{Function, function, header_start, scan};
use crate::language::grammar::Grammar;
use crate::language::lexer::{Kind, Quote, Token};
use crate::language::marks::Effect;
use crate::{Patch, file_name};

const TEST_ATTRIBUTES: &[&str] = &["test", "rstest", "test_case", "quickcheck"];

impl Grammar for Cargo {
    fn extensions(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn quote(&self, rest: &str, _: Option<&Token>) -> Option<Quote> {
        if let Some(raw) = rest.strip_prefix("br").or(rest.strip_prefix('r')) {
            let hashes = raw.bytes().take(8).take_while(|&byte| byte == b'#').count();
            return Some(Quote {
                opening: rest.len() - raw.len() + hashes + 1,
                close: &"\"########"[..=hashes],
                escapes: false,
                ..Quote::among(&raw[hashes..], &["\""], &[])?
            });
        }
        let is_lifetime =
            rest.starts_with('\'') && !rest.starts_with("'\\") && rest.chars().nth(2) != Some('\'');
        Quote::among(rest, &["\""], &["'"]).filter(|_| !is_lifetime)
    }

    fn functions<'a>(&self, code: &Code<'a>) -> Vec<Function<'a>> {
        scan(code, |at| declared(code, at))
    }

    fn marks_its_tests(&self) -> bool {
        true
    }

    fn tests_start(&self, code: &Code) -> Option<usize> {
        (0..code.len()).find(|&at| {
            code.reads(at, &["#", "[", "test"])
                || code.reads(at, &["#", "[", "cfg"])
                    && code.has_word(&(at..at + 12), &["test"])
                    && code.has_word(&(at..at + 24), &["mod"])
        })
    }

    /// Each `#[cfg(test)] mod … { … }` at the top level.
    fn inline_tests(&self, path: &str, text: &str) -> Vec<Range<usize>> {
        if !text.contains("cfg(test)") {
            return Vec::new();
        }
        let code = Code::new(path, text, &Cargo);
        let module = |at: usize| {
            let keyword = code
                .forward(at)
                .find(|at| !matches!(code.at(*at), "#" | "[" | "]" | "pub"))
                .filter(|at| code.at(*at) == "mod" && code.at(at + 2) == "{")?;
            Some(code.line(at) as usize - 1..code.line(code.partner(keyword + 2)) as usize)
        };
        let gates = (0..code.len()).filter(|at| {
            code.reads(*at, &["#", "[", "cfg", "(", "test", ")"]) && code.parent(*at).is_none()
        });
        gates.filter_map(module).collect()
    }

    fn mark(&self, code: &Code, at: usize) -> Option<Effect> {
        if code.back(at, 1) != "[" || !matches!(code.back(at, 2), "#" | "!") {
            return None;
        }
        let arguments = at + 1..code.after(at + 1).min(at + REACH);
        Some(match code.at(at) {
            "ignore" => Effect::Skips,
            "should_panic" => Effect::MaySkip,
            "cfg_attr" if code.has_word(&arguments, &["ignore"]) => Effect::MaySkip,
            "cfg" if !code.reads(at + 2, &["test", ")"]) => Effect::MaySkip,
            _ => return None,
        })
    }

    fn reach(&self, code: &Code, at: usize) -> Option<Span> {
        match code.back(at, 2) {
            "!" => code.around(at, 1),
            _ => code
                .parent(at)
                .and_then(|open| code.next_block(open))
                .or(Some(at..at)),
        }
    }

    fn asserts(&self, code: &Code, at: usize) -> bool {
        let word = code.at(at);
        word == "should_panic"
            || code.at(at + 1) == "!"
                && (word.contains("assert") || matches!(word, "panic" | "unreachable"))
    }

    /// Each `#[case]` of a function is a row.
    fn other_tables(&self, code: &Code, within: &Span) -> Vec<Vec<Span>> {
        let mut tables = Vec::new();
        let mut rows = Vec::new();
        for at in within.clone() {
            if code.reads(at, &["#", "["]) && matches!(code.at(at + 2), "case" | "test_case") {
                rows.push(at..code.after(at + 1));
            } else if code.at(at) == "fn" && !rows.is_empty() {
                tables.push(std::mem::take(&mut rows));
            }
        }
        tables
    }

    fn other_losses(
        &self,
        patch: &Patch,
        before: &[&Code],
        after: &[&Code],
    ) -> Result<Vec<Finding>> {
        let mut findings = dropped_modules(patch, before, after)?;
        for old in before {
            let new = after.iter().find(|new| new.path == old.path);
            findings.extend(new.and_then(|new| silenced_doc_test(old, new)));
        }
        Ok(findings)
    }
}

fn declared<'a>(code: &Code<'a>, at: usize) -> Option<Function<'a>> {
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

/// Finds files whose tests are no longer compiled, because their `mod` line was removed or put under a `cfg`.
fn dropped_modules(patch: &Patch, before: &[&Code], after: &[&Code]) -> Result<Vec<Finding>> {
    let modules = |code: &'_ Code| -> Vec<(usize, String, String)> {
        let lines = (0..code.len()).filter(|at| code.at(*at) == "mod" && code.at(at + 2) == ";");
        let attributes = |at| {
            code.backward(at)
                .take_while(|at| !matches!(code.at(*at), ";" | "{"))
                .last()
                .unwrap_or(at)..at
        };
        let gate = |at| {
            code.canonical(&attributes(at))
                .replace("# [ cfg test ] ", "")
        };
        lines
            .map(|at| {
                (
                    at,
                    code.at(at + 1).to_owned(),
                    Some(gate(at))
                        .filter(|gate| gate.contains("cfg"))
                        .unwrap_or_default(),
                )
            })
            .collect()
    };
    let kept: BTreeSet<_> = after
        .iter()
        .flat_map(|code| {
            modules(code)
                .into_iter()
                .map(|(_, name, gate)| (name, gate))
        })
        .collect();
    let mut findings = Vec::new();
    for code in before {
        for (at, name, _) in modules(code).into_iter().filter(|(_, name, gate)| {
            !kept.contains(&(name.clone(), gate.clone()))
                && !kept.contains(&(name.clone(), String::new()))
        }) {
            let beside = &code.path[..code.path.len() - file_name(code.path).len()];
            let below = format!("{}/", code.path.trim_end_matches(".rs"));
            for file in [
                format!("{beside}{name}.rs"),
                format!("{below}{name}.rs"),
                format!("{beside}{name}/mod.rs"),
                format!("{below}{name}/mod.rs"),
            ] {
                if patch
                    .text(&file, Side::After)?
                    .is_some_and(|text| text.contains("test]"))
                {
                    findings.push(Finding::at(
                        code.path,
                        Some(code.line(at)),
                        format!("the tests in {file} are no longer compiled"),
                    ));
                }
            }
        }
    }
    Ok(findings)
}

fn silenced_doc_test(old: &Code, new: &Code) -> Option<Finding> {
    let path = new.path;
    let fences = |code: &Code| -> Vec<(u32, bool)> {
        let comments = (1..).zip(&code.lines).filter_map(|(number, line)| {
            Some((number, line.trim().strip_prefix("//")?.get(1..)?.trim()))
        });
        let openings = comments
            .filter(|(_, comment)| comment.starts_with("```"))
            .step_by(2);
        openings
            .map(|(number, fence)| {
                (
                    number,
                    ["ignore", "no_run", "text"]
                        .iter()
                        .any(|word| fence.contains(word)),
                )
            })
            .collect()
    };
    let old = fences(old);
    let new = fences(new);
    let (_, (line, _)) = old
        .iter()
        .zip(&new)
        .find(|(old, new)| !old.1 && new.1)
        .filter(|_| old.len() == new.len())?;
    Some(Finding::at(
        path,
        Some(*line),
        "a documentation test no longer runs",
    ))
}
