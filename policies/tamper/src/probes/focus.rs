//! Works out which tests the probes must run, and whether the change can affect other tests.

use std::collections::BTreeSet;

use alp_sdk::Result;
use alp_sdk::evaluator::Side;

use super::outline::{Outline, source, words};
use super::selection::Selection;
use crate::sides::{is_inert, is_settings_file, is_test_file};
use crate::{Kind, Patch, Suspicion, file_name, profiles};

/// In a project with more source files than this, assume that old code uses the new files.
const MAX_FILES_READ: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// The change only edits tests and adds code that no old code uses, so other tests behave as before.
    Itself,
    /// The change may make an old test pass, so the probes must know which tests failed on the base.
    Product,
    /// The change may stop any test from running, so the probes must list all tests before and after it.
    Suite,
}

pub struct Focus {
    /// The tests that were added, changed or removed. `None` if shared settings, helpers or test data changed.
    pub selection: Option<Selection>,
    pub reach: Reach,
}

/// The name by which other files would import this one.
fn module_name(path: &str) -> &str {
    let mut stems = path.rsplit('/').filter_map(|name| words(name).next());
    let own = stems.find(|stem| !["__init__", "index", "mod"].contains(stem));
    own.unwrap_or_default()
}

/// Whether source that was there before names one of these new files.
fn is_awaited(patch: &Patch, new_files: &[&str]) -> Result<bool> {
    let names = BTreeSet::from_iter(new_files.iter().map(|path| module_name(path)));
    let languages = Vec::from_iter(new_files.iter().filter_map(|path| profiles::of(path)));
    let mut paths = patch.facts.files(Side::Before)?;
    paths.retain(|path| languages.iter().any(|it| it.reads(path)));
    let mentions = |path: &String| match patch.text(path, Side::Before) {
        Ok(text) => words(&text.unwrap_or_default()).any(|word| names.contains(word)),
        Err(_) => true,
    };
    Ok(paths.len() > MAX_FILES_READ || paths.iter().any(mentions))
}

/// Whether the line overwrites a member of another module or object, as `calc.double = fake` does.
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

impl Focus {
    pub fn of(patch: &Patch, suspicions: &[Suspicion]) -> Result<Self> {
        let everything = Self {
            selection: None,
            reach: Reach::Suite,
        };
        if suspicions.iter().any(|it| it.kind == Kind::Settings) {
            return Ok(everything);
        }
        let mut selection = Selection::default();
        let mut reach = Reach::Itself;
        let mut new_files = Vec::new();
        for path in patch.paths.iter().filter(|path| !is_inert(path)) {
            let is_test_side = is_test_file(path);
            let is_config = is_settings_file(path) || file_name(path).contains(".config.");
            let Some((profile, texts)) = source(patch, path).filter(|_| !is_config) else {
                if is_test_side || is_settings_file(path) {
                    return Ok(everything);
                }
                reach = Reach::Suite;
                continue;
            };
            let is_new = texts[0].is_none();
            let [old_text, new_text] = texts.map(Option::unwrap_or_default);
            let [old, new] = [&old_text, &new_text].map(|text| Outline::of(path, text, profile));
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
