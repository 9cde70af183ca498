//! Tasks as a script prints them: a list of objects, or one on each line.

use std::collections::HashSet;

use alp_sdk::Result;
use alp_sdk::backlog::{Listing, State, Task};

use crate::document::{Document, Object};

const KEYS: [&str; 8] = [
    "id", "title", "goal", "needs", "parts", "criteria", "state", "closes",
];

/// The file's task objects, or `None` if its values do not look like tasks.
fn objects<'a>(document: &'a Document) -> Result<Option<Vec<Object<'a>>>> {
    let mut objects = Vec::new();
    for raw in document.records() {
        match document.object(raw) {
            Ok(object) if object.has_any(&["tasks"]) => objects.extend(object.objects("tasks")?),
            Ok(object) => objects.push(object),
            Err(_) if objects.is_empty() => return Ok(None),
            Err(error) => return Err(error),
        }
    }
    let are_tasks = objects.is_empty()
        || objects
            .iter()
            .any(|object| object.has_any(&["title", "goal"]));
    Ok(are_tasks.then_some(objects))
}

fn task_of(object: &Object) -> Result<Task> {
    let task = object.task(&object.text("id")?, &[("goal", "")])?;
    Ok(Task {
        key: format!("{}\n{}", task.id, task.title),
        needs: object.texts("needs")?,
        parts: object.texts("parts")?,
        criteria: object.texts("criteria")?,
        closes: Some(object.text("closes")?).filter(|issue| !issue.is_empty()),
        state: match &*object.text("state")?.to_lowercase() {
            "" | "open" => State::Open,
            "done" | "closed" => State::Done,
            "held" => State::Held,
            _ => return Err(object.fault("state", "must be open, done or held")),
        },
        ..task
    })
}

pub fn list(document: &Document) -> Result<Option<Listing>> {
    let Some(objects) = objects(document)? else {
        return Ok(None);
    };
    let mut listing = Listing::default();
    let mut known = HashSet::from(KEYS);
    for object in &objects {
        listing.tasks.push(task_of(object)?);
        for key in object.fields.keys().filter(|key| known.insert(key)) {
            let message = format!("`{key}` is ignored; a task has only {}", KEYS.join(", "));
            listing
                .warnings
                .push(document.file.warning(object.line(), message));
        }
    }
    Ok(Some(listing))
}

pub fn mark_done(document: &Document, key: &str) -> Result<Option<String>> {
    let mut objects = objects(document)?.into_iter().flatten();
    let found = objects.find(|object| task_of(object).is_ok_and(|task| task.key == key));
    Ok(found.map(|object| object.with(&[("state", "done")])))
}
