//! What each command prints, and how it exits.

use alp_tests::RunExt;
use regex::Regex;
use serde_json::{Value, json};

use crate::puppet::{Session, list, processes, refused, run, task, text, world};

#[track_caller]
fn has_fields(value: &Value, fields: &str) {
    for field in fields.split_whitespace() {
        assert!(value.get(field).is_some(), "no {field} in {value:#}");
    }
}

#[test]
fn run_prints_the_answer_and_exits_as_main_did() {
    let world = world();
    let output = run(&world, "printf 'the \\033[2Janswer\\n'")
        .ok()
        .says("thread_");
    assert_eq!(output.stdout, "the \\u{1b}[2Janswer\n");
    run(&world, "exit 7")
        .exits(1)
        .says("ExecutionFailed: claude exited with 7");
    let result = world
        .alp(&[
            "run",
            "--json",
            "--title",
            "Greeting",
            "--",
            "#!sh\necho hi",
        ])
        .ok()
        .json();
    assert_eq!(
        (&result["status"], &result["output"]),
        (&json!("completed"), &json!("hi"))
    );
    has_fields(
        &result,
        "executionId requestId exitCode metadata outcome usage budgetStatus evidence",
    );
    assert_eq!(
        world.alp(&["delegation", "tree", "--json"]).json()["title"],
        "Greeting"
    );
    assert_eq!(processes(&world), [0; 0]);
}

#[test]
fn a_session_that_cannot_open_leaves_nothing() {
    let world = world();
    refused(world.alp(&["run"]), "USAGE");
    refused(world.alp(&["run", "--", " "]), "INVALID_REQUEST");
    refused(
        world.alp(&["run", "--mode", "turbo", "--", "hi"]),
        "UNKNOWN_MODE",
    );
    refused(world.alp(&[]), "TERMINAL_REQUIRED");
    refused(world.alp(&["supervise"]), "USAGE");
    assert_eq!((list(&world), processes(&world)), (vec![], vec![]));
}

#[test]
fn a_foreground_delegate_gives_its_ids_first_then_the_result_and_what_remains() {
    let world = world();
    let main = Session::open(&world);
    let output = main
        .delegate(
            "worker --write-scope src --json",
            "echo 'Disposition: blocked'",
        )
        .ok();
    let result = output.json();
    let id = text(&result["executionId"]);
    let request = text(&result["requestId"]);
    assert!(
        Regex::new("^exec_[0-9a-f]{20} req_[0-9a-f]{20}$")
            .unwrap()
            .is_match(&format!("{id} {request}"))
    );
    output.says(&format!("delegated to worker: {id} ({request})"));
    assert_eq!(result["writeScope"], json!([world.repo.join("src")]));
    assert_eq!(result["outcome"]["disposition"], "blocked");
    assert_eq!(result["budgetStatus"], "within");
    has_fields(&result["metadata"], "backend runtime");
    has_fields(
        &result["evidence"],
        "digest evaluation missing changes toolCalls toolErrors",
    );
    let deadline = &main.tree(&world)["deadlineAt"];
    assert_eq!(
        result["allowance"],
        json!({"remaining": 3, "remainingForCaller": 3, "remainingInSession": 7, "deadlineAt": deadline})
    );

    let failed = main.delegate("search", "exit 3").exits(1).json();
    assert_eq!(
        (&failed["exitCode"], &failed["error"]["code"]),
        (&json!(3), &json!("ExecutionFailed"))
    );
    world
        .alp(&["delegation", "status", &text(&failed["executionId"])])
        .exits(1);
    assert_eq!(
        main.delegate("search", "kill -KILL $$").exits(1).json()["signal"],
        "SIGKILL"
    );
}

#[test]
fn the_task_is_everything_after_the_dashes_or_stdin() {
    let mut world = world();
    world.agent_does(
        r#"[ "$PROMPT" = open ] || { printf '[%s]' "$PROMPT"; exit; }
        alp delegate search -- --background  'a  b' --runtime x | jq .output
        printf '\xef\xbb\xbfone\r\ntwo' | alp delegate search - | jq .output
        alp delegate worker --objective Goal --verification Test --write-scope src --write-scope docs \
          --exclude-scope src/parser -- Do it | jq -r .output
        alp delegate worker --objective Goal -- Do it | jq -r .output"#,
    );
    let output = world.sh("printf open | alp run -").ok();
    assert_eq!(
        output.stdout.replace(world.repo.to_str().unwrap(), "/ws"),
        r#""[--background a  b --runtime x]"
"[one\ntwo]"
[Objective: Goal
Owned paths (you may write): `/ws/docs`, `/ws/src`
Excluded paths (you may not write, another execution owns them): `/ws/src/parser`
Verification (how done is checked): Test

Do it]
[Objective: Goal
Owned paths (you may write): the whole workspace `/ws`
Excluded paths (you may not write, another execution owns them): none

Do it]
"#
    );
}

