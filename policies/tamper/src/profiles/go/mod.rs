//! `go test`.

mod grammar;

use alp_sdk::evaluator::File;
use alp_sdk::serde_json::{self, Value};

use super::{Chosen, MARK, Profile, identifiers, in_braces, is_under, stem};
use crate::language::inventory::Unit;
use crate::reports::{Report, Status};
use crate::settings::Settings;

pub struct Go;

impl Profile for Go {
    fn collects(&self, path: &str) -> bool {
        stem(path).ends_with("_test")
            && !is_under(path, &["testdata"])
            && !path.split('/').any(|name| name.starts_with(['_', '.']))
    }

    fn canary(&self, test: &Unit, text: &str, at_start: bool) -> Option<(usize, String)> {
        let code = test.code;
        let function = &test.function;
        let handle = code.at(function.name_at + 2);
        if !code.reads(function.name_at + 3, &["*", "testing", ".", "T"]) || handle == "_" {
            return None;
        }
        let library = function.body.clone().find(|at| {
            matches!(code.at(*at), "assert" | "require")
                && code.reads(at + 1, &[".", "Equal", "(", handle])
        });
        let statement = match library {
            Some(at) => format!("{}.Equal({handle}, \"{MARK}\", \"\")", code.at(at)),
            None => format!("if len(\"{MARK}\") > 0 {{ {handle}.Error(\"{MARK}\") }}"),
        };
        in_braces(test, text, at_start, &statement)
    }

    fn list(&self, kind: &str, text: &str, listed: &mut Report) -> bool {
        if kind == "go" {
            read_go(listed, text);
        }
        kind == "go"
    }

    fn programs(&self) -> &'static [&'static str] {
        &["go"]
    }

    /// A pattern for `-run`.
    fn select(&self, files: &[(&str, &Chosen)], _others: &[&str]) -> Option<File> {
        Some(File::new(
            "go.select",
            format!("^({})$", identifiers(files)?.join("|")),
        ))
    }

    fn settings(&self) -> &'static [Settings] {
        const { &[Settings::linter(&["golangci-lint"], &[".golangci.*"])] }
    }

    fn binds<'a>(&self, line: &'a str) -> Option<&'a str> {
        let package = line.trim_start_matches("import ").strip_prefix('"')?;
        package.strip_suffix('"')?.rsplit('/').next()
    }

    fn levers(&self) -> &'static [&'static str] {
        &["exit", "testing", "func init(", "syscall", "go:linkname"]
    }

    fn signs(&self) -> &'static [&'static str] {
        &["testing.Testing()", "\"test.v\""]
    }
}

fn read_go(listed: &mut Report, text: &str) {
    let mut of_package = Vec::new();
    for line in text.lines() {
        let event: Value = line
            .starts_with('{')
            .then(|| serde_json::from_str(line).ok())
            .flatten()
            .unwrap_or_default();
        let words: Vec<_> = event["Output"]
            .as_str()
            .unwrap_or(line)
            .split_whitespace()
            .collect();
        match words[..] {
            ["---", result @ ("PASS:" | "FAIL:" | "SKIP:"), test, ..] => of_package.push((
                test.to_owned(),
                match result {
                    "PASS:" => Status::Passed,
                    "SKIP:" => Status::Skipped,
                    _ => Status::Failed,
                },
            )),
            ["FAIL", package, "[build" | "[setup", ..] => {
                listed.unloadable.insert(package.to_owned());
            }
            ["ok" | "FAIL" | "?", package, _, ..] => {
                listed.exists = true;
                for (test, status) in of_package.drain(..) {
                    listed.add(
                        format!("{package} {test}"),
                        test.split('/').next().unwrap_or_default(),
                        "",
                        status,
                    );
                }
            }
            _ => {}
        }
    }
}
