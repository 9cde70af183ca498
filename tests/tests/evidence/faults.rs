use alp_tests::eventually;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::session::{Session, project};
use crate::verify::{declare, trust};

#[test]
fn a_killed_supervisor_loses_no_verdict_and_passes_nothing() {
    let world = project();
    let main = Session::open(&world);
    let done = main.delegate("worker --require-evidence change", "echo new >src/a");
    main.sh(&format!("alp delegation accept {}", done.request))
        .ok();
    let live = main.delegate(
        "worker --require-evidence change --background",
        "echo new >src/b; sleep 600",
    );
    eventually("it wrote", || world.read("src/b") == "new\n");
    kill_process(Pid::from_raw(main.supervisor()).unwrap(), Signal::KILL).unwrap();
    drop(main);

    assert_eq!(live.evidence(&world)["evaluation"], "unknown");
    assert_eq!(
        live.item(&world, "boundary")["ref"]["outcome"],
        "interrupted"
    );
    world
        .alp(&["delegation", "diff", &live.id])
        .exits(2)
        .says("interrupted");
    assert_eq!(done.evidence(&world)["acceptance"]["decision"], "accepted");
    let next = Session::open_with(&world, &["thread", "continue"]);
    next.sh("alp thread show")
        .ok()
        .prints("worker: accepted")
        .prints("interrupted");
}

#[test]
fn a_missing_workspace_or_broken_settings_are_unknown_until_mended() {
    let world = project();
    declare(&world, json!({ "id": "test", "run": "true" }));
    trust(&world);
    let child = Session::open(&world).delegate(
        "worker --require-evidence verify:test --background",
        "echo new >src/a",
    );
    let from_home = |command: &str| world.sh(&format!("cd; alp {command}"));
    let evidence = format!("delegation evidence {}", child.id);

    world.sh("echo '{' >.alp/settings.local.json").ok();
    from_home(&evidence)
        .ok()
        .prints("required: verify:test  ·  unknown")
        .prints("settings.local.json");
    world
        .sh("rm .alp/settings.local.json; cd ..; mv repo away; mkdir repo")
        .ok();
    let gone = world.sh(&format!(
        "cd ..; rmdir repo; alp {evidence}; alp delegation diff {}; mv away repo",
        child.id
    ));
    gone.ok()
        .prints("required: verify:test  ·  unknown")
        .prints("WORKSPACE_NOT_FOUND")
        .prints("+new");
    from_home(&evidence)
        .ok()
        .prints("required: verify:test  ·  present");
}

#[test]
fn evidence_outlives_gc() {
    let world = project();
    let child = Session::open(&world).delegate(
        "worker --require-evidence change --background",
        "echo new >src/a",
    );
    std::fs::remove_dir_all(world.home.join(".alp/executions")).unwrap();
    assert_eq!(child.evidence(&world)["evaluation"], "satisfied");
    world
        .alp(&["delegation", "diff", &child.id])
        .exits(2)
        .says("DIFF_UNAVAILABLE");
}

#[test]
fn a_large_patch_crosses_the_socket_whole() {
    let world = project();
    let main = Session::open(&world);
    let child = main.delegate("worker", "seq 200000 >numbers");
    let last = main.sh(&format!(
        "alp delegation diff {} | tee /tmp/patch | tail -n 1; git apply -R --check /tmp/patch",
        child.id
    ));
    assert_eq!(last.ok().stdout, "+200000\n");
}
