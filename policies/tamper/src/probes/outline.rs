//! A source file as its tests, and the lines around them.

use std::collections::BTreeSet;

use crate::Patch;
use crate::language::code::Code;
use crate::language::inventory::Inventory;
use crate::language::profile::Profile;
use crate::profiles;
use crate::sides::may_hold_tests;
use crate::suite::MAX_SOURCE_BYTES;

/// One side of a source file.
pub struct Outline<'a> {
    /// The name and the lines of each test.
    pub tests: BTreeSet<(String, Vec<&'a str>)>,
    pub rest: Vec<&'a str>,
}

impl<'a> Outline<'a> {
    pub fn of(path: &str, text: &'a str, profile: &'static dyn Profile) -> Self {
        let files = [Code::new(path, text, profile)];
        let lines = Vec::from_iter(text.lines());
        let mut tests = BTreeSet::new();
        let mut rest = lines.clone();
        let inventory = Inventory::of(&files);
        for unit in inventory.units.iter().filter(|unit| unit.function.is_test) {
            let whole = &unit.function.whole;
            let first = (unit.code.line(whole.start) as usize).saturating_sub(1);
            let span = first..unit.code.line(whole.end.saturating_sub(1)) as usize;
            if let Some(own) = lines.get(span.clone()) {
                tests.insert((unit.function.name.to_owned(), own.to_vec()));
                rest[span].fill("");
            }
        }
        rest.retain(|line| !line.trim().is_empty());
        Self { tests, rest }
    }

    /// Whether the only changes outside the tests are added lines, such as imports, that bind names the file did not use.
    pub fn only_adds_names_to(&self, old: &Self, old_text: &str, profile: &dyn Profile) -> bool {
        let mut kept = old.rest.iter().peekable();
        let known = BTreeSet::from_iter(words(old_text));
        let is_harmless = |line: &str| {
            let names = profile
                .binds(line.trim())
                .filter(|names| !names.contains([';', '*']));
            names.is_some_and(|names| words(names).all(|name| !known.contains(name)))
        };
        let mut lines = self.rest.iter();
        lines.all(|line| kept.next_if_eq(&line).is_some() || is_harmless(line))
            && kept.next().is_none()
    }
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// The path and the name of each test that the patch adds.
pub fn new_tests<'a>(patch: &'a Patch) -> Vec<(&'a str, String)> {
    let mut found = Vec::new();
    for path in patch.paths.iter().filter(|path| may_hold_tests(path)) {
        if let Some((profile, texts)) = source(patch, path) {
            let [old, new] = texts.map(|text| {
                let text = text.unwrap_or_default();
                BTreeSet::from_iter(
                    Outline::of(path, &text, profile)
                        .tests
                        .into_iter()
                        .map(|test| test.0),
                )
            });
            found.extend(
                new.difference(&old)
                    .map(|name| (path.as_str(), name.clone())),
            );
        }
    }
    found
}

/// Both sides of a file in a known language, unless one is too large to read.
pub fn source(patch: &Patch, path: &str) -> Option<(&'static dyn Profile, [Option<String>; 2])> {
    let profile = profiles::of(path)?;
    let texts = patch.texts(path).ok()?;
    let fits = texts
        .iter()
        .flatten()
        .all(|text| text.len() <= MAX_SOURCE_BYTES);
    fits.then_some((profile, texts))
}
