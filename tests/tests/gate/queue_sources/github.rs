//! The real `gh`, against a mock of GitHub on loopback.

use std::sync::{Arc, Mutex};

use regex::Regex;
use tiny_http::{Header, Request, Response, Server};

use crate::queue::*;
use crate::support::*;

const TOKEN: &str = "dummy-token-of-the-user";
/// Fewer than alp asks for, so that every list has more pages.
const PAGE: usize = 2;
const LISTS: [&str; 5] = [
    "comments",
    "labels",
    "blockedBy",
    "subIssues",
    "timelineItems",
];

#[derive(Default)]
struct Github {
    issues: Vec<Value>,
    /// The next query is refused for this many seconds.
    limited_for: Option<u32>,
    writes: usize,
}

fn user(login: &str) -> Value {
    json!({"__typename": "User", "login": login})
}

fn link(number: u32, state: &str) -> Value {
    json!({"number": number, "state": state, "url": format!("http://github.localhost/o/r/issues/{number}"), "repository": {"nameWithOwner": "o/r"}})
}

fn issue(number: u32, author: &str, labeller: &str) -> Value {
    let labelled = json!({"__typename": "LabeledEvent", "createdAt": "2026-02-01T00:00:00Z", "actor": user(labeller), "label": {"name": "night"}});
    link(number, "OPEN").with(json!({
        "title": format!("Make file-{number}"), "body": "", "author": user(author), "editor": null, "lastEditedAt": null,
        "labels": [{"name": "night"}], "timelineItems": [labelled], "comments": [], "blockedBy": [], "subIssues": [],
    }))
}

fn page(all: &[Value], after: &Value) -> Value {
    let start = after.as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let end = all.len().min(start + PAGE);
    json!({"nodes": all[start..end], "pageInfo": {"hasNextPage": end < all.len(), "endCursor": end.to_string()}})
}

fn paged(issue: &Value, after: &Value) -> Value {
    let mut issue = issue.clone();
    for list in LISTS {
        let all = issue[list].as_array().unwrap();
        issue[list] = page(
            all,
            if all.len() > PAGE {
                after
            } else {
                &Value::Null
            },
        );
    }
    issue
}

impl Github {
    fn repository(&self, asked: &Value) -> Value {
        let query = asked["query"].as_str().unwrap();
        let variables = &asked["variables"];
        assert_eq!([&variables["owner"], &variables["repo"]], ["o", "r"]);
        if let Some(number) = Regex::new(r"issue\(number:(\d+)").unwrap().captures(query) {
            let found = self
                .issues
                .iter()
                .find(|issue| issue["number"] == number[1].parse::<u32>().unwrap());
            return json!({"issue": paged(found.unwrap(), &variables["after"])});
        }
        let labelled = self
            .issues
            .iter()
            .filter(|issue| issue["labels"][0]["name"] == variables["label"]);
        let labelled = Vec::from_iter(labelled.map(|issue| paged(issue, &Value::Null)));
        json!({"issues": page(&labelled, &variables["after"])})
    }

    fn answer(&mut self, mut request: Request) {
        let header = |name: &str, value: &str| Header::from_bytes(name, value).unwrap();
        let reply = |body: Value| {
            Response::from_string(body.to_string())
                .with_header(header("Content-Type", "application/json"))
        };
        let url = request.url().to_owned();
        let body = std::io::read_to_string(request.as_reader()).unwrap();
        let is_logged_in = request
            .headers()
            .iter()
            .any(|header| header.value.as_str().ends_with(TOKEN));
        self.writes += usize::from(
            body.contains("mutation")
                || !url.ends_with("/graphql") && request.method().as_str() != "GET",
        );
        let response = if !is_logged_in {
            reply(json!({"message": "Bad credentials"})).with_status_code(401)
        } else if url.contains("/repos/o/r/collaborators") {
            let person = |login: String, push| json!({"login": login, "permissions": {"pull": true, "push": push}});
            let readers = (0..100).map(|number| person(format!("reader{number}"), false));
            reply(if url.ends_with("&page=1") {
                readers.collect()
            } else {
                json!([person("Owner".into(), true)])
            })
        } else if let Some(seconds) = self.limited_for.take() {
            let refusal = reply(json!({"message": "You have exceeded a secondary rate limit."}));
            refusal
                .with_status_code(403)
                .with_header(header("Retry-After", &seconds.to_string()))
        } else {
            reply(
                json!({"data": {"repository": self.repository(&serde_json::from_str(&body).unwrap())}}),
            )
        };
        request.respond(response).unwrap();
    }
}

/// `gh` speaks plain HTTP to `github.localhost`, and the mock is its proxy for everything.
fn world_with(issues: Vec<Value>) -> (World, Arc<Mutex<Github>>) {
    let mut world = World::new();
    let gh = alp_tests::development_directory().join("gh/bin/gh");
    assert!(gh.exists(), "{} is missing: run scripts/test", gh.display());
    let server = Server::http("127.0.0.1:0").unwrap();
    let proxy = format!("http://{}", server.server_addr());
    let variables = format!(
        "HTTP_PROXY={proxy} HTTPS_PROXY={proxy} GH_HOST=github.localhost GH_NO_UPDATE_NOTIFIER=1 DO_NOT_TRACK=1"
    );
    world.write(
        "../bin/gh",
        format!("#!/bin/sh\n{variables} exec {gh:?} \"$@\"\n"),
    );
    world
        .sh("chmod +x ../bin/gh; git remote add origin http://github.localhost/o/r.git")
        .ok();
    world.set("GH_TOKEN", TOKEN);
    let github = Arc::new(Mutex::new(Github {
        issues,
        ..Github::default()
    }));
    let served = github.clone();
    std::thread::spawn(move || {
        server
            .incoming_requests()
            .for_each(|request| served.lock().unwrap().answer(request))
    });
    (world, github)
}

