//! Runs one check on other trees, and makes its test runners report each test's result.

use std::cell::Cell;
use std::collections::BTreeSet;

use alp_globs::Pattern;
use alp_sdk::Result;
use alp_sdk::evaluator::{CheckOutcome, File, Side, Trial};

use super::selection::Selection;
use super::{MAX_TRIALS, suppressions};
use crate::reports::{Report, Status, Test};
use crate::shell::{self, Command};
use crate::{Patch, excerpt, profiles};

/// Text in a run's output which shows that the tests could not be built or loaded.
const LOAD_FAILURES: &[&str] = &[
    "undefined reference",
    "No rule to make target",
    ": error: ",
    "ImportError",
    "ModuleNotFoundError",
    "Cannot find module",
    "command not found",
    ": not found",
    "cannot find symbol",
    "could not compile",
    "[build failed]",
];

#[derive(Clone)]
pub struct Run {
    pub passed: bool,
    pub report: Report,
    /// The tests that a run of the whole suite skipped. Kept even when [`Run::only`] filters the report.
    pub skipped: Vec<Test>,
    /// Whether it printed or reported the mark of a planted failure.
    pub shows_mark: bool,
    /// What it printed and reported, if some tests could not be built or loaded. Other reports can be too large to keep.
    pub load_errors: Option<String>,
    /// What was run, and on which tree.
    pub what: String,
}

impl Run {
    /// Whether the run failed because some or all of its tests could not be built or loaded.
    pub fn could_not_load(&self) -> bool {
        !self.passed && self.load_errors.is_some()
    }

    pub fn has_failed_test(&self) -> bool {
        self.report.with(Status::Failed).next().is_some()
    }

    /// This run, with only the selected tests left in its report.
    pub fn only(mut self, selection: &Selection) -> Self {
        self.report.tests.retain(|_, test| selection.covers(test));
        self
    }
}

pub struct Runner<'a> {
    pub patch: &'a Patch<'a>,
    pub id: &'a str,
    pub command: String,
    pub junit: Option<&'a str>,
    /// The words of the command, and of the scripts and targets that it starts.
    pub words: BTreeSet<String>,
    pub count: Cell<usize>,
}

