//! GitHub issues, as the host passes them in. The host has already removed everything that strangers wrote.

use std::collections::HashSet;

use alp_sdk::Result;
use alp_sdk::backlog::{Listing, State, Task};

use crate::document::{Document, Object, criteria_in};

const CRITERIA: [&str; 3] = ["acceptance criteria", "definition of done", "done when"];
const WAITS_FOR: [&str; 3] = ["blocked by", "depends on", "blocked on"];

pub fn issues<'a>(document: &'a Document) -> Option<Vec<Object<'a>>> {
    let root = document
        .root()
        .filter(|root| root.has_any(&["github_issues"]))?;
    root.objects("github_issues").ok()
}

/// The list under a heading such as "Acceptance criteria".
fn criteria_of(body: &str) -> Vec<String> {
    let is_heading = |line: &str| {
        line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
            || line.starts_with("**")
    };
    let names_them = |line: &&str| {
        CRITERIA.contains(
            &&*line
                .trim_matches(|c: char| !c.is_alphabetic())
                .to_lowercase(),
        )
    };
    let section = body.lines().skip_while(|line| !names_them(line)).skip(1);
    criteria_in(&Vec::from_iter(section.take_while(|line| !is_heading(line))).join("\n"))
}

/// The numbers in "Blocked by #1, #2 and #3".
fn named_blockers(body: &str) -> Vec<String> {
    let body = body.to_lowercase();
    let rests = WAITS_FOR
        .iter()
        .flat_map(|phrase| body.split(phrase).skip(1));
    let numbers = rests.flat_map(|rest| {
        let words = rest.split(|c: char| c.is_whitespace() || ":,.*-()".contains(c));
        let words = words.filter(|word| !["", "and"].contains(word));
        words.map_while(|word| {
            word.strip_prefix('#')
                .filter(|number| number.parse::<u32>().is_ok())
        })
    });
    numbers.map(str::to_owned).collect()
}

pub fn list(document: &Document, issues: Vec<Object>) -> Result<Listing> {
    let mut listing = Listing::default();
    let mut others = Vec::new();
    // An issue of another repository gets that repository's name in its id, so that equal numbers do not clash.
    let task_of = |issue: &Object| -> Result<Task> {
        let number = issue.text("number")?;
        let url = issue.text("url")?;
        let id = match &*issue.text("other_repository")? {
            "" => format!("issue-{number}"),
            other => format!("{}-{number}", other.replace('/', "-")),
        };
        let state = if issue.text("state")? == "OPEN" {
            State::Held
        } else {
            State::Done
        };
        Ok(Task {
            state,
            key: url,
            ..document.file.task(issue.line(), &id, &id)
        })
    };
    for issue in &issues {
        let bare = task_of(issue)?;
        let body = issue.text("body")?;
        let mut task = Task {
            key: bare.key,
            state: if bare.state == State::Done {
                State::Done
            } else {
                State::Open
            },
            criteria: criteria_of(&body),
            closes: Some(format!("#{}", issue.text("number")?)),
            ..issue.task(&bare.id, &[("body", "")])?
        };
        for comment in issue.objects("comments")? {
            task.context += &format!(
                "Comment by {}:\n{}\n\n",
                comment.text("author")?,
                comment.text("body")?
            );
        }
        for (key, ids) in [
            ("blocked_by", &mut task.needs),
            ("sub_issues", &mut task.parts),
        ] {
            for other in issue.objects(key)? {
                let other = task_of(&other)?;
                ids.push(other.id.clone());
                others.push(other);
            }
        }
        listing.tasks.push(task);
    }
    let mut ids = HashSet::<String>::from_iter(listing.tasks.iter().map(|task| task.id.clone()));
    listing.tasks.extend(
        others
            .into_iter()
            .filter(|other| ids.insert(other.id.clone())),
    );
    for (issue, task) in issues.iter().zip(&mut listing.tasks) {
        for number in named_blockers(&issue.text("body")?) {
            let id = format!("issue-{number}");
            if ids.contains(&id) && id != task.id {
                task.needs.push(id);
            } else {
                let message = format!(
                    "{} says that it waits for #{number}, which is not among these issues, so that order is not kept",
                    task.id
                );
                listing
                    .warnings
                    .push(document.file.warning(issue.line(), message));
            }
        }
    }
    Ok(listing)
}
