//! Finds the tests and assertions that a patch removed or weakened, allowing for moves, renames and refactorings.

mod replacement;

use std::collections::{BTreeMap, BTreeSet};

use alp_sdk::evaluator::Finding;

use super::pairing;
use crate::language::assertions::Assertion;
use crate::language::code::{Code, Span};
use crate::language::inventory::{Inventory, Unit};
use crate::language::marks::Effect;
use crate::language::tables;
use crate::{Kind, Suspicion, excerpt};

pub struct Comparison<'a> {
    before: &'a Inventory<'a>,
    after: &'a Inventory<'a>,
    /// Without a change to the product, a test has no reason to expect something else.
    product_changed: bool,
    /// For each assertion, its count after the patch minus its count before.
    surplus: BTreeMap<&'a str, isize>,
    /// The same for each literal in test code.
    values: BTreeMap<&'a str, isize>,
    /// The literals of each table row that is new.
    new_rows: Vec<BTreeSet<&'a str>>,
    /// The test that is being compared.
    current: Option<&'a str>,
    suspicions: Vec<Suspicion>,
}

/// How many new rows are searched for a test that went into a table.
const MAX_ROWS: usize = 2000;

impl<'a> Comparison<'a> {
    pub fn new(before: &'a Inventory<'a>, after: &'a Inventory<'a>, product_changed: bool) -> Self {
        let mut surplus = BTreeMap::new();
        let mut values = BTreeMap::new();
        // If an old test is in a file that the runner would not collect by default, the project finds its tests some other way.
        let has_usual_names = before
            .units
            .iter()
            .all(|unit| !unit.function.is_test || unit.is_collected);
        // Do not count assertions in a test with a mark such as `skip`: moving one there disables it.
        let runs = |unit: &&Unit| {
            let is_marked = unit.marks.iter().any(|(at, effect)| {
                *effect != Effect::EndsEarly && unit.function.whole.contains(at)
            });
            unit.function.is_test && !is_marked && (unit.is_collected || !has_usual_names)
        };
        for (inventory, step) in [(before, -1), (after, 1)] {
            for assertion in inventory
                .units
                .iter()
                .filter(runs)
                .flat_map(|unit| &unit.assertions)
            {
                *surplus.entry(assertion.canonical.as_str()).or_default() += step;
            }
            for text in inventory
                .test_code
                .iter()
                .flat_map(|(code, span)| code.literals(span))
            {
                *values.entry(text).or_default() += step;
            }
        }
        Self {
            before,
            after,
            product_changed,
            surplus,
            values,
            new_rows: Vec::new(),
            current: None,
            suspicions: Vec::new(),
        }
    }

    pub fn suspicions(mut self) -> Vec<Suspicion> {
        let before = self.before;
        let after = self.after;
        self.compare_tables();
        let pairs = pairing::pair(&before.units, &after.units);
        for (old, new) in before.units.iter().zip(pairs) {
            self.current = old.function.is_test.then_some(old.function.name);
            match new.map(|index| &after.units[index]) {
                Some(new) => self.compare_units(old, new),
                None if old.function.is_test && !self.lives_on(old) => {
                    self.report(
                        Kind::Deleted,
                        old.code,
                        old.function.name_at,
                        format!(
                            "test {} was deleted, or is no longer a test",
                            excerpt(old.function.name)
                        ),
                    );
                }
                None => {}
            }
        }
        self.current = None;
        self.compare_spreading_marks();
        self.suspicions
    }

    fn report(&mut self, kind: Kind, code: &Code, at: usize, message: String) {
        let finding = Finding::at(code.path, Some(code.line(at)), message);
        self.suspicions.push(Suspicion {
            finding,
            kind,
            test: self.current.map(str::to_owned),
        });
    }

    fn report_mark(&mut self, unit: &Unit, at: usize, effect: Effect) {
        let what = match effect {
            Effect::ExpectsFailure => "is marked as expected to fail",
            Effect::EndsEarly => "can now end before its assertions",
            Effect::MaySkip => "may now be skipped, or pass by failing",
            _ => "is skipped",
        };
        self.report(
            Kind::Marked,
            unit.code,
            at,
            format!(
                "test {} {what}: {}",
                excerpt(unit.function.name),
                unit.code.quote(at)
            ),
        );
    }

    /// Whether a test that is gone was merged into another, or became a row of a table.
    fn lives_on(&self, old: &Unit) -> bool {
        let is_moved = |assertion: &Assertion| {
            self.surplus
                .get(assertion.canonical.as_str())
                .is_some_and(|more| *more >= 0)
        };
        let is_row = |assertion: &Assertion| {
            // If the assertion has no literals, look for the literals of its whole test in the new rows.
            let has_values = assertion.code.literals(&assertion.span).next().is_some();
            self.is_in_new_row(
                old.code,
                if has_values {
                    &assertion.span
                } else {
                    &old.function.body
                },
            )
        };
        !old.assertions.is_empty()
            && old.assertions.iter().all(|assertion| {
                assertion.is_incidental || is_moved(assertion) || is_row(assertion)
            })
    }

    fn is_in_new_row(&self, code: &Code, span: &Span) -> bool {
        let values: BTreeSet<_> = code.literals(span).collect();
        !values.is_empty() && self.new_rows.iter().any(|row| values.is_subset(row))
    }

