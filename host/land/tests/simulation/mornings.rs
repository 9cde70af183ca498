//! Seeded mornings: work is rejected, accepted and reworked after it has landed, and the base moves.

use alp_model::decision::{Choice, Decision};
use alp_model::queue::State;

use crate::checks::list;
use crate::world::{Odds, Task, World, name};

impl World {
    pub fn has_second_thoughts(&self) {
        let task = self.pick(self.tasks.len());
        let tip = self.branch.borrow().clone();
        match (self.pick(12), tip) {
            (0..3, _) => self.decides_again(task, Choice::Rejected),
            (3..5, _) => self.decides_again(task, Choice::Accepted),
            (5..7, _) => self.reworks(task),
            (7, Some(tip)) => self.pushes(tip),
            (8, Some(tip)) => self.user_commits(&tip, "note", true),
            (9, _) => self.commits_on_main(&format!("breaks-{}", name(task))),
            _ => self.commits_on_main(&format!("main-{}", self.seconds.get())),
        }
    }

    fn pushes(&self, tip: String) {
        self.note("the user pushes".to_owned());
        self.pushed.replace(Some(tip));
    }

    fn decides_again(&self, task: usize, choice: Choice) {
        let run = &mut self.runs.borrow_mut()[task];
        // Accepting work that has failed is another test's subject.
        let Some((work, _)) = run.work.as_ref().filter(|(_, seen)| seen.is_pass()) else {
            return;
        };
        self.note(format!("on second thoughts, t{task} is {choice}"));
        run.decision = Some(Decision {
            evidence_digest: work.tree.0.clone(),
            ..Decision::new(choice, &["why".to_owned()], self.now()).unwrap()
        });
        self.revised.borrow_mut().push(task);
    }

    fn reworks(&self, task: usize) {
        let run = &mut self.runs.borrow_mut()[task];
        let Some((work, judgement)) = &mut run.work else {
            return;
        };
        self.note(format!("t{task} is reworked"));
        let file = (
            format!("reworked-{}", name(task)),
            Some(work.tree.0.clone()),
        );
        work.tree = self.git.edit(Some(&work.tree), &[file]);
        judgement.tree = Some(work.tree.clone());
        run.decision = None;
        self.revised.borrow_mut().push(task);
    }

    fn commits_on_main(&self, file: &str) {
        self.note(format!("main gets {file}"));
        let main = self.main.borrow().clone();
        let file = [(file.to_owned(), Some(String::new()))];
        let tree = self.git.edit(Some(&self.git.tree_of(&main)), &file);
        let time = self.seconds.get() as i64;
        self.main
            .replace(self.git.commit(&tree, &[&main], "", time));
    }

    fn tip_now(&self) -> String {
        self.branch.borrow().clone().unwrap()
    }

    fn states(&self) -> Vec<State> {
        self.items.borrow().iter().map(|item| item.state).collect()
    }
}

/// All of its tasks have landed.
fn after_a_night(tasks: Vec<Task>, jobs: usize, seed: u64) -> World {
    let world = World::new(seed, tasks, jobs);
    world.queue.borrow_mut().follows_base = true;
    assert_eq!(world.run_queue(), None);
    world
}

#[test]
fn five_hundred_mornings_leave_just_the_work_that_stands() {
    let chosen = std::env::var("ALP_SEED").ok();
    let chosen = chosen.map(|seed| seed.parse::<u64>().unwrap());
    let mut seen = String::new();
    for seed in chosen.map_or(0..500, |seed| seed..seed + 1) {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(2..8);
        let jobs = random.usize(1..4);
        let task = |index: usize| Task {
            needs: (0..index).filter(|_| random.u8(..5) == 0).collect(),
            writes: Vec::from_iter((random.u8(..6) == 0).then(|| "shared".to_owned())),
            ..Task::plain(index)
        };
        let world = after_a_night((0..count).map(task).collect(), jobs, seed);
        for _ in 0..4 {
            (0..=world.pick(2)).for_each(|_| world.has_second_thoughts());
            world.odds.set(Odds {
                kill: 60,
                second_thoughts: 25,
                ..Odds::default()
            });
            world.run_queue();
        }
        world.odds.set(Odds::default());
        world.require(world.run_queue().is_none(), "the queue is stuck");
        require_just_what_stands(&world);
        seen += &world.log.borrow().join("\n");
    }
    let kinds = [
        "is cut",
        "reverts",
        "joins",
        "Reopened",
        "Returned",
        "killed at before the move",
    ];
    let unseen = kinds.iter().filter(|kind| !seen.contains(**kind));
    assert!(chosen.is_some() || unseen.count() == 0);
}

