use std::io::{BufRead, BufReader};
use std::process::Stdio;

use alp_tests::World;
use serde_json::json;

use crate::session::{Session, answer, hold, release, stream, tool_use};

#[test]
fn tool_calls_usage_and_the_trailer_are_in_the_result() {
    let world = World::new();
    let mut events = tool_use("0", "ls", "README.md", false).to_vec();
    events.extend(
        (1..7).flat_map(|n| tool_use(&n.to_string(), &format!("make {n}"), "no rule", true)),
    );
    events.push(answer(
        "No luck.\nDisposition: Blocked\nReason: no Makefile\nEvidence: make 1, ls",
    ));
    let child = Session::open(&world).delegate("search", &stream(&events));
    let result = &child.result;
    assert_eq!(
        result["outcome"],
        json!({ "disposition": "blocked", "reason": "no Makefile", "evidenceRefs": ["make 1", "ls"] })
    );
    let usage = json!({ "inputTokens": 280, "outputTokens": 210, "cacheReadTokens": 140, "cacheWriteTokens": 70, "toolCalls": 7 });
    assert_eq!(
        (&result["usage"], &result["status"]),
        (&usage, &json!("completed"))
    );
    let errors = result["evidence"]["toolErrors"].as_array().unwrap();
    assert_eq!(
        (errors.len(), &errors[0]),
        (
            5,
            &json!({ "name": "Bash", "summary": "make 1", "tail": "no rule" })
        )
    );

    let evidence = child.evidence(&world);
    let items = evidence["items"].as_array().unwrap().iter();
    let mut kinds: Vec<_> = items
        .map(|item| {
            ["kind", "source", "provenance"]
                .map(|key| item[key].as_str().unwrap())
                .join(" ")
        })
        .collect();
    kinds.dedup();
    let expected = [
        "change git observed",
        "tool-call history-bridge observed",
        "output agent-output self-reported",
        "usage history-bridge observed",
        "boundary runtime-event observed",
    ];
    assert_eq!(kinds, expected);
    assert_eq!(
        (&evidence["completeness"], &evidence["digest"]),
        (&json!("complete"), &result["evidence"]["digest"])
    );
    assert_eq!(child.item(&world, "tool-call")["ref"]["result"]["bytes"], 9);
}

#[test]
fn a_budget_is_compared_afterwards_and_changes_nothing() {
    let world = World::new();
    let main = Session::open(&world);
    let work = stream(&[&tool_use("1", "ls", "", false)[..], &[answer("found")]].concat());
    for (flags, script, status) in [
        (
            "--budget-tokens 100 --budget-tool-calls 1 --enforce-budget",
            work.as_str(),
            "within",
        ),
        ("--budget-tokens 99", &work, "exceeded"),
        ("--budget-tokens 99", "echo found", "unknown"),
    ] {
        let result = main.delegate(&format!("search {flags}"), script).result;
        assert_eq!(
            (&result["budgetStatus"], &result["status"]),
            (&json!(status), &json!("completed"))
        );
    }
}

#[test]
fn an_enforced_budget_cancels_the_child_and_keeps_its_usage() {
    let world = World::new();
    let main = Session::open(&world);
    let calls = stream(
        &[
            tool_use("1", "ls", "", false),
            tool_use("2", "ls", "", false),
        ]
        .concat(),
    );
    for flag in ["--budget-tokens 150", "--budget-tool-calls 1"] {
        let child = main.delegate(
            &format!("worker {flag} --enforce-budget"),
            &format!("echo $RANDOM$$ >>file\n{calls}sleep 600"),
        );
        let result = &child.result;
        let seen = [
            &result["status"],
            &result["error"]["code"],
            &result["budgetStatus"],
            &result["usage"]["inputTokens"],
        ];
        assert_eq!(
            seen,
            [
                &json!("cancelled"),
                &json!("BUDGET_EXCEEDED"),
                &json!("exceeded"),
                &json!(80)
            ]
        );
        assert_eq!(child.item(&world, "change")["paths"], json!(["file"]));
        assert_eq!(child.item(&world, "usage")["provenance"], "derived");
    }
}

