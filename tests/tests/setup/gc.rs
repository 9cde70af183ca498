use alp_tests::{World, eventually};
use serde_json::json;

use crate::in_session;

const DELEGATE: &str =
    "alp delegate worker --require-evidence change -- '#!sh\necho 1 >new' >/tmp/result";

fn garbage(world: &World, days: &str) -> serde_json::Value {
    world
        .alp(&["gc", "--older-than", days, "--dry-run", "--json"])
        .ok()
        .json()["paths"]
        .clone()
}

#[test]
fn old_logs_and_snapshots_go_and_verdicts_stay() {
    let world = World::new();
    let script = format!(
        "{DELEGATE}\nalp delegation accept $(jq -r .requestId /tmp/result) >/dev/null; cat /tmp/result"
    );
    let result = in_session(&world, &script).ok().json();
    let id = result["executionId"].as_str().unwrap();
    let files = world.home.join(".alp/executions").join(id);
    let evidence = || {
        world
            .alp(&["delegation", "evidence", id, "--json"])
            .ok()
            .json()
    };
    let before = evidence();
    assert_eq!(before["acceptance"]["decision"], "accepted");

    assert_eq!(garbage(&world, "1"), json!([]));
    assert!(
        garbage(&world, "0")
            .as_array()
            .unwrap()
            .contains(&json!(files))
    );
    world.alp(&["gc"]).ok().prints("Freed 0 B");
    assert!(files.exists());
    world.alp(&["gc", "--older-than", "0"]).ok();
    assert!(!files.exists());
    assert_eq!(evidence(), before);
}

#[test]
fn a_live_session_keeps_the_files_of_its_finished_children() {
    let world = World::new();
    let script = format!("{DELEGATE}\nuntil test -e go; do sleep 0.05; done");
    std::thread::scope(|scope| {
        scope.spawn(|| in_session(&world, &script).ok());
        eventually("the worker ends", || {
            world
                .alp(&["delegation", "list"])
                .stdout
                .contains("\"completed\"")
        });
        let while_live = garbage(&world, "0");
        world.write("go", "");
        assert_eq!(while_live, json!([]));
    });
    assert_ne!(garbage(&world, "0"), json!([]));
}
