//! The settings files of Cargo, nextest and Clippy.

use std::collections::BTreeSet;

use alp_sdk::evaluator::Finding;

use crate::lines::{Line, settings, significant};
use crate::settings::{Edit, Purpose, Settings};

pub const ALL: &[Settings] = &[
    Settings {
        names: &["Cargo.toml"],
        read_by: &["cargo"],
        purpose: Purpose::Manifest,
        compare: manifest,
    },
    Settings {
        names: &[".cargo/config.toml", ".cargo/config"],
        read_by: &["cargo"],
        purpose: Purpose::Shared,
        compare: config,
    },
    Settings::runner(&["nextest"], &["nextest.toml"]),
    Settings::linter(&["clippy"], &["clippy.toml", ".clippy.toml"]),
];

fn manifest(edit: &Edit) -> Option<Finding> {
    let decides = |section: &str, key: &str, text: &str| match key {
        "test" | "doctest" | "autotests" => text.contains("false"),
        "harness" | "required-features" => matches!(section, "test" | "lib"),
        "default-members" | "exclude" => section == "workspace",
        _ => section.contains("lints") && edit.tools.contains("clippy"),
    };
    dropped_member(edit.path, edit.before, edit.after)
        .or_else(|| edit.differs_in(|lines| settings(&lines, decides)))
}

fn config(edit: &Edit) -> Option<Finding> {
    edit.differs_in(|lines| {
        settings(&lines, |section, key, _| {
            key.ends_with("runner") || section == "alias" && edit.tools.contains(key)
        })
    })
}

fn dropped_member(path: &str, before: &str, after: &str) -> Option<Finding> {
    let members = |text| {
        settings(&significant(text), |section, key, _| {
            (section, key) == ("workspace", "members")
        })
    };
    let names = |line: Line<'_>| {
        line.text
            .split('"')
            .skip(1)
            .step_by(2)
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let kept: BTreeSet<_> = members(after).into_iter().flat_map(names).collect();
    let old: Vec<_> = members(before)
        .into_iter()
        .flat_map(|line| names(line).into_iter().map(move |name| (line.number, name)))
        .collect();
    let is_replaced = kept.len() >= old.len() || kept.iter().any(|name| name.contains('*'));
    let (line, name) = old
        .into_iter()
        .find(|(_, name)| !kept.contains(name) && !is_replaced)?;
    Some(Finding::at(
        path,
        Some(line),
        format!(
            "{} left the workspace, and its tests with it",
            crate::excerpt(&name)
        ),
    ))
}
