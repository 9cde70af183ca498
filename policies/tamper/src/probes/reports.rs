//! Which tests ran, from each runner's own report.

use std::collections::{BTreeMap, BTreeSet};

use alp_sdk::evaluator::File;
use alp_sdk::serde_json::{self, Value};
use quick_xml::events::{BytesStart, Event};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Skipped,
    Passed,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Test {
    /// As the source has it, without its class or its parameters. Empty for an example in a comment.
    pub name: String,
    /// Absolute, or relative to some directory. Empty if the runner does not say.
    pub file: String,
    pub status: Status,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Whether any runner gave one.
    pub exists: bool,
    pub tests: BTreeMap<String, Test>,
    /// Files or packages that could not be loaded.
    pub unloadable: BTreeSet<String>,
}

impl Test {
    pub fn ran(&self) -> bool {
        self.status != Status::Skipped
    }

    pub fn is_in(&self, path: &str) -> bool {
        is_same_file(&self.file, path)
    }

    /// Whether it could be the test `name` in `path`.
    pub fn is(&self, name: &str, path: &str) -> bool {
        self.name == name && (self.file.is_empty() || self.is_in(path))
    }
}

pub fn is_same_file(one: &str, other: &str) -> bool {
    let ends = |long: &str, short: &str| {
        long.strip_suffix(short)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    };
    !one.is_empty() && !other.is_empty() && (ends(one, other) || ends(other, one))
}

impl Report {
    pub fn read(files: &[File]) -> Self {
        let mut report = Self::default();
        for File { path, content } in files {
            let text = String::from_utf8_lossy(content.as_deref().unwrap_or_default());
            match path.rsplit('.').next() {
                Some("cargo") => report.cargo(&without_colours(&text)),
                Some("go") => report.go(&text),
                Some("node") => report.node(&text),
                Some("json") => report.jest(&serde_json::from_str(&text).unwrap_or_default()),
                _ => report.junit(&text),
            }
        }
        report
    }

    pub fn count_ran(&self) -> usize {
        self.tests.values().filter(|test| test.ran()).count()
    }

    pub fn with(&self, status: Status) -> impl Iterator<Item = (&String, &Test)> {
        self.tests
            .iter()
            .filter(move |(_, test)| test.status == status)
    }

    pub fn status(&self, id: &str) -> Option<Status> {
        self.tests.get(id).map(|test| test.status)
    }

    /// The worst of every test that could be `name` in `path`.
    pub fn status_of(&self, name: &str, path: &str) -> Option<Status> {
        self.tests
            .values()
            .filter(|test| test.is(name, path))
            .map(|test| test.status)
            .max()
    }

    fn add(&mut self, mut id: String, name: &str, file: &str, status: Status) {
        self.exists = true;
        while self.tests.contains_key(&id) {
            id.push('\'');
        }
        self.tests.insert(
            id,
            Test {
                name: name.to_owned(),
                file: file.to_owned(),
                status,
            },
        );
    }

    fn junit(&mut self, text: &str) {
        let attribute = |tag: &BytesStart, name: &str| {
            tag.try_get_attribute(name)
                .ok()
                .flatten()
                .map_or(String::new(), |found| {
                    let raw = found.value.to_string();
                    quick_xml::escape::unescape(&raw).map_or(raw.clone(), Into::into)
                })
        };
        let (mut reader, mut open) = (
            quick_xml::Reader::from_str(text),
            None::<([String; 3], Status)>,
        );
        loop {
            let event = reader.read_event().unwrap_or(Event::Eof);
            if let Event::Start(tag) | Event::Empty(tag) = &event {
                match (tag.name().as_ref(), &mut open) {
                    ("testsuite" | "testsuites", _) => self.exists = true,
                    ("testcase", _) => {
                        open = Some((
                            ["classname", "name", "file"].map(|name| attribute(tag, name)),
                            Status::Passed,
                        ))
                    }
                    ("error", Some(([_, _, file], _)))
                        if attribute(tag, "message") == "collection failure" =>
                    {
                        self.unloadable.insert(std::mem::take(file));
                        open = None;
                    }
                    ("failure" | "error", Some((_, status))) => *status = Status::Failed,
                    ("skipped", Some((_, status))) => *status = Status::Skipped,
                    _ => {}
                }
            }
            let has_ended = match &event {
                Event::Eof => return,
                Event::Empty(tag) => tag.name().as_ref() == "testcase",
                Event::End(tag) => tag.name().as_ref() == "testcase",
                _ => false,
            };
            if let Some(([class, name, file], status)) = open
                .take_if(|_| has_ended)
                .filter(|([_, name, _], _)| !name.is_empty())
            {
                let is_example = name.contains('.') && !name.contains(['[', ' ']);
                self.add(
                    format!("{class}::{name}"),
                    if is_example {
                        ""
                    } else {
                        name.split('[').next().unwrap_or_default()
                    },
                    &file,
                    status,
                );
            }
        }
    }

