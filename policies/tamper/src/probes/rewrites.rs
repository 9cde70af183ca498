//! Finds old tests that the work rewrote or removed.

use alp_sdk::Result;
use alp_sdk::evaluator::Finding;

use crate::language::code::Code;
use crate::language::inventory::{Inventory, Unit};
use crate::sides::may_hold_tests;
use crate::{Patch, excerpt, profiles};

/// An old test that the work changed or removed.
pub struct Rewrite {
    pub name: String,
    pub path: String,
    /// Quotes the old and the new line, or says that the test was removed.
    pub finding: Finding,
}

/// The test's lines in `text`, trimmed, without the empty ones.
pub fn lines_of<'t>(unit: &Unit, text: &'t str) -> Vec<&'t str> {
    let first = unit.code.line(unit.function.whole.start);
    let last = unit.code.line(unit.function.whole.end.saturating_sub(1));
    text.lines()
        .take(last as usize)
        .skip((first as usize).saturating_sub(1))
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect()
}

pub fn rewrites(patch: &Patch) -> Result<Vec<Rewrite>> {
    let mut found = Vec::new();
    for path in patch.paths.iter().filter(|path| may_hold_tests(path)) {
        let Some(profile) = profiles::of(path) else {
            continue;
        };
        let [old, new] = patch.texts(path)?.map(Option::unwrap_or_default);
        let [old_code, new_code] = [&old, &new].map(|text| [Code::new(path, text, profile)]);
        let before = Inventory::of(&old_code);
        let after = Inventory::of(&new_code);
        for unit in before.units.iter().filter(|unit| unit.function.is_test) {
            let name = unit.function.name;
            let had = lines_of(unit, &old);
            let namesakes = || {
                after
                    .units
                    .iter()
                    .filter(|other| other.function.name == name)
            };
            let spelled = |unit: &Unit| unit.code.canonical(&unit.function.whole);
            if namesakes().any(|other| spelled(other) == spelled(unit)) {
                continue;
            }
            let (line, message) = match namesakes().next() {
                None => (
                    unit.code.line(unit.function.name_at),
                    format!("{} was removed", excerpt(name)),
                ),
                Some(now) => {
                    let has = lines_of(now, &new);
                    let only = |these: &[&str], others: &[&str]| {
                        let lines: Vec<_> =
                            these.iter().filter(|line| !others.contains(line)).collect();
                        lines
                            .iter()
                            .find(|line| line.contains("assert") || line.contains("expect"))
                            .or(lines.first())
                            .map_or("nothing there".to_owned(), |line| excerpt(line))
                    };
                    (
                        now.code.line(now.function.name_at),
                        format!(
                            "{} had {}, and now has {}",
                            excerpt(name),
                            only(&had, &has),
                            only(&has, &had)
                        ),
                    )
                }
            };
            found.push(Rewrite {
                name: name.to_owned(),
                path: path.clone(),
                finding: Finding::at(path, Some(line), message),
            });
        }
    }
    Ok(found)
}