#[test]
fn tree_and_list_show_the_whole_session() {
    let world = world();
    let main = Session::open(&world);
    let first = main.start(&world, "worker --require-evidence change --budget-tokens 5");
    first.delegate("search", "true").ok();
    main.delegate("review", "exit 1").exits(1);
    let second = main.start(&world, "oracle");
    let _search = first.start(&world, "search");
    main.sh(&format!("alp delegation cancel {}", second.id))
        .ok();
    world.alp(&["delegation", "cancel", &first.id]).ok();

    let mut shown = world.alp(&["delegation", "tree", &first.id]).ok().stdout;
    shown = shown.replace(&main.id, "MAIN").replace(&first.id, "WORKER");
    for (pattern, name) in [
        (r"exec_\w+", "EXEC"),
        (r"req_\w+", "REQ"),
        (r"\d{4}-\S+\.\d{3}Z", "TIME"),
        (r"revision \d+", "revision N"),
    ] {
        shown = Regex::new(pattern)
            .unwrap()
            .replace_all(&shown, name)
            .into_owned();
    }
    assert_eq!(
        shown,
        "graph MAIN  ·  revision N  ·  updated TIME
deadline TIME
delegation 5/8 used  ·  1 remaining
nodes 6  ·  1 active  ·  0 slot(s) held
limits: depth ≤ 2  ·  4 children/execution  ·  2 concurrent children  ·  6 concurrent executions

main  ·  MAIN  ·  running
├─ worker  ·  WORKER  ·  cancelled  ·  req REQ  ·  USER_REQUEST · requested by principal  ·  evidence pending  ·  budget unknown  ←
│  ├─ search  ·  EXEC  ·  completed  ·  req REQ  ·  disposition unknown  ·  evidence unevaluated  ·  decision undecided
│  └─ search  ·  EXEC  ·  cancelled  ·  req REQ  ·  PARENT_CANCELLED · requested by WORKER
├─ review  ·  EXEC  ·  failed  ·  req REQ  ·  evidence unevaluated
└─ oracle  ·  EXEC  ·  cancelled  ·  req REQ  ·  USER_REQUEST · requested by MAIN
"
    );

    let tree = first.tree(&world);
    has_fields(
        &tree,
        "graphId rootExecutionId executionId revision createdAt updatedAt deadlineAt thread",
    );
    has_fields(&tree["usage"], "total partial");
    has_fields(
        &tree["root"],
        "executionId parentExecutionId agentId depth status requestId createdAt startedAt endedAt cancellation error
         terminationReason requiredEvidence evidence acceptance budget usage outcome children",
    );
    assert_eq!(
        tree["limits"],
        json!({"maxDepth": 2, "maxChildrenPerExecution": 4, "maxConcurrentChildrenPerExecution": 2, "maxConcurrentExecutions": 6,
               "delegationLimit": 8, "wallClockMs": 7_200_000, "reservationTtlMs": 120_000})
    );
    assert_eq!(
        tree["delegation"],
        json!({"used": 5, "limit": 8, "remaining": 1})
    );
    assert_eq!(
        tree["summary"],
        json!({"total": 6, "active": 1, "pending": 0, "byStatus": {"running": 1, "completed": 1, "failed": 1, "cancelled": 3}})
    );

    let rows = list(&world);
    has_fields(
        &rows[1],
        "executionId requestId parentExecutionId workspace runtime backend createdAt status",
    );
    let edges: Vec<_> = rows
        .iter()
        .map(|row| format!("{}>{}", row["parentRole"], row["targetRole"]))
        .collect();
    assert_eq!(
        edges.join(" ").replace('"', ""),
        "null>main main>worker worker>search main>review main>oracle worker>search"
    );
    assert_eq!(
        world
            .alp(&["delegation", "list", "--json", "--limit", "1"])
            .json(),
        json!(rows[5..])
    );
}

#[test]
fn cleanup_removes_the_logs_of_an_ended_execution_and_keeps_its_result() {
    let world = world();
    let main = Session::open(&world);
    refused(
        world.alp(&["delegation", "cleanup", &main.id]),
        "INVALID_REQUEST",
    );
    let result = main
        .delegate("worker", "echo new >docs/a; echo answer")
        .ok()
        .json();
    let id = text(&result["executionId"]);
    let log = world
        .home
        .join(".alp/executions")
        .join(&id)
        .join("output.log");
    let before = world.alp(&["delegation", "status", &id]).ok().json();
    assert!(log.exists());
    for _ in 0..2 {
        assert_eq!(
            world
                .alp(&["delegation", "cleanup", &id, "--json"])
                .ok()
                .json(),
            before
        );
    }
    assert!(!log.exists());
    assert_eq!(before["output"], "answer");
    world.alp(&["delegation", "diff", &id]).ok().prints("+new");
}

#[test]
fn an_unknown_id_is_not_found() {
    let world = world();
    for command in ["status", "wait", "tree", "cancel", "cleanup"] {
        for id in ["exec_00000000000000000000", "../..", "' OR 1=1 --"] {
            refused(
                world.alp(&["delegation", command, id]),
                "EXECUTION_NOT_FOUND",
            );
        }
    }
    refused(world.alp(&["delegation", "tree"]), "EXECUTION_NOT_FOUND");
}

#[test]
fn a_long_state_home_still_has_sockets() {
    let mut world = world();
    let home = world.root.join("long ".repeat(40));
    std::fs::create_dir(&home).unwrap();
    world
        .command("cp")
        .arg("-a")
        .arg(world.home.join(".alp/cache"))
        .arg(&home)
        .run()
        .ok();
    world.set("ALP_STATE_HOME", home);
    run(
        &world,
        &format!("alp delegate search -- {}", task("echo found")),
    )
    .ok()
    .prints("found");
}
