use alp_tests::{RunExt, World};
use serde_json::json;

use crate::{attempt_directory, claude_task, gate, gate_command};

#[test]
fn a_flood_is_capped_and_its_log_says_so() {
    let world = World::new();
    let flood = "echo first; head -c 30000000 /dev/zero | tr '\\0' x; echo; echo last";
    let attempt = attempt_directory(&gate(&world, flood, flood).ok());
    let log = world.read(attempt.join("executor-output.md"));
    assert!(log.starts_with("first\n") && log.ends_with("x\nlast\n"));
    assert!(log.contains("this log is capped") && log.len() < 9 << 20);
    let tail = &world.read_json(attempt.join("gate/check.json"))["stdout_tail"];
    assert_eq!(*tail, format!("{}\nlast", "x".repeat(1994)));
}

#[test]
fn output_that_is_not_utf8_is_logged_as_it_came() {
    let world = World::new();
    let print = r"printf 'a\377b'";
    let attempt = attempt_directory(&gate(&world, print, print).ok());
    assert_eq!(
        std::fs::read(attempt.join("executor-output.md")).unwrap(),
        b"a\xffb"
    );
    assert_eq!(
        world.read_json(attempt.join("gate/check.json"))["stdout_tail"],
        "a\u{fffd}b"
    );
}

#[test]
fn an_agent_that_hangs_after_its_result_is_stopped_and_judged() {
    let mut world = World::new();
    let result = json!({"type": "result", "result": "done", "is_error": false});
    world.agent_does(&format!("touch made; echo '{result}'; sleep 600"));
    let output = gate_command(&world, &claude_task("test -f made"))
        .run()
        .ok();
    assert_eq!(
        world.read(attempt_directory(&output).join("executor-exit-code")),
        "0\n"
    );
}
