//! `alp review`, in a real Chromium. `page/browser.mjs` has what the person does.

use alp_tests::{development_directory, project_root};

use crate::queue::{named, queue};
use crate::support::*;

const HOSTILE: &str =
    "\"'></pre></textarea><script>alert(1)</script><img src=x onerror=alert(1)>&amp;$(touch owned)";

fn fixture(name: &str) -> String {
    let path = project_root().join("tests/tests/gate/page").join(name);
    path.display().to_string()
}

#[track_caller]
fn play(world: &World, scene: &str, arguments: &[&str]) {
    let tools = development_directory().join("playwright");
    assert!(
        tools.exists(),
        "Playwright is not installed: run scripts/test"
    );
    if !world.exists(world.bin.join("node")) {
        world.lend("node");
    }
    let mut command = world.command("node");
    command.arg(fixture("browser.mjs")).arg(tools).arg(scene);
    command.args(arguments).run().ok();
}

/// With `ALP_TEST_SCREENSHOT=docs/review.png`, this also makes the picture in the manual.
#[test]
fn a_whole_morning_needs_no_command() {
    let mut world = World::new();
    world.set("AGENT_SCRIPT", fixture("agent.sh"));
    world.set("PYTHONDONTWRITEBYTECODE", "1");
    let project = fixture("project");
    let backlog = fixture("TODO.md");
    world
        .sh(&format!(
            "cp '{project}'/* .; git add -A; git commit -qm textkit"
        ))
        .ok();
    let check = "python3 -c 'import duration, size, slug, wrap'";
    let night = world
        .alp(&["queue", "run", &backlog, "--check", check])
        .exits(10);
    let night = night.prints("needs you: 1 question, 1 dispute, 1 failure, 1 unproven\n");
    let night = night.prints("next: alp review todo-01\n");
    assert!(
        night
            .stdout
            .ends_with(&world.alp(&["queue", "status"]).stdout)
    );
    let status = world.alp(&["queue", "status", "--json"]).json();
    assert_eq!(
        fields(&status["attention"][0], "kind task"),
        json!(["question", "cache"])
    );

    world.write("notes", "mine");
    let picture = std::env::var("ALP_TEST_SCREENSHOT").map(|path| project_root().join(path));
    let picture = Vec::from_iter(picture.iter().map(|path| path.to_str().unwrap()));
    play(&world, "morning", &picture);
    let merged = "python3 -c 'import cache, duration, size, slug; print(cache.STORE, duration.seconds(\"1w\"), size.size(2000), slug.slug(\"Straße\"))'";
    world.sh(merged).ok().prints("sqlite 604800 2.0 kB strasse");
    assert!(!world.read("README.md").contains("hello-world"));
    assert_eq!(world.status(), "?? notes\n");
}

#[test]
fn while_a_queue_runs_the_page_follows_it() {
    let world = World::new();
    let go = world.root.join("go").display().to_string();
    let waits = format!("until [ -e {go} ]; do sleep 0.1; done; echo done >a");
    queue(
        &world,
        &[named("a", &waits, "test -f a")],
        &["--background"],
    )
    .ok();
    play(&world, "live", &[&go]);
    world.alp(&["queue", "wait"]).ok();
}

#[test]
fn hostile_text_stays_text_in_every_field() {
    let mut world = World::new();
    let file = "<img src=y onerror=alert(1)>\"'.html";
    let script = format!("cat {}/said; test ! -e made", world.root.display());
    let answer = json!({
        "requirements": [{"text": HOSTILE, "demonstration": format!("{script} # {HOSTILE}")}],
        "faults": [{"requirement": HOSTILE, "why": HOSTILE, "reproducer": script, "path": file, "line": 1}],
        "notes": [HOSTILE],
    });
    let words = json!({"type": "result", "is_error": false, "result": HOSTILE});
    for (name, text) in [
        ("said", HOSTILE),
        ("name", file),
        ("answer", &answer.to_string()),
        ("words", &words.to_string()),
    ] {
        world.write(world.root.join(name), format!("{text}\n"));
    }
    world.agent_does(&format!(
        "r={}; if [ -n \"$ALP_REVIEW\" ]; then cp $r/answer $ALP_REVIEW; else cp $r/said \"$(cat $r/name)\"; printenv PROMPT >made; fi; cat $r/words",
        world.root.display()
    ));
    let hostile = named("<i>t", "", &format!("cat ../said; true # {HOSTILE}"))
        .and(json!({"id": "more", "text": HOSTILE, "verify": {"cmd": "true"}}))
        .with(json!({"goal": format!("{HOSTILE}\n{HOSTILE}"), "model": "<img src=z>", "stage2": "auto"}));
    queue(&world, &[hostile.once()], &[]).exits(10);
    play(&world, "hostile", &[HOSTILE]);
    assert!(
        world
            .text("1/2/prompt.md")
            .contains(&format!("{file}:1\n> {HOSTILE}\n{HOSTILE}"))
    );
    assert!(!world.exists("owned"));
}

#[test]
fn only_the_browser_that_has_the_link_gets_in_and_no_sandbox_does() {
    let world = World::new();
    world
        .gate(task("", "true").with(json!({"goal": "the goal"})))
        .ok();
    let tries = r#"
import json, os, sys, urllib.error, urllib.request
known = json.load(open(sys.argv[1]))
def status(path, body):
    request = urllib.request.Request(known["origin"] + path, body, {"Origin": known["origin"], "Authorization": "Bearer x"})
    try:
        return urllib.request.urlopen(request).status
    except urllib.error.HTTPError as error:
        return error.code
view = b'{"call": "view", "task": null, "has": ""}'
assert [status("/", None), status("/enter", b""), status("/leave", b"x"), status("/api", view)] == [200, 403, 403, 403]
assert not os.path.exists(known["doorway"])
"#;
    let tries = world.write(world.root.join("tries.py"), tries);
    let root = world.root.display();
    let check = format!(
        "python3 {} {root}/known.json && ! alp review",
        tries.display()
    );
    let open = named("open", "", &check).with(json!({"scope": {"network": "open"}}));
    play(&world, "strangers", &[&world.save(&open.once())]);
    assert!(world.alp(&["gate", "show", "t", "--json"]).json()["hops"][0]["decision"].is_null());
}

#[test]
fn a_diff_of_20000_lines_is_all_there_and_is_coloured_where_one_looks() {
    let world = World::new();
    world
        .gate(task("seq -f 'x = %.0f' 20000 >big.py", "true"))
        .ok();
    play(&world, "large", &[]);
}
