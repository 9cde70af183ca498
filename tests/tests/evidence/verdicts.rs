use alp_tests::World;
use serde_json::json;

use crate::session::{Session, hold, release};

#[test]
fn a_verdict_is_stored_once_with_the_evidence_it_was_given_on() {
    let world = World::new();
    let main = Session::open(&world);
    let child = main.delegate(
        "worker --require-evidence change",
        "echo 'Disposition: done'",
    );
    let request = &child.request;
    let mut ruling = main
        .sh(&format!(
            "alp delegation reject {request} --reason 'no change' --reason '-1 from me' --json"
        ))
        .ok()
        .json();
    let decided_at = ruling["decidedAt"].take();
    let digest = &child.result["evidence"]["digest"];
    let expected = json!({
        "requestId": request, "executionId": child.id, "decision": "rejected", "evidenceDigest": digest,
        "evaluation": "unsatisfied", "disposition": "done", "decidedAt": null, "reasons": ["no change", "-1 from me"],
    });
    assert_eq!(ruling, expected);
    main.sh(&format!("alp delegation accept {request}"))
        .exits(2)
        .says("ACCEPTANCE_ALREADY_DECIDED");
    drop(main);
    assert_eq!(
        child.evidence(&world)["acceptance"],
        json!({ "decision": "rejected", "evidenceDigest": digest, "decidedAt": decided_at, "reasons": ruling["reasons"] })
    );
    world
        .alp(&["delegation", "tree", &child.id])
        .prints("completed")
        .prints("evidence unsatisfied  ·  decision rejected");
}

#[test]
fn of_racing_verdicts_exactly_one_stands() {
    let world = World::new();
    let main = Session::open(&world);
    let child = main.delegate("search", "");
    let race = format!(
        "for verb in accept reject accept reject accept reject; do alp delegation $verb {} --reason x & done; wait",
        child.request
    );
    let output = main.sh(&race);
    assert_eq!(
        output.stderr.matches("ACCEPTANCE_ALREADY_DECIDED").count(),
        5,
        "{output}"
    );
    output.prints(&format!(
        "{} {}",
        child.evidence(&world)["acceptance"]["decision"]
            .as_str()
            .unwrap(),
        child.request
    ));
}

#[test]
fn only_the_direct_parent_decides_and_only_an_ended_child() {
    let world = World::new();
    let main = Session::open(&world);
    let script = format!(
        "r=$(alp delegate search -- '#!sh true' | jq -r .requestId); echo $r >grandchild; {}; alp delegation accept $r",
        hold(&world, "end")
    );
    let child = main.delegate("worker --background", &script);
    let accept = format!("alp delegation accept {}", child.request);
    alp_tests::eventually("the grandchild ends", || {
        world.exists("grandchild") && world.read("grandchild").ends_with('\n')
    });

    world
        .alp(&["delegation", "reject", &child.request])
        .exits(2)
        .says("INVALID_REQUEST");
    world
        .sh(&accept)
        .exits(2)
        .says("ACCEPTANCE_SUBJECT_RUNNING");
    main.sh(&format!("{accept} --reason ' '"))
        .exits(2)
        .says("INVALID_REQUEST");
    main.sh("alp delegation accept req_0")
        .exits(2)
        .says("EXECUTION_NOT_FOUND");
    main.sh("alp delegation accept $(cat grandchild)")
        .exits(2)
        .says("ACCEPTANCE_NOT_PARENT");
    main.sh(&accept).exits(2).says("ACCEPTANCE_SUBJECT_RUNNING");
    release(&world, "end");
    main.sh(&format!("alp delegation wait {}", child.id))
        .ok()
        .prints("accepted req_");

    let stranger = Session::open(&world);
    stranger.sh(&accept).exits(2).says("EXECUTION_NOT_FOUND");
    for command in ["evidence", "diff", "logs"] {
        let command = format!("alp delegation {command} {}", child.id);
        stranger.sh(&command).exits(2).says("EXECUTION_NOT_FOUND");
        main.sh(&command).ok();
    }
    main.sh(&accept).ok().prints(&format!(
        "accepted {}  ·  {}  ·  disposition unknown  ·  evidence unevaluated",
        child.request, child.id
    ));
}

#[test]
fn a_person_decides_from_their_own_terminal() {
    let world = crate::session::project();
    let main = Session::open(&world);
    let good = main.delegate("worker", "true");
    let bad = main.delegate("worker", "true");
    world
        .alp(&["delegation", "accept", &good.request])
        .ok()
        .prints("accepted req_");
    world
        .alp(&[
            "delegation",
            "reject",
            &bad.request,
            "--reason",
            "wrong file",
        ])
        .ok();
    world.alp(&["thread", "show"]).ok().prints("wrong file");
    main.sh(&format!("alp delegation accept {}", bad.request))
        .exits(2)
        .says("ACCEPTANCE_ALREADY_DECIDED");
}
