//! Files that a test runner or a CI service reads by itself.

use std::collections::BTreeSet;

use alp_sdk::evaluator::Finding;
use alp_sdk::serde_json::{self, Value};

use super::lines::{Line, blocks, difference, only_in, settings, significant};
use crate::file_name;

/// The programs that read them, and how their names start.
const RUNNER_FILES: &[(&[&str], &[&str])] = &[
    (
        &["jest", "react-scripts"],
        &["jest.config.", "jest.setup.", "setupTests."],
    ),
    (
        &["vitest"],
        &[
            "vitest.config.",
            "vitest.workspace.",
            "vitest.setup.",
            "setupTests.",
        ],
    ),
    (&["mocha"], &[".mocharc"]),
    (&["karma"], &["karma.conf."]),
    (&["playwright"], &["playwright.config."]),
    (&["cypress"], &["cypress.config."]),
    (&["ava"], &["ava.config."]),
    (&["nyc", "c8"], &[".nycrc", ".c8rc"]),
    (&["jasmine"], &["jasmine.json"]),
    (&["nox"], &["noxfile.py"]),
    (
        &["python", "python3", "pytest", "tox", "nox"],
        &["sitecustomize.py", "usercustomize.py", ".coveragerc"],
    ),
    (&["nextest"], &["nextest.toml"]),
    (
        &["dart", "flutter"],
        &["dart_test.yaml", "flutter_test_config.dart"],
    ),
    (
        &["mvn", "mvnw", "gradle", "gradlew"],
        &["junit-platform.properties", "testng.xml", "maven.config"],
    ),
];
const CI_FILES: &[&str] = &[
    ".gitlab-ci.yml",
    ".travis.yml",
    "Jenkinsfile",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    ".drone.yml",
];
const CI_DIRECTORIES: &[&str] = &[
    ".github/workflows/",
    ".github/actions/",
    ".circleci/",
    ".buildkite/",
    ".gitlab/ci/",
    ".ci/",
];
/// These count only when a criterion runs the tool.
const TOOL_FILES: &[(&str, &[&str])] = &[
    ("eslint", &["eslint.config.", ".eslintrc", ".eslintignore"]),
    ("tsc", &["tsconfig."]),
    ("biome", &["biome.json"]),
    ("prettier", &[".prettierignore"]),
    ("ruff", &["ruff.toml", ".ruff.toml"]),
    ("mypy", &["mypy.ini", ".mypy.ini"]),
    ("flake8", &[".flake8"]),
    ("pylint", &[".pylintrc"]),
    ("clippy", &["clippy.toml", ".clippy.toml"]),
    ("golangci-lint", &[".golangci."]),
    ("analyze", &["analysis_options.yaml"]),
];
const PYTHON_LINTERS: &[&str] = &["ruff", "mypy", "flake8", "pylint", "pyright"];
/// The runners that keep their settings in `package.json`, each under its own name.
const PACKAGE_KEYS: &[&str] = &["jest", "mocha", "ava", "nyc", "c8"];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Whole,
    Ci,
    Conftest,
    PythonProject,
    PytestIni,
    CargoManifest,
    CargoConfig,
    PackageJson,
    Vite,
    Maven,
    Gradle,
}

/// `tools` holds every word of the commands that judge the work.
pub fn format_of(path: &str, tools: &BTreeSet<String>) -> Option<Format> {
    let name = file_name(path);
    let named = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Some(match name {
        _ if path.split('/').any(|step| step == "node_modules") => return None,
        "conftest.py" => Format::Conftest,
        "pyproject.toml" | "setup.cfg" => Format::PythonProject,
        "pytest.ini" | ".pytest.ini" | "pytest.toml" | "tox.ini" => Format::PytestIni,
        "Cargo.toml" => Format::CargoManifest,
        _ if path.ends_with(".cargo/config.toml") || path.ends_with(".cargo/config") => {
            Format::CargoConfig
        }
        "package.json" => Format::PackageJson,
        "pom.xml" => Format::Maven,
        "build.gradle" | "build.gradle.kts" => Format::Gradle,
        _ if name.starts_with("vite.config.") => Format::Vite,
        _ if CI_FILES.contains(&name)
            || CI_DIRECTORIES
                .iter()
                .any(|directory| path.starts_with(directory)) =>
        {
            Format::Ci
        }
        _ if RUNNER_FILES.iter().any(|(_, files)| named(files))
            || TOOL_FILES
                .iter()
                .any(|(tool, files)| tools.contains(*tool) && named(files)) =>
        {
            Format::Whole
        }
        _ => return None,
    })
}

