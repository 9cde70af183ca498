//! Seeded nights in which everything happens.

use std::time::Duration;

use alp_model::queue::State;

use crate::checks::list;
use crate::world::{Odds, Task, World, name};

fn night(seed: u64) -> World {
    let mut random = fastrand::Rng::with_seed(seed);
    let count = random.usize(2..10);
    let has_suite = random.bool();
    let mut task = |index: usize| {
        let mut task = Task::plain(index);
        task.needs = (0..index).filter(|_| random.u8(..5) == 0).collect();
        task.lists.extend(has_suite.then(|| list(&["suite"])));
        task.mends = random.bool();
        task.writes = match random.u8(..12) {
            0 | 1 => vec!["shared".to_owned()],
            2 | 3 => vec![format!("breaks-{}", name(random.usize(..count)))],
            4 => vec!["fire".to_owned()],
            5 => vec!["fuel".to_owned()],
            _ => Vec::new(),
        };
        task
    };
    let world = World::new(
        seed,
        (0..count).map(&mut task).collect(),
        random.usize(1..5),
    );
    let mut odds = |odds| if random.u8(..3) == 0 { 0 } else { odds };
    world.odds.set(Odds {
        flake: odds(8),
        kill: odds(40),
        user: odds(25),
        weather: odds(6),
        ..Odds::default()
    });
    let mut queue = world.queue.borrow_mut();
    queue.max_usd = (random.u8(..5) == 0).then(|| random.u8(1..8).to_string().parse().unwrap());
    queue.until =
        (random.u8(..5) == 0).then(|| world.now().after(Duration::from_secs(random.u64(..100))));
    drop(queue);
    world
}

/// The user takes back what they broke, lifts the limits, and resumes.
fn morning(world: &World) {
    world.odds.set(Odds::default());
    let mut queue = world.queue.borrow_mut();
    queue.max_usd = None;
    queue.until = None;
    drop(queue);
    for task in 0..world.tasks.len() {
        let tip = world.branch.borrow().clone();
        tip.iter()
            .for_each(|tip| world.user_commits(tip, &format!("breaks-{}", name(task)), false));
    }
    world.require(
        world.run_queue().is_none(),
        "a sound queue stops with work left",
    );
}

/// Whether anything but alp could be why the task has not landed.
fn has_excuse(world: &World, index: usize) -> bool {
    let task = &world.tasks[index];
    let run = &world.runs.borrow()[index];
    let is_broken = world
        .tasks
        .iter()
        .any(|other| other.writes.contains(&format!("breaks-{}", name(index))));
    let clashes = task.writes.iter().any(|file| file != "shared");
    let is_outrun = world.items.borrow()[index].lost_races >= 3;
    clashes || is_outrun || is_broken || run.accepted().is_none()
}

#[test]
fn a_thousand_nights_keep_every_promise_and_lose_no_work() {
    let chosen = std::env::var("ALP_SEED")
        .ok()
        .map(|seed| seed.parse::<u64>().unwrap());
    let mut seen = String::new();
    for seed in chosen.map_or(0..1000, |seed| seed..seed + 1) {
        let world = night(seed);
        world.run_queue();
        morning(&world);
        let items = world.items.borrow();
        let on_branch = world.tasks_on_branch();
        for (index, item) in items.iter().enumerate() {
            world.require(
                (item.state == State::Landed) == on_branch.contains(&index),
                "the record and the branch differ",
            );
            let waits = world.tasks[index]
                .needs
                .iter()
                .any(|need| !on_branch.contains(need));
            let is_explained = match item.state {
                State::Landed => true,
                State::Blocked => waits,
                _ => !item.reasons.is_empty() && has_excuse(&world, index),
            };
            world.require(
                is_explained,
                &format!("the accepted work of t{index} is lost"),
            );
        }
        let log = world.log.borrow().join("\n");
        match chosen {
            Some(_) => println!("{log}"),
            None => seen += &log,
        }
    }
    let kinds = [
        "conflicts",
        "is flaky",
        "is rejected",
        "is accepted",
        "killed at before the move",
        "killed at after the move",
        "by force",
        "rebases",
        "Withdrawn",
        "Unmerged",
        "Held",
        "meets RateLimit",
        "meets Outage",
        "meets Login",
        "meets Money",
        "meets Setup",
        "meets Machine",
        "meets BrokenBase",
    ];
    assert_eq!(
        Vec::from_iter(
            kinds
                .iter()
                .filter(|kind| chosen.is_none() && !seen.contains(**kind))
        ),
        [&""; 0]
    );
}
