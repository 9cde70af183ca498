//! The socket says who is calling, and nothing else does.

use alp_tests::RunExt;

use crate::puppet::{Puppet, Session, list, quote, refused, world};

/// A command that runs `rest` with exactly the variables that `agent` has.
fn as_if(agent: &Puppet, rest: &str) -> String {
    let variables = agent.sh("env -0 | tr '\\0' '\\1'").ok().stdout;
    let variables: Vec<_> = variables.split_terminator('\u{1}').map(quote).collect();
    format!("env -i {} {rest}", variables.join(" "))
}

#[test]
fn a_copied_environment_changes_no_ones_identity() {
    let world = world();
    let main = Session::open(&world);
    let search = main.start(&world, "search");
    for agent in [&search, &main] {
        refused(
            world.sh(&as_if(agent, "alp delegate worker -- x")),
            "PARENT_EXECUTION_REQUIRED",
        );
    }
    refused(
        search.sh(&as_if(&main, "alp delegate worker -- x")),
        "DELEGATION_NOT_ALLOWED",
    );
    main.sh(&as_if(&search, "alp delegate worker -- x")).ok();
    assert_eq!(list(&world)[2]["parentExecutionId"], main.id);
}

#[test]
fn no_agent_sees_the_database_or_another_socket() {
    let world = world();
    let main = Session::open(&world);
    let worker = main.start(&world, "worker");
    let look = format!(
        "test -e ~/.alp/alp.db || test -e ~/.alp/executions/{}/socket || test -e ~/.alp/live",
        main.id
    );
    world.sh(&look).ok();
    worker.sh(&look).exits(1);
    worker.sh("test -S /run/alp/socket").ok();
}

#[test]
fn a_session_sees_only_itself_and_a_caller_cancels_only_below_itself() {
    let world = world();
    let main = Session::open(&world);
    let other = Session::open(&world);
    let worker = main.start(&world, "worker");
    let review = main.start(&world, "review");
    let search = worker.start(&world, "search");
    assert_eq!(
        worker
            .sh("alp delegation list")
            .ok()
            .json()
            .as_array()
            .unwrap()
            .len(),
        4
    );
    assert_eq!(
        world
            .command("alp")
            .args(["delegation", "list"])
            .run()
            .json()
            .as_array()
            .unwrap()
            .len(),
        5
    );
    for command in ["status", "wait", "tree", "cancel", "cleanup"] {
        refused(
            main.sh(&format!("alp delegation {command} {}", other.id)),
            "EXECUTION_NOT_FOUND",
        );
    }
    for id in [&main.id, &worker.id, &review.id] {
        worker.sh(&format!("alp delegation status {id}")).ok();
        refused(
            worker.sh(&format!("alp delegation cancel {id}")),
            "EXECUTION_NOT_OWNED",
        );
    }
    review.exit(&world, 0);
    refused(
        worker.sh(&format!("alp delegation cleanup {}", review.id)),
        "EXECUTION_NOT_OWNED",
    );
    main.sh(&format!("alp delegation cleanup {}", review.id))
        .ok();
    assert_eq!(
        main.sh(&format!("alp delegation cancel {}", search.id))
            .ok()
            .json()["status"],
        "cancelled"
    );
    assert_eq!(other.status(&world)["status"], "running");
}