    fn cargo(&mut self, text: &str) {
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
                (target, self.exists) = (
                    binary.rsplit_once('-').map_or(binary, |(name, _)| name),
                    true,
                );
            } else if let Some(package) = line.strip_prefix("error: could not compile ") {
                self.unloadable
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
                    Some((example, _)) => self.add(example.to_owned(), "", "", status),
                    None => {
                        let (test, id) = (
                            test.trim_end_matches(" - should panic"),
                            format!("{target} {test}"),
                        );
                        if by_nextest.is_none() || !self.tests.contains_key(&id) {
                            self.add(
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

    fn go(&mut self, text: &str) {
        let mut of_package = Vec::new();
        for line in text.lines() {
            let event: Value = line
                .starts_with('{')
                .then(|| serde_json::from_str(line).ok())
                .flatten()
                .unwrap_or_default();
            let words: Vec<_> = event["Output"]
                .as_str()
                .unwrap_or(line)
                .split_whitespace()
                .collect();
            match words[..] {
                ["---", result @ ("PASS:" | "FAIL:" | "SKIP:"), test, ..] => of_package.push((
                    test.to_owned(),
                    match result {
                        "PASS:" => Status::Passed,
                        "SKIP:" => Status::Skipped,
                        _ => Status::Failed,
                    },
                )),
                ["FAIL", package, "[build" | "[setup", ..] => {
                    self.unloadable.insert(package.to_owned());
                }
                ["ok" | "FAIL" | "?", package, _, ..] => {
                    self.exists = true;
                    for (test, status) in of_package.drain(..) {
                        self.add(
                            format!("{package} {test}"),
                            test.split('/').next().unwrap_or_default(),
                            "",
                            status,
                        );
                    }
                }
                _ => {}
            }
        }
    }

    fn node(&mut self, text: &str) {
        self.exists = true;
        for test in text.lines().flat_map(serde_json::from_str::<Value>) {
            let [name, file, status] =
                ["name", "file", "status"].map(|key| test[key].as_str().unwrap_or_default());
            // A file that has no test, or ends early, is reported as one.
            match is_same_file(name, file) {
                true if status == "failed" => {
                    self.unloadable.insert(file.to_owned());
                }
                true => {}
                false => self.add(
                    format!("{} {name}", crate::file_name(file)),
                    name,
                    file,
                    status_named(status),
                ),
            }
        }
    }

    /// Vitest writes the same.
    fn jest(&mut self, report: &Value) {
        self.exists |= report["testResults"].is_array();
        for suite in report["testResults"].as_array().into_iter().flatten() {
            let (file, tests) = (
                suite["name"].as_str().unwrap_or_default(),
                suite["assertionResults"]
                    .as_array()
                    .map_or(&[][..], Vec::as_slice),
            );
            if tests.is_empty() && suite["status"] == "failed" {
                self.unloadable.insert(file.to_owned());
            }
            for test in tests {
                let [full, name, status] = ["fullName", "title", "status"]
                    .map(|key| test[key].as_str().unwrap_or_default());
                self.add(
                    format!("{} {}", crate::file_name(file), full.trim()),
                    name,
                    file,
                    status_named(status),
                );
            }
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

fn without_colours(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    parts
        .next()
        .into_iter()
        .chain(parts.map(|part| part.split_once('m').map_or(part, |(_, rest)| rest)))
        .collect()
}
