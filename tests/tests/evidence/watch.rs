use alp_tests::real::Tmux;
use alp_tests::{World, eventually};

use crate::session::{Session, hold, release, stream, tool_use};

fn open<'a>(world: &'a World, script: &str) -> Tmux<'a> {
    let pane = Tmux::open(world);
    pane.run(&["resize-window", "-x", "80", "-y", "24"]);
    pane.run(&["send-keys", script, "Enter"]);
    pane
}

/// Takes any run of spaces and line ends for one space.
#[track_caller]
fn shows(pane: &Tmux, text: &str) {
    eventually(text, || {
        pane.screen()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .contains(text)
    });
}

#[test]
fn it_shows_the_live_tree_and_output_and_cancels_on_a_key() {
    let world = World::new();
    let main = Session::open(&world);
    let done = main.delegate("worker --require-evidence change", "seq 100; touch file");
    main.sh(&format!("alp delegation accept {}", done.request))
        .ok();
    let pane = open(
        &world,
        "before=$(stty -g); alp watch; echo \"exit $?\"; [ $before = $(stty -g) ] && echo sane",
    );
    shows(
        &pane,
        "delegations 1/8 used, 3 left for main · 1 active · deadline in 1:",
    );
    shows(&pane, "satisfied accepted");

    let first = stream(&tool_use("1", "ls", "\x1b]2;owned\x07\x1b[2J文件", false));
    let second = stream(&tool_use("2", "pwd", "", false));
    let live = main.delegate(
        "search --background --budget-tokens 5000",
        &format!("{first}{}\n{second}sleep 600", hold(&world, "more")),
    );
    shows(&pane, "└─ search running");
    pane.press("Down");
    shows(&pane, "99 100 ↑↓ select");
    pane.press("PageUp");
    shows(&pane, "89 90 ↑↓ select");
    pane.press("Down");
    shows(&pane, "\\u{1b}]2;owned\\u{7}\\u{1b}[2J文件");
    assert!(
        !pane
            .run(&["display", "-p", "#{pane_title}"])
            .contains("owned")
    );
    shows(&pane, "100/5000 1");
    release(&world, "more");
    shows(&pane, "200/5000 2");
    shows(&pane, "> Bash: pwd");

    pane.press("c");
    shows(&pane, &format!("Cancel {}", live.id));
    pane.press("n");
    shows(&pane, "q quit");
    assert_eq!(
        world.alp(&["delegation", "status", &live.id]).json()["status"],
        "running"
    );
    pane.press("c");
    pane.press("y");
    shows(&pane, "└─ search cancelled");
    shows(&pane, "main running");
    pane.run(&["resize-window", "-x", "8", "-y", "3"]);
    shows(&pane, "exec_");
    pane.run(&["resize-window", "-x", "80", "-y", "24"]);
    shows(&pane, "USER_REQUEST, requested by principal");
    pane.press("q");
    shows(&pane, "exit 0 sane");
}

#[test]
fn it_ends_with_its_terminal() {
    let world = World::new();
    let id = world.alp(&["run", "--json", "--", "#!sh true"]).ok().json()["executionId"]
        .as_str()
        .unwrap()
        .to_owned();
    let command = format!("alp watch {id}");
    world.sh(&command).exits(2).says("TERMINAL_REQUIRED");
    world
        .alp(&["watch", "exec_0"])
        .exits(2)
        .says("EXECUTION_NOT_FOUND");
    shows(&open(&world, &command), "0 active · ended");
    eventually("it is gone", || !alp_tests::running(&command));
}
