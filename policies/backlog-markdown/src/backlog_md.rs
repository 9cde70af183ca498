//! Backlog.md: a file for each task, with YAML front matter.

use std::collections::HashMap;
use std::ops::Range;

use alp_sdk::Result;
use alp_sdk::backlog::{Listing, Source, SourceFile, State, Task};
use granit_parser::{Event, Parser};

use crate::is_markdown;

const OPEN: [&str; 7] = ["", "to do", "todo", "open", "new", "ready", "backlog"];
const DONE: [&str; 7] = [
    "done",
    "complete",
    "completed",
    "closed",
    "cancelled",
    "canceled",
    "won't do",
];
/// Backlog.md's directories that hold no current tasks, though their files have the same front matter.
const NO_TASKS: [&str; 5] = ["archive", "decisions", "docs", "drafts", "milestones"];
const CRITERIA: [&str; 2] = ["acceptance criteria", "definition of done"];

/// A task's file. Each front matter key is parsed alone, since Backlog.md allows invalid YAML such as `assignee: @me`.
struct TaskFile<'a> {
    file: &'a SourceFile,
    text: &'a str,
    /// The byte range of each key together with its value.
    keys: HashMap<&'a str, Range<usize>>,
    body: &'a str,
}

impl<'a> TaskFile<'a> {
    fn read(file: &'a SourceFile) -> Option<Self> {
        let text = file.text().ok().filter(|_| is_markdown(file))?;
        let mut lines = text.split_inclusive(['\r', '\n']);
        let first = lines
            .next()
            .filter(|line| line.trim_start_matches('\u{feff}').trim_end() == "---")?;
        let mut keys = HashMap::<_, Range<usize>>::new();
        let mut last = "";
        let mut start = first.len();
        for line in lines {
            let end = start + line.len();
            if line.trim_end() == "---" {
                let is_task = ["id", "title", "status"]
                    .iter()
                    .all(|key| keys.contains_key(key));
                return is_task.then_some(Self {
                    file,
                    text,
                    keys,
                    body: &text[end..],
                });
            } else if let Some((key, _)) = line
                .split_once(':')
                .filter(|_| line.starts_with(char::is_alphabetic))
            {
                last = key.trim_end();
            }
            keys.entry(last).or_insert(start..end).end = end;
            start = end;
        }
        None
    }

    fn line_of(&self, key: &str) -> usize {
        self.keys
            .get(key)
            .map_or(1, |span| self.text[..span.start].split('\n').count())
    }

    /// The one value of `key`, or those of its list.
    fn values(&self, key: &str) -> Result<Vec<String>> {
        let text = self
            .keys
            .get(key)
            .map_or("", |span| &self.text[span.clone()]);
        let mut values = Vec::new();
        for event in Parser::new_from_str(text) {
            let (event, _) = event.map_err(|error| {
                self.file
                    .error(self.line_of(key), format!("{key}: {}", error.info()))
            })?;
            if let Event::Scalar { value, .. } = event {
                values.push(value.trim().to_owned());
            }
        }
        Ok(values
            .into_iter()
            .skip(1)
            .filter(|value| !["", "~", "null"].contains(&&**value))
            .collect())
    }

    fn value(&self, key: &str) -> Result<String> {
        Ok(self.values(key)?.join(" "))
    }

    fn task(&self) -> Result<Task> {
        let id = self.value("id")?;
        let title = self.value("title")?;
        let status = self.value("status")?.to_lowercase();
        if id.is_empty() || title.is_empty() {
            return Err(self
                .file
                .error(self.line_of("id"), "a task needs an id and a title"));
        }
        let is_marker = |line: &&str| {
            line.starts_with("<!--") && (line.contains(":BEGIN") || line.contains(":END"))
        };
        let body = self.body.replace("\r\n", "\n").replace('\r', "\n");
        let lines = Vec::from_iter(body.lines().filter(|line| !is_marker(line)));
        let mut criteria = Vec::<String>::new();
        let mut in_criteria = false;
        for line in &lines {
            if let Some(heading) = line.strip_prefix("## ") {
                in_criteria = CRITERIA
                    .iter()
                    .any(|name| heading.to_lowercase().starts_with(name));
            } else if let Some(entry) = line.strip_prefix(['-', '*']).filter(|_| in_criteria) {
                let entry = ["[ ]", "[x]", "[X]"]
                    .iter()
                    .fold(entry.trim(), |entry, mark| entry.trim_start_matches(mark))
                    .trim();
                let unnumbered = entry
                    .strip_prefix('#')
                    .map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
                criteria.push(unnumbered.unwrap_or(entry).trim().to_owned());
            } else if let Some(last) = criteria
                .last_mut()
                .filter(|_| in_criteria && !line.trim().is_empty())
            {
                last.extend([" ", line.trim()]);
            }
        }
        let references = [self.values("references")?, self.values("documentation")?].concat();
        let state = if DONE.contains(&&*status) || directory_of(self.file) == "completed" {
            State::Done
        } else if OPEN.contains(&&*status) {
            State::Open
        } else {
            State::Held
        };
        let mut task = Task {
            state,
            key: format!("{id}\n{title}"),
            ..self.file.task(self.line_of("id"), &id, &title)
        };
        if state == State::Open {
            task.goal = format!("{title}\n\n{}", lines.join("\n").trim());
            task.context = references
                .iter()
                .map(|place| format!("See also: {place}\n"))
                .collect();
            task.criteria = criteria;
            task.needs = self.values("dependencies")?;
        }
        Ok(task)
    }
}

