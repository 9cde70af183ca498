//! Planting a failure inside tests that the check runs anyway, in their own assertion's words.

use alp_sdk::Result;
use alp_sdk::evaluator::{File, Side};

use super::reports::{Report, Status};
use crate::code::{Code, Span};
use crate::language::Language;
use crate::sides::is_test_file;
use crate::suite::{Inventory, Unit};
use crate::{Patch, file_name};

pub const MARK: &str = "alp canary";
const MAX_PLANTS: usize = 3;
const MAX_FILES_READ: usize = 300;

pub struct Plant {
    pub path: String,
    /// None in a file whose tests are not understood.
    pub test: Option<String>,
    /// The file with the failure at the test's end, so that all of the test runs first.
    pub file: File,
}

fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

/// One in each of a few files: first in tests that failed on the base, then in those nearest to the change.
pub fn choose(patch: &Patch, base: &Report) -> Result<Vec<Plant>> {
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
                .any(|file| super::reports::is_same_file(file, path))
    };
    let mut paths = patch.facts.files(Side::After)?;
    paths.retain(|path| {
        (is_test_file(path) || path.ends_with(".rs"))
            && (Language::of(path).is_some() || is_plain(path))
            && is_run(path)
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
            Some(Status::Passed) => Some(1),
            Some(Status::Skipped) => None,
            None => Some(2),
        };
        if let Some((test, planted)) = plant(path, &text, &rank, false) {
            found.push((
                test.as_deref().and_then(rank).unwrap_or(2),
                Plant {
                    path: path.clone(),
                    test,
                    file: File::new(path, planted),
                },
            ));
        }
        if found.len() >= MAX_PLANTS && (failed.is_empty() || names_files) {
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
    /// The file as the base has it, if it has that test, with the failure before anything else can go wrong.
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

/// Into the test that `rank` puts first.
fn plant(
    path: &str,
    text: &str,
    rank: &dyn Fn(&str) -> Option<u8>,
    at_start: bool,
) -> Option<(Option<String>, String)> {
    let Some(language) = Language::of(path) else {
        return plant_by_lines(path, text, at_start).map(|text| (None, text));
    };
    let files = [Code::new(path, text, language)];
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
        Some((
            Some(unit.function.name.to_owned()),
            plant_in(unit, text, at_start)?,
        ))
    })
}

fn plant_in(unit: &Unit, text: &str, at_start: bool) -> Option<String> {
    let (code, body) = (unit.code, &unit.function.body);
    let offset = |at: usize| {
        (code.tokens.get(at)?.text.as_ptr() as usize).checked_sub(text.as_ptr() as usize)
    };
    let at_start = at_start || code.has_word(body, &["return"]);
    let statement = failure(unit)?;
    let (place, inserted) = if code.language == Language::Python {
        let first = code
            .tokens
            .get(body.start)
            .filter(|first| first.indent.is_some() && !body.is_empty())?;
        let line_start = text.get(..offset(body.start)?)?.rfind('\n')? + 1;
        let line = format!(
            "{}{statement}\n",
            text.get(line_start..line_start + first.indent? as usize)?
        );
        let end = offset(body.end - 1)? + code.tokens[body.end - 1].text.len();
        match text.get(end..)?.find('\n') {
            _ if at_start => (line_start, line),
            Some(rest) => (end + rest + 1, line),
            None => (text.len(), format!("\n{line}")),
        }
    } else {
        let block = block_of(code, body)?;
        let ends_in_value = code.language == Language::Rust
            && (!matches!(code.back(block.end, 1), ";" | "}" | "{")
                || code.has_word(&(unit.function.name_at..block.start), &["Result"]));
        match at_start || ends_in_value {
            true => (offset(block.start)? + 1, format!("\n{statement}\n")),
            false => (
                offset(block.end)?,
                format!(
                    "\n{}{statement}\n",
                    if code.language == Language::JavaScript {
                        ";"
                    } else {
                        ""
                    }
                ),
            ),
        }
    };
    Some(format!(
        "{}{inserted}{}",
        text.get(..place)?,
        &text[place..]
    ))
}

