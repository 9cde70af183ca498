//! Which tests ran, from each runner's own report.

use std::collections::{BTreeMap, BTreeSet};

use quick_xml::events::{BytesStart, Event};

/// Ordered so that the maximum of several is `Failed` if any failed, and `Skipped` only if all were skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Skipped,
    Passed,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Test {
    /// The name as in the source, without class or parameters. Empty for a documentation test.
    pub name: String,
    /// Absolute, or relative to some directory. Empty if the runner does not say.
    pub file: String,
    pub status: Status,
    /// Whether `name` starts with the names of the test's groups, as jest-junit writes it.
    pub is_prefixed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Whether any runner wrote a report.
    pub exists: bool,
    pub tests: BTreeMap<String, Test>,
    /// Files or packages that could not be loaded.
    pub unloadable: BTreeSet<String>,
    /// How often each id came again, as it does when a loop gives all its tests one name.
    repeats: BTreeMap<String, usize>,
}

/// How many of a report's tests have each name, file and status. It saves reading the whole report for each of many tests.
pub struct ByName<'a>(BTreeMap<&'a str, BTreeMap<(&'a str, Status), usize>>);

impl ByName<'_> {
    fn like(&self, test: &Test) -> impl Iterator<Item = (&(&str, Status), &usize)> {
        self.0.get(&*test.name).into_iter().flatten()
    }

    /// How many tests of this name ran, in any file.
    pub fn count_ran(&self, test: &Test) -> usize {
        let ran = self
            .like(test)
            .filter(|((_, status), _)| *status != Status::Skipped);
        ran.map(|(_, count)| count).sum()
    }

    /// Whether a test of this name was skipped, in any file.
    pub fn has_skipped(&self, test: &Test) -> bool {
        self.like(test)
            .any(|((_, status), _)| *status == Status::Skipped)
    }

    /// The highest status among the tests of this name in the same file.
    pub fn status(&self, test: &Test) -> Option<Status> {
        let same = self
            .like(test)
            .filter(|((file, _), _)| file.is_empty() || test.is_in(file));
        same.map(|((_, status), _)| *status).max()
    }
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
        self.is_called(name) && (self.file.is_empty() || self.is_in(path))
    }

    pub fn is_called(&self, name: &str) -> bool {
        let before = self.name.strip_suffix(name);
        before.is_some_and(|before| before.is_empty() || self.is_prefixed && before.ends_with(' '))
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
    pub fn count_ran(&self) -> usize {
        self.tests.values().filter(|test| test.ran()).count()
    }

    pub fn with(&self, status: Status) -> impl Iterator<Item = (&String, &Test)> {
        self.tests
            .iter()
            .filter(move |(_, test)| test.status == status)
    }

    pub fn by_name(&self) -> ByName<'_> {
        let mut names = BTreeMap::<_, BTreeMap<_, _>>::new();
        for test in self.tests.values() {
            let alike = names.entry(&*test.name).or_default();
            *alike.entry((&*test.file, test.status)).or_default() += 1;
        }
        ByName(names)
    }

    pub fn status(&self, id: &str) -> Option<Status> {
        self.tests.get(id).map(|test| test.status)
    }

    /// The highest status among the tests that could be `name` in `path`.
    pub fn status_of(&self, name: &str, path: &str) -> Option<Status> {
        self.tests
            .values()
            .filter(|test| test.is(name, path))
            .map(|test| test.status)
            .max()
    }

    pub fn add(&mut self, mut id: String, name: &str, file: &str, status: Status) {
        self.exists = true;
        // Only jest-junit gives a test's class and its name the same text.
        let is_prefixed = id
            .split_once("::")
            .is_some_and(|(class, name)| class == name);
        while self.tests.contains_key(&id) {
            let repeats = self.repeats.entry(id.clone()).or_default();
            *repeats += 1;
            id += &format!(" #{}", *repeats + 1);
        }
        self.tests.insert(
            id,
            Test {
                name: name.to_owned(),
                file: file.to_owned(),
                status,
                is_prefixed,
            },
        );
    }

    pub fn junit(&mut self, text: &str) {
        let attribute = |tag: &BytesStart, name: &str| {
            tag.try_get_attribute(name)
                .ok()
                .flatten()
                .map_or(String::new(), |found| {
                    let raw = found.value.to_string();
                    quick_xml::escape::unescape(&raw).map_or(raw.clone(), Into::into)
                })
        };
        let mut reader = quick_xml::Reader::from_str(text);
        let mut open = None::<([String; 3], Status)>;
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
                self.add(
                    format!("{class}::{name}"),
                    name_in_source(&name),
                    &file,
                    status,
                );
            }
        }
    }
}

/// A reported test name without the parameters that pytest puts in `[]`, and JUnit 5 in `()`.
fn name_in_source(reported: &str) -> &str {
    let name = reported.split('[').next().unwrap_or_default();
    match name.split_once('(') {
        Some((method, rest)) if rest.ends_with(')') && !method.contains(' ') => method,
        _ if name.contains('.') && !reported.contains(['[', ' ']) => "",
        _ => name,
    }
}
