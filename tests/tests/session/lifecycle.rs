//! Waiting, cancelling, and what happens to a tree when a part of it ends.

use alp_tests::eventually;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::puppet::{Puppet, Session, list, processes, refused, signal, task, text, world};

fn why(result: &Value) -> String {
    let cancellation = &result["cancellation"];
    [
        &result["status"],
        &cancellation["reason"],
        &cancellation["requestedBy"],
    ]
    .map(text)
    .join(" ")
}

#[test]
fn cancel_stops_a_subtree_deepest_first_and_nothing_else() {
    let world = world();
    let main = Session::open(&world);
    let worker = main.start(&world, "worker");
    let sibling = main.start(&world, "review");
    let search = worker.start(&world, "search");
    let marker = format!("stubborn-{}", worker.id);
    worker
        .sh(&format!(
            "setsid bash -c 'trap \"\" TERM; exec -a {marker} sleep 600' >/dev/null 2>&1 &"
        ))
        .ok();
    eventually("the stubborn process runs", || alp_tests::running(&marker));

    let result = world.alp(&["delegation", "cancel", &worker.id]).ok().json();
    assert_eq!(why(&result), "cancelled USER_REQUEST principal");
    assert_eq!(
        why(&search.status(&world)),
        format!("cancelled PARENT_CANCELLED {}", worker.id)
    );
    assert!(!alp_tests::running(&marker));
    let node = &main.tree(&world)["root"]["children"][0];
    assert!(text(&node["children"][0]["endedAt"]) <= text(&node["endedAt"]));
    assert_eq!(
        world.alp(&["delegation", "cancel", &worker.id]).ok().json(),
        result
    );
    assert_eq!(sibling.exit(&world, 0)["status"], "completed");
}

#[test]
fn background_children_outlive_a_parent_that_completes_and_run_waits_for_them() {
    let world = world();
    let mut main = Session::open(&world);
    let worker = main.start(&world, "worker");
    assert_eq!(main.exit(&world, 0)["status"], "completed");
    worker.delegate("search", "true").ok();
    worker.sh("echo late >docs/a").ok();
    assert!(processes(&world).contains(&main.client_pid()));
    worker.order("exit 0");
    main.end().ok();
    assert_eq!(worker.status(&world)["status"], "completed");
    assert_eq!(processes(&world), [0; 0]);
}

#[test]
fn a_parent_that_fails_takes_its_children_with_it() {
    let world = world();
    let mut main = Session::open(&world);
    let worker = main.start(&world, "worker");
    let search = worker.start(&world, "search");
    main.order("exit 1");
    main.end().exits(1);
    assert_eq!(
        why(&worker.status(&world)),
        format!("cancelled PARENT_FAILED {}", main.id)
    );
    assert_eq!(
        why(&search.status(&world)),
        format!("cancelled PARENT_CANCELLED {}", worker.id)
    );
}

#[test]
fn a_signal_or_a_cancel_from_another_terminal_ends_the_session_with_130() {
    let world = world();
    for how in [
        Some(Signal::INT),
        Some(Signal::TERM),
        Some(Signal::HUP),
        None,
    ] {
        let mut main = Session::open(&world);
        let worker = main.start(&world, "worker");
        match how {
            Some(how) => signal(main.client_pid(), how),
            None => drop(world.alp(&["delegation", "cancel", &main.id]).ok()),
        }
        main.end().exits(130).says("cancelled by principal");
        assert_eq!(worker.status(&world)["status"], "cancelled");
        assert_eq!(processes(&world), [0; 0]);
    }
}

#[test]
fn interrupting_run_after_main_has_completed_is_no_success() {
    let world = world();
    let mut main = Session::open(&world);
    let worker = main.start(&world, "worker");
    main.exit(&world, 0);
    signal(main.client_pid(), Signal::INT);
    main.end().exits(130);
    assert_eq!(worker.status(&world)["status"], "cancelled");
}

#[test]
fn a_time_out_cancels_a_foreground_child_and_spares_a_background_one() {
    let world = world();
    let main = Session::open(&world);
    refused(
        main.delegate("search --timeout-ms 50", "sleep 600"),
        "EXECUTION_TIMEOUT",
    );
    assert_eq!(list(&world)[1]["status"], "cancelled");

    let child = main.start(&world, "search --timeout-ms 1");
    let wait = format!("alp delegation wait {} --timeout-ms 50", child.id);
    refused(main.sh(&wait), "EXECUTION_TIMEOUT").says("it goes on");
    refused(world.sh(&wait), "EXECUTION_TIMEOUT");
    assert_eq!(child.exit(&world, 0)["status"], "completed");
    main.sh(&wait).ok();
}

