//! Reading task files, and following their `next`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use alp_model::run::TaskFile;
use alp_model::{Code, Error};

use super::unheeded;
use crate::Environment;
use crate::yaml::{self, Node};

/// The line that the original `ccs-dispatch-run` printed for a task that does not load. Users' scripts look for it.
pub fn load_failure(error: &Error, path: &Path) -> Option<String> {
    let what = match error.code {
        Code::TaskNotFound => "file not found",
        Code::YamlInvalid | Code::YamlTooLarge => "YAML parse failed",
        Code::TaskInvalid => "validation failed",
        _ => return None,
    };
    Some(format!("gate: task {what}: {}", path.display()))
}

pub fn read(env: &Environment, path: &Path) -> TaskFile {
    let path: PathBuf = env.cwd.join(path).components().collect();
    TaskFile {
        real_path: path.canonicalize().unwrap_or_else(|_| path.clone()),
        content: content(&path).and_then(|text| unheeded::refuse(&path, &text).map(|()| text)),
        path,
        written_by: None,
    }
}

pub fn tree(file: &TaskFile) -> Result<Node, Error> {
    let text = file.content.as_ref().map_err(Error::clone)?;
    yaml::parse(&file.path, text.as_bytes()).map_err(|error| match file.path.extension() {
        Some(extension) if extension == "md" => {
            error.hint("a task file is YAML; a Markdown backlog goes to `alp queue run FILE`")
        }
        _ => error,
    })
}

pub fn next(env: &Environment, file: &TaskFile) -> Option<PathBuf> {
    let named = env.expand_or_keep(tree(file).ok()?.get("next")?.as_text()?);
    Some(file.path.parent()?.join(named).components().collect())
}

/// Extends `chain` by following each file's `next`, until a file repeats or there are `max_links` links.
pub fn follow(
    env: &Environment,
    chain: &mut Vec<TaskFile>,
    max_links: u32,
    read: &dyn Fn(&Path) -> TaskFile,
) {
    while let [earlier @ .., last] = &chain[..]
        && earlier.len() < max_links as usize
        && earlier.iter().all(|file| file.real_path != last.real_path)
        && let Some(next) = next(env, last)
    {
        chain.push(read(&next));
    }
}

/// The name of a file that is `path` in another case or plus an extension, for a "did you mean" hint.
fn similar_file(path: &Path) -> Option<String> {
    let beside = path.parent()?.read_dir().ok()?.flatten();
    let names = beside.map(|entry| PathBuf::from(entry.file_name()));
    let typed = path.file_name()?;
    let meant = names.filter(|name| {
        let mut forms = name.file_stem().into_iter().chain(name.file_name());
        name != typed && forms.any(|form| form.eq_ignore_ascii_case(typed))
    });
    Some(meant.min()?.display().to_string())
}

fn content(path: &Path) -> Result<String, Error> {
    let unreadable = |reason: &dyn std::fmt::Display| {
        Error::new(
            Code::TaskNotFound,
            format!("cannot read {}: {reason}", path.display()),
        )
        .hint(match similar_file(path) {
            Some(name) => format!("did you mean {name}?"),
            None => "check the path, and put quotes around a command of several words; a task's `next` is relative to its own file".to_owned(),
        })
    };
    // Opening a named pipe would wait for ever.
    if !path
        .metadata()
        .map_err(|error| unreadable(&error))?
        .is_file()
    {
        return Err(unreadable(&"it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| {
            file.take(yaml::MAX_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .map_err(|error| unreadable(&error))?;
    // If the bytes are not UTF-8, let the YAML reader fail on them, since its error names the line.
    String::from_utf8(bytes).or_else(|bad| yaml::parse(path, bad.as_bytes()).map(|_| String::new()))
}
