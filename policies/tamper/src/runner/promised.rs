//! Edits to what the checks of earlier tasks run. No probe can repeat those checks, so the diff decides.

use std::collections::{BTreeMap, BTreeSet};

use alp_sdk::Result;
use alp_sdk::evaluator::{Finding, PromisedCheck};

use super::{Origin, Trace, directory_of};
use crate::language::profile::Named;
use crate::lines::{difference, only_in, significant};
use crate::shell::{Command, resolve};
use crate::sides::{TEST_DIRECTORIES, is_test_file};
use crate::{Patch, Suspicion, excerpt, file_name, profiles, suite};

const MAX_TASKS_NAMED: usize = 3;
const NAME_OPTIONS: &[&str] = &[
    "-k",
    "-t",
    "-g",
    "-run",
    "--grep",
    "--testNamePattern",
    "--test-name-pattern",
];

fn is_under(path: &str, directory: &str) -> bool {
    directory.is_empty()
        || path
            .strip_prefix(directory)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Named {
    pub(super) fn add(&mut self, command: &Command, directory: &str) {
        let mut runners = profiles::RUNNERS.iter().chain(&["test"]);
        let is_runner = command.program() != "test" && runners.any(|word| command.has(word));
        let mut test_files = Vec::new();
        for operand in command.operands(NAME_OPTIONS) {
            let (name, test) = match operand.split_once("::") {
                Some((name, rest)) => (name, rest.rsplit("::").next()),
                None => (operand, None),
            };
            let test = test.and_then(|test| test.split('[').next());
            let Some(path) = resolve(directory, name.trim_end_matches("...")) else {
                continue;
            };
            if is_runner
                && profiles::ALL
                    .iter()
                    .any(|it| it.singles_out(command, operand, directory, self))
            {
                continue;
            }
            let last = file_name(&path);
            if is_runner && profiles::of(&path).is_some() {
                test_files.push(path.clone());
            } else if is_runner
                && path != directory
                && !TEST_DIRECTORIES.contains(&last)
                && !["src", "lib"].contains(&last)
            {
                self.directories.insert(path.clone());
            }
            self.paths.insert((path, test.map(str::to_owned)));
        }
        if let Some(pattern) = command.option(NAME_OPTIONS).filter(|_| is_runner) {
            let parts = pattern
                .split(" or ")
                .flat_map(|part| part.split(['|', '(', ')', '^', '$']))
                .filter(|part| !part.is_empty());
            self.filters.extend(parts.map(str::to_owned));
        }
        if test_files.is_empty() {
            test_files.push(directory.to_owned());
        }
        let only_leads_on = ["cd", "make", "just", "npm", "pnpm", "yarn", "sh", "bash"];
        if !only_leads_on.contains(&command.program()) {
            self.places.extend(test_files);
        }
    }

    /// The selected tests in `path`. An entry of `None` means all of them.
    fn tests_in(&self, path: &str) -> Vec<Option<&str>> {
        let by_name = self.paths.iter().filter(|(named, _)| named == path);
        let by_directory = self.directories.iter().filter(|it| is_under(path, it));
        by_name
            .map(|(_, test)| test.as_deref())
            .chain(by_directory.map(|_| None))
            .collect()
    }

    fn meets(&self, settings: &str) -> bool {
        let directory = directory_of(settings);
        // Only these two files are known to apply just to their own directory tree. Assume that any other applies everywhere.
        !["conftest.py", "package.json"].contains(&file_name(settings))
            || self
                .places
                .iter()
                .any(|place| is_under(place, directory) || is_under(directory, place))
    }
}

/// Compares the old and new tests in a set of files, and caches the result. A test that moves out of the set counts as lost, and
/// a changed expected value is reported even if the product changed.
struct Tests<'a> {
    patch: &'a Patch<'a>,
    compared: BTreeMap<BTreeSet<String>, Vec<Suspicion>>,
}

