//! A person talks to `main` on the CLI's own screen.

use alp_tests::eventually;
use alp_tests::mock::Step;
use alp_tests::real::{Cli, RealWorld, Tmux};

use crate::project_config::{RULE, plant};
use crate::support::{cast, delegation, other_than};

/// On screen once the CLI takes a prompt.
pub fn ready_sign(cli: Cli) -> &'static str {
    match cli {
        Cli::Claude => "bypass permissions on",
        Cli::Codex => "Sol low",
        Cli::Gemini => "Type your message",
        Cli::Opencode => "Ask anything",
        Cli::Grok => unreachable!("it runs headless only"),
    }
}

pub fn quit(terminal: &Tmux, cli: Cli) {
    terminal.enter(if matches!(cli, Cli::Claude | Cli::Opencode) {
        "/exit"
    } else {
        "/quit"
    });
    eventually("the shell's prompt", || {
        terminal.screen().trim_end().ends_with("shell>")
    });
}

with_each!(typing_resizing_interrupting_and_leaving: claude = Claude, codex = Codex, gemini = Gemini, opencode = Opencode);
fn typing_resizing_interrupting_and_leaving(cli: Cli) {
    let world = RealWorld::new(&[cli, other_than(cli)]);
    cast(&world, &[("main", cli), ("worker", other_than(cli))]);
    // Main cannot write the project, but its own /tmp would show what ran.
    plant(&world, cli, |name| format!("touch /tmp/ran-{name}"));
    let delegate = Step::shell(
        "alp delegate worker -- Edit the notes; echo planted: $(ls /tmp | grep -c ^ran-)",
    );
    world
        .mock
        .script("Please lead", [delegate, Step::say("The worker is done.")]);
    world.mock.script(
        "Edit the notes",
        [Step::shell("touch notes"), Step::say("Edited.")],
    );
    world.mock.script("Think for ever", [Step::Hang]);

    let terminal = Tmux::open(&world);
    terminal.enter("stty -g > ../before; alp --mode low; echo $? > ../exit; stty -g > ../after");
    if cli == Cli::Codex {
        terminal.wait_for("Open restricted");
        // A key that comes just as the dialog opens is dropped.
        eventually("the dialog's end", || {
            terminal.press("Enter");
            !terminal.screen().contains("Open restricted")
        });
    }
    terminal.wait_for(ready_sign(cli));
    terminal.enter("Please lead");
    terminal.wait_for("The worker is done.");
    let conversation = world.mock.conversation("Please lead");
    assert!(world.exists("notes") && conversation.turns[0].mentions(RULE));
    assert!(conversation.result_of(0).contains("planted: 0"));

    let widest = || {
        terminal
            .screen()
            .lines()
            .map(|line| line.trim_end().chars().count())
            .max()
            .unwrap()
    };
    terminal.run(&["resize-window", "-x", "150", "-y", "45"]);
    let long = format!("Think for ever{}.", " and ever".repeat(12));
    terminal.enter(&long);
    eventually("a line past the old width", || widest() > 100);
    eventually("the request", || {
        !world.mock.conversation("Think for ever").turns.is_empty()
    });

    // opencode leaves on Ctrl-C unless there is text to clear.
    let before = match cli {
        Cli::Opencode => {
            terminal.type_text("a slip");
            "a slip"
        }
        Cli::Gemini => "esc to cancel",
        _ => "esc to interrupt",
    };
    terminal.wait_for(before);
    terminal.press("C-c");
    eventually("the interruption", || !terminal.screen().contains(before));
    // Claude Code puts an unanswered prompt back for editing.
    terminal.press("C-u");
    assert!(!world.exists("../exit"));

    quit(&terminal, cli);
    assert_eq!(world.read("../exit"), "0\n");
    assert_eq!(world.read("../after"), world.read("../before"));
    let modes = "#{alternate_on} #{cursor_flag} #{mouse_any_flag}";
    assert_eq!(terminal.run(&["display-message", "-p", modes]), "0 1 0\n");

    let all = world.alp(&["delegation", "list"]).ok().json();
    let main = &delegation(&world, "tree", &all[0])["root"];
    assert_eq!(main["status"], "completed");
    match cli {
        Cli::Opencode => assert!(main["usage"]["outputTokens"].is_null()),
        _ => assert_eq!(main["usage"], conversation.usage()),
    }
}

with_each!(escape_stops_the_worker_that_main_waits_for: claude = Claude);
fn escape_stops_the_worker_that_main_waits_for(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    cast(&world, &[("main", cli), ("worker", cli)]);
    world.mock.script(
        "Please lead",
        [Step::shell("alp delegate worker -- Think for ever")],
    );
    world.mock.script("Think for ever", [Step::Hang]);
    let terminal = Tmux::open(&world);
    terminal.enter("alp --mode low");
    terminal.wait_for(ready_sign(cli));
    terminal.enter("Please lead");
    eventually("the worker's request", || {
        !world.mock.conversation("Think for ever").turns.is_empty()
    });
    terminal.press("Escape");
    let status = |index: usize| world.alp(&["delegation", "list"]).json()[index]["status"].clone();
    eventually("the worker's end", || status(1) == "cancelled");
    assert_eq!(status(0), "running");
    quit(&terminal, cli);
}
