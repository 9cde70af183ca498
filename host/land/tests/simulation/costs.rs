//! How often checks run.

use alp_land::{Accepted, Line};

use crate::checks::list;
use crate::world::{Task, World};

fn runs_for_a_chain(length: usize) -> usize {
    let link = |index: usize| Task {
        needs: Vec::from_iter(index.checked_sub(1)),
        ..Task::plain(index)
    };
    let world = World::new(0, (0..length).map(link).collect(), 4);
    world.run_queue();
    assert_eq!(world.tasks_on_branch().len(), length);
    world.ran.take().len()
}

#[test]
fn a_chain_ten_times_as_long_runs_at_most_fifteen_times_the_checks() {
    let short = runs_for_a_chain(10);
    let long = runs_for_a_chain(100);
    assert!(long <= 15 * short, "{short} and {long}");
}

#[test]
fn a_check_that_all_tasks_share_runs_at_most_twice_for_each() {
    for seed in 0..20 {
        let world = World::new(
            seed,
            vec![
                Task {
                    lists: vec![list(&["suite"])],
                    ..Task::default()
                };
                8
            ],
            4,
        );
        world.run_queue();
        assert_eq!(world.tasks_on_branch().len(), 8);
        assert!(world.ran.borrow().len() < 16, "{seed}");
    }
}

#[test]
fn one_list_that_fails_in_a_batch_is_bisected_alone() {
    let mut tasks = Vec::from_iter((0..16).map(Task::plain));
    tasks[11].writes = vec!["breaks-t0".to_owned()];
    let world = World::new(0, tasks, 16);
    let start = world.queue.borrow().start.clone();
    let accepted = |index| {
        world.attempt(index, &start);
        world.runs.borrow()[index].accepted().unwrap()
    };
    let batch: Vec<Accepted> = (0..16).map(accepted).collect();
    world.ran.take();
    let refusal = Line::on(&world, &start)
        .unwrap()
        .add(&batch)
        .unwrap()
        .unwrap_err();
    assert_eq!(refusal.run.as_deref(), Some("t11"));
    let ran = world.ran.take();
    assert!(
        ran.len() <= 6 && ran.iter().all(|(command, _)| command == "build t0"),
        "{ran:?}"
    );
}
