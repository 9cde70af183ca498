//! Asking backlog plugins for a source's tasks, and for the edit that marks one as done.

use std::collections::HashSet;

use alp_model::text::excerpt;
use alp_model::{Code, Error};
use anyhow::Result;
use serde_json::Value;

use crate::contract::{BacklogSource, BacklogTask, Listing, SourceFile};
use crate::wasm::Guest;
use crate::{Kind, Origin, Plugin, Plugins};

impl Plugins {
    /// The backlog plugins in the order in which to ask them, with a warning for each that is skipped. The built-ins come last,
    /// so that a user's plugin can handle a file instead of them.
    pub fn backlogs(&self) -> Result<(Vec<Plugin>, Vec<String>)> {
        let (shipped, warnings) = self.repository_plugins(Kind::Backlog)?;
        let mut all = Vec::from_iter(self.machine(Kind::Backlog).chain(shipped));
        all.sort_by_key(|plugin| plugin.origin == Origin::BuiltIn);
        Ok((all, warnings))
    }

    pub fn formats(&self, plugin: &Plugin) -> Result<Vec<String>> {
        self.loader.start(plugin, None)?.call("formats", ())
    }

    /// The source's tasks, or `None` if the plugin does not recognise its format.
    pub fn list_tasks(&self, plugin: &Plugin, source: &BacklogSource) -> Result<Option<Listing>> {
        list_tasks(&mut self.loader.start(plugin, None)?, source, &Value::Null)
    }

    /// The file's new content, or None if it has no task with that key.
    pub fn mark_done(
        &self,
        plugin: &str,
        file: SourceFile,
        key: &str,
        time: &str,
    ) -> Result<Option<Vec<u8>>> {
        let plugin = self.find(Kind::Backlog, plugin)?;
        let guest = &mut self.loader.start(&plugin, None)?;
        mark_done(guest, file, key, time, &Value::Null)
    }
}

pub(crate) fn list_tasks(
    guest: &mut Guest,
    source: &BacklogSource,
    config: &Value,
) -> Result<Option<Listing>> {
    let answer: Result<Option<Listing>, String> =
        guest.call("list-tasks", (source.clone(), guest.plugin.config(config)))?;
    let listing = answer.map_err(|message| {
        Error::new(Code::QueueInvalid, excerpt(&message, 1000)).hint(format!(
            "mend the source; the plugin `{}` reads it",
            guest.plugin.name()
        ))
    })?;
    let paths = HashSet::from_iter(source.files.iter().map(|file| &*file.path));
    for task in listing.iter().flat_map(|listing| &listing.tasks) {
        if let Some(problem) = problem_with(task, &paths) {
            let id = excerpt(&task.id, 60);
            return Err(guest
                .plugin
                .bad_answer(format!("gave a task `{id}` that {problem}")));
        }
    }
    Ok(listing)
}

fn problem_with(task: &BacklogTask, paths: &HashSet<&str>) -> Option<&'static str> {
    let names_an_issue = |text: &String| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "#-_./".contains(c);
        text.len() <= 200 && text.chars().all(is_plain) && text.ends_with(char::is_numeric)
    };
    if [&task.id, &task.key, &task.title]
        .iter()
        .any(|text| text.trim().is_empty())
    {
        Some("lacks an id, a key or a title")
    } else if !paths.contains(&*task.path) {
        Some("is in none of the source's files")
    } else if !task.closes.iter().all(names_an_issue) {
        Some("closes something that is no issue's number")
    } else {
        None
    }
}

pub(crate) fn mark_done(
    guest: &mut Guest,
    file: SourceFile,
    key: &str,
    time: &str,
    config: &Value,
) -> Result<Option<Vec<u8>>> {
    let config = guest.plugin.config(config);
    let answer: Result<Option<Vec<u8>>, String> =
        guest.call("mark-done", (file, key.to_owned(), time.to_owned(), config))?;
    answer.map_err(|message| guest.plugin.failed(&message))
}
