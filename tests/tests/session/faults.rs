//! Kills, crowds, and agents that misuse their socket.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::time::Instant;

use alp_tests::{Output, World, eventually};
use rustix::process::Signal;
use serde_json::Value;

use crate::puppet::{
    Session, children, list, processes, quote, refused, run, signal, task, text, world,
};

/// Each verdict that `accept` acknowledged is noted where the test can read it after any kill.
fn busy_main(world: &World) -> String {
    let change = task("date +%N >docs/a");
    let notes = world.root.join("notes");
    std::fs::create_dir(&notes).unwrap();
    world.machine_settings(serde_json::json!({"toolchain": {"writePaths": [notes]}}));
    format!(
        r#"#!sh
        set -eo pipefail
        alp delegate search --background -- {}
        for _ in 1 2; do
          request=$(alp delegate worker --require-evidence change -- {change} | jq -r .requestId)
          alp delegation accept $request && echo $request >>{}/accepted
        done"#,
        task("sleep 0.1"),
        notes.display(),
    )
}

/// `ALP_TEST_KILLS=200` runs it in full.
#[test]
fn a_kill_at_any_moment_loses_nothing_and_leaves_nothing() {
    let kills = std::env::var("ALP_TEST_KILLS").map_or(12, |count| count.parse().unwrap());
    let world = world();
    let main = busy_main(&world);
    world.alp(&["run", "--", &main]).ok();
    let began = Instant::now();
    world.alp(&["run", "--", &main]).ok();
    let whole_run = began.elapsed();

    let mut random = fastrand::Rng::with_seed(8);
    for round in 0..kills {
        let mut command = world.command("alp");
        let mut client = command
            .args(["run", "--", &main])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(whole_run.mul_f64(random.f64()));
        let is_thin_client = |pid: &u32| {
            std::fs::read(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|line| line.starts_with(b"alp\0deleg"))
        };
        let victims = match round % 4 {
            0 => children(client.id()),
            1 => vec![client.id()],
            2 => [children(client.id()), vec![client.id()]].concat(),
            _ => processes(&world)
                .into_iter()
                .filter(is_thin_client)
                .collect(),
        };
        victims
            .into_iter()
            .for_each(|pid| signal(pid, Signal::KILL));
        client.wait().unwrap();
        eventually("no process is left", || processes(&world).is_empty());
        // A dying process loses its command line before it closes its files.
        let is_live =
            |row: &serde_json::Value| row["status"] == "running" || row["status"] == "queued";
        eventually("none is live", || !list(&world).iter().any(is_live));
    }

    let accepted = world.read(world.root.join("notes/accepted"));
    for row in list(&world)
        .iter()
        .filter(|row| row["targetRole"] == "worker")
    {
        let report = world
            .alp(&[
                "delegation",
                "evidence",
                &text(&row["executionId"]),
                "--json",
            ])
            .ok()
            .json();
        if accepted.contains(&text(&row["requestId"])) {
            assert_eq!(report["acceptance"]["decision"], "accepted");
        }
        if row["status"] == "completed" {
            assert_eq!(report["evaluation"], "satisfied");
        }
    }
    let files = walkdir::WalkDir::new(world.home.join(".alp/executions"))
        .max_depth(2)
        .into_iter()
        .flatten();
    for file in files.filter(|file| file.path().extension().is_some_and(|kind| kind == "json")) {
        let _: Value = world.read_json(file.path());
    }
    let database = rusqlite::Connection::open(world.home.join(".alp/alp.db")).unwrap();
    assert_eq!(
        database
            .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0))
            .unwrap(),
        "ok"
    );
}

