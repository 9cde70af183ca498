//! A branch's open pull request on GitHub, and what its reviewers ask for.

use std::collections::BTreeMap;
use std::path::Path;

use alp_gate::Gate;
use alp_model::queue::{Item, Queue};
use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_workspace::Checkout;
use anyhow::{Context, Result};
use serde_json::Value;

use crate::github::{Github, MORE, PAGE, PERSON, nodes, text};
use crate::queues::checkout_at;

/// The new comments on one task.
#[derive(Default)]
pub struct Comments {
    pub hint: String,
    pub ids: Vec<String>,
}

fn at_top(env: &Environment, checkout: &Checkout) -> Environment {
    Environment {
        cwd: checkout.top().to_owned(),
        ..env.clone()
    }
}

/// The number of the branch's open pull request. A fork may have a branch of the same name, so the head must be one of our commits.
fn find(github: &Github, checkout: &Checkout, branch: &str) -> Result<u64> {
    let name = branch.trim_start_matches("refs/heads/");
    let fields = format!(
        "pullRequests(headRefName:$head,states:OPEN,first:{PAGE}){{nodes{{number headRefOid}}}}"
    );
    let found = github.query(&fields, &[("head", name)])?;
    let is_ours = |request: &&Value| {
        commit_in(&request["headRefOid"]).is_some_and(|head| checkout.contains(branch, head))
    };
    let number = nodes(&found["pullRequests"]).find(is_ours);
    Ok(number.and_then(|it| it["number"].as_u64()).ok_or_else(|| {
        let message = format!("no open pull request ends at a commit of {name}");
        Error::new(Code::PullRequestFailed, message)
            .hint("open one with `alp queue pr`, or pull what others have pushed to it")
    })?)
}

fn commit_in(value: &Value) -> Option<&str> {
    let id = value.as_str();
    id.filter(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Gives the open pull request of `branch` a new body, and gives its address. Its title stays.
pub fn update_pull_request(
    env: &Environment,
    checkout: &Checkout,
    branch: &str,
    body: &str,
) -> Result<String> {
    let env = at_top(env, checkout);
    let github = Github::new(&env, &[])?;
    let number = find(&github, checkout, branch)?;
    let updated = github.api(&[
        format!("repos/{{owner}}/{{repo}}/pulls/{number}"),
        "--method=PATCH".to_owned(),
        format!("--raw-field=body={body}"),
    ])?;
    Ok(text(&updated["html_url"]).to_owned())
}

fn unresolved_threads(github: &Github, number: u64) -> Result<Vec<Value>> {
    let page = |after: &str, texts: &[(&str, &str)]| {
        let comments = format!(
            "comments(last:{PAGE}){{pageInfo{{hasPreviousPage}} nodes{{id state body author{PERSON} originalCommit{{oid}}}}}}"
        );
        let fields = format!(
            "pullRequest(number:{number}){{reviewThreads(first:{PAGE}{after}){{{MORE} nodes{{isResolved path originalLine diffSide {comments}}}}}}}"
        );
        anyhow::Ok(github.query(&fields, texts)?["pullRequest"]["reviewThreads"].take())
    };
    let mut threads = page("", &[])?;
    Github::finish(&mut threads, |after| {
        page(",after:$after", &[("after", after)])
    })?;
    let open = nodes(&threads).filter(|thread| thread["isResolved"] == false);
    Ok(open.cloned().collect())
}

/// The task that wrote the thread's line, or else the last that changed its file.
fn task_of(checkout: &Checkout, queue: &Queue, items: &[Item], thread: &Value) -> Option<usize> {
    let first = nodes(&thread["comments"]).next()?;
    let seen = commit_in(&first["originalCommit"]["oid"]).and_then(|id| checkout.tip(id));
    let seen = seen.or_else(|| checkout.tip(&queue.branch))?;
    let line = thread["originalLine"].as_u64();
    let line = line.filter(|_| thread["diffSide"] == "RIGHT");
    let runs = checkout.runs_behind(&seen, &queue.start, Path::new(text(&thread["path"])), line);
    let place = |run: &String| {
        let is_it = |item: &Item| item.run_name().as_ref() == Some(run);
        items.iter().position(is_it)
    };
    runs.iter().find_map(place)
}

/// By task: the unresolved comments of people with write access that no worker has been given yet.
pub fn review_comments(
    gate: Gate,
    queue: &Queue,
    items: &[Item],
    warn: &dyn Fn(String),
) -> Result<BTreeMap<usize, Comments>> {
    let checkout = checkout_at(gate, &queue.top, queue.no_sandbox)?;
    let env = at_top(gate.env, &checkout);
    let mut github = Github::new(&env, &[])?;
    let number = find(&github, &checkout, &queue.branch)?;
    github.learn_writers()?;
    let mut by_task = BTreeMap::<usize, Comments>::new();
    let mut strangers = 0;
    for thread in unresolved_threads(&github, number)? {
        // Skip pending comments: GitHub also returns the user's own unsent drafts.
        let new = nodes(&thread["comments"]).filter(|comment| {
            let is_heard = |id: &String| comment["id"] == **id;
            comment["state"] != "PENDING" && !queue.heard_comments.iter().any(is_heard)
        });
        let (trusted, others): (Vec<_>, Vec<_>) =
            new.partition(|comment| github.trusts(&comment["author"]));
        strangers += others.len();
        if trusted.is_empty() {
            continue;
        }
        let line = thread["originalLine"].as_u64();
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = format!("{}{line}", text(&thread["path"]));
        let Some(index) = task_of(&checkout, queue, items, &thread) else {
            warn(format!(
                "the comment on {place} is left out: no task changed that file"
            ));
            continue;
        };
        if thread["comments"]["pageInfo"]["hasPreviousPage"] == true {
            warn(format!("only the last {PAGE} comments on {place} are read"));
        }
        let own = by_task.entry(index).or_default();
        for comment in trusted {
            own.hint += &format!("\n\n{place}: {}", text(&comment["body"]).trim());
            let id = comment["id"].as_str().context("a comment has no id")?;
            own.ids.push(id.to_owned());
        }
    }
    if strangers > 0 {
        warn(format!(
            "{strangers} comment(s) of people without write access are left out"
        ));
    }
    Ok(by_task)
}
