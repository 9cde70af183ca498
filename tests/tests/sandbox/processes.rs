use std::process::Stdio;
use std::time::Duration;

use alp_tests::{RunExt, World, eventually, running};
use serde_json::json;

use crate::{attempt_directory, gate, gate_command, task};

/// A sleep that no other test's command line holds.
fn marked_sleep() -> String {
    format!("sleep 600.{}", fastrand::u64(1 << 40..))
}

fn escapee(sleep: &str) -> String {
    format!(
        "(setsid bash -c 'trap \"\" TERM HUP; {sleep} & touch started' &); until test -f started; do sleep 0.01; done"
    )
}

#[test]
fn a_descendant_in_a_new_session_dies_with_its_worker() {
    let world = World::new();
    let sleep = marked_sleep();
    gate(&world, &escapee(&sleep), "test -f started").ok();
    assert!(!running(&sleep));
}

#[test]
fn a_time_out_asks_first_and_then_kills() {
    let world = World::new();
    let sleep = marked_sleep();
    let mut task = task(
        &format!("trap 'touch asked' TERM; while :; do {sleep} & wait; done"),
        "test -f asked",
    );
    task["execution_policy"]["worker_timeout_sec"] = json!(3);
    let output = gate_command(&world, &task).run().ok();
    assert_eq!(
        world.read(attempt_directory(&output).join("executor-exit-code")),
        "124\n"
    );
    assert!(world.exists("asked") && !running(&sleep));
}

#[test]
fn a_worker_that_reads_stdin_for_ever_gets_its_end() {
    let world = World::new();
    gate(
        &world,
        "cat > prompt; cat; cat",
        "cat; grep -q 'Try the walls' prompt",
    )
    .ok();
}

#[test]
fn killing_alp_while_a_sandbox_is_set_up_leaves_no_process() {
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..40 {
        let world = World::new();
        let sleep = marked_sleep();
        let mut command = gate_command(&world, &task(&sleep, "true"));
        let mut alp = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let children = format!("/proc/{0}/task/{0}/children", alp.id());
        let has_child = || std::fs::read(&children).is_ok_and(|pids| !pids.is_empty());
        while !has_child() && !running(&sleep) {
            assert_eq!(alp.try_wait().unwrap(), None);
        }
        std::thread::sleep(Duration::from_micros(random.u64(..12_000)));
        alp.kill().unwrap();
        alp.wait().unwrap();
        eventually("the sandbox is gone", || !running(&sleep));
    }
}

#[test]
fn a_criterion_whose_sandbox_is_ready_starts_only_after_the_one_before() {
    let criteria = |first: &str| {
        let mut task = task("true", first);
        let second = json!({"id": "second", "verify": {"cmd": "touch second; test -f first"}});
        task["acceptance_criteria"]
            .as_array_mut()
            .unwrap()
            .push(second);
        task
    };
    let world = World::new();
    gate_command(
        &world,
        &criteria("sleep 0.3; test ! -e second && touch first"),
    )
    .run()
    .ok();

    for signal in [rustix::process::Signal::TERM, rustix::process::Signal::KILL] {
        let world = World::new();
        let mut command = gate_command(&world, &criteria("touch first; sleep 600"));
        let mut alp = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the first criterion runs", || world.has_anywhere("first"));
        rustix::process::kill_process(rustix::process::Pid::from_child(&alp), signal).unwrap();
        alp.wait().unwrap();
        eventually("the waiting sandbox is gone", || {
            !running("touch second; test -f first")
        });
        assert!(!world.exists("second"));
    }
}
