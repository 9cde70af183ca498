//! The ceilings, in a real session and under races.

use crate::puppet::{Puppet, Session, list, task, text, world};
use crate::refusals::costs_nothing;

#[test]
fn twenty_simultaneous_delegations_admit_exactly_two() {
    let world = world();
    let main = Session::open(&world);
    let hold = task("sleep 600");
    let output = main
        .sh(&format!(
            "for _ in $(seq 20); do alp delegate search --background -- {hold} & done; wait"
        ))
        .ok();
    assert_eq!(output.stdout.matches("executionId").count(), 2, "{output}");
    assert_eq!(
        output
            .stderr
            .matches("ERROR     CONCURRENCY_LIMIT_EXCEEDED")
            .count(),
        18,
        "{output}"
    );
    assert_eq!(main.tree(&world)["delegation"]["used"], 2);
}

#[test]
fn racing_sessions_never_share_a_write_scope() {
    let world = world();
    let sessions: Vec<_> = (0..4).map(|_| Session::open(&world)).collect();
    for main in &sessions {
        main.order(&format!(
            "alp delegate worker --background --write-scope src -- {}",
            task("sleep 600")
        ));
    }
    let (won, lost): (Vec<_>, Vec<_>) = sessions
        .iter()
        .map(|main| main.reply())
        .partition(|output| output.code == Some(0));
    assert_eq!(won.len(), 1);
    let holder = text(&won[0].json()["executionId"]);
    for output in lost {
        output.says(&format!("WRITE_SCOPE_OVERLAP: {holder} already owns src"));
    }
}

#[test]
fn ended_and_failed_children_spend_allowance() {
    let world = world();
    let main = Session::open(&world);
    main.delegate("search", "exit 1").exits(1);
    assert_eq!(
        main.delegate("search", "exit 127").exits(1).json()["error"]["code"],
        "CHILD_START_FAILED"
    );
    let first = main.start(&world, "worker --write-scope src");
    let second = main.start(&world, "worker --write-scope docs");
    costs_nothing(&world, &main, &[("search x", "CHILD_LIMIT_EXCEEDED")]);
    let thread = text(&main.tree(&world)["thread"]);
    main.sh("alp delegate search x")
        .says(&format!("`alp thread continue {thread}`"));

    let below: Vec<Puppet> = [&first, &first, &second]
        .map(|parent| parent.start(&world, "search"))
        .into();
    costs_nothing(
        &world,
        &first,
        &[("search x", "CONCURRENCY_LIMIT_EXCEEDED")],
    );
    costs_nothing(
        &world,
        &second,
        &[("search x", "GRAPH_CONCURRENCY_LIMIT_EXCEEDED")],
    );
    below[0].exit(&world, 0);
    assert_eq!(
        second.delegate("search", "true").ok().json()["allowance"]["remaining"],
        0
    );
    costs_nothing(
        &world,
        &second,
        &[("search x", "DELEGATION_LIMIT_EXCEEDED")],
    );
    assert_eq!(list(&world).len(), 9);
}

#[test]
fn no_session_opens_inside_another() {
    let world = world();
    let main = Session::open(&world);
    for command in [
        "alp",
        "alp run -- x",
        "ALP_STATE_HOME=/tmp/state alp run -- x",
    ] {
        main.sh(command).exits(2).says("SESSION_NESTED");
    }
}
