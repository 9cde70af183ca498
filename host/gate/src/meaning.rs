//! Catching tasks that are valid but would not do what their author meant.

use std::path::{Path, PathBuf};

use alp_engine::Engine;
use alp_globs::Pattern;
use alp_model::Error;
use alp_model::criterion::CriterionResult;
use alp_model::evaluation::Severity;
use alp_model::text::excerpt;
use alp_settings::task::Task;
use alp_workspace::Checkout;

pub fn refuse_syntax_errors(task: &Task, engine: &Engine) -> Result<(), Error> {
    for (index, criterion) in task.criteria.iter().enumerate() {
        if let Some(said) = criterion
            .command()
            .and_then(|command| engine.syntax_error(&command.run))
        {
            let error = task.source.fault(
                &format!("acceptance_criteria[{index}].verify.cmd"),
                format!("bash cannot read it: {}", excerpt(&said, 200)),
            );
            return Err(error
                .hint("mend the command; if it holds ` #` or `: `, write it in a `cmd: |` block"));
        }
    }
    Ok(())
}

/// Refuses a path rule that matches no file and looks like a typo. Other rules that match no file are allowed.
pub fn refuse_near_misses(task: &Task, checkout: &Checkout, directory: &Path) -> Result<(), Error> {
    let rules = [
        ("scope.forbidden_paths", &task.forbidden_paths),
        ("scope.allowed_paths", &task.allowed_paths),
    ];
    let mut files = None;
    for (key, typed) in rules
        .into_iter()
        .flat_map(|(key, list)| list.iter().map(move |typed| (key, typed)))
    {
        if typed.starts_with("./")
            || typed.starts_with('~')
            || directory.join(typed).symlink_metadata().is_ok()
        {
            continue;
        }
        let files = files.get_or_insert_with(|| checkout.tracked_under(directory));
        let covers = |text: &str| {
            let pattern = Pattern::new(text);
            !text.is_empty()
                && (directory.join(text).symlink_metadata().is_ok() && !text.starts_with('/')
                    || files.iter().any(|file| pattern.covers(file)))
        };
        if let Some(meant) = (!covers(typed))
            .then(|| meant(typed, files, &covers, key.contains("forbidden")))
            .flatten()
        {
            let error = task.source.fault(
                key,
                format!(
                    "`{}` covers nothing; did you mean `{meant}`?",
                    excerpt(typed, 100)
                ),
            );
            return Err(error.hint(format!(
                "if it is meant as it stands, write `./{}`",
                excerpt(typed.trim_start_matches('/'), 100)
            )));
        }
    }
    Ok(())
}

fn meant(
    typed: &str,
    files: &[PathBuf],
    covers: &dyn Fn(&str) -> bool,
    forbids: bool,
) -> Option<String> {
    let bare = |text: &str| {
        text.trim_matches(|c: char| "“”‘’\"'`,; \u{a0}".contains(c))
            .replace('\\', "/")
            .trim_start_matches('/')
            .to_owned()
    };
    let plain = bare(typed);
    let parts = Vec::from_iter(
        typed
            .split([',', ' ', ';', '\n'])
            .map(bare)
            .filter(|part| !part.is_empty()),
    );
    let from_regex = typed
        .strip_prefix('^')
        .unwrap_or_default()
        .trim_end_matches('$')
        .replace(".*", "**");
    if let Some(glob) = [&plain, &from_regex].into_iter().find(|glob| covers(glob)) {
        return Some(glob.clone());
    } else if parts.len() > 1 && parts.iter().any(|part| covers(part)) {
        return Some(format!("[{}]", parts.join(", ")));
    }
    let (plain, lower) = (
        plain.trim_end_matches("/**").trim_end_matches('/'),
        Pattern::new(&plain.to_lowercase()),
    );
    let paths = || {
        files
            .iter()
            .flat_map(|file| file.ancestors())
            .filter_map(Path::to_str)
    };
    let but_for_case = paths()
        .filter(|path| lower.covers(path.to_lowercase()))
        .min_by_key(|path| path.len());
    let deeper = || {
        paths().find(|path| {
            path.strip_suffix(plain)
                .is_some_and(|above| above.ends_with('/'))
        })
    };
    let plural = || {
        paths().find(|path| {
            forbids
                && (path.strip_suffix('s') == Some(plain) || plain.strip_suffix('s') == Some(path))
        })
    };
    but_for_case
        .or_else(deeper)
        .or_else(plural)
        .map(str::to_owned)
}

/// Explains a failure before any work, if the command fails only for lack of a program that the work will not create.
pub fn missing_program(
    result: &CriterionResult,
    task: &Task,
    engine: &Engine,
    checkout: &Checkout,
) -> Option<String> {
    let command = result.cmd.as_deref()?;
    let goal = &task.goal;
    let is_named = |name: &str| {
        goal.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c))
            .any(|word| word == name)
    };
    let search_path = engine.env.get_os("PATH").unwrap_or_default();
    let looks_here = std::env::split_paths(search_path)
        .any(|entry| entry.is_relative() || entry.starts_with(checkout.top()))
        || command.contains(" run ");
    let lines = result.stderr_tail.lines().chain(result.stdout_tail.lines());
    let by_shell = lines.into_iter().find_map(|line| {
        let program = line
            .strip_suffix(": command not found")
            .or(line.strip_suffix(": not found"))
            .and_then(|rest| rest.rsplit(' ').next());
        let is_made = |name: &&str| {
            name.contains('/')
                || command.contains("PATH=")
                || command.starts_with(". ")
                || command.contains("source ")
                || (looks_here && is_named(name))
        };
        program
            .filter(|name| !is_made(name) && command.contains(name))
            .map(|name| {
                format!(
                    "fails only because `{}` is not installed",
                    excerpt(name, 60)
                )
            })
    });
    // The evaluator that judges commands knows how the tools of each language say that they are missing.
    let warned = result.notes.iter().map(|note| &note.finding);
    let mut warned = warned.filter(|finding| finding.severity == Some(Severity::Warning));
    by_shell.or_else(|| Some(format!("fails only because {}", warned.next()?.message)))
}
