//! A kill, a closed terminal, Ctrl-Z and a damaged file lose nothing.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn killed_during_the_criteria_a_run_goes_on_with_the_criteria() {
    let world = World::new();
    let mut gate = world.start(task(
        "echo ran >>log",
        &format!("test -e ../go || {{ touch begun; {}; }}", endless()),
    ));
    world.await_file("begun");
    gate.kill().unwrap();
    gate.wait().unwrap();
    world.write("../go", "");
    world.alp(&["gate", "resume", "t"]).ok();
    assert_eq!(world.read("log"), "ran\n");
}

#[test]
fn a_closed_terminal_cancels_cleanly() {
    let world = World::new();
    let gate = world.start(task(&format!("echo x >work; {}", endless()), "true").isolated());
    world.await_file("work");
    signal(&gate, Signal::HUP);
    finish(gate).exits(129).prints("outcome: cancelled");
    assert!(world.text("1/1/diff.patch").contains("+x"));
}

#[test]
fn under_nohup_it_does_not() {
    let world = World::new();
    let file = world.save(
        &task(
            "touch work; until test -e ../go; do sleep 0.02; done",
            "true",
        )
        .isolated(),
    );
    let gate = world
        .command("nohup")
        .args(["alp", "gate", "run", &file])
        .spawn()
        .unwrap();
    world.await_file("work");
    signal(&gate, Signal::HUP);
    world.write(world.root.join("go"), "");
    finish(gate).ok();
}

#[test]
fn discard_keeps_work_that_no_verdict_has_seen() {
    let world = World::new();
    let mut gate =
        world.start(task(&format!("echo x >new; mv new work; {}", endless()), "true").isolated());
    world.await_file("work");
    gate.kill().unwrap();
    gate.wait().unwrap();
    world
        .alp(&["gate", "discard", "t"])
        .ok()
        .says("discarded.patch");
    assert!(world.text("discarded.patch").contains("+x"));
}

#[test]
fn an_emptied_file_hides_no_run() {
    let world = World::new();
    world.gate(task("touch work", "true").isolated()).ok();
    world
        .sh("find ~/.local/share/*/*/runs -name '*.json' -exec truncate -s 0 {} +")
        .ok();
    world.alp(&["gate", "list"]).ok().prints("accepted");
    world.alp(&["gate", "apply", "t"]).ok();
    assert!(world.exists("work"));
}

#[test]
fn a_stopped_gates_worker_still_ends_at_its_time_limit() {
    let world = World::new();
    let sleep = endless();
    let gate = world.start(
        task(&format!("touch begun; {sleep}"), "false")
            .with(json!({"execution_policy": {"timeout_sec": 2}}))
            .once(),
    );
    world.await_file("begun");
    signal(&gate, Signal::STOP);
    eventually("it is ended", || !running(&sleep));
    signal(&gate, Signal::CONT);
    finish(gate).exits(10);
    assert_eq!(world.json("1/1/worker.json")["exit_code"], 124);
}

#[test]
fn the_database_alone_has_everything_and_so_has_a_vacuumed_copy() {
    let world = World::new();
    world.gate(task("touch work", "true").isolated()).ok();
    world.alp(&["run", "--", "#!sh\ntrue"]).ok();
    let all = world.alp(&["delegation", "list"]).json();
    assert!(!world.exists(world.home.join(".alp/alp.db-wal")));
    let database = world.home.join(".alp/alp.db");
    let copy = world.root.join("copy");
    rusqlite::Connection::open(&database)
        .unwrap()
        .execute("VACUUM INTO ?", [copy.to_str()])
        .unwrap();
    std::fs::rename(copy, database).unwrap();
    assert_eq!(world.alp(&["delegation", "list"]).json(), all);
    world.alp(&["gate", "apply", "t"]).ok();
    world
        .alp(&[
            "run",
            "--",
            "#!sh\nalp delegation accept $(alp delegate worker -- nothing | jq -r .requestId)",
        ])
        .ok();
}
