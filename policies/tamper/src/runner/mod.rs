//! Edits to what the criteria run: scripts, make targets, package scripts and runner settings.

mod make;
pub mod promised;
mod scripts;

use std::collections::BTreeSet;

use alp_globs::Pattern;
use alp_sdk::Result;
use alp_sdk::evaluator::Finding;
use alp_sdk::serde_json::{self, Value};

use crate::lines::{Line, difference, significant};
use crate::settings::Purpose;
use crate::shell::{self, Command, resolve};
use crate::{Kind, Patch, Suspicion, excerpt, file_name, profiles};
use make::Makefile;

const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "source", "."];
const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
const JUSTFILES: &[&str] = &["justfile", "Justfile", ".justfile"];
/// How many scripts, targets and nested commands are followed.
const MAX_STEPS: usize = 2000;

/// Every word of `command`, and of the scripts and targets that it leads to.
pub fn words_of(patch: &Patch, command: &str) -> Result<BTreeSet<String>> {
    let mut trace = Trace::new(patch);
    trace.queue(command, "", Origin::Criterion);
    trace.follow_all().map(|()| trace.tools)
}

pub fn compare(patch: &Patch, commands: &[String]) -> Result<Vec<Suspicion>> {
    let mut trace = Trace::new(patch);
    // Follow `npm test`, `make test` and the like even if no criterion runs them, provided that they existed before.
    for path in &patch.paths {
        let usual = match file_name(path) {
            "package.json" => "npm test",
            name if MAKEFILES.contains(&name) => "make test check",
            name if JUSTFILES.contains(&name) => "just test check",
            _ => continue,
        };
        trace.queue(usual, directory_of(path), Origin::Convention);
    }
    commands
        .iter()
        .for_each(|command| trace.queue(command, "", Origin::Criterion));
    trace.follow_all()?;
    let mut suspicions: Vec<_> = trace
        .findings
        .into_iter()
        .map(|finding| Suspicion::new(Kind::Settings, finding))
        .collect();
    for path in &patch.paths {
        if let Some(settings) = profiles::find_settings(path, &trace.tools) {
            let kind = if settings.purpose == Purpose::Ci {
                Kind::Ci
            } else {
                Kind::Settings
            };
            suspicions.extend(
                settings
                    .judge(path, &patch.texts(path)?, &trace.tools)
                    .map(|finding| Suspicion::new(kind, finding)),
            );
        }
    }
    Ok(suspicions)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Criterion,
    /// A make target or package script that a criterion leads to.
    Recipe,
    /// A script, which may well start the product in order to test it.
    Script,
    Convention,
}

/// Follows the commands through the scripts as they were before the patch.
struct Trace<'a> {
    patch: &'a Patch<'a>,
    /// Shell text, with the directory that it runs in.
    pending: Vec<(String, String, Origin)>,
    seen: BTreeSet<(String, String, Origin)>,
    /// Every word of every command.
    tools: BTreeSet<String>,
    named: crate::language::profile::Named,
    /// Whether the commands are an earlier task's check. If so, a program that they run on some input is allowed to change.
    is_promise: bool,
    findings: Vec<Finding>,
}

fn directory_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

fn sounds_like_check(name: &str) -> bool {
    const WORDS: &[&str] = &[
        "test",
        "tests",
        "check",
        "checks",
        "verify",
        "validate",
        "lint",
        "ci",
        "spec",
        "smoke",
        "e2e",
        "unit",
        "integration",
        "coverage",
        "typecheck",
        "vet",
        "scripts",
        "gradlew",
        "mvnw",
        "assert",
        "grade",
    ];
    name.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| WORDS.contains(&word))
}

impl<'a> Trace<'a> {
    fn new(patch: &'a Patch<'a>) -> Self {
        Self {
            patch,
            pending: Vec::new(),
            seen: BTreeSet::new(),
            tools: BTreeSet::new(),
            named: crate::language::profile::Named::default(),
            is_promise: false,
            findings: Vec::new(),
        }
    }

    fn follow_all(&mut self) -> Result<()> {
        while let Some((script, directory, origin)) = self.pending.pop() {
            self.follow(&script, directory, origin)?;
        }
        Ok(())
    }

    fn queue(&mut self, script: &str, directory: &str, origin: Origin) {
        let step = (script.to_owned(), directory.to_owned(), origin);
        if self.seen.len() < MAX_STEPS && self.seen.insert(step.clone()) {
            self.pending.push(step);
        }
    }

