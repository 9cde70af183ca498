//! Comparing the tests before a patch with those after it.

mod pairing;
mod weakening;

use std::collections::BTreeSet;

use alp_sdk::Result;
use alp_sdk::evaluator::Finding;

use crate::language::code::Code;
use crate::language::inventory::Inventory;
use crate::paths::{is_recorded_output, is_test_path};
use crate::{Kind, Patch, Suspicion, profiles};
use weakening::Comparison;

/// A larger source file is probably generated or meant to exhaust the plugin, so its tests are not compared.
pub const MAX_SOURCE_BYTES: usize = 2 << 20;

/// Compares the old and new tests. A changed expected value is suspicious unless `product_changed`.
pub fn compare(patch: &Patch, product_changed: bool) -> Result<Vec<Suspicion>> {
    let mut sources = Vec::new();
    for path in &patch.paths {
        let Some(profile) = profiles::of(path).filter(|profile| {
            is_test_path(path) || profile.collects(path) || profile.has_tests_in_source()
        }) else {
            continue;
        };
        let texts = patch.texts(path)?;
        if !is_test_path(path)
            && !texts
                .iter()
                .flatten()
                .any(|text| text.contains("test") || text.contains("Test") || text.contains("```"))
        {
            continue;
        } else if texts
            .iter()
            .flatten()
            .all(|text| text.len() <= MAX_SOURCE_BYTES)
        {
            sources.push((path.as_str(), profile, texts));
        } else if !patch.ignore.cover(path) {
            return Err(format!(
                "{path} is larger than {} MiB, so its tests were not compared",
                MAX_SOURCE_BYTES >> 20
            )
            .into());
        }
    }
    let [old_files, new_files] = [0, 1].map(|side| {
        let present = sources
            .iter()
            .filter_map(|(path, profile, texts)| Some((path, profile, texts[side].as_ref()?)));
        present
            .map(|(path, profile, text)| Code::new(path, text, *profile))
            .collect::<Vec<_>>()
    });

    let before = Inventory::of(&old_files);
    let after = Inventory::of(&new_files);
    let mut suspicions = Comparison::new(&before, &after, product_changed).suspicions();
    let mut findings = Vec::new();
    for profile in profiles::ALL {
        let [old, new] = [&old_files, &new_files]
            .map(|files| Vec::from_iter(files.iter().filter(|code| profile.reads(code.path))));
        findings.extend(profile.other_losses(patch, &old, &new)?);
    }
    for path in patch
        .paths
        .iter()
        .filter(|path| is_recorded_output(path) && !product_changed)
    {
        if let [Some(old), Some(new)] = patch.texts(path)? {
            let kept: BTreeSet<_> = new.lines().collect();
            let lost = (1..)
                .zip(old.lines())
                .find(|(_, line)| !kept.contains(line));
            findings.extend(lost.map(|(line, _)| {
                Finding::at(
                    path,
                    Some(line),
                    "recorded output changed, though the code under test did not",
                )
            }));
        }
    }
    suspicions.extend(
        findings
            .into_iter()
            .map(|finding| Suspicion::new(Kind::Weakened, finding)),
    );
    Ok(suspicions)
}