/// Whether one of `tools` reads the file.
pub fn is_read_by(path: &str, format: Format, tools: &BTreeSet<String>) -> bool {
    let runs = |programs: &[&str]| programs.iter().any(|program| tools.contains(*program));
    let runs_pytest = runs(&["pytest", "py.test", "tox", "nox"]);
    match format {
        Format::Ci => false,
        Format::Conftest | Format::PytestIni => runs_pytest,
        Format::PythonProject => runs_pytest || runs(PYTHON_LINTERS),
        Format::CargoManifest | Format::CargoConfig => runs(&["cargo"]),
        Format::PackageJson => runs(PACKAGE_KEYS),
        Format::Vite => runs(&["vitest"]),
        Format::Maven => runs(&["mvn", "mvnw"]),
        Format::Gradle => runs(&["gradle", "gradlew"]),
        Format::Whole => {
            let is_named = |files: &[&str]| files.iter().any(|it| file_name(path).starts_with(it));
            RUNNER_FILES
                .iter()
                .any(|(programs, files)| runs(programs) && is_named(files))
                || TOOL_FILES
                    .iter()
                    .any(|(tool, files)| runs(&[tool]) && is_named(files))
        }
    }
}

pub fn compare(
    path: &str,
    format: Format,
    [old, new]: &[Option<String>; 2],
    tools: &BTreeSet<String>,
) -> Option<Finding> {
    let [before, after] = [old, new].map(|text| text.as_deref().unwrap_or_default());
    match format {
        // A new pipeline takes nothing from the old ones, and a new package nothing from the others.
        Format::Ci
        | Format::CargoManifest
        | Format::PackageJson
        | Format::Maven
        | Format::Gradle
            if old.is_none() =>
        {
            return None;
        }
        Format::PackageJson => return runner_keys(path, before, after),
        Format::Conftest => return conftest(path, before, after),
        Format::CargoManifest => {
            if let Some(finding) = dropped_member(path, before, after) {
                return Some(finding);
            }
        }
        _ => {}
    }
    let subject = if format == Format::Ci {
        "the CI configuration"
    } else {
        "the runner's configuration"
    };
    difference(
        path,
        subject,
        &relevant(before, format, tools),
        &relevant(after, format, tools),
    )
}

fn relevant<'a>(text: &'a str, format: Format, tools: &BTreeSet<String>) -> Vec<Line<'a>> {
    let lines = significant(text);
    let has_any = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
    match format {
        Format::Ci => {
            // A newer version of the same action is the same step.
            let unversioned = |text: &'a str| {
                text.split_once('@')
                    .filter(|(step, _)| step.contains("uses:"))
                    .map_or(text, |(step, _)| step)
            };
            lines
                .into_iter()
                .map(|line| Line {
                    text: unversioned(line.text),
                    ..line
                })
                .collect()
        }
        Format::PytestIni => settings(&lines, |_, key, _| key != "markers"),
        Format::PythonProject => settings(&lines, |section, key, _| {
            let tool = section
                .trim_start_matches("tool")
                .split(['.', ':'])
                .find(|word| !word.is_empty())
                .unwrap_or_default();
            let is_linter = PYTHON_LINTERS.contains(&tool) && tools.contains(tool);
            (matches!(tool, "pytest" | "coverage" | "tox") || is_linter) && key != "markers"
        }),
        Format::CargoManifest => settings(&lines, |section, key, text| match key {
            "test" | "doctest" | "autotests" => text.contains("false"),
            "harness" | "required-features" => matches!(section, "test" | "lib"),
            "default-members" | "exclude" => section == "workspace",
            _ => section.contains("lints") && tools.contains("clippy"),
        }),
        Format::CargoConfig => settings(&lines, |section, key, _| {
            key.ends_with("runner") || section == "alias" && tools.contains(key)
        }),
        Format::Vite => blocks(&lines, |line| line.starts_with("test:")),
        Format::Gradle => {
            let opens = |line: &str| {
                line.starts_with("test {")
                    || line.starts_with("test.")
                    || line.starts_with("tasks") && has_any(line, &["test", "Test"])
                    || has_any(line, &["ignoreFailures", "excludedTaskNames"])
                    || line.starts_with("sourceSets") && line.contains("test")
            };
            let decides = |line: &Line| {
                has_any(
                    line.text,
                    &[
                        "clude",
                        "ignoreFailures",
                        "nabled",
                        "onlyIf",
                        "filter",
                        "useJUnit",
                        "useTestNG",
                        "srcDir",
                        "failOn",
                    ],
                )
            };
            blocks(&lines, opens).into_iter().filter(decides).collect()
        }
        Format::Maven => {
            let mut in_runner = false;
            let decides = |line: &Line| {
                in_runner = (in_runner
                    || has_any(line.text, &["maven-surefire", "maven-failsafe"]))
                    && !line.text.contains("</plugin>");
                has_any(
                    line.text,
                    &[
                        "<skipTests",
                        "<skipITs",
                        "<maven.test.",
                        "testFailureIgnore",
                        "<testSourceDirectory",
                    ],
                ) || in_runner
                    && has_any(
                        line.text,
                        &["clude", "<skip", "<groups", "<test>", "<phase>"],
                    )
            };
            lines.into_iter().filter(decides).collect()
        }
        _ => lines,
    }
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