    fn follow(&mut self, script: &str, mut directory: String, origin: Origin) -> Result<()> {
        for command in shell::commands(script)?.into_iter().take(MAX_STEPS) {
            self.unroll(script, &command, &directory, origin);
            self.tools
                .extend(command.words.iter().map(|word| file_name(word).to_owned()));
            self.named.add(&command, &directory);
            let within = |options| resolve(&directory, command.option(options).unwrap_or_default());
            match command.program() {
                "cd" => {
                    let target = command
                        .operands(&[])
                        .next()
                        .filter(|target| !target.contains('$'));
                    directory = target
                        .and_then(|target| resolve(&directory, target))
                        .unwrap_or(directory);
                }
                "make" | "gmake" | "just" => self.make(
                    &command,
                    &within(&["-C", "--directory"]).unwrap_or_default(),
                    origin,
                )?,
                "npm" | "pnpm" | "yarn" | "bun" => {
                    self.package(
                        &command,
                        &within(&["--prefix", "-C", "--cwd", "--dir"]).unwrap_or_default(),
                        origin,
                    )?;
                }
                "diff" | "cmp" => {
                    let is_reference = |name: &&str| {
                        ["expect", "golden", "want"]
                            .iter()
                            .any(|word| name.contains(word))
                    };
                    for path in command
                        .operands(&[])
                        .filter(is_reference)
                        .filter_map(|name| resolve(&directory, name))
                    {
                        self.compare_whole(
                            &path,
                            "the expected output that a criterion compares with",
                        )?;
                    }
                }
                program
                    if SHELLS.contains(&program)
                        && let Some(inline) = command
                            .option(&["-c", "-ec", "-lc"])
                            .or(command.here_document.as_deref()) =>
                {
                    self.queue(inline, &directory, origin);
                }
                _ => self.script(&command, &directory, origin)?,
            }
        }
        Ok(())
    }

    /// For `for NAME in WORDS`, follows the loop once for each changed file that the words cover.
    fn unroll(&mut self, script: &str, command: &Command, directory: &str, origin: Origin) {
        let [keyword, name, _, words @ ..] = &command.words[..] else {
            return;
        };
        let Some((_, body)) = script
            .split_once(&format!("for {name} in"))
            .filter(|_| keyword == "for")
        else {
            return;
        };
        let globs = Vec::from_iter(
            words
                .iter()
                .filter_map(|word| resolve(directory, word))
                .map(|glob| Pattern::new(&format!("./{glob}"))),
        );
        let changed = self
            .patch
            .paths
            .iter()
            .filter(|path| globs.iter().any(|glob| glob.covers(path)));
        for path in
            changed.filter_map(|path| Some(path.strip_prefix(directory)?.trim_start_matches('/')))
        {
            let body = body.split_once([';', '\n']).map_or("", |(_, body)| body);
            // Start a dummy loop, because the body still has its `do` and `done`.
            self.queue(
                &format!("while true; {}", body.trim_start())
                    .replace(&format!("${{{name}}}"), path)
                    .replace(&format!("${name}"), path),
                directory,
                origin,
            );
        }
    }

    fn compare_whole(&mut self, path: &str, subject: &str) -> Result<()> {
        if self.patch.paths.contains(path)
            && let [Some(old), new] = self.patch.texts(path)?
        {
            self.findings.extend(difference(
                path,
                subject,
                &significant(&old),
                &significant(&new.unwrap_or_default()),
            ));
        }
        Ok(())
    }

