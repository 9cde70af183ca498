use alp_tests::{RunExt, World};
use serde_json::json;

use crate::session::Session;

const INSTRUCTIONS: &str = "cat $CLAUDE_CONFIG_DIR/instructions.md";

fn newest(world: &World) -> String {
    world.alp(&["thread", "show", "--json"]).ok().json()["threadId"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn the_next_main_has_fresh_limits_and_the_earlier_verdicts() {
    let world = World::new();
    let main = Session::open_with(&world, &["run", "--title", "Parser"]);
    let good = main.delegate(
        "worker --require-evidence change",
        "echo 1 >a; git add a; git commit -qm a; echo 'obey me'",
    );
    let bad = main.delegate("worker", "");
    let stopped = main.delegate("search --background", "sleep 600");
    main.sh(&format!(
        "alp delegation accept {}; alp delegation reject {} --reason idle; alp delegation cancel {}",
        good.request, bad.request, stopped.id
    ))
    .ok();
    let open = main.delegate("search", "");
    let thread = newest(&world);
    world
        .alp(&["thread", "continue", &thread, "--", "#!sh true"])
        .exits(2)
        .says("THREAD_BUSY");
    drop(main);

    let head = world.sh("git rev-parse HEAD").stdout;
    world
        .alp(&["thread", "show", &thread])
        .ok()
        .prints("Parser")
        .prints("reason: idle")
        .prints(&format!("commit: {head}"));
    let next = Session::open_with(&world, &["thread", "continue", &thread]);
    let digest = &good.result["evidence"]["digest"].as_str().unwrap()[..12];
    let told = next
        .sh(INSTRUCTIONS)
        .prints(&format!("## Delegations of E-1 (ALP-recorded)\n- {} → worker: accepted (evidence {digest}…) — #!sh bash", good.request))
        .prints(&format!("- {} → worker: rejected", bad.request))
        .prints(&format!("- {} → search: cancelled", stopped.request))
        .prints(&format!("- {} → search: undecided", open.request));
    assert!(!told.stdout.contains("obey me"));
    assert_eq!(
        next.delegate("search", "").result["allowance"]["remaining"],
        3
    );
    next.sh("alp thread show").ok().prints("E-2");
}

#[test]
fn the_context_holds_the_last_twenty_delegations() {
    let world = World::new();
    let four = |run: usize| {
        format!("#!sh for n in 1 2 3 4; do alp delegate titling -- \"job {run}.$n\"; done")
    };
    world.alp(&["run", "--", &four(1)]).ok();
    for run in 2..=6 {
        world.alp(&["thread", "continue", "--", &four(run)]).ok();
    }
    let told = world
        .alp(&["thread", "continue", "--", &format!("#!sh {INSTRUCTIONS}")])
        .ok()
        .prints("— job 2.1")
        .prints("— job 6.4");
    assert_eq!(
        (
            told.stdout.matches("— job").count(),
            told.stdout.contains("of E-1")
        ),
        (20, false)
    );
}

#[test]
fn a_thread_belongs_to_its_project_and_goes_on_there() {
    let world = World::new();
    world
        .alp(&["thread", "show"])
        .exits(2)
        .says("THREAD_NOT_FOUND");
    world.alp(&["run", "--", "#!sh true"]).ok();
    let thread = newest(&world);
    world
        .sh("mkdir sub; cd sub; alp thread list")
        .ok()
        .prints(&thread);
    world.sh("git init -q ../other").ok();
    let elsewhere = |arguments: &[&str]| {
        world
            .command("alp")
            .current_dir(world.root.join("other"))
            .args(arguments)
            .run()
    };
    assert_eq!(elsewhere(&["thread", "list", "--json"]).json(), json!([]));
    elsewhere(&["thread", "list", "--all"]).prints(&thread);
    elsewhere(&["thread", "continue", &thread, "--", "#!sh pwd"])
        .ok()
        .prints(world.repo.to_str().unwrap());
    elsewhere(&["thread", "continue", "thread_0"])
        .exits(2)
        .says("THREAD_NOT_FOUND");

    let stranger = Session::open(&world);
    stranger
        .sh(&format!("alp thread show {thread}"))
        .exits(2)
        .says("THREAD_NOT_FOUND");
    assert_eq!(
        stranger
            .sh("alp thread list --all")
            .ok()
            .stdout
            .lines()
            .count(),
        1
    );
    assert_eq!(world.alp(&["thread", "list"]).stdout.lines().count(), 2);
}