fn directory_of(file: &SourceFile) -> &str {
    file.path.rsplit('/').nth(1).unwrap_or_default()
}

/// An id without its prefix and leading zeros, so that `task-012.01` matches `BACK-12.1`. A project can change its prefix.
fn number_of(id: &str) -> String {
    let parts = id.rsplit('-').next().unwrap_or(id).split('.');
    Vec::from_iter(parts.map(|part| part.trim_start_matches('0'))).join(".")
}

pub fn is_task(file: &SourceFile) -> bool {
    // A checklist may have the same front matter, so also require a `created_date` or a file named after the id.
    TaskFile::read(file).is_some_and(|task| {
        let name = file
            .name()
            .split(" -")
            .next()
            .unwrap_or_default()
            .trim_end_matches(".md");
        task.keys.contains_key("created_date")
            || task
                .value("id")
                .is_ok_and(|id| id.eq_ignore_ascii_case(name))
    })
}

pub fn list(source: &Source) -> Result<Option<Listing>> {
    let is_named = |file: &SourceFile| {
        file.path
            .strip_suffix(file.name())
            .is_some_and(|parent| parent.trim_end_matches('/') == source.path)
    };
    let may_be_task = |file: &&SourceFile| {
        is_markdown(file)
            && (!source.is_directory || is_named(file) || !NO_TASKS.contains(&directory_of(file)))
    };
    let files = Vec::from_iter(source.files.iter().filter(may_be_task));
    if !files.iter().any(|file| is_task(file)) {
        return Ok(None);
    }
    let mut listing = Listing::default();
    let mut read = Vec::new();
    for file in files {
        match TaskFile::read(file) {
            Some(own) => read.push((own.task()?, own)),
            None if file.name().eq_ignore_ascii_case("readme.md")
                || directory_of(file) == "completed" => {}
            None => {
                file.text()?;
                listing.warnings.push(file.warning(
                    1,
                    "its front matter has no id, title and status, so it is no task",
                ));
            }
        }
    }
    read.sort_by_cached_key(|(task, own)| {
        let priority = own.value("priority").unwrap_or_default().to_lowercase();
        let number = Vec::from_iter(
            number_of(&task.id)
                .split('.')
                .map(|part| part.parse().unwrap_or(0u64)),
        );
        (priority != "high", priority == "low", number)
    });
    let places = HashMap::<_, _>::from_iter(
        read.iter()
            .enumerate()
            .map(|(place, (task, _))| (number_of(&task.id), place)),
    );
    listing.tasks = read.iter().map(|(task, _)| task.clone()).collect();
    for (place, (task, own)) in read.iter().enumerate() {
        if let Some(parent) = places.get(&number_of(&own.value("parent_task_id")?)) {
            listing.tasks[*parent].parts.push(task.id.clone());
        }
        listing.tasks[place].needs.clear();
        for need in &task.needs {
            match places.get(&number_of(need)) {
                Some(other) => listing.tasks[place].needs.push(read[*other].0.id.clone()),
                None => {
                    listing.tasks[place].state = State::Held;
                    let message = format!(
                        "it depends on {need}, which is not among these files; name the whole backlog directory"
                    );
                    listing
                        .warnings
                        .push(own.file.warning(own.line_of("dependencies"), message));
                }
            }
        }
    }
    Ok(Some(listing))
}

pub fn mark_done(file: &SourceFile, key: &str) -> Result<Option<String>> {
    let Some(own) = TaskFile::read(file) else {
        return Ok(None);
    };
    let start = own.keys["status"].start;
    let status = own.text[own.keys["status"].clone()].trim_end();
    let marked = format!(
        "{}status: Done{}",
        &own.text[..start],
        &own.text[start + status.len()..]
    );
    Ok((key.lines().next() == Some(&own.value("id")?)).then_some(marked))
}
