//! What a branch asks of work that comes later, from outside any queue.

use alp_land::{Refusal, land};
use alp_model::decision::{Choice, Decision};

use crate::checks::list;
use crate::world::{Task, World, name};

/// `t0` has landed, and `t1` breaks it.
fn after_the_first(first: Task) -> World {
    let breaks = Task {
        writes: vec!["breaks-t0".to_owned()],
        ..Task::plain(1)
    };
    let world = World::new(0, vec![first, breaks, Task::plain(2)], 1);
    world
        .branch
        .replace(Some(world.queue.borrow().start.clone()));
    lands(&world, 0, &[]).unwrap();
    world
}

fn tip(world: &World) -> String {
    world.branch.borrow().clone().unwrap()
}

fn lands(world: &World, task: usize, required: &[String]) -> Result<Vec<String>, Refusal> {
    if world.runs.borrow()[task].work.is_none() {
        world.attempt(task, &tip(world));
    }
    let work = world.runs.borrow()[task].accepted().unwrap();
    let verified = land(world, &tip(world), &[work], required).unwrap()?;
    world.branch.replace(Some(verified.commit().to_owned()));
    Ok(verified.excuses().to_vec())
}

#[test]
fn later_work_keeps_a_promise_also_after_a_rebase_and_is_told_the_whole_list() {
    let world = after_the_first(Task::plain(0));
    world.user_rebases(&tip(&world));
    let Refusal { run, setback, .. } = lands(&world, 1, &[]).unwrap_err();
    assert_eq!((run.as_deref(), setback.is_unknown), (Some("t1"), false));
    assert!(setback.facts.unwrap().ends_with("\n- `build t0`\n- `test`"));
    assert_eq!(lands(&world, 2, &[]), Ok(Vec::new()));
}

#[test]
fn a_step_that_may_lapse_is_not_kept_but_still_builds_for_one_that_is() {
    for (commands, may_break) in [
        (["build t0", "test?"], true),
        (["build t0?", "test"], false),
    ] {
        let world = after_the_first(Task {
            lists: vec![list(&commands)],
            ..Task::default()
        });
        assert_eq!(lands(&world, 2, &[]), Ok(Vec::new()));
        assert_eq!(lands(&world, 1, &[]).is_ok(), may_break);
    }
}

#[test]
fn a_person_gives_a_promise_up_only_after_seeing_it_fail() {
    let world = after_the_first(Task::plain(0));
    world.attempt(1, &tip(&world));
    world.decide(1, Choice::Accepted);
    assert!(lands(&world, 1, &[]).is_err());
    world.decide(1, Choice::Accepted);
    assert_eq!(lands(&world, 1, &[]), Ok(Vec::new()));
    assert_eq!(lands(&world, 2, &[name(0)]), Ok(Vec::new()));
}

#[test]
fn a_promise_that_the_user_broke_blames_no_work() {
    let world = after_the_first(Task::plain(0));
    world.user_commits(&tip(&world), "breaks-t0", true);
    let Refusal { run, setback, .. } = lands(&world, 2, &[name(0)]).unwrap_err();
    assert_eq!((run, setback.is_unknown), (None, true));
    assert!(
        land(&world, &tip(&world), &[], &[name(0)])
            .unwrap()
            .is_err()
    );
    assert_eq!(lands(&world, 2, &[]).unwrap().len(), 1);
}

#[test]
fn a_hand_edit_is_judged_though_a_person_has_accepted_it() {
    for (file, passes) in [("harmless", true), ("breaks-t2", false)] {
        let world = after_the_first(Task::plain(0));
        world.attempt(2, &tip(&world));
        let mut runs = world.runs.borrow_mut();
        let (work, _) = runs[2].work.as_mut().unwrap();
        work.tree = world
            .git
            .edit(Some(&work.tree), &[(file.to_owned(), Some(String::new()))]);
        let decision = Decision::new(Choice::Accepted, &[], world.now()).unwrap();
        runs[2].decision = Some(Decision {
            evidence_digest: work.tree.0.clone(),
            ..decision
        });
        drop(runs);
        assert_eq!(lands(&world, 2, &[]).is_ok(), passes);
    }
}
