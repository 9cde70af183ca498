//! Pull requests, with the real `gh` against a mock of GitHub on loopback.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tiny_http::{Header, Response, Server};

use crate::morning::willing;
use crate::queue::*;
use crate::support::*;

#[derive(Default)]
struct Github {
    fork: PathBuf,
    /// Its head and its body.
    request: Option<(String, String)>,
    threads: Vec<Value>,
}

impl Github {
    fn answer(&mut self, url: &str, asked: &Value) -> Value {
        let address = "http://github.localhost/o/r/pull/7";
        let query = asked["query"].as_str().unwrap_or_default();
        let repository = |fields: Value| json!({"data": {"repository": fields}});
        if url.contains("/repos/o/r/collaborators") {
            json!([{"login": "owner", "permissions": {"push": true}}, {"login": "reader", "permissions": {"push": false}}])
        } else if url.ends_with("/repos/o/r/pulls/7") {
            self.request.as_mut().unwrap().1 = asked["body"].as_str().unwrap().to_owned();
            json!({"html_url": address})
        } else if query.contains("createPullRequest") {
            let input = |name: &str| {
                asked["variables"]["input"][name]
                    .as_str()
                    .unwrap()
                    .to_owned()
            };
            assert!(
                self.request
                    .replace((input("headRefName"), input("body")))
                    .is_none()
            );
            json!({"data": {"createPullRequest": {"pullRequest": {"id": "P", "url": address}}}})
        } else if query.contains("reviewThreads") {
            assert!(query.contains("comments(last:100){pageInfo{hasPreviousPage}"));
            let threads = json!({"nodes": self.threads, "pageInfo": {"hasNextPage": false}});
            repository(json!({"pullRequest": {"reviewThreads": threads}}))
        } else if query.contains("pullRequests(") {
            let head = std::fs::read_to_string(self.fork.join("refs/heads/night")).unwrap();
            let open = self.request.iter().map(|_| json!({
                "number": 7, "url": address, "state": "OPEN", "baseRefName": "main", "headRefName": "night",
                "headRefOid": head.trim(), "isCrossRepository": true, "headRepositoryOwner": {"login": "me"},
            }));
            repository(json!({"pullRequests": {"nodes": Vec::from_iter(open)}}))
        } else {
            repository(json!({
                "id": "R", "name": "r", "owner": {"login": "o"}, "viewerPermission": "READ", "defaultBranchRef": {"name": "main"},
            }))
        }
    }
}

/// `origin` is the fork of `upstream`. `gh` speaks plain HTTP to `github.localhost`, and the mock is its proxy for everything.
fn forked() -> (World, Arc<Mutex<Github>>) {
    let world = World::new();
    let gh = alp_tests::development_directory().join("gh/bin/gh");
    assert!(gh.exists(), "{} is missing: run scripts/test", gh.display());
    let server = Server::http("127.0.0.1:0").unwrap();
    let proxy = format!("http://{}", server.server_addr());
    let variables = format!(
        "HTTP_PROXY={proxy} HTTPS_PROXY={proxy} GH_HOST=github.localhost GH_TOKEN=dummy GH_NO_UPDATE_NOTIFIER=1 DO_NOT_TRACK=1"
    );
    world.write(
        "../bin/gh",
        format!("#!/bin/sh\n{variables} exec {gh:?} \"$@\"\n"),
    );
    world
        .sh("chmod +x ../bin/gh; git init -q --bare ../fork
            git remote add upstream http://github.localhost/o/r.git; git remote add origin http://github.localhost/me/r.git
            git config url.../fork.pushInsteadOf http://github.localhost/me/r.git")
        .ok();
    let github = Arc::new(Mutex::new(Github {
        fork: world.repo.with_file_name("fork"),
        ..Github::default()
    }));
    let served = github.clone();
    std::thread::spawn(move || {
        for mut request in server.incoming_requests() {
            let asked: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
            let answer = served.lock().unwrap().answer(request.url(), &asked);
            let kind = Header::from_bytes("Content-Type", "application/json").unwrap();
            request
                .respond(Response::from_string(answer.to_string()).with_header(kind))
                .unwrap();
        }
    });
    (world, github)
}

#[test]
fn comments_of_writers_come_back_as_new_commits_on_a_forks_pull_request() {
    let (world, github) = forked();
    queue(&world, &[willing("a"), willing("b"), willing("c")], &[]).ok();
    world.sh("alp queue pr").ok().prints("/o/r/pull/7");
    let (head, first_body) = github.lock().unwrap().request.clone().unwrap();
    assert_eq!(head, "me:night");
    let seen = world.sh("git rev-parse night").stdout;
    let thread = |path: &str, login: &str, is_resolved: bool| {
        let comment = json!({
            "id": path, "state": "SUBMITTED", "body": "Use capitals",
            "author": {"__typename": "User", "login": login}, "originalCommit": {"oid": seen.trim()},
        });
        let comments = json!({"nodes": [comment], "pageInfo": {"hasPreviousPage": true}});
        json!({"isResolved": is_resolved, "path": path, "originalLine": 1, "diffSide": "RIGHT", "comments": comments})
    };
    github.lock().unwrap().threads = vec![
        thread("a", "reader", false),
        thread("b", "owner", false),
        thread("c", "owner", true),
        thread("README.md", "owner", false),
    ];
    world
        .sh("alp queue pr --comments")
        .ok()
        .says("1 comment(s) of people without write access")
        .says("only the last 100 comments on b:1 are read")
        .says("the comment on README.md:1 is left out")
        .prints("/o/r/pull/7");
    let pushed = format!(
        "cd ../fork; git merge-base --is-ancestor {} night && git show night:a night:b night:c",
        seen.trim()
    );
    assert_eq!(world.sh(&pushed).ok().stdout, "a\nB\nc\n");
    assert_ne!(
        github.lock().unwrap().request.clone().unwrap().1,
        first_body
    );
    world
        .sh("alp queue pr --comments")
        .ok()
        .says("No comment is new");
}

#[test]
fn a_pull_request_has_its_lfs_content_and_with_reftable_its_base() {
    let world = World::new();
    world.lend("git");
    world.write("../bin/gh", "#!/bin/sh\ncat >/dev/null; echo \"$@\"\n");
    world
        .sh("chmod +x ../bin/gh; rm -rf .git; git init -q -b main --ref-format=reftable; git lfs install; git lfs track '*.bin'
            git add -A; git commit -qm start; git init -q --bare ../remote; git remote add origin file://$(realpath ../remote)")
        .ok();
    queue(
        &world,
        &[named("a", "echo picture >a.bin", "grep picture a.bin")],
        &[],
    )
    .ok();
    world.sh("alp queue pr").ok().prints("--base=main");
    world.sh("grep -r picture ../remote/lfs/objects").ok();
}