fn require_just_what_stands(world: &World) {
    let tip = world.tip_now();
    let states = world.states();
    let files = world.git.files(&world.git.tree_of(&tip));
    let has_main = world.git.contains(&tip, &world.main.borrow());
    world.require(has_main, "the branch lacks its base");
    for (index, task) in world.tasks.iter().enumerate() {
        let work = world.runs.borrow()[index].accepted();
        let id = name(index);
        let is_there = files.contains(&id);
        let says = |what: &str| format!("{id}: {what}");
        world.require(
            is_there == (states[index] == State::Landed),
            &says("the record and the branch differ"),
        );
        let has_needs = task.needs.iter().all(|need| files.contains(&name(*need)));
        let may_land = work.is_some() && has_needs;
        let may_clash = !task.writes.is_empty() || files.contains(&format!("breaks-{id}"));
        world.require(may_land || !is_there, &says("it should be off the branch"));
        world.require(
            is_there || !may_land || may_clash,
            &says("its work is lost"),
        );
        if let Some(work) = work.filter(|_| is_there) {
            let mark = format!("reworked-{id}");
            let own = world.git.files(&work.work().tree);
            let is_last = own.contains(&mark) == files.contains(&mark);
            world.require(is_last, &says("the branch has its earlier work"));
        }
    }
}

#[test]
fn only_a_branch_that_no_one_else_has_is_cut() {
    for is_pushed in [false, true] {
        let needing = Task {
            needs: vec![1],
            ..Task::plain(2)
        };
        let tasks = vec![Task::plain(0), Task::plain(1), needing, Task::plain(3)];
        let world = after_a_night(tasks, 1, 0);
        let old = world.tip_now();
        world.pushed.replace(is_pushed.then(|| old.clone()));
        world.decides_again(1, Choice::Rejected);
        world.run_queue();
        assert_eq!(
            world.states(),
            [
                State::Landed,
                State::Escalated,
                State::Blocked,
                State::Landed
            ]
        );
        assert_eq!(world.tasks_on_branch(), [0, 3]);
        assert_eq!(world.git.contains(&world.tip_now(), &old), is_pushed);
        assert!(world.runs.borrow().iter().all(|run| run.attempts == 1));
    }
}

#[test]
fn a_base_that_fails_by_itself_is_not_followed() {
    for (files, is_followed) in [(&["fire"][..], true), (&["fire", "fuel"][..], false)] {
        let task = |index| {
            let mut task = Task::plain(index);
            task.lists.push(list(&["suite"]));
            task
        };
        let world = after_a_night(vec![task(0), task(1)], 1, 0);
        files.iter().for_each(|file| world.commits_on_main(file));
        world.run_queue();
        assert_eq!(world.states(), [State::Landed; 2]);
        let has_main = world.git.contains(&world.tip_now(), &world.main.borrow());
        assert_eq!(has_main, is_followed);
    }
}

#[test]
fn a_full_disk_takes_no_work_off_a_branch_that_is_being_rebuilt() {
    let world = after_a_night((0..3).map(Task::plain).collect(), 1, 0);
    let old = world.tip_now();
    world.decides_again(0, Choice::Rejected);
    world.is_disk_full.set(true);
    world.run_queue();
    assert_eq!(world.tip_now(), old);
    world.is_disk_full.set(false);
    world.run_queue();
    assert_eq!(world.tasks_on_branch(), [1, 2]);
    assert!(world.runs.borrow().iter().all(|run| run.attempts == 1));
}
