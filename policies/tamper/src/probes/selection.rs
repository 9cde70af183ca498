//! Some of a check's tests, by file and name.

use std::collections::{BTreeMap, BTreeSet};

use alp_sdk::Result;
use alp_sdk::evaluator::{File, Side};

use super::canary::Plant;
use crate::Patch;
use crate::language::profile::Chosen;
use crate::profiles;
use crate::reports::{Report, Status, Test};

/// The most test names to select. More would not fit in a command's arguments, and would save little time.
const MAX_NAMES: usize = 500;

/// The selected tests by path. The empty path holds the tests whose file the runner does not name.
#[derive(Clone, Default)]
pub struct Selection(BTreeMap<String, Chosen>);

impl Selection {
    pub fn add(&mut self, path: &str, name: &str) {
        let chosen = self.0.entry(path.to_owned()).or_default();
        chosen.names.insert(name.to_owned());
        // A name with a placeholder expands only at run time, so select the whole file.
        chosen.is_whole |= name.contains(['%', '$', '\\']);
    }

    pub fn add_file(&mut self, path: &str) {
        self.0.entry(path.to_owned()).or_default().is_whole = true;
    }

    pub fn has(&self, path: &str, name: &str) -> bool {
        self.0.get(path).is_some_and(|it| it.names.contains(name))
    }

    /// Adds the tests that hold the planted failures. `None` if one of them has no name, or if the result is empty.
    pub fn with_plants(&self, plants: &[Plant]) -> Option<Self> {
        let mut selection = self.clone();
        for plant in plants {
            selection.add(&plant.path, plant.test.as_deref()?);
        }
        Some(selection).filter(|selection| !selection.0.is_empty())
    }

    /// Adds the tests that failed in `report`. `None` if none failed, one cannot be identified, or a file did not load.
    pub fn with_failures(&self, report: &Report, paths: &[String]) -> Option<Self> {
        let mut selection = self.clone();
        report.with(Status::Failed).next()?;
        for (_, test) in report.with(Status::Failed) {
            let files = Vec::from_iter(paths.iter().filter(|path| test.is_in(path)));
            if test.name.is_empty() || files.is_empty() && !test.file.is_empty() {
                return None;
            } else if files.is_empty() {
                selection.add("", &test.name);
            }
            for path in files {
                selection.add(path, &test.name);
            }
        }
        report.unloadable.is_empty().then_some(selection)
    }

    pub fn covers(&self, test: &Test) -> bool {
        self.0.iter().any(|(path, chosen)| {
            chosen.is_whole && test.is_in(path)
                || chosen.names.contains(&test.name) && test.is(&test.name, path)
        })
    }

    /// Whether every selected test appears in one of the reports under the name that it was selected by.
    pub fn is_listed_in(&self, reports: [&Report; 2]) -> bool {
        let tests = || reports.iter().flat_map(|report| report.tests.values());
        self.0.iter().all(|(path, chosen)| {
            let is_listed = |name: &String| tests().any(|test| test.is(name, path));
            chosen.is_whole && tests().any(|test| test.is_in(path))
                || chosen.names.iter().all(is_listed)
        })
    }

    /// The files that make a trial run only these tests. `None` if there are too many, or no runner can select some of them.
    pub fn helpers(&self, patch: &Patch, words: &BTreeSet<String>) -> Result<Option<Vec<File>>> {
        let mut paths = BTreeSet::from_iter(patch.facts.files(Side::Before)?);
        paths.extend(patch.paths.iter().cloned());
        paths.retain(|path| !self.0.contains_key(path));
        let mut helpers = Vec::new();
        let mut served = BTreeSet::new();
        for profile in profiles::ALL {
            let is_its_own = |path: &str| profile.reads(path);
            let files = self.0.iter().map(|(path, chosen)| (path.as_str(), chosen));
            let files =
                Vec::from_iter(files.filter(|(path, _)| is_its_own(path) || path.is_empty()));
            let others = paths.iter().map(String::as_str);
            let others = others.filter(|path| is_its_own(path) && profile.collects(path));
            if !files.is_empty() && profiles::is_started(profile, words) {
                let helper = profile.select(&files, &Vec::from_iter(others));
                served.extend(files.iter().map(|it| it.0).filter(|_| helper.is_some()));
                helpers.extend(helper);
            }
        }
        let count: usize = self.0.values().map(|chosen| chosen.names.len()).sum();
        Ok((served.len() == self.0.len() && count <= MAX_NAMES).then_some(helpers))
    }
}
