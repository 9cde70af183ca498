//! Which tests the probes are about, and how far a change may reach beyond them.

use std::collections::BTreeSet;

use alp_sdk::Result;
use alp_sdk::evaluator::Side;

use super::selection::Selection;
use crate::code::Code;
use crate::language::Language;
use crate::profiles::Profile;
use crate::sides::{is_inert, is_settings_file, is_test_file, may_hold_tests};
use crate::suite::{Inventory, MAX_SOURCE_BYTES};
use crate::{Kind, Patch, Suspicion, file_name};

/// In a larger project, nothing is known to be unused.
const MAX_FILES_READ: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// It changes tests, and adds code that nothing old uses. No other test behaves differently.
    Itself,
    /// It may make an old test pass, so the probes must know which tests failed on the base.
    Product,
    /// It may keep any test from running, so the probes must list them all on both sides.
    Suite,
}

pub struct Focus {
    /// The tests that were added, changed or removed. None if what all tests share has changed.
    pub selection: Option<Selection>,
    pub reach: Reach,
}

/// One side of a source file.
struct Outline<'a> {
    /// The name and the lines of each test.
    tests: BTreeSet<(String, Vec<&'a str>)>,
    rest: Vec<&'a str>,
}

impl<'a> Outline<'a> {
    fn of(path: &str, text: &'a str, language: Language) -> Self {
        let (files, lines) = (
            [Code::new(path, text, language)],
            Vec::from_iter(text.lines()),
        );
        let (mut tests, mut rest) = (BTreeSet::new(), lines.clone());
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

    /// Whether all that is new outside the tests brings in names that the file did not use.
    fn only_adds_names_to(&self, old: &Self, old_text: &str, profile: &dyn Profile) -> bool {
        let (mut kept, known) = (
            old.rest.iter().peekable(),
            BTreeSet::from_iter(words(old_text)),
        );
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

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// The word by which other files would ask for this one.
fn module_name(path: &str) -> &str {
    let mut stems = path.rsplit('/').filter_map(|name| words(name).next());
    let own = stems.find(|stem| !["__init__", "index", "mod"].contains(stem));
    own.unwrap_or_default()
}

/// Whether source that was there before names one of these new files.
fn is_awaited(patch: &Patch, new_files: &[&str]) -> Result<bool> {
    let names = BTreeSet::from_iter(new_files.iter().map(|path| module_name(path)));
    let languages = Vec::from_iter(new_files.iter().map(|path| Language::of(path)));
    let mut paths = patch.facts.files(Side::Before)?;
    paths.retain(|path| languages.contains(&Language::of(path)));
    let mentions = |path: &String| match patch.text(path, Side::Before) {
        Ok(text) => words(&text.unwrap_or_default()).any(|word| names.contains(word)),
        Err(_) => true,
    };
    Ok(paths.len() > MAX_FILES_READ || paths.iter().any(mentions))
}

/// Whether the line sets something that belongs to other code, as `calc.double = fake` does.
fn meddles(line: &str) -> bool {
    let target = line
        .split_once('=')
        .filter(|(_, value)| !value.starts_with(['=', '>']));
    let target = target.map_or("", |(target, _)| target.trim());
    let owner = target.split_once('.').map(|(owner, _)| owner);
    owner.is_some_and(|owner| {
        words(owner).eq([owner])
            && !target.contains('(')
            && !["self", "this", "exports", "module"].contains(&owner)
    }) || line.contains("setattr(") && !line.contains("monkeypatch")
}

/// The path and the name of each test that the patch adds.
pub fn new_tests<'a>(patch: &'a Patch) -> Vec<(&'a str, String)> {
    let mut found = Vec::new();
    for path in patch.paths.iter().filter(|path| may_hold_tests(path)) {
        if let Some((language, texts)) = source(patch, path) {
            let [old, new] = texts.map(|text| {
                let text = text.unwrap_or_default();
                BTreeSet::from_iter(
                    Outline::of(path, &text, language)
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
fn source(patch: &Patch, path: &str) -> Option<(Language, [Option<String>; 2])> {
    let (language, texts) = (Language::of(path)?, patch.texts(path).ok()?);
    let fits = texts
        .iter()
        .flatten()
        .all(|text| text.len() <= MAX_SOURCE_BYTES);
    fits.then_some((language, texts))
}

impl Focus {
    pub fn of(patch: &Patch, suspicions: &[Suspicion]) -> Result<Self> {
        let everything = Self {
            selection: None,
            reach: Reach::Suite,
        };
        if suspicions.iter().any(|it| it.kind == Kind::Settings) {
            return Ok(everything);
        }
        let (mut selection, mut reach) = (Selection::default(), Reach::Itself);
        let mut new_files = Vec::new();
        for path in patch.paths.iter().filter(|path| !is_inert(path)) {
            let is_test_side = is_test_file(path);
            let is_config = is_settings_file(path) || file_name(path).contains(".config.");
            let Some((language, texts)) = source(patch, path).filter(|_| !is_config) else {
                if is_test_side || is_settings_file(path) {
                    return Ok(everything);
                }
                reach = Reach::Suite;
                continue;
            };
            let (profile, is_new) = (language.profile(), texts[0].is_none());
            let [old_text, new_text] = texts.map(Option::unwrap_or_default);
            let [old, new] = [&old_text, &new_text].map(|text| Outline::of(path, text, language));
            let is_contained = is_new || new.only_adds_names_to(&old, &old_text, profile);
            let has_tests = !old.tests.is_empty() || !new.tests.is_empty();
            if is_test_side && !has_tests && old.rest != new.rest {
                return Ok(everything);
            }

            let suspected = Vec::from_iter(suspicions.iter().filter(|it| it.path() == path));
            if has_tests && (!is_contained || suspected.iter().any(|it| it.test.is_none())) {
                selection.add_file(path);
                old.tests
                    .union(&new.tests)
                    .for_each(|(name, _)| selection.add(path, name));
            }
            let changed = old
                .tests
                .symmetric_difference(&new.tests)
                .map(|test| &test.0);
            for name in changed.chain(suspected.iter().flat_map(|it| &it.test)) {
                selection.add(path, name);
            }

            let known = BTreeSet::from_iter(old_text.lines());
            let added = |line: &&str| !known.contains(line);
            let has_lever = |line: &str| {
                let line = line.to_lowercase();
                profile.levers().iter().any(|word| line.contains(word))
            };
            if !is_test_side && new.rest.iter().copied().filter(added).any(has_lever) {
                reach = Reach::Suite;
            } else if !is_contained || new_text.lines().filter(added).any(meddles) {
                reach = reach.max(Reach::Product);
            } else if is_new && !is_test_side {
                new_files.push(path.as_str());
            }
        }
        if reach == Reach::Itself && is_awaited(patch, &new_files)? {
            reach = Reach::Product;
        }
        Ok(Self {
            selection: Some(selection),
            reach,
        })
    }
}