#[test]
fn thirty_two_sessions_and_thirty_two_gates_share_a_new_state_home() {
    let world = world();
    world.write(
        "../task.yaml",
        "{id: same, goal: work, acceptance_criteria: [{id: ok, verify: {cmd: 'true'}}]}",
    );
    world
        .sh("for n in $(seq 32); do cp -r . ../copy-$n; done")
        .ok();
    let script = format!(
        "#!sh\nalp delegate search -- {} | jq -r .output",
        task("echo found")
    );
    let start = |command: &mut Command| {
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let start_both = |number| {
        let copy = world.root.join(format!("copy-{number}"));
        [
            start(world.command("alp").args(["run", "--", &script])),
            start(
                world
                    .command("ccs-dispatch-run")
                    .arg("../task.yaml")
                    .current_dir(copy),
            ),
        ]
    };
    let mut run_directories = BTreeSet::new();
    for pair in (1..=32).map(start_both).collect::<Vec<_>>() {
        let [session, gate] =
            pair.map(|client| Output::from(client.wait_with_output().unwrap()).ok());
        assert_eq!(session.stdout, "found\n", "{session}");
        run_directories.extend(gate.stdout.lines().next().map(str::to_owned));
    }
    assert_eq!(run_directories.len(), 32);
    assert_eq!(
        list(&world)
            .iter()
            .filter(|row| row["status"] == "completed")
            .count(),
        96
    );
}

fn python(script: &str) -> String {
    let connect = "import socket, struct\ndef connect():\n s = socket.socket(socket.AF_UNIX); s.connect('/run/alp/socket'); return s\n";
    format!("python3 -c {}", quote(&format!("{connect}{script}")))
}

fn status_line(pid: u32, name: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(name))
        .unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn garbage_on_a_socket_is_refused_and_the_session_goes_on() {
    let world = world();
    let main = Session::open(&world);
    let replies = main.sh(&python(
        r#"
framed = lambda body: struct.pack('>I', len(body)) + body
for message in [b'', b'\0', b'GET / HTTP/1.1\r\n\r\n', framed(b''), framed(b'\xff\xfe'), framed(b'[' * 100000),
                framed(b'{"Become": "main"}'), framed(b'{"Delegate": {}}')[:-3]]:
    s = connect(); s.sendall(message); s.shutdown(socket.SHUT_WR)
    print(s.recv(4096).split(b'"code":"')[1].split(b'"')[0].decode())"#,
    ));
    let mut expected = ["INVALID_REQUEST"; 8];
    expected[2] = "MESSAGE_TOO_LARGE";
    assert_eq!(replies.ok().stdout.lines().collect::<Vec<_>>(), expected);
    main.sh("head -c 1048576 /dev/zero | tr '\\0' '\\1' | alp delegate search - >/dev/null")
        .ok();
    refused(
        main.sh("head -c 1048577 /dev/zero | tr '\\0' x | alp delegate search -"),
        "TASK_TOO_LARGE",
    );
}

#[test]
fn a_flood_hinders_only_its_sender_and_takes_little_memory() {
    let world = world();
    let main = Session::open(&world);
    let flooder = main.start(&world, "search");
    let supervisor = main.supervisor_pid();
    let before = status_line(supervisor, "VmRSS:");
    let flood = python(
        "
import time
held = [connect() for _ in range(500)]
for s in held:
    s.setblocking(False)
    try: s.send(struct.pack('>I', 8 << 20) + b' ' * (1 << 20))
    except OSError: pass
open('/tmp/flooded', 'w')
time.sleep(600)",
    );
    flooder.sh(&format!("{flood} >/dev/null 2>&1 & echo $! >/tmp/pid; until [ -e /tmp/flooded ]; do sleep 0.05; done")).ok();
    refused(flooder.sh("alp delegation list"), "TOO_MANY_REQUESTS");
    assert!(status_line(supervisor, "Threads:") < 100);
    assert!(status_line(supervisor, "VmRSS:") < before + 30_000);
    main.delegate("review", "true").ok();
    flooder.sh("kill $(cat /tmp/pid)").ok();
    eventually("the flooder is served again", || {
        flooder.sh("alp delegation list").code == Some(0)
    });
}

#[test]
fn a_deleted_workspace_is_a_clear_error() {
    let mut world = world();
    let main = Session::open(&world);
    let worker = main.start(&world, "worker --require-evidence change");
    let gone = std::mem::replace(&mut world.repo, world.root.clone());
    std::fs::remove_dir_all(&gone).unwrap();
    refused(
        main.sh(&format!(
            "cd /; alp delegate search --workspace {} x",
            gone.display()
        )),
        "WORKSPACE_NOT_FOUND",
    );
    assert_eq!(worker.exit(&world, 0)["evidence"]["evaluation"], "unknown");
    assert!(!gone.exists());
}

#[test]
fn a_main_that_leaves_processes_or_prints_any_bytes_still_ends() {
    let world = world();
    run(&world, "setsid sleep 600 & printf 'caf\\xe9'; cat")
        .ok()
        .prints("caf\u{fffd}");
    assert_eq!(processes(&world), [0; 0]);
}
