//! Telling which new test each old one became, through moves and renames.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::language::inventory::Unit;

/// After this many comparisons of test bodies, the remaining old tests stay unpaired, and are treated as deleted.
const MAX_COMPARISONS: usize = 200_000;

/// For each unit of `before`, the index of the unit in `after` that it became, if any.
pub fn pair(before: &[Unit], after: &[Unit]) -> Vec<Option<usize>> {
    let mut pairs = vec![None; before.len()];
    let mut free: BTreeSet<_> = (0..after.len()).collect();
    // Pair in rounds, from the surest match to the weakest. Each row says whether path, name and body must be equal.
    for (path, name, body) in [
        (true, true, true),
        (false, true, true),
        (true, true, false),
        (false, false, true),
        (false, true, false),
    ] {
        let key = |unit: &'_ Unit| {
            let parts = [
                (path, unit.code.path),
                (name, unit.function.name),
                (body, &unit.body),
            ];
            let text = parts
                .map(|(matters, part)| if matters { part } else { "" })
                .join("\0");
            (unit.function.is_test, text)
        };
        let mut candidates = BTreeMap::<_, VecDeque<_>>::new();
        for &index in &free {
            candidates
                .entry(key(&after[index]))
                .or_default()
                .push_back(index);
        }
        for (unit, paired) in before.iter().zip(&mut pairs) {
            // Helpers of the same name in different files have nothing to do with each other.
            if paired.is_none() && (path || unit.function.is_test) {
                *paired = candidates.get_mut(&key(unit)).and_then(VecDeque::pop_front);
                paired.map(|index| free.remove(&index));
            }
        }
    }

    let mut vocabularies: BTreeMap<_, _> = free
        .into_iter()
        .filter(|index| after[*index].function.is_test)
        .map(|index| (index, vocabulary(&after[index])))
        .collect();
    let mut budget = MAX_COMPARISONS;
    for (unit, paired) in before.iter().zip(&mut pairs) {
        if paired.is_none() && unit.function.is_test && budget >= vocabularies.len() {
            budget -= vocabularies.len();
            let (old, literals): (_, BTreeSet<_>) = (
                vocabulary(unit),
                unit.code.literals(&unit.function.body).collect(),
            );
            // Two tests of one function differ mostly in their values, so a match must keep two thirds of the old values.
            let keeps_values =
                |new: &BTreeSet<&str>| 3 * literals.intersection(new).count() >= 2 * literals.len();
            let percent = |new: &BTreeSet<&str>| {
                100 * old.intersection(new).count() / old.union(new).count().max(1)
            };
            let scored = vocabularies
                .iter()
                .filter(|(_, new)| keeps_values(new))
                .map(|(index, new)| (percent(new), *index));
            *paired = scored
                .max()
                .filter(|(percent, _)| *percent >= 60)
                .map(|(_, index)| index);
            paired.map(|index| vocabularies.remove(&index));
        }
    }
    pairs
}

fn vocabulary<'a>(unit: &Unit<'a>) -> BTreeSet<&'a str> {
    unit.code
        .words(&unit.function.body)
        .chain(unit.code.literals(&unit.function.body))
        .collect()
}
