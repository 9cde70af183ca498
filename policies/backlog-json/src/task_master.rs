//! Task Master's `tasks.json`: tasks with subtasks, under one or more tags.

use alp_sdk::Result;
use alp_sdk::backlog::{Listing, Source, State, Task};

use crate::document::{Document, Object, criteria_in, hold_orphans};

const USUAL_TAG: &str = "master";
const SECTIONS: [(&str, &str); 3] = [
    ("description", ""),
    ("details", "Details:\n"),
    ("testStrategy", "How to test it:\n"),
];

type Tags<'a> = [(String, Object<'a>)];

/// Each tag, with the object that holds its `tasks`. An older file with no tags counts as the single tag `master`.
pub fn tags<'a>(document: &'a Document) -> Option<Vec<(String, Object<'a>)>> {
    let root = document.root()?;
    if let Some(tasks) = root
        .objects("tasks")
        .ok()
        .filter(|_| root.has_any(&["tasks"]))
    {
        let has = |keys| tasks.iter().any(|task: &Object| task.has_any(keys));
        let is_its_own = has(&["dependencies", "details", "subtasks"]) && !has(&["goal", "needs"]);
        return is_its_own.then(|| vec![(USUAL_TAG.to_owned(), root)]);
    }
    let tags = root
        .fields
        .iter()
        .filter_map(|(name, raw)| Some((name.clone(), document.object(raw).ok()?)));
    let tags = Vec::from_iter(tags.filter(|(_, tag)| {
        tag.fields
            .get("tasks")
            .is_some_and(|tasks| tasks.get().starts_with('['))
    }));
    (!tags.is_empty()).then_some(tags)
}

pub fn current_tag(source: &Source) -> Option<String> {
    let state = source
        .files
        .iter()
        .find(|file| file.name() == "state.json")?;
    let tag = Document::read(state)
        .ok()?
        .root()?
        .text("currentTag")
        .ok()?;
    Some(tag).filter(|tag| !tag.is_empty())
}

fn state_of(object: &Object) -> Result<State> {
    Ok(match &*object.text("status")?.to_lowercase() {
        "" | "pending" => State::Open,
        "done" | "completed" | "cancelled" => State::Done,
        _ => State::Held,
    })
}

fn task_of(tag: &str, object: &Object, parent: Option<&Task>) -> Result<Task> {
    // In a subtask, a plain number names its sibling.
    let full_id = |own: &str| match parent.filter(|_| !own.contains('.')) {
        Some(parent) => format!("{}.{own}", parent.id),
        None => format!("task-{own}"),
    };
    let id = Some(object.text("id")?)
        .filter(|id| !id.is_empty())
        .map(|id| full_id(&id));
    let mut task = object.task(&id.unwrap_or_default(), &SECTIONS)?;
    task.key = format!("{tag}\n{}\n{}", task.id, task.title);
    task.state = state_of(object)?;
    task.needs = object
        .texts("dependencies")?
        .iter()
        .map(|need| full_id(need))
        .collect();
    task.criteria = object
        .texts("acceptanceCriteria")?
        .iter()
        .flat_map(|text| criteria_in(text))
        .collect();
    if let Some(parent) = parent.filter(|_| task.state == State::Open) {
        task.context = format!(
            "This task is one part of the following. Do only your part.\n\n{}",
            parent.goal
        );
    }
    Ok(task)
}

fn tasks_of<'a>(tag: &str, holder: &Object<'a>) -> Result<Vec<(Task, Object<'a>)>> {
    let mut all = Vec::new();
    let mut objects = holder.objects("tasks")?;
    let urgencies = ["critical", "high", "medium", "low"];
    objects.sort_by_cached_key(|object| {
        let priority = object.text("priority").unwrap_or_default();
        urgencies
            .iter()
            .position(|known| *known == priority)
            .unwrap_or(2)
    });
    for object in objects {
        let mut parent = task_of(tag, &object, None)?;
        let first = all.len();
        for subtask in object.objects("subtasks")? {
            let mut task = task_of(tag, &subtask, Some(&parent))?;
            if task.state == State::Open && object.text("status")? != "in-progress" {
                task.state = parent.state;
            }
            parent.parts.push(task.id.clone());
            all.push((task, subtask));
        }
        // If a subtask's dependency matches no sibling, read it as the number of a top-level task.
        for (task, _) in &mut all[first..] {
            for need in task
                .needs
                .iter_mut()
                .filter(|need| !parent.parts.contains(need))
            {
                if let Some(number) = need.strip_prefix(&format!("{}.", parent.id)) {
                    *need = format!("task-{number}");
                }
            }
        }
        all.push((parent, object));
    }
    Ok(all)
}

pub fn list(document: &Document, tags: &Tags, wanted: Option<String>) -> Result<Listing> {
    let only = tags
        .first()
        .filter(|_| tags.len() == 1)
        .map(|(name, _)| name.clone());
    let wanted = wanted.or(only).unwrap_or(USUAL_TAG.to_owned());
    let choose = "name the .taskmaster directory to read its current tag, or set plugins.config.backlog-json.tag";
    if tags.iter().all(|(name, _)| *name != wanted) {
        return Err(document
            .file
            .error(1, format!("there is no tag `{wanted}`; {choose}")));
    }
    let mut listing = Listing::default();
    for (name, holder) in tags {
        let is_open = |task: &Object| state_of(task).is_ok_and(|state| state == State::Open);
        if *name == wanted {
            listing
                .tasks
                .extend(tasks_of(name, holder)?.into_iter().map(|(task, _)| task));
        } else if holder.objects("tasks")?.iter().any(is_open) {
            let message =
                format!("the tag `{name}` has open tasks, but only `{wanted}` is read; {choose}");
            listing
                .warnings
                .push(document.file.warning(holder.line(), message));
        }
    }
    hold_orphans(&mut listing, document.file);
    Ok(listing)
}

pub fn mark_done(tags: &Tags, key: &str) -> Result<Option<String>> {
    let Some((name, holder)) = tags
        .iter()
        .find(|(name, _)| key.lines().next() == Some(name))
    else {
        return Ok(None);
    };
    let found = tasks_of(name, holder)?
        .into_iter()
        .find(|(task, _)| task.key == key);
    Ok(found.map(|(_, object)| object.with(&[("status", "done")])))
}
