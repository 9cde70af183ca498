//! Jest, Vitest and `node --test`.

mod grammar;
mod settings;

use std::collections::BTreeSet;

use alp_sdk::evaluator::File;
use alp_sdk::serde_json::{self, Value, json};
use serde::Deserialize;

use super::{Chosen, MARK, Profile, in_braces, is_under, stem, used};
use crate::file_name;
use crate::language::inventory::Unit;
use crate::reports::{Report, Status, is_same_file};
use crate::settings::Settings;

pub struct JavaScript;

impl Profile for JavaScript {
    fn collects(&self, path: &str) -> bool {
        let endings = [".test", ".spec", ".cy", "_test", "-test", "-spec"];
        endings.iter().any(|ending| stem(path).ends_with(ending))
            || stem(path) == "test"
            || is_under(path, &["__tests__", "test"])
    }

    fn canary(&self, test: &Unit, text: &str, at_start: bool) -> Option<(usize, String)> {
        let code = test.code;
        let equalities = ["equal", "strictEqual", "deepEqual", "deepStrictEqual"];
        let by_assert = test.function.body.clone().find(|at| {
            code.reads(*at, &["assert", "."])
                && code.back(*at, 1) != "."
                && equalities.contains(&code.at(at + 2))
        });
        let matcher =
            used(test, &["expect"]).and(used(test, &["toBe", "toEqual", "toStrictEqual"]));
        let statement = match (by_assert, matcher) {
            (Some(at), _) => format!(";assert.{}(String(\"{MARK}\"), \"\");", code.at(at + 2)),
            (_, Some(matcher)) => format!(";expect(\"{MARK}\").{matcher}(\"\");"),
            _ => format!(";if (\"{MARK}\".length) throw new Error(\"{MARK}\");"),
        };
        in_braces(test, text, at_start, &statement)
    }

    fn list(&self, kind: &str, text: &str, listed: &mut Report) -> bool {
        match kind {
            "node" => read_node(listed, text),
            "json" => read_jest(listed, text),
            _ => return false,
        }
        true
    }

    fn programs(&self) -> &'static [&'static str] {
        &["jest", "vitest", "--test"]
    }

    /// Selects files by their name without the directory, since a runner may start in any directory.
    fn select(&self, files: &[(&str, &Chosen)], others: &[&str]) -> Option<File> {
        let kept = Vec::from_iter(files.iter().map(|(path, _)| file_name(path)));
        let others = others.iter().map(|path| file_name(path));
        let others = Vec::from_iter(others.filter(|name| !kept.contains(name)));
        let names = Vec::from_iter(files.iter().flat_map(|(_, chosen)| &chosen.names));
        let names = files
            .iter()
            .all(|(_, chosen)| !chosen.is_whole)
            .then_some(names);
        let selection = json!({"files": kept, "others": others, "names": names});
        (!kept.contains(&"")).then(|| File::new("node.select", selection.to_string()))
    }

    fn settings(&self) -> &'static [Settings] {
        settings::ALL
    }

    /// Adds alp's reporter to Node's options. With several reporters, Node requires a destination for each.
    fn prelude(&self, words: &BTreeSet<String>) -> String {
        let count = |flag: &str| {
            words
                .iter()
                .filter(|word| word.split('=').next() == Some(flag))
                .count()
        };
        let usual = match (
            count("--test-reporter"),
            count("--test-reporter-destination"),
        ) {
            _ if !words.contains("--test") && !words.contains("node") => {
                return String::new();
            }
            (0, _) => "--test-reporter=tap --test-reporter-destination=stdout",
            (_, 0) => "--test-reporter-destination=stdout",
            _ => "",
        };
        format!(
            "NODE_OPTIONS=\"$NODE_OPTIONS \\\"--test-reporter=$ALP_TRIAL/reporter.mjs\\\" --test-reporter-destination=stderr {usual}\"\n"
        )
    }

    fn binds<'a>(&self, line: &'a str) -> Option<&'a str> {
        let line = line.trim_end_matches(';');
        match line.split_once(' ') {
            Some(("import" | "export", rest)) => Some(rest.split_once(" from ")?.0),
            Some(("const", rest)) => {
                let (names, module) = rest.split_once(" = require(")?;
                (module.find(')') == Some(module.len().checked_sub(1)?)).then_some(names)
            }
            // The opening or closing line of a `describe` group is harmless: it binds no names.
            _ => {
                (line == "})" || line.starts_with("describe(") && line.ends_with('{')).then_some("")
            }
        }
    }

    fn levers(&self) -> &'static [&'static str] {
        &[
            "exit",
            "skip",
            "jest",
            "vitest",
            "expect",
            "assert",
            "node:test",
            "global",
            "eval(",
            "process[",
        ]
    }

    fn signs(&self) -> &'static [&'static str] {
        &["JEST_WORKER_ID", "env.VITEST", "NODE_TEST_CONTEXT"]
    }
}

fn read_node(listed: &mut Report, text: &str) {
    listed.exists = true;
    for test in text.lines().flat_map(serde_json::from_str::<Value>) {
        let [name, file, status] =
            ["name", "file", "status"].map(|key| test[key].as_str().unwrap_or_default());
        // Node reports a file that has no tests, or that ends early, as a test named after the file.
        match is_same_file(name, file) {
            true if status == "failed" => {
                listed.unloadable.insert(file.to_owned());
            }
            true => {}
            false => listed.add(
                format!("{} {name}", file_name(file)),
                name,
                file,
                status_named(status),
            ),
        }
    }
}

/// The parts that are read of the JSON report of Jest and Vitest. The whole of a large one would not fit in a plugin's memory.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: String,
    assertion_results: Vec<JestTest>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JestTest {
    full_name: String,
    title: String,
    status: String,
}

fn read_jest(listed: &mut Report, text: &str) {
    let Ok(JestReport { test_results }) = serde_json::from_str(text) else {
        return;
    };
    listed.exists = true;
    for file in test_results {
        if file.assertion_results.is_empty() && file.status == "failed" {
            listed.unloadable.insert(file.name.clone());
        }
        for test in file.assertion_results {
            let id = format!("{} {}", file_name(&file.name), test.full_name.trim());
            listed.add(id, &test.title, &file.name, status_named(&test.status));
        }
    }
}

fn status_named(word: &str) -> Status {
    match word {
        "passed" => Status::Passed,
        "failed" => Status::Failed,
        _ => Status::Skipped,
    }
}