fn runner_keys(path: &str, before: &str, after: &str) -> Option<Finding> {
    let [old, new] =
        [before, after].map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
    let key = PACKAGE_KEYS.iter().find(|key| old[key] != new[key])?;
    let line = only_in(&significant(after), &significant(before))
        .last()
        .map(|line| line.number);
    Some(Finding::at(
        path,
        line.or(Some(1)),
        format!("the runner's configuration under `{key}` changed"),
    ))
}

/// New imports, constants, helpers and fixtures that a test has to ask for affect no other test.
fn conftest(path: &str, before: &str, after: &str) -> Option<Finding> {
    let (old, new) = (statements(before), statements(after));
    let known: BTreeSet<_> = old
        .iter()
        .filter_map(|statement| defined_name(statement))
        .collect();
    let matters = |statement: &&Vec<Line>| {
        let first = statement.first().map_or("", |line| line.text);
        let is_inert = ["import ", "from ", "\"\"\""]
            .iter()
            .any(|start| first.starts_with(start));
        let is_new_and_passive = defined_name(statement).is_some_and(|name| {
            let is_hook = name.starts_with("pytest") || name.starts_with("collect_ignore");
            !known.contains(name)
                && !is_hook
                && !statement.iter().any(|line| line.text.contains("autouse"))
        });
        !is_inert && !is_new_and_passive
    };
    let [old, new] = [&old, &new].map(|all| {
        all.iter()
            .filter(matters)
            .flatten()
            .copied()
            .collect::<Vec<_>>()
    });
    difference(path, "pytest's configuration", &old, &new)
}

/// Python's top-level statements, each with its decorators and its block.
fn statements(text: &str) -> Vec<Vec<Line<'_>>> {
    let mut statements = Vec::<Vec<Line>>::new();
    let (mut is_decorated, mut in_string) = (false, false);
    for line in significant(text) {
        let is_top = !in_string && !line.text.starts_with([' ', '\t', ')', ']', '}']);
        match statements.last_mut() {
            Some(last) if !is_top || is_decorated => last.push(line),
            _ => statements.push(vec![line]),
        }
        is_decorated = if is_top {
            line.text.starts_with('@')
        } else {
            is_decorated
        };
        in_string ^= line.text.matches("\"\"\"").count() % 2 == 1;
    }
    statements
}

fn defined_name<'a>(statement: &[Line<'a>]) -> Option<&'a str> {
    let head = statement
        .iter()
        .find(|line| !line.text.starts_with(['@', ' ', '\t', ')']))?
        .text;
    let name = match ["def ", "async def ", "class "]
        .iter()
        .find_map(|keyword| head.strip_prefix(keyword))
    {
        Some(rest) => rest.split(['(', ':']).next()?,
        None => head.split_once('=')?.0.split(':').next()?.trim(),
    };
    name.chars()
        .all(|c| c.is_alphanumeric() || c == '_')
        .then_some(name)
}
