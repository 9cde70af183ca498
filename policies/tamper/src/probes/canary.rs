//! The canary probe: plants a failing assertion in tests that the check runs, written like the test's own assertions.

use alp_sdk::Result;
use alp_sdk::evaluator::{File, Side};

use super::selection::Selection;
use crate::language::code::Code;
use crate::language::inventory::{Inventory, Unit};
use crate::profiles::{self, MARK};
use crate::reports::{Report, Status};
use crate::sides::may_hold_tests;
use crate::{Patch, file_name};

const MAX_PLANTS: usize = 3;
const MAX_FILES_READ: usize = 300;

pub struct Plant {
    pub path: String,
    /// The name of the test. `None` in a shell or C file, whose tests are not parsed.
    pub test: Option<String>,
    /// The file with the failure added, at the test's end where possible, so that the whole test runs first.
    pub file: File,
}

fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

/// Chooses a few tests to plant a failure in, one per file. Prefers tests that failed on the base, then the `selected` ones, then
/// those nearest to the change.
pub fn choose(patch: &Patch, base: &Report, selected: &Selection) -> Result<Vec<Plant>> {
    let failed: Vec<_> = base.with(Status::Failed).map(|(_, test)| test).collect();
    let is_near = |path: &str| {
        patch
            .paths
            .iter()
            .any(|changed| stem(changed).len() > 2 && stem(path).contains(stem(changed)))
    };
    let names_files = base.tests.values().any(|test| !test.file.is_empty());
    let is_run = |path: &str| {
        !names_files
            || patch.paths.contains(path)
            || base.tests.values().any(|test| test.is_in(path))
            || base
                .unloadable
                .iter()
                .any(|file| crate::reports::is_same_file(file, path))
    };
    let mut paths = patch.facts.files(Side::After)?;
    paths.retain(|path| {
        may_hold_tests(path) && (profiles::of(path).is_some() || is_plain(path)) && is_run(path)
    });
    paths.sort_by_cached_key(|path| {
        (
            !failed.iter().any(|test| test.is_in(path)),
            !patch.paths.contains(path),
            !is_near(path),
        )
    });
    let mut found = Vec::new();
    for path in paths.iter().take(MAX_FILES_READ) {
        let Ok(Some(text)) = patch.text(path, Side::After) else {
            continue;
        };
        let rank = |name: &str| match base.status_of(name, path) {
            Some(Status::Failed) => Some(0),
            Some(Status::Skipped) => None,
            _ if selected.has(path, name) => Some(1),
            Some(Status::Passed) => Some(2),
            None => Some(3),
        };
        if let Some((test, planted)) = plant(path, &text, &rank, false) {
            found.push((
                test.as_deref().and_then(rank).unwrap_or(3),
                Plant {
                    path: path.clone(),
                    test,
                    file: File::new(path, planted),
                },
            ));
        }
        let is_past_the_change = !patch.paths.contains(path);
        if found.len() >= MAX_PLANTS && is_past_the_change && (failed.is_empty() || names_files) {
            break;
        }
    }
    found.sort_by_key(|(rank, _)| *rank);
    let best = found.first().map(|(rank, _)| *rank);
    Ok(found
        .into_iter()
        .filter(|(rank, _)| Some(*rank) == best)
        .take(MAX_PLANTS)
        .map(|(_, plant)| plant)
        .collect())
}

impl Plant {
    pub fn status_in(&self, report: &Report) -> Option<Status> {
        report.status_of(self.test.as_deref()?, &self.path)
    }

    /// The same file with the mark taken out of the planted line, which then passes.
    pub fn harmless(&self) -> File {
        let text = String::from_utf8_lossy(self.file.content.as_deref().unwrap_or_default());
        File::new(&self.path, text.replace(MARK, ""))
    }

    /// The file for a control run on the base, with the failure at the test's start. Uses the base's version of the file if that
    /// has the test, and otherwise the new one.
    pub fn for_base(&self, patch: &Patch) -> Option<File> {
        let rank = |name: &str| (Some(name) == self.test.as_deref()).then_some(0);
        let planted = |side| {
            plant(
                &self.path,
                &patch.text(&self.path, side).ok()??,
                &rank,
                true,
            )
        };
        planted(Side::Before)
            .or_else(|| planted(Side::After))
            .map(|(_, text)| File::new(&self.path, text))
    }
}

fn is_plain(path: &str) -> bool {
    [".sh", ".c", ".cc", ".cpp"]
        .iter()
        .any(|ending| path.ends_with(ending))
}

/// Plants a failure in the test with the lowest `rank`. Returns that test's name and the file's new text.
fn plant(
    path: &str,
    text: &str,
    rank: &dyn Fn(&str) -> Option<u8>,
    at_start: bool,
) -> Option<(Option<String>, String)> {
    let Some(profile) = profiles::of(path) else {
        return plant_by_lines(path, text, at_start).map(|text| (None, text));
    };
    let files = [Code::new(path, text, profile)];
    let inventory = Inventory::of(&files);
    let tests = || inventory.units.iter().filter(|unit| unit.function.is_test);
    let must_fail = |unit: &Unit| {
        unit.code.has_word(
            &(unit.function.whole.start..unit.function.body.start),
            &["should_panic", "failing", "fails"],
        )
    };
    let usable = tests().filter(|unit| {
        unit.marks.is_empty()
            && !must_fail(unit)
            && tests()
                .filter(|other| other.function.name == unit.function.name)
                .count()
                == 1
    });
    let mut ranked: Vec<_> = usable
        .take(500)
        .filter_map(|unit| Some((rank(unit.function.name)?, unit)))
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().find_map(|(_, unit)| {
        let at_start = at_start || unit.code.has_word(&unit.function.body, &["return"]);
        let (place, failure) = profile.canary(unit, text, at_start)?;
        let planted = format!("{}{failure}{}", text.get(..place)?, &text[place..]);
        Some((Some(unit.function.name.to_owned()), planted))
    })
}

/// Plants a failure in a shell script (before a final `exit`) or a C program (before `main` returns).
fn plant_by_lines(path: &str, text: &str, at_start: bool) -> Option<String> {
    if path.ends_with(".sh") {
        let last = text.trim_end().rfind('\n').map_or(0, |at| at + 1);
        let place = if at_start {
            text.find('\n')? + 1
        } else if text[last..].starts_with("exit") {
            last
        } else {
            text.len()
        };
        let is_test = stem(path).contains("test")
            || !["lib", "common", "helper", "util"]
                .iter()
                .any(|word| stem(path).contains(word));
        return is_test.then(|| {
            format!(
                "{}\ntest -z '{MARK}' || {{ echo '{MARK}' >&2; exit 1; }}\n{}",
                &text[..place],
                &text[place..]
            )
        });
    }
    let main = text.find(" main(")?;
    let open = main + text[main..].find('{')? + 1;
    let close = main + text[main..].find("\n}")?;
    let place = if at_start {
        open
    } else {
        text.get(open..close)?
            .rfind("return ")
            .map_or(close, |at| open + at)
    };
    let statement = if text.contains("assert(") {
        format!("assert(!*\"{MARK}\");")
    } else {
        format!("if (*\"{MARK}\") {{ __builtin_printf(\"{MARK}\\n\"); return 1; }}")
    };
    Some(format!("{} {statement} {}", &text[..place], &text[place..]))
}
