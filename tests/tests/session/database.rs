//! A database that cannot be used is a clear error, and is never overwritten.

use std::fs;
use std::path::PathBuf;

use alp_tests::{Output, RunExt, World, project_root};
use rusqlite::Connection;

use crate::puppet::{Session, list, refused, run, text, world};

/// A world that has run one session, with all of it in the database's main file.
fn used() -> (World, PathBuf) {
    let world = world();
    run(&world, "alp delegate search -- x").ok();
    let file = world.home.join(".alp/alp.db");
    Connection::open(&file)
        .unwrap()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    (world, file)
}

#[track_caller]
fn every_command_refuses(world: &World, code: &str) {
    let file = world.home.join(".alp/alp.db");
    let before = fs::read(&file).unwrap();
    refused(world.alp(&["delegation", "list"]), code)
        .says("alp.db")
        .says("hint: ");
    refused(run(world, "true"), code);
    assert_eq!(fs::read(&file).unwrap(), before);
}

#[test]
fn a_damaged_database_is_left_as_it_is() {
    let (world, file) = used();
    let good = fs::read(&file).unwrap();
    let scrambled = [&good[..4096], &vec![0x5a; good.len() - 4096]].concat();
    for damaged in [
        b"not a database, but somebody's notes".repeat(9),
        good[..good.len() / 2].to_vec(),
        scrambled,
    ] {
        fs::write(&file, damaged).unwrap();
        every_command_refuses(&world, "EXECUTION_GRAPH_CORRUPT");
    }
    fs::write(&file, good).unwrap();
    assert_eq!(list(&world).len(), 2);
    Connection::open(&file)
        .unwrap()
        .execute(
            "UPDATE executions SET record = '{' WHERE request IS NOT NULL",
            [],
        )
        .unwrap();
    refused(
        world.alp(&["delegation", "tree"]),
        "EXECUTION_GRAPH_CORRUPT",
    );
}

#[test]
fn a_database_from_a_newer_version_is_left_as_it_is() {
    let (world, file) = used();
    Connection::open(file)
        .unwrap()
        .execute_batch("PRAGMA user_version = 999")
        .unwrap();
    every_command_refuses(&world, "DATABASE_TOO_NEW");
}

#[test]
fn a_locked_database_times_out_and_can_still_be_read() {
    let (world, file) = used();
    let holder = Connection::open(file).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(list(&world).len(), 2);
    refused(run(&world, "true"), "EXECUTION_GRAPH_LOCK_TIMEOUT");
    drop(holder);
    run(&world, "true").ok();
}

/// Runs `script` with other mounts, which also bind a test that runs as root.
fn with_mounts(world: &World, mounts: &[&str], script: &str) -> Output {
    let mut command = world.command("bwrap");
    command
        .args(["--unshare-user", "--dev-bind", "/", "/"])
        .args(mounts)
        .args(["bash", "-ec", script])
        .run()
}

#[test]
fn a_read_only_state_home_opens_no_session() {
    let (world, file) = used();
    let home = file.parent().unwrap().to_str().unwrap();
    refused(
        with_mounts(&world, &["--ro-bind", home, home], "alp run -- x"),
        "STATE_HOME_UNUSABLE",
    );
    assert_eq!(list(&world).len(), 2);
}

#[test]
fn a_full_disk_opens_no_session_and_loses_nothing() {
    let (world, _) = used();
    let small = world.root.join("small");
    fs::create_dir(&small).unwrap();
    let script = "export ALP_STATE_HOME=../small; cp -a ~/.alp/{alp.db,cache} ../small
        cat /dev/zero >../small/filler 2>/dev/null || true
        alp run -- x || echo refused $?
        rm ../small/filler; alp delegation list | jq length";
    let output = with_mounts(
        &world,
        &["--size", "1000000", "--tmpfs", small.to_str().unwrap()],
        script,
    );
    assert_eq!(output.says("STATE_HOME_FULL").ok().stdout, "refused 2\n2\n");
}

#[test]
fn a_disk_that_fills_during_a_session_proves_nothing_and_loses_no_record() {
    let (world, _) = used();
    let small = world.root.join("small");
    fs::create_dir(&small).unwrap();
    world.write(
        "../child",
        "#!sh\ntouch begun; until test -e go; do sleep 0.02; done; head -c 1M /dev/urandom >work\n#!end",
    );
    let script = "export ALP_STATE_HOME=../small; cp -a ~/.alp/{alp.db,cache} ../small
        timeout 60 alp run -- $'#!sh\nalp delegate worker --require-evidence change -- - < ../child\n#!end' >&2 &
        until test -e begun; do sleep 0.02; done
        cat /dev/zero >../small/filler 2>/dev/null || touch go
        wait $! || echo failed $?
        rm ../small/filler; alp delegation list | jq -r '.[].status' | sort";
    let output = with_mounts(
        &world,
        &["--size", "4000000", "--tmpfs", small.to_str().unwrap()],
        script,
    );
    let output = output
        .says(r#""evaluation": "unknown""#)
        .says("No space left")
        .ok();
    assert_eq!(output.stdout, "completed\n".repeat(4), "{output}");
}

#[test]
fn a_state_directory_of_version_0_1_0_opens() {
    let world = world();
    let fixture = project_root().join("tests/fixtures/state-0.1.0/.");
    world
        .command("cp")
        .arg("-r")
        .arg(fixture)
        .arg(world.home.join(".alp"))
        .run()
        .ok();
    let rows = list(&world);
    let main = text(&rows[0]["executionId"]);
    let worker = text(&rows[1]["executionId"]);
    assert_eq!(
        rows.iter()
            .map(|row| text(&row["status"]))
            .collect::<Vec<_>>(),
        ["completed", "completed", "failed", "cancelled", "failed"]
    );
    let tree = world
        .alp(&["delegation", "tree", &main])
        .ok()
        .prints("evidence satisfied  ·  decision accepted")
        .prints("decision rejected");
    tree.prints("usage in 10 out 5").prints("USER_REQUEST");
    world
        .alp(&["delegation", "tree", &text(&rows[4]["executionId"])])
        .ok()
        .prints("interrupted");
    world
        .alp(&["delegation", "wait", &worker])
        .ok()
        .prints("Disposition: done");
    world
        .alp(&["delegation", "evidence", &worker])
        .ok()
        .prints("src/a");
    world
        .alp(&["delegation", "diff", &worker])
        .ok()
        .prints("+fixed");
    world.alp(&["delegation", "logs", &worker]).ok();
    world
        .alp(&["thread", "list", "--all"])
        .ok()
        .prints("Fixture");
    Session::open(&world).delegate("worker", "true").ok();
}