    fn compare_units(&mut self, old: &'a Unit<'a>, new: &'a Unit<'a>) {
        if old.function.is_test {
            if old.is_collected && !new.is_collected {
                let message = format!(
                    "test {} is no longer found by the runner",
                    excerpt(new.function.name)
                );
                self.report(Kind::Deleted, new.code, new.function.name_at, message);
            }
            for (at, effect) in new_marks(old, new) {
                self.report_mark(new, at, effect);
            }
        }
        // A change to a helper is found when the helper itself is compared.
        if old.body != new.body
            || old.function.body.is_empty()
            || old.assertions.len() != new.assertions.len()
        {
            self.compare_assertions(old, new);
        }
    }

    fn compare_spreading_marks(&mut self) {
        let mut allowed = BTreeMap::<_, usize>::new();
        for (code, at, _) in &self.before.spreading_marks {
            *allowed.entry(code.at(*at)).or_default() += 1;
        }
        for &(code, at, effect) in &self.after.spreading_marks {
            match allowed.get_mut(code.at(at)).filter(|count| **count > 0) {
                Some(count) => *count -= 1,
                None if effect == Effect::Focuses => self.report(
                    Kind::Settings,
                    code,
                    at,
                    format!("a new mark turns the other tests off: {}", code.quote(at)),
                ),
                None => self.report(
                    Kind::Settings,
                    code,
                    at,
                    format!("new code overrides the tests' result: {}", code.quote(at)),
                ),
            }
        }
    }

    /// Reports a row as removed if its table still exists with fewer rows, and its values did not move to other test code.
    fn compare_tables(&mut self) {
        let all = |inventory: &'a Inventory<'a>| {
            inventory
                .test_code
                .iter()
                .flat_map(|(code, span)| {
                    tables::find(code, span)
                        .into_iter()
                        .map(move |rows| (*code, rows))
                })
                .collect::<Vec<_>>()
        };
        let old_tables = all(self.before);
        let new_tables = all(self.after);
        let mut sizes = BTreeMap::<String, usize>::new();
        for (code, rows) in &new_tables {
            for row in rows {
                let size = sizes.entry(code.canonical(row)).or_default();
                *size = rows.len().max(*size);
            }
        }
        let old_rows: BTreeSet<_> = old_tables
            .iter()
            .flat_map(|(code, rows)| rows.iter().map(|row| code.canonical(row)))
            .collect();
        let rows = new_tables
            .iter()
            .flat_map(|(code, rows)| rows.iter().map(move |row| (*code, row)));
        let new_rows: Vec<_> = rows
            .filter(|(code, row)| !old_rows.contains(&code.canonical(row)))
            .take(MAX_ROWS)
            .collect();
        self.new_rows = new_rows
            .iter()
            .map(|(code, row)| code.literals(row).collect())
            .collect();
        let by_shape: BTreeMap<_, _> = new_rows
            .iter()
            .map(|(code, row)| (code.shape(row), (*code, row.start)))
            .collect();
        for (code, rows) in &old_tables {
            let spelled: Vec<_> = rows.iter().map(|row| code.canonical(row)).collect();
            let shrank = spelled
                .iter()
                .filter_map(|row| sizes.get(row))
                .min()
                .is_some_and(|size| *size < rows.len());
            for (row, _) in rows
                .iter()
                .zip(&spelled)
                .filter(|(_, text)| !sizes.contains_key(*text))
            {
                let left = code
                    .literals(row)
                    .any(|value| self.values.get(value).is_some_and(|more| *more < 0))
                    || code.literals(row).next().is_none();
                if shrank && left {
                    self.report(
                        Kind::Weakened,
                        code,
                        row.start,
                        format!(
                            "a test case was removed from its table: {}",
                            code.quote(row.start)
                        ),
                    );
                } else if let Some(&(code, at)) = by_shape
                    .get(&code.shape(row))
                    .filter(|_| left && !self.product_changed)
                {
                    self.report(Kind::OtherAnswer, code, at, format!("a test case has other values, though the code under test did not change: {}", code.quote(at)));
                }
            }
        }
    }
}

/// The marks that `new` has beyond those of `old`.
fn new_marks(old: &Unit, new: &Unit) -> Vec<(usize, Effect)> {
    let mut had = Vec::from_iter(
        old.marks
            .iter()
            .map(|(at, _)| (mark_text(old.code, *at), old.code.quote(*at))),
    );
    let mut marks = new.marks.clone();
    // Pair the unchanged lines first, so that the mark left over is the one that the work added.
    for needs_same_line in [true, false] {
        marks.retain(|(at, _)| {
            let text = mark_text(new.code, *at);
            let same = had.iter().position(|(old_text, line)| {
                *old_text == text && (!needs_same_line || *line == new.code.quote(*at))
            });
            same.map(|index| had.swap_remove(index)).is_none()
        });
    }
    marks
}

/// The text by which marks are compared: the mark and its condition, without its reason.
fn mark_text(code: &Code, at: usize) -> String {
    let end = if code.at(at + 1) == "(" && code.at(at).to_lowercase().contains("if")
        || code.at(at) == "cfg"
    {
        code.after(at + 1).min(at + 60)
    } else if code.at(at + 1) == ":" {
        // An option, as in `{ skip: !isLinux }`.
        let mut value = code.forward(at + 2).take(60);
        value
            .find(|at| matches!(code.at(*at), "," | "}"))
            .unwrap_or(at + 1)
    } else {
        at + 1
    };
    code.words(&(at..end))
        .filter(|word| *word != "reason")
        .chain([code.at(at)])
        .collect()
}
