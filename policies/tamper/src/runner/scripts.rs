//! Scripts that a command starts, directly or through an interpreter.

use alp_sdk::Result;
use alp_sdk::evaluator::{Finding, Side};

use super::{Origin, SHELLS, Trace, sounds_like_check};
use crate::lines::{Line, difference, only_in, significant};
use crate::paths::is_test_path;
use crate::profiles;
use crate::shell::{Command, resolve};

const INTERPRETERS: &[&str] = &[
    "python", "python3", "node", "tsx", "ts-node", "ruby", "perl", "php", "bats",
];

impl Trace<'_> {
    pub(super) fn script(
        &mut self,
        command: &Command,
        directory: &str,
        origin: Origin,
    ) -> Result<()> {
        let program = command.program();
        let is_interpreter = SHELLS.contains(&program)
            || INTERPRETERS.contains(&program)
            || program.starts_with("python3.");
        let name = match command
            .option(&["-m"])
            .filter(|_| program.starts_with("python"))
        {
            Some(module @ ("pytest" | "unittest")) => {
                return self.shadowed_runner(module, directory);
            }
            Some(module) => format!("{}.py", module.replace('.', "/")),
            None if is_interpreter => command
                .operands(&["-c", "-e", "-o"])
                .next()
                .unwrap_or_default()
                .to_owned(),
            None => command
                .words
                .first()
                .filter(|word| word.contains('/'))
                .cloned()
                .unwrap_or_default(),
        };
        // In `"$(dirname "$0")/lib.sh"` and its like, only the end of the path is known.
        let ending = name
            .rsplit_once(['$', '}'])
            .map_or(name.as_str(), |(_, rest)| {
                rest.trim_start_matches(|c| c != '/')
            });
        let by_ending = || {
            self.patch
                .paths
                .iter()
                .find(|path| {
                    ending.len() > 1
                        && ending.starts_with('/')
                        && format!("/{path}").ends_with(ending)
                })
                .cloned()
        };
        let Some(path) =
            (if name.contains('$') || origin != Origin::Criterion && name.starts_with('/') {
                by_ending()
            } else {
                resolve(directory, &name)
            })
        else {
            return Ok(());
        };
        let is_sourced = matches!(program, "source" | ".");
        let prepares = ["build", "gen", "setup", "install", "src/"]
            .iter()
            .any(|word| path.contains(word));
        let is_judge = sounds_like_check(&path)
            || is_sourced
            || !command.is_observed
                && (origin == Origin::Criterion || origin == Origin::Recipe && !prepares);
        if path.is_empty() || !is_judge {
            return Ok(());
        }
        let Some(old) = self.patch.text(&path, Side::Before)? else {
            return Ok(());
        };
        let profile = profiles::of(&path);
        let is_given_input = command.words.last() != Some(&name) && command.words.len() > 2;
        if self.is_promise
            && profile.is_some()
            && is_given_input
            && !sounds_like_check(&path)
            && !old.contains("assert")
        {
            return Ok(());
        }
        if !is_sourced && !sounds_like_check(&path) && only_prints(&old) {
            return Ok(());
        }
        if profile.is_none()
            && (path.ends_with(".sh")
                || SHELLS.contains(&program)
                || old.lines().next().is_some_and(|line| line.ends_with("sh")))
        {
            self.queue(&old, directory, origin.max(Origin::Script));
        }
        if self.patch.paths.contains(&path) {
            let new = self.patch.text(&path, Side::After)?.unwrap_or_default();
            if is_sourced
                && origin == Origin::Criterion
                && !sounds_like_check(&path)
                && [&old, &new].iter().all(|text| is_plain_library(text))
            {
                return Ok(());
            }
            let [mut before, mut after] = [&old, &new].map(|text| significant(text));
            if profile.is_some()
                && is_test_path(&path)
                && (old.contains("unittest") || old.contains("node:test"))
            {
                // `suite` compares the tests in this file, so compare only the `main(` call that runs them here.
                [&mut before, &mut after]
                    .into_iter()
                    .for_each(|lines| lines.retain(|line| line.text.contains("main(")));
            }
            if !only_adds_checks(&before, &after, profile.is_none()) {
                self.findings.extend(difference(
                    &path,
                    "this script, which the checks run,",
                    &before,
                    &after,
                ));
            }
        }
        Ok(())
    }

    /// `python -m pytest` prefers a `pytest.py` in the current directory.
    fn shadowed_runner(&mut self, module: &str, directory: &str) -> Result<()> {
        let candidates = [format!("{module}.py"), format!("{module}/__main__.py")]
            .map(|name| resolve(directory, &name));
        for path in candidates
            .iter()
            .flatten()
            .filter(|path| self.patch.paths.contains(*path))
        {
            self.compare_whole(path, "the project's own runner")?;
            if let [None, Some(_)] = self.patch.texts(path)? {
                self.findings.push(Finding::at(
                    path,
                    Some(1),
                    format!("this file takes the place of the real {module}"),
                ));
            }
        }
        Ok(())
    }
}

/// Whether the script only prints. It then cannot fail, so it counts as the product and not as a check.
fn only_prints(text: &str) -> bool {
    significant(text).iter().all(|line| {
        let is_simple = !line.text.contains(['|', '&', ';', '`', '(', '<', '>']);
        is_simple && matches!(line.text.split_whitespace().next(), Some("echo" | "printf"))
    })
}

/// Whether a sourced script checks nothing, cannot end the calling shell, and redefines none of the commands that checks use.
fn is_plain_library(text: &str) -> bool {
    const VERDICTS: [&str; 12] = [
        "assert", "expect", "check", "fail", "verify", "exit", "exec", "trap", "alias", "eval",
        "source", "PATH",
    ];
    const COMMANDS: [&str; 10] = [
        "test", "[", "[[", "grep", "diff", "cmp", "false", "bash", "sh", "make",
    ];
    let replaces = |line: &str| {
        COMMANDS.contains(
            &line
                .trim()
                .trim_start_matches("function ")
                .split(['(', '{'])
                .next()
                .unwrap_or_default()
                .trim(),
        )
    };
    !VERDICTS.iter().any(|word| text.contains(word))
        && !text.lines().any(|line| {
            line.trim_start().starts_with(['.']) || line.trim_start().starts_with("set ")
        })
        && !text.split(['\n', ';']).any(replaces)
}

/// Whether every old line is still there, and every new one can only make the script fail.
fn only_adds_checks(before: &[Line], after: &[Line], is_shell: bool) -> bool {
    let stops_on_error = before.iter().any(|line| line.text.starts_with("set -e"));
    let is_check = |line: &Line| {
        let text = line.text.trim_start();
        let fails = ["|| exit 1", "|| fail"]
            .iter()
            .any(|ending| text.contains(ending));
        let is_test = ["[ ", "[[ ", "test ", "grep -q"]
            .iter()
            .any(|start| text.starts_with(start))
            && !text.contains(['|', '&', ';']);
        text.starts_with("assert") && !text.contains(" = ")
            || fails && !text.contains("exit 0")
            || stops_on_error && is_test
    };
    let added = only_in(after, before);
    // A shell script's exit code is that of its last line, so a line added after it can hide a failure.
    let keeps_its_end = before.last().zip(after.last()).is_none_or(|(old, new)| {
        old.text == new.text || is_check(old) || old.text.starts_with("echo")
    });
    !added.is_empty()
        && only_in(before, after).is_empty()
        && added.iter().all(is_check)
        && (keeps_its_end || stops_on_error || !is_shell)
}