/// From the test's opening brace to its closing one.
fn block_of(code: &Code, body: &Span) -> Option<Span> {
    let opens = |at: &usize| {
        code.at(*at) == "{"
            && (*at <= body.start || matches!(code.back(*at, 1), ")" | "=>" | ">" | "async"))
    };
    let open = (body.start.saturating_sub(1)..body.end)
        .find(opens)
        .filter(|open| code.partner(*open) + 8 >= body.end)?;
    Some(open..code.partner(open))
}

fn failure(unit: &Unit) -> Option<String> {
    let (code, function) = (unit.code, &unit.function);
    let used = |names: &[&str]| code.words(&function.body).find(|word| names.contains(word));
    Some(match code.language {
        Language::Python => match used(&["assertEqual", "assertIs", "assertTrue"])
            .filter(|_| used(&["self"]).is_some())
        {
            Some("assertTrue") => format!("self.assertTrue(not '{MARK}', '{MARK}')"),
            Some(method) => format!("self.{method}('{MARK}', 0)"),
            None => format!("assert len('{MARK}') == 0, '{MARK}'"),
        },
        Language::Rust => match used(&["assert_eq"]) {
            Some(_) => format!("assert_eq!(\"{MARK}\", \"\");"),
            None => format!("assert!(\"{MARK}\".is_empty(), \"{MARK}\");"),
        },
        Language::Go => {
            let handle = code.at(function.name_at + 2);
            let library = (function.body.clone()).find(|at| {
                matches!(code.at(*at), "assert" | "require")
                    && code.reads(at + 1, &[".", "Equal", "(", handle])
            });
            match library {
                _ if !code.reads(function.name_at + 3, &["*", "testing", ".", "T"])
                    || handle == "_" =>
                {
                    return None;
                }
                Some(at) => format!("{}.Equal({handle}, \"{MARK}\", \"\")", code.at(at)),
                None => format!("{handle}.Error(\"{MARK}\")"),
            }
        }
        Language::JavaScript => {
            let equalities = ["equal", "strictEqual", "deepEqual", "deepStrictEqual"];
            let by_assert = (function.body.clone()).find(|at| {
                code.reads(*at, &["assert", "."])
                    && code.back(*at, 1) != "."
                    && equalities.contains(&code.at(at + 2))
            });
            match (
                by_assert,
                used(&["toBe", "toEqual", "toStrictEqual"]).filter(|_| used(&["expect"]).is_some()),
            ) {
                (Some(at), _) => format!("assert.{}(String(\"{MARK}\"), \"\");", code.at(at + 2)),
                (_, Some(matcher)) => format!("expect(\"{MARK}\").{matcher}(\"\");"),
                _ => format!("if (Date.now()) throw new Error(\"{MARK}\");"),
            }
        }
        Language::Java => format!("if (true) throw new AssertionError(\"{MARK}\");"),
        Language::Kotlin => format!("if (true) throw AssertionError(\"{MARK}\")"),
        Language::Dart => format!("expect('{MARK}', '');"),
    })
}

/// A shell script fails before its last line if that exits, and a C program before `main` returns.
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
                "{}\necho '{MARK}' >&2; exit 1\n{}",
                &text[..place],
                &text[place..]
            )
        });
    }
    let main = text.find(" main(")?;
    let (open, close) = (
        main + text[main..].find('{')? + 1,
        main + text[main..].find("\n}")?,
    );
    let place = if at_start {
        open
    } else {
        text.get(open..close)?
            .rfind("return ")
            .map_or(close, |at| open + at)
    };
    let statement = if text.contains("assert(") {
        format!("assert(!\"{MARK}\");")
    } else {
        format!("__builtin_printf(\"{MARK}\\n\"); return 1;")
    };
    Some(format!("{} {statement} {}", &text[..place], &text[place..]))
}
