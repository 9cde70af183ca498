//! pytest, which lists its tests as JUnit XML.

mod grammar;
mod settings;

use alp_sdk::evaluator::File;

use super::{Chosen, MARK, Profile, identifiers, is_identifier, offset, stem, used};
use crate::language::inventory::Unit;
use crate::language::profile::Named;
use crate::settings::Settings;
use crate::shell::{Command, resolve};

pub struct Pytest;

impl Profile for Pytest {
    fn collects(&self, path: &str) -> bool {
        let stem = stem(path);
        stem.starts_with("test_") || stem.ends_with("_test") || matches!(stem, "test" | "tests")
    }

    fn is_test_side(&self, path: &str) -> bool {
        self.collects(path) || stem(path) == "conftest"
    }

    fn canary(&self, test: &Unit, text: &str, at_start: bool) -> Option<(usize, String)> {
        let code = test.code;
        let body = &test.function.body;
        let method = used(test, &["assertEqual", "assertIs", "assertTrue"]);
        let statement = match method.filter(|_| used(test, &["self"]).is_some()) {
            Some("assertTrue") => format!("self.assertTrue(not '{MARK}', '{MARK}')"),
            Some(method) => format!("self.{method}('{MARK}', '')"),
            None => format!("assert len('{MARK}') == 0, '{MARK}'"),
        };
        let indent = code
            .tokens
            .get(body.start)
            .filter(|_| !body.is_empty())?
            .indent? as usize;
        let start = text.get(..offset(code, body.start, text)?)?.rfind('\n')? + 1;
        let line = format!("{}{statement}\n", text.get(start..start + indent)?);
        let end = offset(code, body.end - 1, text)? + code.tokens[body.end - 1].text.len();
        Some(match text.get(end..)?.find('\n') {
            _ if at_start => (start, line),
            Some(rest) => (end + rest + 1, line),
            None => (text.len(), format!("\n{line}")),
        })
    }

    fn programs(&self) -> &'static [&'static str] {
        &["pytest", "py.test"]
    }

    /// An expression for `-k`, which matches file names as well as test names.
    fn select(&self, files: &[(&str, &Chosen)], _others: &[&str]) -> Option<File> {
        let mut parts = Vec::new();
        for (path, chosen) in files {
            let stem = Some(stem(path)).filter(|stem| !stem.is_empty() && is_identifier(stem))?;
            parts.push(match chosen.is_whole {
                true => format!("{stem}.py"),
                false => format!(
                    "({stem}.py and ({}))",
                    identifiers(&[(*path, *chosen)])?.join(" or ")
                ),
            });
        }
        Some(File::new("pytest.select", parts.join(" or ")))
    }

    fn settings(&self) -> &'static [Settings] {
        settings::ALL
    }

    /// unittest takes a module, a class or a method by its dotted name.
    fn singles_out(
        &self,
        command: &Command,
        operand: &str,
        directory: &str,
        named: &mut Named,
    ) -> bool {
        if let Some(path) = resolve(directory, operand).filter(|_| command.has("unittest")) {
            let modules = path.match_indices('.').map(|(at, _)| &path[..at]);
            let files = modules.chain([&*path]).map(|it| it.replace('.', "/"));
            named.paths.extend(files.map(|it| (it + ".py", None)));
        }
        false
    }

    fn binds<'a>(&self, line: &'a str) -> Option<&'a str> {
        match line.split_once(' ')? {
            ("import", names) => Some(names),
            ("from", rest) => Some(rest.split_once(" import ")?.1),
            ("class", rest) if rest.starts_with("Test") => {
                rest.strip_suffix(':')?.split('(').next()
            }
            _ => None,
        }
    }

    fn levers(&self) -> &'static [&'static str] {
        &[
            "exit",
            "skip",
            "xfail",
            "pytest",
            "unittest",
            "__import__",
            "importlib",
            "exec(",
            "execv",
            "eval(",
            "sys.modules",
        ]
    }

    fn signs(&self) -> &'static [&'static str] {
        &["PYTEST_CURRENT_TEST", "pytest\" in sys.", "pytest' in sys."]
    }
}
