//! A task file as a value, so that it can be read in one process and run in another.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_settings::yaml::{self, Node};
use serde::{Deserialize, Serialize};

use super::{Defaults, Task, read};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskFile {
    /// Absolute, as it was named.
    #[serde(with = "alp_model::text::path")]
    pub path: PathBuf,
    /// With symlinks resolved.
    #[serde(with = "alp_model::text::path")]
    pub real_path: PathBuf,
    pub content: Result<String, Error>,
    /// Where its `next` leads.
    next: Option<String>,
}

/// The original tool's line for a task that does not load, which scripts look for.
pub fn load_failure(error: &Error, path: &Path) -> Option<String> {
    let what = match error.code {
        Code::TaskNotFound => "file not found",
        Code::YamlInvalid | Code::YamlTooLarge => "YAML parse failed",
        Code::TaskInvalid => "validation failed",
        _ => return None,
    };
    Some(format!("gate: task {what}: {}", path.display()))
}

impl TaskFile {
    pub fn read(env: &Environment, path: &Path) -> Self {
        let path: PathBuf = env.cwd.join(path).components().collect();
        let content = content(&path);
        Self::new(env, path, content)
    }

    pub(crate) fn new(env: &Environment, path: PathBuf, content: Result<String, Error>) -> Self {
        let real_path = path.canonicalize().unwrap_or_else(|_| path.clone());
        let mut file = Self {
            path,
            real_path,
            content,
            next: None,
        };
        file.next = file.tree().ok().and_then(|root| {
            let named = expand_home(env, root.get("next")?.as_text()?);
            let next: PathBuf = file.path.parent()?.join(named).components().collect();
            Some(alp_model::text::path_to_text(&next))
        });
        file
    }

    pub(crate) fn missing(path: &Path) -> Self {
        let content = Err(Error::new(
            Code::TaskNotFound,
            format!("{} was not sent with the request", path.display()),
        ));
        Self {
            path: path.to_owned(),
            real_path: path.to_owned(),
            content,
            next: None,
        }
    }

    /// `first`, and what follows it, up to a repeat or `max_links` links.
    pub(crate) fn chain(env: &Environment, first: Self, max_links: u32) -> Vec<Self> {
        let mut files = vec![first];
        while let Some(next) = files
            .last()
            .and_then(Self::next)
            .filter(|_| files.len() <= max_links as usize)
        {
            let file = Self::read(env, &next);
            let repeats = files
                .iter()
                .any(|earlier| earlier.real_path == file.real_path);
            files.push(file);
            if repeats {
                break;
            }
        }
        files
    }

    pub(crate) fn next(&self) -> Option<PathBuf> {
        self.next.as_deref().map(alp_model::text::text_to_path)
    }

    pub(crate) fn tree(&self) -> Result<Node, Error> {
        yaml::parse(
            &self.path,
            self.content.as_ref().map_err(Error::clone)?.as_bytes(),
        )
    }

    pub fn task(&self, defaults: &Defaults, strict: bool) -> Result<Task, Error> {
        read(&self.path, &self.tree()?, defaults, strict)
    }
}

/// A leading `~` or `$VARIABLE` that is not set stays as it is, and names a path that is not there.
pub(crate) fn expand_home(env: &Environment, path: &str) -> PathBuf {
    env.expand(path).unwrap_or_else(|| path.into())
}

fn content(path: &Path) -> Result<String, Error> {
    let unreadable = |reason: &dyn std::fmt::Display| {
        Error::new(
            Code::TaskNotFound,
            format!("cannot read {}: {reason}", path.display()),
        )
        .hint("check the path; a task's `next` is relative to its own file")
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
    // The reader names the line that is not UTF-8.
    String::from_utf8(bytes).or_else(|bad| yaml::parse(path, bad.as_bytes()).map(|_| String::new()))
}
