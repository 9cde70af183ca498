//! Usage of runs that never print their total.

use alp_tests::mock::Step;
use alp_tests::real::{Cli, RealWorld};
use alp_tests::{RunExt, eventually};
use serde_json::Value;

use crate::support::{cast, delegation, other_than, session};

/// A session whose main only delegates `Work on` with `flags`, to a worker that takes `steps`.
fn with_worker(cli: Cli, flags: &str, steps: Vec<Step>) -> RealWorld {
    let leader = other_than(cli);
    let world = RealWorld::new(&[cli, leader]);
    cast(&world, &[("main", leader), ("worker", cli)]);
    let delegate = Step::shell(format!("alp delegate worker {flags} -- Work on"));
    world
        .mock
        .script("Lead the work", [delegate, Step::say("Led.")]);
    world.mock.script("Work on", steps);
    world
}

fn worker_of(tree: &Value) -> &Value {
    &tree["root"]["children"][0]
}

with_each!(a_cancelled_run_keeps_its_usage);
fn a_cancelled_run_keeps_its_usage(cli: Cli) {
    let world = with_worker(
        cli,
        "",
        vec![Step::shell("true"), Step::shell("true"), Step::Hang],
    );

    let tree = std::thread::scope(|threads| {
        let running = threads.spawn(|| session(&world, "Lead the work").1);
        eventually("the third request", || {
            world.mock.conversation("Work on").turns.len() == 3
        });
        let all = world
            .command("alp")
            .args(["delegation", "list"])
            .run()
            .ok()
            .json();
        let worker = all
            .as_array()
            .unwrap()
            .iter()
            .find(|e| e["targetRole"] == "worker");
        delegation(&world, "cancel", worker.unwrap());
        running.join().unwrap()
    });

    assert_eq!(worker_of(&tree)["status"], "cancelled");
    assert_eq!(
        worker_of(&tree)["usage"],
        world.mock.conversation("Work on").usage()
    );
}

with_each!(an_enforced_budget_stops_a_live_run);
fn an_enforced_budget_stops_a_live_run(cli: Cli) {
    // The first response stays under the budget, and the second crosses it.
    let steps = vec![Step::shell("true"), Step::shell("true"), Step::Hang];
    let world = with_worker(cli, "--budget-tokens 1500 --enforce-budget", steps);

    let (_, tree) = session(&world, "Lead the work");

    let worker = worker_of(&tree);
    assert_eq!(worker["cancellation"]["reason"], "BUDGET_EXCEEDED");
    let sent = world.mock.conversation("Work on");
    assert_eq!(
        worker["usage"]["outputTokens"],
        sent.usage()["outputTokens"]
    );
    assert!(sent.turns.len() >= 2);
}
