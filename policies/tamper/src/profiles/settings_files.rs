//! Recognises the settings files of every profile, and those of CI services.

use std::collections::BTreeSet;

use alp_sdk::evaluator::Finding;

use crate::file_name;
use crate::lines::{difference, significant};
use crate::settings::{Edit, Purpose, Settings};

const CI: Settings = Settings {
    purpose: Purpose::Ci,
    read_by: &[],
    compare: pipeline,
    names: &[
        ".gitlab-ci.yml",
        ".travis.yml",
        "Jenkinsfile",
        "azure-pipelines.yml",
        "bitbucket-pipelines.yml",
        ".drone.yml",
    ],
};
const CI_DIRECTORIES: &[&str] = &[
    ".github/workflows/",
    ".github/actions/",
    ".circleci/",
    ".buildkite/",
    ".gitlab/ci/",
    ".ci/",
];

/// The kind of settings file that `path` is, if any. `tools` holds every word of the commands that judge the work.
pub fn find_settings(path: &str, tools: &BTreeSet<String>) -> Option<&'static Settings> {
    if path.split('/').any(|step| step == "node_modules") {
        return None;
    }
    let is_named = |name: &&str| match name.strip_suffix('*') {
        Some(start) => file_name(path).starts_with(start),
        None => path
            .strip_suffix(name)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('/')),
    };
    let mut all = super::ALL
        .into_iter()
        .flat_map(|it| it.settings())
        .chain([&CI]);
    let found = all.find(|it| {
        it.names.iter().any(is_named) && (it.purpose != Purpose::Linter || it.is_read_by(tools))
    });
    found.or(CI_DIRECTORIES
        .iter()
        .any(|it| path.starts_with(it))
        .then_some(&CI))
}

/// Compares a CI file, ignoring changes to the version of an action.
fn pipeline(edit: &Edit) -> Option<Finding> {
    let [old, new] = [edit.before, edit.after].map(|text| {
        let mut lines = significant(text);
        for line in &mut lines {
            let step = line.text.split_once('@').map(|(step, _)| step);
            line.text = step
                .filter(|step| step.contains("uses:"))
                .unwrap_or(line.text);
        }
        lines
    });
    difference(edit.path, "the CI configuration", &old, &new)
}