#[test]
fn secrets_reach_neither_the_parent_nor_the_database() {
    let world = World::new();
    let secret = format!("sk-ant-{}", "q7Zx".repeat(10));
    let file = world.write(world.root.join("secret"), &secret);
    crate::verify::declare(
        &world,
        json!({ "id": "test", "run": format!("cat {}; false", file.display()) }),
    );
    crate::verify::trust(&world);
    let main = Session::open(&world);
    let mut events = tool_use("1", &format!("curl -u {secret}"), &secret, true).to_vec();
    // The tail that is kept starts in the middle of this one.
    events.extend(tool_use(
        "2",
        "env",
        &format!("{secret} {}", "x".repeat(2020)),
        true,
    ));
    events.push(answer(&format!(
        "{secret}\nDisposition: done\nReason: {secret}"
    )));
    let child = main.delegate("worker --require-evidence verify:test", &stream(&events));
    let id = &child.id;
    let request = &child.request;
    let shown = main.sh(&format!(
        "alp delegation reject {request} --reason {secret}; alp thread show
        for command in wait logs evidence 'evidence --json' 'tree --json'; do alp delegation $command {id}; done"
    ));
    let shown = shown.ok().prints("curl -u [REDACTED]").stdout;
    assert!(!shown.contains("q7Zxq7Zx"), "{shown}");
    world
        .sh("grep -aq REDACTED ~/.alp/alp.db*; ! grep -aq q7Zxq7Zx ~/.alp/alp.db*")
        .ok();
}

#[test]
fn a_secret_of_the_users_that_looks_like_none_is_not_stored_either() {
    let mut world = World::new();
    let secret = "plain-words-2031";
    world.set("DEPLOY_TOKEN", secret);
    let main = Session::open(&world);
    let mut events = tool_use("1", "cat found", &format!("found {secret}"), false).to_vec();
    events.push(answer(&format!("It is {secret}.\nDisposition: done")));
    let id = main.delegate("worker", &stream(&events)).id;
    let shown = main.sh(&format!(
        "alp delegation wait {id}; alp delegation evidence {id} --json"
    ));
    let shown = shown
        .ok()
        .prints("It is [REDACTED].")
        .prints("found [REDACTED]");
    assert!(!shown.stdout.contains(secret), "{}", shown.stdout);
}

#[test]
fn logs_follow_a_live_child_to_its_end_and_cannot_steer_the_terminal() {
    let world = World::new();
    let main = Session::open(&world);
    let first = stream(&tool_use("1", "ls", "\x1b]0;title\x07", false));
    let child = main.delegate(
        "search --background",
        &format!(
            "{first}{}\n{}",
            hold(&world, "end"),
            stream(&[answer("last words")])
        ),
    );
    for command in ["evidence", "diff"] {
        world
            .alp(&["delegation", command, &child.id])
            .exits(2)
            .says("INVALID_REQUEST");
    }
    let mut follower = world
        .command("alp")
        .args(["delegation", "logs", &child.id, "--follow"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "> Bash: ls");
    assert_eq!(lines.next().unwrap(), "  | \\u{1b}]0;title\\u{7}");
    release(&world, "end");
    main.sh(&format!("alp delegation logs -f {}", child.id))
        .ok()
        .prints("last words");
    assert_eq!(lines.collect::<Vec<_>>(), ["last words"]);
    assert!(follower.wait().unwrap().success());
    world.alp(&["delegation", "cleanup", &child.id]).ok();
    world
        .alp(&["delegation", "logs", &child.id])
        .exits(2)
        .says("LOG_NOT_FOUND");
    assert_eq!(child.item(&world, "tool-call")["ref"]["summary"], "ls");
}
