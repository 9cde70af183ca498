use alp_model::decision::{Choice, Decision};
use alp_model::evaluation::Note;
use alp_model::proof::Proof;
use alp_model::queue::{Item, State};
use alp_model::review::Fault;
use alp_model::run::{Run, VerdictRecord};
use serde_json::{from_value, json};

use super::*;

type Case = (Item, Option<Run>);

/// A task that is proven and has landed, but for `change`.
fn case(id: &str, change: impl FnOnce(&mut Item, &mut Hop)) -> Case {
    let proof = Proof {
        grade: Grade::Proven,
        ..Proof::default()
    };
    let mut hop = Hop::new(1, id.to_owned(), id.into());
    hop.outcome = Outcome::Accepted;
    hop.attempts.push(Attempt {
        criteria: vec![CriterionResult {
            ac_id: "works".to_owned(),
            verdict: CriterionVerdict::Pass,
            ..CriterionResult::default()
        }],
        verdict: Some(VerdictRecord {
            proof,
            ..VerdictRecord::default()
        }),
        ..Attempt::default()
    });
    let mut item = Item {
        id: id.to_owned(),
        state: State::Landed,
        ..Item::default()
    };
    change(&mut item, &mut hop);
    let run = Run {
        outcome: hop.outcome,
        hops: vec![hop],
        ..Run::new(id.into())
    };
    (item, Some(run))
}

fn noting(id: &str, kind: NoteKind) -> Case {
    let finding = Finding::new("odd");
    case(id, |_, hop| {
        hop.attempts[0].criteria[0]
            .notes
            .push(Note { kind, finding })
    })
}

fn failing(id: &str, criterion: &str, verdict: CriterionVerdict) -> Case {
    case(id, |item, hop| {
        item.state = State::Escalated;
        hop.outcome = Outcome::Escalated;
        let result = &mut hop.attempts[0].criteria[0];
        result.ac_id = criterion.to_owned();
        result.verdict = verdict;
        result.stderr_tail = "no such module".to_owned();
    })
}

fn concerns(cases: &[Case], is_live: bool) -> Vec<Concern> {
    let tasks = cases.iter().enumerate();
    let tasks = tasks.map(|(index, (item, run))| Task::of_item(index, item, run.as_ref()));
    attention(&Vec::from_iter(tasks), is_live)
}

fn named(concerns: &[Concern]) -> Vec<String> {
    Vec::from_iter(
        concerns
            .iter()
            .map(|it| format!("{} {}", it.task, it.kind.name())),
    )
}

#[test]
fn the_most_urgent_comes_first_and_proven_work_needs_no_one() {
    let mut asks = failing("asks", "alp-question", CriterionVerdict::NeedsPerson);
    let worker = json!({"exit_code": 0, "duration_ms": 1, "usage": alp_model::usage::Usage::default(), "confined": true, "question": "Which?"});
    asks.1.as_mut().unwrap().hops[0].attempts[0].worker = from_value(worker).unwrap();
    let now = from_value(json!("2026-01-01T00:00:00Z")).unwrap();
    let cases = [
        case("proven", |_, _| ()),
        noting("noted", NoteKind::Note),
        noting("flaky", NoteKind::Flaky),
        noting("hook", NoteKind::HooksNotRun),
        case("overruled", |_, hop| {
            hop.outcome = Outcome::Escalated;
            hop.decision = Decision::new(Choice::Accepted, &[], now).ok();
        }),
        noting("expects", NoteKind::ChangedExpectation),
        case("doubted", |_, hop| {
            hop.stage2
                .get_or_insert_default()
                .faults
                .push(Fault::default())
        }),
        failing("fails", "works", CriterionVerdict::Fail),
        failing("disputes", "fault#1.1", CriterionVerdict::NeedsPerson),
        asks,
    ];
    let found = concerns(&cases, false);
    assert_eq!(
        named(&found),
        [
            "asks question",
            "disputes dispute",
            "fails failure",
            "overruled unproven",
            "doubted doubt",
            "expects changed expectation",
            "overruled override",
            "hook hook not run",
            "flaky flaky check"
        ]
    );
    assert_eq!(found[2].output, "no such module");
    assert!(!json!(found).to_string().contains("no such module"));
    assert!(tally(&found).starts_with("1 question, 1 dispute, 1 failure, 1 unproven"));
}

#[test]
fn what_is_unknown_or_unfinished_never_looks_fine() {
    let cases = [
        (case("lost", |_, _| ()).0, None),
        case("waits", |item, _| item.state = State::Pending),
        case("returned", |item, _| item.state = State::Escalated),
        case("reworked", |_, hop| hop.outcome = Outcome::Escalated),
    ];
    let all = [
        "returned failure",
        "reworked failure",
        "waits unfinished",
        "lost unproven",
    ];
    assert_eq!(named(&concerns(&cases, false)), all);
    assert_eq!(named(&concerns(&cases, true)), [all[0], all[1], all[3]]);
}
