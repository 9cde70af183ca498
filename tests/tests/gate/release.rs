//! All that each release stored for one user opens, resumes and applies.

use alp_tests::project_root;

use crate::queue::{landed_files, states};
use crate::support::*;

/// Runs `script` as that user, whose files were at `/mnt`.
#[track_caller]
fn as_user(world: &World, script: &str) -> Output {
    let mut command = world.command("bwrap");
    command
        .args(["--dev-bind", "/", "/", "--bind"])
        .arg(&world.root)
        .args(["/mnt", "--chdir", "/mnt/repo", "bash", "-ec", script]);
    command.env("HOME", "/mnt/home").run()
}

fn world(release: &str) -> World {
    let world = World::empty();
    let archive = project_root().join(format!("tests/fixtures/{release}/user.tar.gz"));
    world
        .sh(&format!("tar --no-same-owner -C .. -xf {archive:?}"))
        .ok();
    world.install_agent("claude");
    world
}

#[test]
fn its_runs_open_resume_and_apply() {
    let world = world("release-0.1.0");
    let runs = as_user(
        &world,
        "alp gate list --json | jq -r '.[] | .chain_id + \" \" + .outcome' | sort",
    )
    .ok();
    assert_eq!(
        runs.stdout,
        "accepted-chain-01 accepted\nescalated-chain-01 escalated\nunapplied-chain-01 accepted\nunfinished-chain-01 escalated\n"
    );
    as_user(&world, "alp gate report accepted -o -")
        .ok()
        .prints("<code>done</code>");
    as_user(
        &world,
        "alp gate resume escalated; alp gate resume unfinished",
    )
    .ok();
    as_user(
        &world,
        "alp gate apply unapplied; alp gate apply unfinished",
    )
    .ok();
    let files = ["steps", "lines", "first", "lib/second"].map(|path| world.read(path));
    assert_eq!(files, ["step\nstep\n", "step\nstep\n", "one\n", "two\n"]);
    assert_eq!(as_user(&world, "git worktree list | wc -l").stdout, "1\n");
}

#[test]
fn its_session_thread_trust_and_plugin_still_serve() {
    let world = world("release-0.1.0");
    as_user(&world, "alp thread show").ok().prints("It greets");
    let worker = "$(alp delegation list | jq -r '.[] | select(.targetRole == \"worker\" and .parentRole) | .executionId')";
    let report = as_user(&world, &format!("alp delegation evidence {worker} --json"))
        .ok()
        .json();
    assert_eq!(
        [&report["evaluation"], &report["acceptance"]["decision"]],
        ["satisfied", "accepted"]
    );
    as_user(&world, &format!("alp delegation diff {worker}"))
        .ok()
        .prints("+hello");
    as_user(
        &world,
        "alp run -- $'#!sh\\nalp delegate worker --require-evidence verify:test -- nothing'",
    )
    .ok()
    .prints("\"satisfied\"");
    as_user(&world, "rm accepted; alp gate run ../tasks/accepted.yaml").ok();
}

#[test]
fn a_queue_of_schema_3_resumes_and_its_promises_hold() {
    let world = world("schema-3");
    let status = as_user(&world, "alp queue status --json").exits(10).json();
    assert_eq!(
        states(&status),
        "blocked:blocked escalated:escalated idle:landed landed:landed"
    );
    as_user(&world, "alp gate resume escalated; alp queue resume").ok();
    as_user(&world, "alp queue run ../later --into night")
        .exits(10)
        .prints("it fails a criterion of idle");
    as_user(&world, "alp queue land ../unapplied.bundle --into night; alp gate apply unapplied-chain-01 --commit").ok();
    assert_eq!(landed_files(&world), "README.md copy first own steps");
    assert_eq!(
        world
            .sh("git rev-list --count main..night; git show main:own")
            .stdout,
        "4\nmine\n"
    );
}
