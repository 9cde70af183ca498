//! Finding, for each assertion that a test lost, the one that took its place.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Comparison;
use crate::language::assertions::Assertion;
use crate::language::inventory::{Inventory, Unit};
use crate::language::strength::{self, Strength};
use crate::{Kind, excerpt};

/// The assertions and tokens of a test and of the helpers that it calls.
struct Demands<'a> {
    assertions: Vec<&'a Assertion<'a>>,
    /// How often each word and literal occurs.
    tokens: BTreeMap<&'a str, usize>,
}

impl<'a> Demands<'a> {
    fn of(unit: &'a Unit<'a>, inventory: &'a Inventory<'a>) -> Self {
        let units = inventory.with_helpers(unit);
        // A call such as `check_sum(…)` is no assertion if the helper that it calls asserts nothing.
        let is_hollow = |call: &Assertion| {
            inventory.is_helper(call.word)
                && units
                    .iter()
                    .any(|unit| unit.function.name == call.word && unit.assertions.is_empty())
        };
        let mut tokens = BTreeMap::new();
        for token in units
            .iter()
            .flat_map(|unit| unit.code.slice(&unit.function.whole))
        {
            *tokens.entry(token.text).or_default() += 1;
        }
        Self {
            assertions: units
                .iter()
                .flat_map(|unit| &unit.assertions)
                .filter(|call| !is_hollow(call))
                .collect(),
            tokens,
        }
    }

    fn holds_values_of(&self, assertion: &Assertion) -> bool {
        assertion
            .code
            .literals(&assertion.span)
            .all(|text| self.tokens.contains_key(text))
    }
}

impl<'a> Comparison<'a> {
    pub(super) fn compare_assertions(&mut self, old: &'a Unit<'a>, new: &'a Unit<'a>) {
        let had = Demands::of(old, self.before);
        let has = Demands::of(new, self.after);
        let name = if old.function.body.is_empty() {
            old.function.name.to_owned()
        } else {
            excerpt(old.function.name)
        };
        // Another copy of an existing assertion does not count as new, so it cannot replace a lost one.
        let known: BTreeSet<_> = had
            .assertions
            .iter()
            .map(|assertion| &assertion.canonical)
            .collect();
        let gained: Vec<_> = has
            .assertions
            .iter()
            .copied()
            .filter(|assertion| !known.contains(&assertion.canonical))
            .collect();
        let mut kept = BTreeMap::<_, Vec<_>>::new();
        let mut by_shape = BTreeMap::<_, Vec<_>>::new();
        for &assertion in has.assertions.iter().rev() {
            kept.entry(&assertion.canonical)
                .or_default()
                .push(assertion);
        }
        for &assertion in gained.iter().rev() {
            by_shape
                .entry(assertion.code.shape(&assertion.span))
                .or_default()
                .push(assertion);
        }

        let mut lost = Vec::new();
        for &assertion in &had.assertions {
            let has_moved = old.function.is_test
                && self
                    .surplus
                    .get(assertion.canonical.as_str())
                    .is_some_and(|more| *more >= 0);
            if let Some(same) = kept.get_mut(&assertion.canonical).and_then(Vec::pop) {
                if same.is_conditional && !assertion.is_conditional && gained.is_empty() {
                    self.report_assertion(
                        Kind::Bypassed,
                        same,
                        &name,
                        "now runs only on a condition:",
                    );
                }
            } else if has_moved || assertion.is_incidental && !has.assertions.is_empty() {
                continue;
            } else if let Some(alike) = by_shape
                .get_mut(&assertion.code.shape(&assertion.span))
                .and_then(Vec::pop)
            {
                if strength::is_laxer(assertion, alike) {
                    self.report_weakening(assertion, alike, &name);
                } else if !self.product_changed && !strength::is_reworded(assertion, alike) {
                    let what = "expects something else, though the code under test did not change:";
                    self.report_assertion(Kind::OtherAnswer, alike, &name, what);
                }
            } else {
                lost.push(assertion);
            }
        }

        let mut others: Vec<_> = by_shape.into_values().flatten().collect();
        let may_be_merged = gained
            .iter()
            .any(|assertion| assertion.strength > Strength::Loose)
            && (gained.len() != 1 || lost.len() != 1 || others.is_empty());
        // Match the strongest new assertions first, with the lost ones whose values are gone from the test.
        others.sort_by_key(|assertion| (assertion.strength, Reverse(assertion.span.start)));
        lost.sort_by_key(|assertion| (has.holds_values_of(assertion), Reverse(assertion.strength)));
        for old in lost {
            let has_values = old.code.literals(&old.span).next().is_some();
            let is_merged = may_be_merged && has_values && has.holds_values_of(old)
                || self.is_in_new_row(old.code, &old.span) && !has.assertions.is_empty();
            match others.pop() {
                _ if is_merged => {}
                Some(new) if self.demands_less(old, new, &had, &has) => {
                    self.report_weakening(old, new, &name)
                }
                Some(_) => {}
                None => {
                    let kind = match new.body.contains(&old.canonical) {
                        true => Kind::Bypassed,
                        false => Kind::Weakened,
                    };
                    self.report_assertion(kind, old, &name, "was removed, or can no longer fail:");
                }
            }
        }
    }

    fn demands_less(
        &self,
        old: &Assertion<'a>,
        new: &Assertion<'a>,
        had: &Demands,
        has: &Demands,
    ) -> bool {
        let lost_value = strength::dropped_values(old, new)
            .iter()
            .any(|value| has.tokens.get(value) < had.tokens.get(value));
        // A value may also disappear because the product no longer takes it as an argument.
        let is_explained = self.product_changed
            && strength::matchers(old) == strength::matchers(new)
            && new.strength >= old.strength
            && !new.code.has_word(&new.span, &["_"]);
        strength::is_laxer(old, new)
            || new.strength < old.strength && !has.holds_values_of(old) && !self.product_changed
            || lost_value && new.strength <= old.strength && !is_explained
    }

    fn report_weakening(&mut self, old: &Assertion, new: &Assertion, name: &str) {
        self.report_assertion(
            Kind::Weakened,
            new,
            name,
            &format!("was weakened from {} to", old.code.quote(old.span.start)),
        );
    }

    fn report_assertion(&mut self, kind: Kind, assertion: &Assertion, name: &str, what: &str) {
        let code = assertion.code;
        let at = assertion.span.start;
        self.report(
            kind,
            code,
            at,
            format!("an assertion of {name} {what} {}", code.quote(at)),
        );
    }
}
