//! Messages for a worker whose CLI cannot take one during its turn.

use std::io::Write;
use std::process::Stdio;

use crate::support::*;

const LISTENS: &str = "if grep -q 'Use tab[s]' <<<$PROMPT; then touch heard; else touch begun; until [ -e ../flags/go ]; do sleep 0.05; done; fi";

#[test]
fn attach_passes_messages_on_and_leaving_it_stops_nothing() {
    let world = World::new();
    world.write("../flags/.keep", "");
    let gate = world.start(task(LISTENS, "test -f heard").once());
    world.await_file("begun");
    let mut attached = world
        .command("alp")
        .args(["gate", "attach", "t"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    attached
        .stdin
        .as_ref()
        .unwrap()
        .write_all(b"Use tabs\n")
        .unwrap();
    eventually("the message", || {
        world
            .alp(&["gate", "logs", "t"])
            .stdout
            .contains("Use tabs")
    });
    signal(&attached, rustix::process::Signal::INT);
    attached.wait().unwrap();
    world.write("../flags/go", "");
    finish(gate).ok();
    world
        .alp(&["gate", "say", "t", "More"])
        .exits(2)
        .says("NOT_LISTENING");
}

#[test]
fn a_parent_tells_its_child_and_the_evidence_has_it() {
    let world = World::new();
    let child = world.write("../child", format!("#!sh\n{LISTENS}\n#!end"));
    world.write("../flags/.keep", "");
    let main = format!("#!sh id=$(alp delegate worker --background -- - <{child:?} | jq -r .executionId); until [ -e begun ]; do sleep 0.05; done
        alp delegation say $id 'Use tabs'; alp delegation wait $id; alp delegation evidence $id");
    let session = world
        .command("alp")
        .args(["run", "--", &main])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the message", || {
        world
            .sh("grep -qs 'Use tabs' ~/.alp/executions/*/transcript.txt")
            .code
            == Some(0)
    });
    world.write("../flags/go", "");
    finish(session).ok().prints("Use tabs");
    assert!(world.exists("heard"));
}

#[test]
fn a_conversation_that_cannot_go_on_starts_afresh_and_keeps_its_cost() {
    let mut world = World::new();
    world.write("../flags/.keep", "");
    let script = format!(
        r#"if [[ $AGENT_ARGS = *--resume* ]]; then exit 1; fi
mkdir -p $CLAUDE_CONFIG_DIR/projects/p; touch $CLAUDE_CONFIG_DIR/projects/p/s.jsonl
echo '{{"type":"system","subtype":"init","session_id":"s"}}'; {LISTENS}
echo '{{"type":"result","result":"ok","session_id":"s","total_cost_usd":2}}'"#
    );
    world.agent_does(&script);
    let gate = world.start(
        task("", "test -f heard")
            .with(json!({"goal": "Work"}))
            .once(),
    );
    world.await_file("begun");
    world.alp(&["gate", "say", "t", "Use tabs"]).ok();
    world.write("../flags/go", "");
    finish(gate)
        .ok()
        .says("starts afresh")
        .prints("cost: $4.00");
}