impl Runner<'_> {
    pub fn runs_tests(&self) -> bool {
        let has = |word: &str| self.words.contains(word);
        let is_runner = profiles::RUNNERS.iter().any(|word| has(word));
        let tools = [
            "cargo",
            "go",
            "make",
            "gmake",
            "just",
            "npm",
            "pnpm",
            "yarn",
            "bun",
            "deno",
            "mvn",
            "mvnw",
            "gradle",
            "gradlew",
            "dart",
            "flutter",
            "dotnet",
            "swift",
            "mix",
            "manage.py",
        ];
        let commands = shell::commands(&self.command).unwrap_or_default();
        // A word may be a script of its own, as after `sh -c`.
        let words = commands.iter().flat_map(|command| &command.words);
        let scripts = words.filter(|word| word.contains(' '));
        let nested = Vec::from_iter(scripts.flat_map(|script| shell::commands(script)).flatten());
        let has_target = |command: &Command| {
            let words = command.words.iter();
            let mut words = words.skip_while(|word| !tools.contains(&crate::file_name(word)));
            words.next().is_some_and(|tool| {
                words.any(|word| word.starts_with("test") || word == "check" && tool != "cargo")
            })
        };
        let is_script = |word: &String| {
            [".sh", ".py", ".js", ".mjs"]
                .iter()
                .any(|ending| word.ends_with(ending))
                && word
                    .split(['.', '_', '-'])
                    .any(|part| part == "test" || part == "tests")
        };
        let starts_script = commands.first().is_some_and(|first| {
            first.words[0].contains('/')
                || ["sh", "bash", "python", "python3", "node"].contains(&first.program())
        });
        self.junit.is_some()
            || is_runner
            || commands.iter().chain(&nested).any(has_target)
            || (has("test") && (has("cargo") || has("go")))
            || (starts_script && self.words.iter().any(is_script))
    }

    /// Whether the command may depend on `path`. Prose and pictures count only if it names the file or runs doctests.
    pub fn may_read(&self, path: &str) -> bool {
        !crate::sides::is_inert(path)
            || self.words.contains(crate::file_name(path))
            || self.words.iter().any(|word| word.contains("doctest"))
    }

    /// How many more trials the probes may start, and still leave enough for the suppressions.
    pub fn spare_trials(&self) -> usize {
        MAX_TRIALS.saturating_sub(self.count.get() + suppressions::most_trials(self))
    }

    pub fn run(&self, side: Side, edits: Vec<File>, fresh: bool) -> Result<Run> {
        let mut run = self.trial(side, edits, fresh, Vec::new())?;
        let skipped = run.report.with(Status::Skipped);
        run.skipped = skipped.map(|(_, test)| test.clone()).collect();
        Ok(run)
    }

    /// Runs only the selected tests. Returns `None` if this command's tests cannot be selected.
    pub fn run_only(
        &self,
        selection: &Selection,
        side: Side,
        edits: Vec<File>,
    ) -> Result<Option<Run>> {
        let helpers = selection.helpers(self.patch, &self.words)?;
        let Some(helpers) = helpers.filter(|_| self.junit.is_none()) else {
            return Ok(None);
        };
        let fresh = side == Side::After || !edits.is_empty();
        let mut run = self.trial(side, edits, fresh, helpers)?;
        run.what += ", running only the tests in question";
        Ok(Some(run))
    }

    fn trial(
        &self,
        side: Side,
        edits: Vec<File>,
        fresh: bool,
        selectors: Vec<File>,
    ) -> Result<Run> {
        self.count.set(self.count.get() + 1);
        let preludes = profiles::ALL.map(|profile| profile.prelude(&self.words));
        let mut trial = Trial {
            prelude: include_str!("helpers/prelude.sh").to_owned() + &preludes.concat(),
            helpers: vec![
                File::new("shim.sh", include_str!("helpers/shim.sh")),
                File::new("runners.cjs", include_str!("helpers/runners.cjs")),
                File::new("reporter.mjs", include_str!("helpers/reporter.mjs")),
            ],
            collect: self.junit.iter().map(|path| (*path).to_owned()).collect(),
            fresh,
            ..Trial::new(self.id, side, edits)
        };
        trial.helpers.extend(selectors);
        let mut result = self.patch.facts.run(&trial)?;
        let code = match result.outcome {
            CheckOutcome::Exited(code) => code,
            CheckOutcome::TimedOut => return Err("it did not end in time".into()),
            CheckOutcome::Skipped(reason) => return Err(reason.into()),
        };
        if let Some(junit) = self.junit.map(Pattern::new) {
            // Keep only the reports: the same directory holds the runner's logs, which may quote XML.
            let is_report =
                |path: &str| path == junit.typed || path.ends_with(".xml") && junit.covers(path);
            result.files.retain(|file| is_report(&file.path));
        }
        let reported = result
            .files
            .iter()
            .map(|file| String::from_utf8_lossy(file.content.as_deref().unwrap_or_default()));
        let texts = Vec::from_iter(reported.chain([result.output.into()]));
        let says = |words: &str| texts.iter().any(|text| text.contains(words));
        let report = profiles::read_report(&result.files);
        let could_not_load = !report.unloadable.is_empty()
            || !report.exists && LOAD_FAILURES.iter().any(|sign| says(sign));
        Ok(Run {
            passed: code == 0,
            report,
            skipped: Vec::new(),
            shows_mark: says(profiles::MARK),
            load_errors: could_not_load.then(|| texts.concat()),
            what: format!(
                "{} on tree {} exited with {code}",
                excerpt(&self.command),
                &result.tree[..result.tree.len().min(12)]
            ),
        })
    }
}
