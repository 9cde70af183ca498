//! The `issues.jsonl` that beads exports: one issue on each line.

use std::collections::HashMap;

use alp_sdk::Result;
use alp_sdk::backlog::{Listing, State};

use crate::document::{Document, Object, criteria_in, hold_orphans};

const SECTIONS: [(&str, &str); 3] = [
    ("description", ""),
    ("design", "Design:\n"),
    ("notes", "Notes:\n"),
];
const BLOCKING: [&str; 4] = ["blocks", "blocked-by", "waits-for", "conditional-blocks"];
/// Issue types that beads uses for its own bookkeeping. They are not work.
const NO_WORK: [&str; 7] = [
    "agent",
    "event",
    "gate",
    "message",
    "molecule",
    "role",
    "merge-request",
];

pub fn has_written(document: &Document) -> bool {
    let mut objects = document
        .records()
        .filter_map(|raw| document.object(raw).ok());
    objects.any(|object| object.has_any(&["issue_type"]))
}

fn issues<'a>(document: &'a Document) -> Result<Vec<Object<'a>>> {
    let mut issues = Vec::new();
    for raw in document.records() {
        let object = document.object(raw)?;
        let is_issue =
            ["", "issue"].contains(&&*object.text("_type")?) && !object.has_any(&["_schema"]);
        issues.extend(is_issue.then_some(object));
    }
    Ok(issues)
}

fn state_of(issue: &Object) -> Result<State> {
    let is_set = |key: &&str| issue.text(key).is_ok_and(|value| value == "true");
    let is_no_work = NO_WORK.contains(&&*issue.text("issue_type")?)
        || ["is_template", "ephemeral", "pinned"].iter().any(is_set);
    Ok(match &*issue.text("status")?.to_lowercase() {
        "closed" | "tombstone" => State::Done,
        "" | "open" if !is_no_work && issue.text("defer_until")?.is_empty() => State::Open,
        _ => State::Held,
    })
}

pub fn list(document: &Document) -> Result<Listing> {
    let mut listing = Listing::default();
    let mut parts = HashMap::<_, Vec<_>>::new();
    let mut issues = issues(document)?;
    issues.sort_by_cached_key(|issue| issue.text("priority").unwrap_or_default());
    for issue in issues {
        let id = issue.text("id")?;
        let state = state_of(&issue)?;
        let mut task = issue.task(&id, if state == State::Open { &SECTIONS } else { &[] })?;
        task.state = state;
        for link in issue.objects("dependencies")? {
            let kind = link.text("type")?;
            let other = link.text("depends_on_id")?;
            if kind == "parent-child" {
                parts.entry(other).or_default().push(id.clone());
            } else if BLOCKING.contains(&&*kind) {
                task.needs.push(other);
            }
            // Hold this task: it should run only if the other one fails, and a queue continues only from work that has landed.
            if kind == "conditional-blocks" && state == State::Open {
                task.state = State::Held;
            }
        }
        if state == State::Open {
            task.criteria = criteria_in(&issue.text("acceptance_criteria")?);
            for comment in issue.objects("comments")? {
                task.context += &format!(
                    "Comment by {}:\n{}\n\n",
                    comment.text("author")?,
                    comment.text("text")?
                );
            }
        }
        listing.tasks.push(task);
    }
    for task in &mut listing.tasks {
        task.parts = parts.remove(&task.id).unwrap_or_default();
    }
    hold_orphans(&mut listing, document.file);
    Ok(listing)
}

/// Also sets both times: beads refuses a closed issue with no `closed_at`, and imports an issue only if it is newer.
pub fn mark_done(document: &Document, key: &str, time: &str) -> Result<Option<String>> {
    let found = issues(document)?
        .into_iter()
        .find(|issue| issue.text("id").is_ok_and(|id| id == key));
    Ok(found.map(|issue| {
        issue.with(&[
            ("status", "closed"),
            ("updated_at", time),
            ("closed_at", time),
        ])
    }))
}
