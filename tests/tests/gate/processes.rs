//! Time limits, signals and the sandbox.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_criterion_that_ignores_sigterm_still_times_out() {
    let world = World::new();
    let sleep = endless();
    let policy = json!({"execution_policy": {"ac_timeout_sec": 1}});
    world
        .gate(
            task("", &format!("trap '' TERM; {sleep}"))
                .with(policy)
                .once(),
        )
        .exits(10)
        .says("done FAIL: timed out");
    assert_eq!(world.json("1/1/gate/done.json")["exit_code"], 124);
    assert!(!running(&sleep));
}

#[test]
fn children_left_holding_stdout_are_ended() {
    for (flags, escape) in [(&[][..], "setsid"), (&["--no-sandbox"], "")] {
        let world = World::new();
        let sleep = endless();
        world
            .gate_with(
                task(&format!("{escape} {sleep} &"), &format!("{sleep} & true")),
                flags,
            )
            .ok();
        assert!(!running(&sleep), "{flags:?}");
    }
}

#[test]
fn a_worker_that_times_out_is_still_judged() {
    let world = World::new();
    let sleep = endless();
    world
        .gate(
            task(&format!("touch work; {sleep}"), "test -e work")
                .with(json!({"execution_policy": {"worker_timeout_sec": 2}})),
        )
        .ok();
    assert_eq!(world.text("1/1/executor-exit-code"), "124\n");
    assert!(!running(&sleep));
}

#[test]
fn a_signal_ends_every_process_and_leaves_valid_evidence() {
    let sleep = endless();
    let stuck = format!("setsid {sleep} & touch begun; {sleep}");
    for (task, sent, code) in [
        (task(&stuck, "true"), Signal::INT, 130),
        (task("touch work", &stuck), Signal::TERM, 143),
    ] {
        let world = World::new();
        let gate = world.start(task.with(json!({"next": "never.yaml"})));
        world.await_file("begun");
        signal(&gate, sent);
        finish(gate)
            .exits(code)
            .prints("outcome: cancelled, stop=cancelled");
        assert!(!running(&sleep));
        assert_eq!(world.json("1/1/gate/verdict.json")["verdict"], "CANCELLED");
        assert_eq!(world.json("1/1/gate/done.json")["verdict"], "ERROR");
        assert_eq!(
            fields(&world.json("1/final.json"), "outcome attempts"),
            json!(["cancelled", 1])
        );
        assert!(world.text("1/1/diff.patch").starts_with("diff --git"));
        assert_eq!(
            world.alp(&["delegation", "list"]).json()[0]["status"],
            "cancelled"
        );
    }
}

#[test]
fn ctrl_c_on_a_terminal_cancels_even_before_any_work() {
    let world = World::new();
    let sleep = endless();
    let slow =
        json!({"id": "slow", "before": "fail", "verify": {"cmd": format!("touch begun; {sleep}")}});
    let file = world.save(&task("touch work", "true").and(slow));
    let typist = "until find ~/.alp -name begun | grep -q .; do sleep 0.05; done; printf '\\003'";
    world
        .sh(&format!(
            "({typist}) | TERM=xterm script -qec 'exec ccs-dispatch-run {file}' /dev/null"
        ))
        .exits(130)
        .prints("outcome: cancelled");
    assert!(!running(&sleep) && !world.exists("work"));
    assert_eq!(
        fields(&world.json("1/final.json"), "outcome attempts"),
        json!(["cancelled", 0])
    );
}

#[test]
fn worker_and_criteria_write_only_in_scope_cwd() {
    let world = World::new();
    world.commit(&[("app/keep", "")]);
    let escape = |who| format!("touch {who} ../{who} ~/{who}; true");
    let confined =
        task(&escape("worker"), &escape("criterion")).with(json!({"scope": {"cwd": "app"}}));
    let written = || {
        world
            .sh("cd ..; find repo ~ -name worker -o -name criterion | sort | xargs")
            .stdout
    };
    world.gate(confined.clone()).ok();
    assert_eq!(written(), "repo/app/worker\n");

    world
        .gate_with(confined, &["--no-sandbox"])
        .exits(11)
        .says("../worker: changed, but is outside scope.cwd");
    assert_eq!(written().split(' ').count(), 6);
    assert_eq!(
        [
            &world.json("1/1/repro.json")["sandbox"],
            &world.json("run.json")["sandbox"]
        ],
        [false, false]
    );
}

#[test]
fn without_a_working_sandbox_nothing_launches() {
    let world = World::new();
    world.write(
        world.bin.join("bwrap"),
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n",
    );
    world.sh("chmod +x ../bin/bwrap").ok();
    world
        .gate(task("touch work", "true"))
        .exits(2)
        .says("SANDBOX_UNAVAILABLE")
        .says("hint: ");
    assert!(!world.exists("work"));
    assert_eq!(world.alp(&["gate", "list", "--json"]).json(), json!([]));
    world
        .gate_with(task("touch work", "test -f work"), &["--no-sandbox"])
        .ok();
}

#[test]
fn a_criterion_without_network_has_only_its_own_loopback() {
    let world = World::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(
        "echo > /dev/tcp/127.0.0.1/{}",
        listener.local_addr().unwrap().port()
    );
    let own = "python3 -c 'import socket; \
               s = socket.create_server((\"127.0.0.1\", 0)); socket.create_connection(s.getsockname())'";
    let task = task(&format!("echo '{connect}' > fetch.sh"), "bash fetch.sh")
        .and(json!({"id": "cut", "network": false, "verify": {"cmd": "bash fetch.sh"}}))
        .and(json!({"id": "own", "network": false, "verify": {"cmd": own}}))
        .with(json!({"scope": {"ports": [listener.local_addr().unwrap().port()]}}));
    world.gate(task.clone().once()).exits(10);
    assert_eq!(
        world.json("1/1/gate/verdict.json")["failed_acs"],
        json!(["cut"])
    );
    world
        .gate_with(
            task.with(json!({"scope": {"ports": []}})),
            &["--no-sandbox"],
        )
        .exits(10)
        .says("cut ERROR: SANDBOX_UNAVAILABLE");
}

#[test]
fn a_run_is_a_writer_that_others_wait_for_and_can_cancel() {
    let world = World::new();
    world.commit(&[("a/keep", ""), ("b/keep", "")]);
    let within = |cwd: &str, script: &str| {
        task(script, "true").with(json!({"id": cwd.replace('.', "top"), "scope": {"cwd": cwd}}))
    };
    let first = world.start(within("a", &format!("touch begun; {}", endless())));
    world.await_file("a/begun");
    world
        .gate(within(".", "touch late"))
        .exits(2)
        .says("WRITE_SCOPE_OVERLAP");
    assert!(!world.exists("late"));
    world.gate(within("b", "touch beside")).ok();
    let listed = world.alp(&["delegation", "list"]).json();
    let live = listed
        .as_array()
        .unwrap()
        .iter()
        .find(|execution| execution["status"] == "running")
        .unwrap();
    world
        .alp(&[
            "delegation",
            "cancel",
            live["executionId"].as_str().unwrap(),
        ])
        .ok();
    finish(first).exits(130);
}
