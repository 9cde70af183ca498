//! The gate, called by an agent and from a plain terminal.

use std::process::Stdio;

use alp_tests::{Output, RunExt, World, eventually};
use serde_json::{Value, json};

use crate::puppet::{Puppet, Session, list, quote, refused, text, world};

fn task_file(script: &str, check: &str, more: Value) -> String {
    let mut task = json!({
        "id": "fix",
        "goal": format!("#!sh\n{script}\n#!end"),
        "acceptance_criteria": [{"id": "works", "text": "it works", "verify": {"cmd": check}}],
    });
    task.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    task.to_string()
}

/// The file is in the caller's private /tmp, which the supervisor cannot see.
fn command(program: &str, task: &str) -> String {
    format!(
        "printf %s {} >/tmp/task.yaml; {program} /tmp/task.yaml",
        quote(task)
    )
}

fn chain(world: &World, output: &Output) -> Value {
    let directory = output
        .stdout
        .lines()
        .next()
        .unwrap()
        .strip_prefix("run: ")
        .unwrap();
    world.read_json(format!("{directory}/chain.json"))
}

#[test]
fn each_attempt_is_a_worker_delegation_with_its_own_evidence() {
    let world = world();
    let main = Session::open(&world);
    let task = task_file(
        "[ -e first ] && touch second; touch first",
        "test -e second",
        json!({"executor": "gemini", "model": "m"}),
    );
    let output = main
        .sh(&command("ccs-dispatch-run", &task))
        .ok()
        .prints("outcome: accepted")
        .says("ignored inside a session");
    assert_eq!(chain(&world, &output)["hops"][0]["executor"], "claude");
    let tree = main.tree(&world);
    assert_eq!(tree["delegation"]["used"], 2);
    for (attempt, file) in tree["root"]["children"]
        .as_array()
        .unwrap()
        .iter()
        .zip(["first", "second"])
    {
        assert_eq!(
            [&attempt["agentId"], &attempt["status"]],
            ["worker", "completed"]
        );
        let patch = world
            .alp(&["delegation", "diff", &text(&attempt["executionId"])])
            .ok()
            .prints(file);
        assert_eq!(patch.stdout.matches("diff --git").count(), 1);
    }
}

#[test]
fn a_refused_admission_escalates_with_its_code() {
    let world = world();
    let main = Session::open(&world);
    let never = task_file(
        "true",
        "false",
        json!({"execution_policy": {"loop_budget": 9}}),
    );
    let escalates = |caller: &Puppet, code: &str| {
        let output = caller.sh(&command("ccs-dispatch-run", &never)).exits(10);
        assert!(
            text(&chain(&world, &output)["stop_detail"]).starts_with(code),
            "{output}"
        );
    };
    let worker = main.start(&world, "worker");
    escalates(&worker, "DELEGATION_NOT_ALLOWED");
    escalates(&main, "WRITE_SCOPE_OVERLAP");
    assert_eq!(list(&world).len(), 2);
    worker.exit(&world, 0);
    escalates(&main, "CHILD_LIMIT_EXCEEDED");
    assert_eq!(list(&world).len(), 5);
}

#[test]
fn the_gate_has_no_more_authority_than_its_caller() {
    let world = world();
    world.sh("git init -q ../other").ok();
    let main = Session::open(&world);
    let gate = |program: &str, task: String| main.sh(&command(program, &task));
    gate(
        "ccs-dispatch-run",
        task_file(
            "true",
            "true",
            json!({"executor": "command", "command": "touch ran"}),
        ),
    )
    .exits(2);
    gate(
        "ccs-dispatch-run --no-sandbox",
        task_file("touch ran", "true", json!({})),
    )
    .exits(2);
    gate(
        "ccs-dispatch-run",
        task_file("touch ran", "true", json!({"scope": {"cwd": "../other"}})),
    )
    .exits(2)
    .says("WORKSPACE_SCOPE_MISMATCH");
    gate("alp gate check", task_file("true", "touch ran", json!({})))
        .ok()
        .prints("Read-only file system");
    assert_eq!(list(&world).len(), 1);

    let once = json!({"execution_policy": {"loop_budget": 0}});
    gate(
        "ccs-dispatch-run",
        task_file("true", "touch ran", once.clone()),
    )
    .exits(10);
    gate(
        "ccs-dispatch-run",
        task_file(
            "touch worked",
            "test -e worked && ! test -e /run/alp/socket",
            once,
        ),
    )
    .ok();
    gate(
        "ccs-dispatch-run",
        task_file(
            "touch docs/b ran",
            "test -e docs/b",
            json!({"scope": {"allowed_paths": ["docs"]}}),
        ),
    )
    .ok();
    assert!(!world.exists("ran") && !world.exists("../other/ran"));
}

#[test]
fn stopping_the_gates_client_cancels_its_attempt() {
    let world = world();
    let main = Session::open(&world);
    for (round, signal) in [(1, "TERM"), (2, "KILL")] {
        let worker = Puppet::new(&world);
        let task = task_file(&worker.script(), "true", json!({}));
        main.sh(&format!(
            "{} >/tmp/said 2>&1 & echo $! >/tmp/pid",
            command("exec ccs-dispatch-run", &task)
        ))
        .ok();
        worker.sh("true").ok();
        main.sh(&format!("kill -{signal} $(cat /tmp/pid)")).ok();
        eventually("the attempt is cancelled", || {
            list(&world)[round]["status"] == "cancelled"
        });
        if signal == "TERM" {
            eventually("the outcome is told", || {
                main.sh("cat /tmp/said")
                    .stdout
                    .contains("outcome: cancelled")
            });
        }
    }
}