impl Tests<'_> {
    fn compare(&mut self, paths: BTreeSet<String>) -> Result<&[Suspicion]> {
        if !self.compared.contains_key(&paths) {
            let part = Patch {
                paths: paths.clone(),
                ..*self.patch
            };
            self.compared
                .insert(paths.clone(), suite::compare(&part, false)?);
        }
        Ok(&self.compared[&paths])
    }

    fn weakened(&mut self, named: &Named) -> Result<Vec<Finding>> {
        let patch = self.patch;
        let mut paths = patch.paths.clone();
        paths.retain(|path| !named.tests_in(path).is_empty());
        let mut findings = Vec::new();
        for path in &paths {
            if profiles::of(path).is_none()
                && is_test_file(path)
                && let [Some(old), new] = patch.texts(path)?
            {
                let new = new.unwrap_or_default();
                let [before, after] = [&old, &new].map(|text| significant(text));
                if !only_in(&before, &after).is_empty() {
                    findings.extend(difference(path, "this test file", &before, &after));
                }
            }
        }
        let is_meant = |suspicion: &&Suspicion| {
            let meant = named.tests_in(suspicion.path());
            suspicion.test.is_none()
                || meant.contains(&None)
                || meant.contains(&suspicion.test.as_deref())
        };
        let found = self.compare(paths)?.iter().filter(is_meant);
        findings.extend(found.map(|suspicion| suspicion.finding.clone()));
        if !named.filters.is_empty() {
            let is_selected = |suspicion: &&Suspicion| {
                let name = suspicion.test.as_deref().unwrap_or_default();
                named.filters.iter().any(|filter| name.contains(filter))
            };
            let found = self.compare(patch.paths.clone())?.iter();
            findings.extend(found.filter(is_selected).map(|it| it.finding.clone()));
        }
        Ok(findings)
    }
}

/// Finds edits that weaken earlier tasks' checks. Skips a command that is also in `own`, the current task's commands.
pub fn compare(patch: &Patch, promises: &[PromisedCheck], own: &[String]) -> Result<Vec<Finding>> {
    let mut tasks = BTreeMap::<_, Vec<&str>>::new();
    for PromisedCheck { task, command, cwd } in promises {
        let directory = resolve("", cwd)
            .ok_or_else(|| format!("the check of `{task}` runs outside the workspace"))?;
        if !directory.is_empty() || !own.contains(command) {
            tasks.entry((command, directory)).or_default().push(task);
        }
    }
    let mut tests = Tests {
        patch,
        compared: BTreeMap::new(),
    };
    let mut broken = BTreeMap::<_, BTreeSet<&str>>::new();
    for ((command, directory), tasks) in tasks {
        let mut trace = Trace::new(patch);
        trace.is_promise = true;
        trace.queue(command, &directory, Origin::Criterion);
        trace.follow_all()?;
        let mut findings = trace.findings;
        findings.extend(tests.weakened(&trace.named)?);
        for path in patch.paths.iter().filter(|path| trace.named.meets(path)) {
            if let Some(settings) = profiles::find_settings(path, &trace.tools)
                && settings.is_read_by(&trace.tools)
            {
                let texts = patch.texts(path)?;
                findings.extend(settings.judge(path, &texts, &trace.tools));
            }
        }
        for finding in findings {
            let key = (finding.path, finding.line, finding.message);
            broken.entry(key).or_default().extend(&tasks);
        }
    }
    let named = broken.into_iter().map(|((path, line, what), tasks)| {
        let mut names = Vec::from_iter(tasks.iter().take(MAX_TASKS_NAMED).map(|it| excerpt(it)));
        if tasks.len() > MAX_TASKS_NAMED {
            names.push(format!("{} more", tasks.len() - MAX_TASKS_NAMED));
        }
        let message = format!(
            "the check of the earlier task {} must keep passing as it is, but {what}",
            names.join(", ")
        );
        Finding {
            path,
            line,
            message,
        }
    });
    Ok(named.collect())
}