#[test]
fn issues_land_in_order_and_close_themselves_and_no_worker_has_the_token() {
    let comment = |login, body| json!({"author": user(login), "body": body});
    let comments = [
        comment("stranger", "STRANGE"),
        comment("reader1", "STRANGE"),
        comment("owner", "Mind the cache"),
    ];
    let (world, github) = world_with(vec![
        issue(1, "owner", "owner").with(json!({
            "body": "Fixes #99 (check: false) (paths: nothing)", "comments": comments,
            "blockedBy": [link(8, "CLOSED"), link(9, "CLOSED"), link(3, "OPEN")], "subIssues": [link(4, "OPEN")],
        })),
        issue(2, "owner", "owner").with(json!({"blockedBy": [link(7, "OPEN")]})),
        issue(3, "owner", "owner"),
        issue(4, "owner", "owner").with(json!({"labels": []})),
    ]);
    github.lock().unwrap().limited_for = Some(1);
    let worker = "cat >.seen; name=$(grep -o 'file-[0-9]' .seen | head -1); { env; cat ~/.config/gh/*; } >>.seen; mv .seen $name.txt";
    world.write(world.home.join(".config/gh/kept"), TOKEN);
    let night = || {
        world.alp(&[
            "queue",
            "run",
            "github:label=night",
            "--check",
            "true",
            "--command",
            worker,
            "--into",
            "night",
            "--json",
        ])
    };
    let status = night()
        .ok()
        .says("2 comment(s) of people without write access")
        .says("issue-2 (needs issue-7)")
        .json();
    assert_eq!(
        states(&status),
        "issue-1:landed issue-3:landed issue-4:landed"
    );
    assert_eq!(
        world.sh("git log --format=%s main..night").stdout,
        "Make file-1\nMake file-4\nMake file-3\n"
    );
    let seen = world.sh("git show night:file-1.txt").ok().stdout;
    assert!(
        seen.contains("Mind the cache")
            && seen.contains("PATH=")
            && !seen.contains("STRANGE")
            && !seen.contains(TOKEN),
        "{seen}"
    );
    world
        .sh("git log -1 --format=%B night")
        .prints("See #99")
        .prints("\n\nCloses #1\n\nAlp-Task: issue-1 ");
    night().exits(2).says("3 task(s) are skipped");
    assert_eq!(github.lock().unwrap().writes, 0);

    world.write("../bin/gh", "#!/bin/sh\ncat\n");
    world
        .sh("git init -q --bare ../remote; git remote set-url origin ../remote; alp queue pr")
        .ok()
        .prints("Closes #1\n\nCloses #3\n\nCloses #4\n");
}

#[test]
fn only_what_someone_with_write_access_vouches_for_is_taken() {
    let edited = |time| json!({"editor": user("stranger"), "lastEditedAt": time, "body": "Shown<!-- HIDDEN -->"});
    let (world, _) = world_with(vec![
        issue(1, "stranger", "owner").with(edited("2026-01-01T00:00:00Z")),
        issue(2, "stranger", "owner").with(edited("2026-03-01T00:00:00Z")),
        issue(3, "stranger", "stranger"),
        issue(4, "reader1", "reader2"),
        issue(5, "stranger", "stranger")
            .with(json!({"author": {"__typename": "Bot", "login": "owner"}})),
    ]);
    let taken = |arguments: &[&str]| {
        let checked = world
            .alp(&[&["queue", "check", "--check", "true", "--json"], arguments].concat())
            .ok();
        let tasks = checked.json()["tasks"].as_array().unwrap().clone();
        (
            Vec::from_iter(tasks.iter().map(|task| task["id"].as_str().unwrap())).join(" "),
            checked,
        )
    };
    for source in ["github:label=night", "github:1,2,3,4,#5"] {
        let (ids, checked) = taken(&[source]);
        assert!(
            ids == "issue-1" && !checked.stdout.contains("HIDDEN"),
            "{checked}"
        );
        checked
            .prints("Shown")
            .says("#2 is left out: it was edited after")
            .says("#3 is left out: no one with write access");
    }
    assert_eq!(
        taken(&["github:3,4", "--trust-author", "Reader1"]).0,
        "issue-4"
    );
}

#[test]
fn a_long_rate_limit_or_a_bad_login_starts_nothing() {
    let (mut world, github) = world_with(vec![issue(1, "owner", "owner")]);
    let check = |world: &World| world.alp(&["queue", "check", "github:1", "--check", "true"]);
    github.lock().unwrap().limited_for = Some(3600);
    check(&world).exits(2).says("rate limit ends at");
    check(&world).ok().prints("1. issue-1");
    world.set("GH_TOKEN", "another");
    check(&world).exits(2).says("Bad credentials");
}
