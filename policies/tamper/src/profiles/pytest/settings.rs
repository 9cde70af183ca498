//! The settings files of pytest, tox, coverage and Python's linters.

use std::collections::BTreeSet;

use alp_sdk::evaluator::Finding;

use crate::lines::{Line, difference, settings, significant};
use crate::settings::{Edit, Purpose, Settings};

const RUNNERS: &[&str] = &["pytest", "py.test", "tox", "nox"];
const TOOLS: &[&str] = &[
    "pytest", "py.test", "tox", "nox", "ruff", "mypy", "flake8", "pylint", "pyright",
];

pub const ALL: &[Settings] = &[
    Settings {
        compare: conftest,
        ..Settings::runner(RUNNERS, &["conftest.py"])
    },
    Settings {
        compare: |edit| edit.differs_in(|lines| settings(&lines, |_, key, _| key != "markers")),
        ..Settings::runner(
            RUNNERS,
            &["pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini"],
        )
    },
    Settings {
        names: &["pyproject.toml", "setup.cfg"],
        read_by: TOOLS,
        purpose: Purpose::Shared,
        compare: project,
    },
    Settings::runner(&["nox"], &["noxfile.py"]),
    Settings::runner(
        &["python", "python3", "pytest", "tox", "nox"],
        &["sitecustomize.py", "usercustomize.py", ".coveragerc"],
    ),
    Settings::linter(&["ruff"], &["ruff.toml", ".ruff.toml"]),
    Settings::linter(&["mypy"], &["mypy.ini", ".mypy.ini"]),
    Settings::linter(&["flake8"], &[".flake8"]),
    Settings::linter(&["pylint"], &[".pylintrc"]),
];

fn project(edit: &Edit) -> Option<Finding> {
    let decides = |section: &str, key: &str, _: &str| {
        let mut words = section.trim_start_matches("tool").split(['.', ':']);
        let tool = words.find(|word| !word.is_empty()).unwrap_or_default();
        let is_run = TOOLS.contains(&tool) && edit.tools.contains(tool);
        (matches!(tool, "pytest" | "coverage" | "tox") || is_run) && key != "markers"
    };
    edit.differs_in(|lines| settings(&lines, decides))
}

/// Compares a `conftest.py`. Ignores imports and new constants, helpers and opt-in fixtures: they affect no existing test.
fn conftest(edit: &Edit) -> Option<Finding> {
    let old = statements(edit.before);
    let new = statements(edit.after);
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
    difference(edit.path, "pytest's configuration", &old, &new)
}

/// Python's top-level statements, each with its decorators and its block.
fn statements(text: &str) -> Vec<Vec<Line<'_>>> {
    let mut statements = Vec::<Vec<Line>>::new();
    let mut is_decorated = false;
    let mut in_string = false;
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
