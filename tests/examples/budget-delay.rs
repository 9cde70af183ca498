//! For `cargo xtask bench budget`: how soon `--enforce-budget` acts, with each real CLI.

use alp_tests::mock::Step;
use alp_tests::real::{Cli, RealWorld, go_offline};
use serde_json::json;

fn main() {
    go_offline();
    for cli in [
        Cli::Claude,
        Cli::Codex,
        Cli::Gemini,
        Cli::Opencode,
        Cli::Grok,
    ] {
        let [idle, busy] = ["true", "sleep 5"].map(|command| delay_ms(cli, command));
        println!(
            "| A budget acts, {} | {idle} ms | during a 5 s command: {busy} ms | | |",
            cli.name()
        );
    }
}

/// From the response that crosses the budget, and starts `command`, to the cancellation.
fn delay_ms(cli: Cli, command: &str) -> i128 {
    let leader = if cli == Cli::Claude {
        Cli::Codex
    } else {
        Cli::Claude
    };
    let world = RealWorld::new(&[cli, leader]);
    let seat =
        |cli: Cli| json!({"runtime": cli.name(), "model": cli.model(), "reasoningEffort": "low"});
    world.machine_settings(json!({"modes": {"*": {"main": seat(leader), "worker": seat(cli)}}}));
    let delegate =
        Step::shell("alp delegate worker --budget-tokens 1500 --enforce-budget -- Work on");
    world
        .mock
        .script("Lead the work", [delegate, Step::say("Led.")]);
    world.mock.script(
        "Work on",
        [Step::shell("true"), Step::shell(command), Step::Hang],
    );
    world.alp(&["run", "--", "Lead the work"]).ok();
    let tree = world.alp(&["delegation", "tree", "--json"]).json();
    let cancelled = tree["root"]["children"][0]["cancellation"]["requestedAt"].as_str();
    let cancelled: jiff::Timestamp = cancelled.unwrap().parse().unwrap();
    cancelled
        .duration_since(world.mock.conversation("Work on").turns[1].received)
        .as_millis()
}