#[test]
fn from_a_terminal_an_attempt_is_a_root_that_holds_its_scope_and_can_be_cancelled() {
    let world = world();
    let main = Session::open(&world);
    let worker = Puppet::new(&world);
    let task = world.write(
        world.root.join("task.yaml"),
        task_file(&worker.script(), "true", json!({})),
    );
    let gate = world
        .command("ccs-dispatch-run")
        .arg(task)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    worker.sh("true").ok();
    let row = list(&world).remove(1);
    assert_eq!(
        [
            &row["targetRole"],
            &row["status"],
            &row["parentExecutionId"]
        ],
        [&json!("worker"), &json!("running"), &Value::Null]
    );
    let id = text(&row["executionId"]);
    refused(main.delegate("worker", "true"), "WRITE_SCOPE_OVERLAP").says(&id);
    world
        .alp(&["delegation", "tree", &id])
        .ok()
        .prints("deadline none");
    assert_eq!(
        world.alp(&["delegation", "cancel", &id]).ok().json()["status"],
        "cancelled"
    );
    Output::from(gate.wait_with_output().unwrap()).prints("outcome: cancelled");
    world.alp(&["delegation", "wait", &id]).ok();
    main.delegate("worker", "true").ok();
}

#[test]
fn a_worker_of_a_gate_outside_a_session_cannot_delegate() {
    let world = world();
    let task = task_file(
        "alp delegate search -- x 2>said",
        "grep PARENT_EXECUTION_REQUIRED said",
        json!({}),
    );
    world
        .command("ccs-dispatch-run")
        .arg(world.write(world.root.join("task.yaml"), task))
        .run()
        .ok();
}

#[test]
fn the_scope_stays_held_while_the_criteria_run() {
    let world = world();
    let main = Session::open(&world);
    let check = Puppet::new(&world);
    let once = json!({"execution_policy": {"probes": false}});
    let task = task_file("touch work", &check.script(), once);
    main.sh(&format!(
        "{} >/tmp/gate.log 2>&1 &",
        command("ccs-dispatch-run", &task)
    ))
    .ok();
    check.sh("true").ok();
    main.delegate("worker", "touch late")
        .exits(2)
        .says("WRITE_SCOPE_OVERLAP");
    check.order("exit 0");
    main.sh("alp gate wait fix").ok();
    main.delegate("worker", "touch late").ok();
}

#[test]
fn a_chain_that_the_child_limit_cannot_hold_is_refused_before_any_work() {
    let world = world();
    for hop in 1..=5 {
        let next = (hop < 5).then(|| format!("{}.yaml", hop + 1));
        world.write(
            format!("../{hop}.yaml"),
            task_file(
                "touch work",
                "true",
                json!({"id": format!("t{hop}"), "next": next}),
            ),
        );
    }
    let main = Session::open(&world);
    main.sh("alp gate run ../1.yaml")
        .exits(2)
        .says("needs 5 delegations");
    assert!(!world.exists("work"));
    main.sh("alp gate run ../2.yaml").ok();
}

#[test]
fn a_reader_cannot_remove_a_file_by_calling_it_an_artifact() {
    let world = world();
    world.write("notes", "mine");
    let main = Session::open(&world);
    let criteria = |artifact: &str| json!({"acceptance_criteria": [{"id": "works", "artifacts": [artifact], "verify": {"cmd": "true"}}]});
    let run = |artifact: &str| {
        let task = task_file("true", "true", criteria(artifact));
        main.sh(&command("ccs-dispatch-run", &task))
    };
    run("absent").ok();
    run("notes").exits(10).says("the check may not write");
    assert_eq!(world.read("notes"), "mine");
}

#[test]
fn an_agent_sees_the_runs_of_its_own_project_and_of_no_other() {
    let world = world();
    let task = task_file("echo theirs >work", "true", json!({"id": "other"}));
    let elsewhere = "git init -q ~/other; cd ~/other; git commit -q --allow-empty -m first";
    world
        .sh(&format!(
            "{elsewhere}; printf %s {} >../t.yaml; alp gate run ../t.yaml",
            quote(&task)
        ))
        .ok();
    let main = Session::open(&world);
    let task = task_file("echo mine >work", "true", json!({}));
    main.sh(&command("alp gate run", &task)).ok();
    main.sh("alp gate diff fix-chain-01").ok().prints("+mine");
    assert!(
        !main
            .sh("alp gate list")
            .ok()
            .prints("fix")
            .stdout
            .contains("other")
    );
    for command in ["diff", "show"] {
        main.sh(&format!("alp gate {command} other-chain-01"))
            .exits(2)
            .says("WORKSPACE_SCOPE_MISMATCH");
    }
    world
        .alp(&["gate", "diff", "other-chain-01"])
        .ok()
        .prints("+theirs");
}