#[test]
fn a_child_goes_on_when_its_waiting_caller_is_killed_and_wait_attaches_again() {
    let world = world();
    let main = Session::open(&world);
    let mut child = Puppet::new(&world);
    main.sh(&format!(
        "alp delegate worker -- {} >/dev/null 2>/tmp/progress & echo $! >/tmp/pid",
        task(&child.script())
    ))
    .ok();
    eventually("a heartbeat", || {
        main.sh("cat /tmp/progress")
            .stdout
            .contains("is still running")
    });
    child.id = text(&list(&world)[1]["executionId"]);
    main.sh("head -n 1 /tmp/progress; kill -KILL $(cat /tmp/pid)")
        .ok()
        .prints(&child.id);

    child.sh("echo new >docs/a").ok();
    main.order(&format!("alp delegation wait {}", child.id));
    child.order("exit 0");
    let result = main.reply().ok().json();
    assert_eq!(
        (
            &result["status"],
            &result["evidence"]["changes"][0]["pathCount"]
        ),
        (&json!("completed"), &json!(1))
    );
}

#[test]
fn waiting_for_oneself_or_an_ancestor_is_refused() {
    let world = world();
    let main = Session::open(&world);
    let child = main.start(&world, "search");
    for id in [&main.id, &child.id] {
        refused(
            child.sh(&format!("alp delegation wait {id}")),
            "INVALID_REQUEST",
        );
    }
}

#[test]
fn a_killed_supervisor_takes_its_agents_and_frees_their_scopes() {
    let world = world();
    let mut main = Session::open(&world);
    let done = main.delegate("search", "true").ok().json();
    let worker = main.start(&world, "worker");
    let waiting = world
        .command("alp")
        .args(["delegation", "wait", &worker.id])
        .stdout(std::process::Stdio::piped())
        .spawn();
    signal(main.supervisor_pid(), Signal::KILL);
    main.end().exits(1).says("EXECUTION_INTERRUPTED");
    let waited = alp_tests::Output::from(waiting.unwrap().wait_with_output().unwrap())
        .exits(1)
        .json();
    assert_eq!(
        (&waited["status"], &waited["error"]["code"]),
        (&json!("failed"), &json!("EXECUTION_INTERRUPTED"))
    );
    eventually("the agents are dead", || processes(&world).is_empty());
    assert_eq!(
        main.tree(&world)["summary"]["byStatus"],
        json!({"completed": 1, "interrupted": 2})
    );
    world
        .alp(&["delegation", "status", &text(&done["executionId"])])
        .ok();
    world
        .alp(&["delegation", "cleanup", &worker.id])
        .exits(1)
        .prints("EXECUTION_INTERRUPTED");
    Session::open(&world).delegate("worker", "true").ok();
}

#[test]
fn after_a_reboot_what_was_running_is_interrupted() {
    let mut world = world();
    let main = Session::open(&world);
    let _worker = main.start(&world, "worker");
    // A copy is what a reboot leaves: the same files, which no process holds.
    world.sh("cp -a ~/.alp ~/rebooted").ok();
    world.set("ALP_STATE_HOME", world.home.join("rebooted"));
    assert_eq!(
        main.tree(&world)["summary"]["byStatus"],
        json!({"interrupted": 2})
    );
}

#[test]
fn a_session_whose_stored_deadline_has_passed_is_cancelled_whole() {
    let world = world();
    let mut main = Session::open(&world);
    let worker = main.start(&world, "worker");
    let database = rusqlite::Connection::open(world.home.join(".alp/alp.db")).unwrap();
    database
        .execute(
            "UPDATE sessions SET record = json_set(record, '$.deadline', '2020-01-01T00:00:00Z')",
            [],
        )
        .unwrap();
    // Saves the minute until the supervisor next looks at the clock.
    world.write(world.home.join(".alp/live").join(&main.id), ".");
    main.end().exits(130).says("WALL_CLOCK_EXCEEDED");
    world
        .alp(&["delegation", "tree", &worker.id])
        .prints("WALL_CLOCK_EXCEEDED (deadline)  ←");
    assert_eq!(main.tree(&world)["root"]["terminationReason"], "deadline");
}

#[test]
fn a_sandbox_that_cannot_be_set_up_launches_nothing() {
    let world = world();
    let main = Session::open(&world);
    world.write(
        world.bin.join("bwrap"),
        "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n",
    );
    world.sh("chmod +x ../bin/bwrap").ok();
    let result = main.delegate("worker", "touch ran").exits(1).json();
    assert_eq!(result["error"]["code"], "CHILD_START_FAILED");
    world
        .alp(&["run", "--", "#!sh\ntouch ran"])
        .exits(1)
        .says("ROOT_START_FAILED: SANDBOX_UNAVAILABLE");
    assert!(!world.exists("ran"));
}