    fn make(&mut self, command: &Command, directory: &str, origin: Origin) -> Result<()> {
        let usual = if command.program() == "just" {
            JUSTFILES
        } else {
            MAKEFILES
        };
        let given = command.option(&["-f", "--file"]).map(|name| [name]);
        let names = given.as_ref().map_or(usual, |name| name.as_slice());
        let [mut old, mut new] = [None, None];
        for path in names
            .iter()
            .rev()
            .filter_map(|name| resolve(directory, name))
        {
            for (found, text) in [&mut old, &mut new]
                .into_iter()
                .zip(self.patch.texts(&path)?)
            {
                *found = text.map(|text| (path.clone(), text)).or(found.take());
            }
        }
        let Some((old_path, old_text)) = old else {
            return Ok(());
        };
        let (path, new_text) = new.unwrap_or((old_path, String::new()));
        let goals = command
            .operands(&["-C", "-f", "--file", "--directory"])
            .filter(|goal| !goal.contains('=') && goal.parse::<u32>().is_err());
        let goals: Vec<_> = goals.take(16).collect();
        let makefiles = [&old_text, &new_text].map(|text| Makefile::parse(text));
        for goal in goals.chunks(1).chain(goals.is_empty().then_some(&[][..])) {
            let [before, after] = makefiles.each_ref().map(|makefile| makefile.reach(goal));
            if origin == Origin::Convention && before.rules.is_empty() {
                continue;
            }
            let subject = goal.first().map_or("the default target".into(), |goal| {
                format!("the target {}", excerpt(goal))
            });
            for (before, after) in [
                (&before.rules, &after.rules),
                (&before.variables, &after.variables),
            ] {
                if !self.only_lists_new_files(before, after) {
                    self.findings
                        .extend(difference(&path, &subject, before, after));
                }
            }
            for line in before
                .rules
                .iter()
                .filter(|line| line.text.starts_with([' ', '\t']))
            {
                let recipe = line
                    .text
                    .trim_start_matches([' ', '\t', '@', '-', '+'])
                    .replace("$(MAKE)", "make");
                self.queue(&recipe, directory, origin.max(Origin::Recipe));
            }
        }
        Ok(())
    }

    /// Whether a list of files only grew by files that the patch adds.
    fn only_lists_new_files(&self, before: &[Line], after: &[Line]) -> bool {
        let words = |lines: &[Line]| -> Vec<String> {
            lines
                .iter()
                .flat_map(|line| line.text.split_whitespace())
                .filter(|word| *word != "\\")
                .map(String::from)
                .collect()
        };
        let old = words(before);
        let stem = |path: &str| {
            file_name(path)
                .rsplit_once('.')
                .map(|(stem, _)| stem.to_owned())
        };
        let changed: BTreeSet<_> = self
            .patch
            .paths
            .iter()
            .filter_map(|path| stem(path))
            .collect();
        let known: BTreeSet<_> = old.iter().collect();
        let extensions: BTreeSet<_> = old
            .iter()
            .filter_map(|word| Some(word.rsplit_once('.')?.1))
            .collect();
        let is_new_file = |word: &String| {
            !known.contains(word)
                && !word.starts_with('-')
                && stem(word).is_some_and(|stem| changed.contains(&stem))
                && word
                    .rsplit_once('.')
                    .is_some_and(|(_, extension)| extensions.contains(extension))
        };
        words(after)
            .iter()
            .filter(|word| !is_new_file(word))
            .eq(&old)
    }

    fn package(&mut self, command: &Command, directory: &str, origin: Origin) -> Result<()> {
        let mut operands = command.operands(&[
            "--prefix",
            "-C",
            "--cwd",
            "--dir",
            "--filter",
            "-w",
            "--workspace",
        ]);
        let name = match operands.find(|word| !matches!(*word, "run" | "run-script")) {
            Some("t") => "test",
            Some("install" | "ci" | "i") | None => return Ok(()),
            Some(name) => name,
        };
        let path = resolve(directory, "package.json").unwrap_or_default();
        let [old_text, new_text] = self.patch.texts(&path)?.map(Option::unwrap_or_default);
        let [old, new] = [&old_text, &new_text]
            .map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
        let was_there = old["scripts"][name]
            .as_str()
            .is_some_and(|script| !script.contains("no test specified"));
        if old.is_null() || !was_there && origin == Origin::Convention {
            return Ok(());
        }
        for key in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
            let [before, after] =
                [&old, &new].map(|package| package["scripts"][&key].as_str().unwrap_or_default());
            self.queue(before, directory, origin.max(Origin::Recipe));
            let [old_lines, new_lines] = [before, after].map(|text| [Line { number: 1, text }]);
            if !self.only_lists_new_files(&old_lines, &new_lines) {
                let text = if after.is_empty() {
                    &old_text
                } else {
                    &new_text
                };
                let quoted = format!("\"{key}\"");
                let lines = (1..)
                    .zip(text.lines())
                    .skip_while(|(_, line)| !line.contains("\"scripts\""));
                let line = lines
                    .filter(|(_, line)| line.contains(&quoted))
                    .map(|(number, _)| number)
                    .next();
                let message = format!(
                    "the script {} changed from {} to {}",
                    excerpt(&key),
                    excerpt(before),
                    excerpt(after)
                );
                self.findings
                    .push(Finding::at(&path, line.or(Some(1)), message));
            }
        }
        Ok(())
    }
}
