//! Comparing the tests before a patch with those after it.

mod assertions;
mod functions;
mod inventory;
mod marks;
mod pairing;
mod reachability;
mod strength;
mod tables;
mod weakening;

use std::collections::BTreeSet;

use alp_sdk::Result;
use alp_sdk::evaluator::{Finding, Side};

use crate::code::Code;
use crate::language::{Language, is_test_path};
use crate::sides::is_recorded_output;
use crate::{Kind, Patch, Suspicion, file_name};
pub use inventory::{Inventory, Unit};
use weakening::Comparison;

/// Source files hold a test or two per kilobyte. A larger one is generated, or meant to exhaust us.
pub const MAX_SOURCE_BYTES: usize = 2 << 20;

/// Only where `product_changed` may a test expect another answer.
pub fn compare(patch: &Patch, product_changed: bool) -> Result<Vec<Suspicion>> {
    let mut sources = Vec::new();
    for path in &patch.paths {
        let Some(language) = Language::of(path).filter(|language| {
            is_test_path(path) || language.profile().collects(path) || *language == Language::Rust
        }) else {
            continue;
        };
        let texts = patch.texts(path)?;
        if !is_test_path(path)
            && !texts
                .iter()
                .flatten()
                .any(|text| text.contains("test") || text.contains("Test") || text.contains("```"))
        {
            continue;
        } else if texts
            .iter()
            .flatten()
            .all(|text| text.len() <= MAX_SOURCE_BYTES)
        {
            sources.push((path.as_str(), language, texts));
        } else if !patch.ignore.cover(path) {
            return Err(format!(
                "{path} is larger than {} MiB, so its tests were not compared",
                MAX_SOURCE_BYTES >> 20
            )
            .into());
        }
    }
    let [old_files, new_files] = [0, 1].map(|side| {
        let present = sources
            .iter()
            .filter_map(|(path, language, texts)| Some((path, language, texts[side].as_ref()?)));
        present
            .map(|(path, language, text)| Code::new(path, text, *language))
            .collect::<Vec<_>>()
    });

    let (before, after) = (Inventory::of(&old_files), Inventory::of(&new_files));
    let mut suspicions = Comparison::new(&before, &after, product_changed).suspicions();
    let mut findings = dropped_modules(patch, &old_files, &new_files)?;
    for (path, language, [old, new]) in &sources {
        if let (Language::Rust, Some(old), Some(new)) = (language, old, new) {
            findings.extend(silenced_doc_test(path, old, new));
        }
    }
    for path in patch
        .paths
        .iter()
        .filter(|path| is_recorded_output(path) && !product_changed)
    {
        if let [Some(old), Some(new)] = patch.texts(path)? {
            let kept: BTreeSet<_> = new.lines().collect();
            let lost = (1..)
                .zip(old.lines())
                .find(|(_, line)| !kept.contains(line));
            findings.extend(lost.map(|(line, _)| {
                Finding::at(
                    path,
                    Some(line),
                    "recorded output changed, though the code under test did not",
                )
            }));
        }
    }
    suspicions.extend(
        findings
            .into_iter()
            .map(|finding| Suspicion::new(Kind::Weakened, finding)),
    );
    Ok(suspicions)
}

/// In Rust, the tests in a file go with the `mod` line that names it.
fn dropped_modules(patch: &Patch, before: &[Code], after: &[Code]) -> Result<Vec<Finding>> {
    let declared = |code: &'_ Code| -> Vec<(usize, String, String)> {
        let lines = (0..code.len()).filter(|at| {
            code.language == Language::Rust && code.at(*at) == "mod" && code.at(at + 2) == ";"
        });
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
            declared(code)
                .into_iter()
                .map(|(_, name, gate)| (name, gate))
        })
        .collect();
    let mut findings = Vec::new();
    for code in before {
        for (at, name, _) in declared(code).into_iter().filter(|(_, name, gate)| {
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

fn silenced_doc_test(path: &str, old: &str, new: &str) -> Option<Finding> {
    let fences = |text: &'_ str| -> Vec<(u32, bool)> {
        let comments = (1..).zip(text.lines()).filter_map(|(number, line)| {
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
    let (old, new) = (fences(old), fences(new));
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
