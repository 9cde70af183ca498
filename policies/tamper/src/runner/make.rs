//! The part of a Makefile or justfile that some targets depend on.

use std::collections::{BTreeMap, BTreeSet};

use crate::lines::{Line, significant};

/// Special targets and variables that change how every recipe runs.
const GLOBAL: &[&str] = &[
    ".IGNORE",
    ".ONESHELL",
    ".SHELLFLAGS",
    ".DEFAULT_GOAL",
    "SHELL",
    "MAKEFLAGS",
    "PATH",
];

#[derive(Default)]
pub struct Makefile<'a> {
    /// By target: the line that names it, then its recipe.
    rules: BTreeMap<&'a str, Vec<Line<'a>>>,
    variables: BTreeMap<&'a str, Vec<Line<'a>>>,
    first_target: Option<&'a str>,
}

#[derive(Default)]
pub struct Reached<'a> {
    pub rules: Vec<Line<'a>>,
    pub variables: Vec<Line<'a>>,
}

impl<'a> Makefile<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut makefile = Self::default();
        let mut names = Vec::new();
        let mut is_rule = false;
        let mut is_continued = false;
        for line in significant(text) {
            if !is_continued
                && !line.text.starts_with([' ', '\t'])
                && let Some(at) = line.text.find([':', '='])
            {
                is_rule = !line.text[at..].trim_start_matches(':').starts_with('=');
                let words = line.text[..at]
                    .split([' ', '\t', '+', '?', '@'])
                    .filter(|word| !matches!(*word, "" | "export" | "override"));
                names = words.take(16).collect();
                let goal = names
                    .first()
                    .filter(|name| is_rule && !name.starts_with('.') && !name.contains('%'));
                makefile.first_target = makefile.first_target.or(goal.copied());
            }
            is_continued = line.text.ends_with('\\');
            let table = if is_rule {
                &mut makefile.rules
            } else {
                &mut makefile.variables
            };
            names
                .iter()
                .for_each(|name| table.entry(name).or_default().push(line));
        }
        makefile
    }

    /// The rules and variables that `goals` use, or the first target's if there is no goal. Follows only the prerequisites whose
    /// names sound like checks.
    pub fn reach(&self, goals: &[&str]) -> Reached<'a> {
        let mut pending: Vec<&str> = goals
            .iter()
            .copied()
            .chain(self.first_target.filter(|_| goals.is_empty()))
            .chain(GLOBAL.iter().copied())
            .collect();
        pending.extend(
            self.variables
                .keys()
                .filter(|name| name.starts_with("PYTEST") || name.ends_with("GOFLAGS")),
        );
        pending.reverse();
        let mut reached = Reached::default();
        let mut seen = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if !seen.insert(name) {
                continue;
            }
            for (table, found) in [
                (&self.rules, &mut reached.rules),
                (&self.variables, &mut reached.variables),
            ] {
                for line in table.get(name).into_iter().flatten() {
                    found.push(*line);
                    let references = line.text.split(['$', '{']).skip(1);
                    pending.extend(references.filter_map(|rest| {
                        rest.trim_start_matches(['(', ' '])
                            .split([')', '}', ':', ' '])
                            .next()
                    }));
                    if !line.text.starts_with([' ', '\t']) || line.text.contains("MAKE") {
                        pending.extend(
                            line.text
                                .split([' ', '\t', ':'])
                                .filter(|word| super::sounds_like_check(word)),
                        );
                    }
                }
            }
        }
        reached
    }
}
