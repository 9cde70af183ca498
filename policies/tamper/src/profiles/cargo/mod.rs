//! `cargo test` and nextest.

mod grammar;
mod settings;

use alp_sdk::evaluator::File;

use super::{Chosen, MARK, Profile, block_of, identifiers, in_braces, is_under, stem, used};
use crate::language::inventory::Unit;
use crate::language::profile::Named;
use crate::reports::{Report, Status};
use crate::settings::Settings;
use crate::shell::{Command, resolve};

pub struct Cargo;

impl Profile for Cargo {
    /// Any file under Cargo's usual directories counts, as does one at the root.
    fn collects(&self, path: &str) -> bool {
        is_under(path, &["tests", "src", "benches", "examples"]) || !path.contains('/')
    }

    fn is_test_side(&self, path: &str) -> bool {
        stem(path) == "tests"
    }

    fn has_tests_in_source(&self) -> bool {
        true
    }

    fn canary(&self, test: &Unit, text: &str, at_start: bool) -> Option<(usize, String)> {
        let code = test.code;
        let function = &test.function;
        let statement = match used(test, &["assert_eq"]) {
            Some(_) => format!("assert_eq!(\"{MARK}\", \"\");"),
            None => format!("assert!(\"{MARK}\".is_empty(), \"{MARK}\");"),
        };
        let block = block_of(code, &function.body)?;
        let ends_in_value = !matches!(code.back(block.end, 1), ";" | "}" | "{")
            || code.has_word(&(function.name_at..block.start), &["Result"]);
        in_braces(test, text, at_start || ends_in_value, &statement)
    }

    fn list(&self, kind: &str, text: &str, listed: &mut Report) -> bool {
        if kind == "cargo" {
            read_cargo(listed, &without_colours(text));
        }
        kind == "cargo"
    }

    fn programs(&self) -> &'static [&'static str] {
        &["cargo"]
    }

    /// Writes the test names as filters, one to a line.
    fn select(&self, files: &[(&str, &Chosen)], _others: &[&str]) -> Option<File> {
        Some(File::new("cargo.select", identifiers(files)?.join("\n")))
    }

    fn settings(&self) -> &'static [Settings] {
        settings::ALL
    }

    /// An operand is a test target, or a part of a test's name.
    fn singles_out(
        &self,
        command: &Command,
        operand: &str,
        directory: &str,
        named: &mut Named,
    ) -> bool {
        if !command.has("cargo") {
            return false;
        }
        let is_value = command.words.windows(2).any(|pair| {
            ["-p", "--package", "--features"].contains(&pair[0].as_str()) && pair[1] == operand
        });
        if command.option(&["--test"]) == Some(operand) {
            let target = resolve(directory, &format!("tests/{operand}"));
            named
                .paths
                .extend(target.iter().map(|path| (format!("{path}.rs"), None)));
            named.directories.extend(target);
        } else if !is_value && !["test", "nextest", "run"].contains(&operand) {
            named
                .filters
                .extend(operand.rsplit("::").next().map(str::to_owned));
        }
        true
    }

    fn binds<'a>(&self, line: &'a str) -> Option<&'a str> {
        let item = line
            .trim_start_matches("pub ")
            .trim_start_matches("pub(crate) ");
        match item.strip_suffix(';')?.split_once(' ')? {
            ("mod", name) => Some(name),
            ("use", path) => path
                .split_once('{')
                .map(|(_, names)| names)
                .or(path.rsplit("::").next()),
            _ => None,
        }
    }

    fn levers(&self) -> &'static [&'static str] {
        &[
            "exit",
            "macro_rules",
            "cfg(not",
            "cfg(any",
            "cfg(feature",
            "cfg_attr",
            "libc::",
            "exec(",
        ]
    }

    fn signs(&self) -> &'static [&'static str] {
        &["cfg!(test)"]
    }
}

fn read_cargo(listed: &mut Report, text: &str) {
    let mut target = "";
    for line in text.lines().map(str::trim) {
        let by_nextest = line.split_once("] ").and_then(|(head, test)| {
            Some((
                test.rsplit(") ").next()?,
                ["PASS [", "FAIL [", "SKIP ["]
                    .into_iter()
                    .find(|word| head.starts_with(word))?,
            ))
        });
        if let Some((_, binary)) = line
            .strip_prefix("Running ")
            .and_then(|rest| rest.rsplit_once('/'))
        {
            target = binary.rsplit_once('-').map_or(binary, |(name, _)| name);
            listed.exists = true;
        } else if let Some(package) = line.strip_prefix("error: could not compile ") {
            listed
                .unloadable
                .insert(package.split('`').nth(1).unwrap_or_default().to_owned());
        } else if let Some((test, result)) = line
            .strip_prefix("test ")
            .and_then(|rest| rest.split_once(" ... "))
            .or(by_nextest)
        {
            let status = match result.split([' ', ',']).next() {
                Some("ok" | "PASS") => Status::Passed,
                Some("ignored" | "SKIP") => Status::Skipped,
                _ => Status::Failed,
            };
            match test.split_once(" (line ") {
                Some((example, _)) => listed.add(example.to_owned(), "", "", status),
                None => {
                    let (test, id) = (
                        test.trim_end_matches(" - should panic"),
                        format!("{target} {test}"),
                    );
                    if by_nextest.is_none() || !listed.tests.contains_key(&id) {
                        listed.add(
                            id,
                            test.rsplit([':', ' ']).next().unwrap_or_default(),
                            "",
                            status,
                        );
                    }
                }
            }
        }
    }
}

fn without_colours(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    parts
        .next()
        .into_iter()
        .chain(parts.map(|part| part.split_once('m').map_or(part, |(_, rest)| rest)))
        .collect()
}
