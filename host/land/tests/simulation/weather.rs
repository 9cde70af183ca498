//! Failures that are no worker's, and races that a worker loses.

use alp_land::land;
use alp_model::queue::State;
use alp_model::weather::Weather;

use crate::world::{Odds, Task, World, name};

impl World {
    pub fn weather(&self) -> Weather {
        let runtime = String::new();
        let why = "it rains".to_owned();
        match self.pick(12) {
            0 => Weather::Login { runtime },
            1 => Weather::Setup { why },
            2 => Weather::Machine { why },
            3 => Weather::BrokenBase { why },
            4 | 5 => Weather::Money,
            6..=8 => Weather::Outage { runtime },
            _ => Weather::RateLimit {
                runtime,
                ends: None,
            },
        }
    }

    fn attempts(&self) -> Vec<u32> {
        self.runs.borrow().iter().map(|run| run.attempts).collect()
    }
}

fn each_writing(count: usize, file: impl Fn(usize) -> String) -> Vec<Task> {
    let task = |index| Task {
        writes: vec![file(index)],
        ..Task::plain(index)
    };
    (0..count).map(task).collect()
}

#[test]
fn after_any_weather_resuming_lands_everything_and_pays_each_worker_once() {
    for seed in 0..100 {
        let world = World::new(seed, (0..6).map(Task::plain).collect(), 3);
        world.odds.set(Odds {
            weather: 2,
            ..Odds::default()
        });
        assert!((0..100).any(|_| world.run_queue().is_none()), "{seed}");
        assert_eq!(world.tasks_on_branch().len(), 6, "{seed}");
        assert_eq!(world.attempts(), [1; 6], "{seed}");
    }
}

#[test]
fn tasks_that_all_conflict_all_land_and_with_one_job_never_do() {
    for (seed, jobs) in (0..60).zip([1, 4, 8].into_iter().cycle()) {
        let world = World::new(seed, each_writing(8, |_| "shared".to_owned()), jobs);
        world.run_queue();
        world.require(world.tasks_on_branch().len() == 8, "a task has not landed");
        let most = if jobs == 1 { 1 } else { 3 };
        let is_few = world.attempts().iter().all(|count| *count <= most);
        world.require(is_few, "a task has lost too many races");
    }
}

#[test]
fn three_like_failures_pause_the_queue_only_if_the_tip_fails_so_too() {
    for (is_broken, started, state) in [(true, 3, State::Pending), (false, 7, State::Escalated)] {
        let tasks = each_writing(7, |index| format!("breaks-{}", name(index)));
        let world = World::new(0, tasks, 1);
        world.is_tip_broken.set(is_broken);
        assert_eq!(world.run_queue().is_some(), is_broken);
        assert_eq!(world.attempts().iter().sum::<u32>(), started);
        assert!(world.items.borrow().iter().all(|item| item.state == state));
    }
}

#[test]
fn a_flake_lands_unless_the_work_added_the_test() {
    for (file, lands) in [("other", true), ("new-test", false)] {
        let world = World::new(0, each_writing(1, |_| file.to_owned()), 1);
        let start = world.queue.borrow().start.clone();
        world.attempt(0, &start);
        world.user_commits(&start, "note", true);
        world.odds.set(Odds {
            flake: 1,
            ..Odds::default()
        });
        let tip = world.branch.borrow().clone().unwrap();
        let work = world.runs.borrow()[0].accepted().unwrap();
        let refusal = land(&world, &tip, &[work], &[]).unwrap().err();
        let may_mend = refusal.map(|it| !it.setback.is_unknown && !it.setback.is_race);
        assert_eq!(may_mend, (!lands).then_some(true));
    }
}
