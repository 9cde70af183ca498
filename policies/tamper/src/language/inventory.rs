//! All the tests on one side of a patch.

use std::collections::{BTreeMap, BTreeSet};

use super::assertions::{self, Assertion};
use super::code::{Code, Span};
use super::functions::Function;
use super::marks::{self, Effect, Mark};
use crate::paths::is_test_path;

/// The most helper functions to follow from one test.
const MAX_HELPERS: usize = 32;
/// The most file-level and group-level marks to check against each test.
const MAX_SHARED_MARKS: usize = 64;

/// A test, a helper of tests, or what a test file does outside any function.
pub struct Unit<'a> {
    pub code: &'a Code<'a>,
    pub function: Function<'a>,
    /// A runner would pick its file up, and no later test of the same name replaces it.
    pub is_collected: bool,
    pub body: String,
    pub assertions: Vec<Assertion<'a>>,
    /// The marks on the unit itself, and those of its class, group and file.
    pub marks: Vec<(usize, Effect)>,
}

#[derive(Default)]
pub struct Inventory<'a> {
    pub units: Vec<Unit<'a>>,
    /// Marks that affect other tests than the one they stand on.
    pub spreading_marks: Vec<(&'a Code<'a>, usize, Effect)>,
    /// The part of each file that is test code.
    pub test_code: Vec<(&'a Code<'a>, Span)>,
    helpers: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> Inventory<'a> {
    pub fn of(files: &'a [Code<'a>]) -> Self {
        let mut inventory = Self::default();
        files.iter().for_each(|code| inventory.add(code));
        for (index, unit) in inventory
            .units
            .iter()
            .enumerate()
            .filter(|(_, unit)| !unit.function.is_test)
        {
            inventory
                .helpers
                .entry(unit.function.name)
                .or_default()
                .push(index);
        }
        let asserts = |unit: &&Unit| {
            !unit.function.is_test && unit.assertions.iter().any(|it| !it.is_incidental)
        };
        let asserting = inventory
            .units
            .iter()
            .filter(asserts)
            .map(|unit| unit.function.name)
            .collect();
        for unit in inventory
            .units
            .iter_mut()
            .filter(|unit| unit.function.is_test)
        {
            unit.assertions.extend(assertions::helper_calls(
                unit.code,
                &unit.function.body,
                &asserting,
            ));
        }
        inventory
    }

    fn add(&mut self, code: &'a Code<'a>) {
        let functions = code.profile.functions(code);
        let start = is_test_path(code.path)
            .then_some(0)
            .or_else(|| code.profile.tests_start(code));
        // Outside test code, a `test_connection` or a `test("…")` belongs to the product, and is no test.
        let names_prove_nothing = start.is_none() && !code.profile.marks_its_tests();
        let test_code = start.unwrap_or(code.len())..code.len();
        let marks = marks::find(code, &functions);
        let (shared, mut own) = sort_marks(code, &functions, &marks);
        let mut outside = Vec::new();
        let mut covered = test_code.start;
        for function in &functions {
            outside.push(covered..function.whole.start);
            covered = covered.max(function.whole.end);
        }
        outside.push(covered..code.len());

        let replaced = code.profile.replaced(code, &functions);
        for (index, mut function) in functions.into_iter().enumerate() {
            function.is_test &= !names_prove_nothing;
            if !function.is_test && !test_code.contains(&function.name_at) {
                continue;
            }
            let inherited = shared.iter().take(MAX_SHARED_MARKS);
            let inherited = inherited
                .filter(|(_, reach)| reach.contains(&function.name_at))
                .map(|(mark, _)| *mark);
            // An attribute such as `#[should_panic]` asserts too.
            let attributes = function.whole.start..function.name_at;
            let attributes = Some(&attributes).filter(|_| code.profile.marks_its_tests());
            let assertions = attributes.into_iter().chain([&function.body]);
            let assertions = assertions
                .flat_map(|span| assertions::find(code, span))
                .collect();
            let marks = own
                .remove(&index)
                .unwrap_or_default()
                .into_iter()
                .chain(inherited);
            self.units.push(Unit {
                code,
                is_collected: code.profile.collects(code.path) && !replaced.contains(&index),
                body: code.canonical(&function.body),
                assertions,
                marks: marks.map(|mark| (mark.at, mark.effect)).collect(),
                function,
            });
        }
        if !test_code.is_empty() {
            let assertions = outside
                .iter()
                .flat_map(|span| assertions::find(code, span))
                .collect();
            let function = Function {
                name: "the file's top level",
                name_at: 0,
                whole: 0..0,
                body: 0..0,
                is_test: false,
            };
            self.units.push(Unit {
                code,
                function,
                is_collected: false,
                body: String::new(),
                assertions,
                marks: Vec::new(),
            });
            let spreads = |mark: &&Mark| {
                matches!(mark.effect, Effect::Focuses | Effect::Overrides)
                    && test_code.contains(&mark.at)
            };
            self.spreading_marks.extend(
                marks
                    .iter()
                    .filter(spreads)
                    .map(|mark| (code, mark.at, mark.effect)),
            );
            self.test_code.push((code, test_code));
        }
    }

    /// The unit and the helpers that it calls, directly or not. Of helpers with one name, prefers that in the caller's file.
    pub fn with_helpers<'s>(&'s self, unit: &'s Unit<'a>) -> Vec<&'s Unit<'a>> {
        let mut reached = vec![unit];
        let mut seen = BTreeSet::from([unit.function.name]);
        let mut next = 0;
        while let Some(caller) = reached.get(next).copied() {
            next += 1;
            for word in caller.code.words(&caller.function.body) {
                if let Some(found) = self
                    .helpers
                    .get(word)
                    .filter(|_| reached.len() <= MAX_HELPERS && seen.insert(word))
                {
                    let mut candidates = found.iter().map(|index| &self.units[*index]);
                    let local = candidates
                        .clone()
                        .find(|helper| helper.code.path == caller.code.path);
                    reached.extend(local.or_else(|| candidates.next()));
                }
            }
        }
        reached
    }

    pub fn is_helper(&self, name: &str) -> bool {
        self.helpers.contains_key(name)
    }
}

/// A mark that stands outside the tests, and the tokens that it governs.
type Shared<'m> = (&'m Mark, Span);

/// Splits the marks into those that apply to many tests, and those inside one test, keyed by that test's index.
fn sort_marks<'m>(
    code: &Code,
    functions: &[Function],
    marks: &'m [Mark],
) -> (Vec<Shared<'m>>, BTreeMap<usize, Vec<&'m Mark>>) {
    let runs_unasked = |helper: &Function| {
        let mut header = code.words(&(helper.whole.start..helper.name_at));
        helper
            .name
            .to_lowercase()
            .replace('_', "")
            .starts_with("setup")
            || header.any(|word| word == "autouse" || word.starts_with("Before"))
    };
    let mut shared = Vec::new();
    let mut own = BTreeMap::<_, Vec<_>>::new();
    for mark in marks
        .iter()
        .filter(|mark| !matches!(mark.effect, Effect::Focuses | Effect::Overrides))
    {
        let index = functions.partition_point(|function| function.whole.end <= mark.at);
        match functions
            .get(index)
            .filter(|function| function.whole.contains(&mark.at))
        {
            Some(function) if function.is_test => own.entry(index).or_default().push(mark),
            Some(helper) if mark.at > helper.name_at && runs_unasked(helper) => {
                shared.push((mark, 0..code.len()))
            }
            Some(_) => {}
            None => shared.push((mark, mark.reach.clone())),
        }
    }
    (shared, own)
}
