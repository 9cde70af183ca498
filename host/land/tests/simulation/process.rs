//! One `alp queue run` or `resume`. What are threads there take turns here, in an order that the seed picks.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use alp_land::{Arrival, MergeQueue, MergeRequest};
use alp_model::cost::{Cost, Dollars};
use alp_model::queue::{Board, Item, MergeNews, Setback, Stage, State, Todo, WorkOutcome};
use alp_model::weather::Weather;

use crate::world::{Killed, RETRIES, World, index_of, name};

const MOST_STEPS: usize = 20_000;

struct Job {
    index: usize,
    tip: String,
    setback: Option<Setback>,
    has_worker: bool,
}

struct Process<'a> {
    world: &'a World,
    board: Board,
    jobs: Vec<Job>,
    requests: VecDeque<MergeRequest>,
    /// What has told it to start no more workers.
    halted_by: Option<Weather>,
}

impl World {
    /// Runs the queue to its end, and resumes it after every kill. Gives why it stopped with work left.
    pub fn run_queue(&self) -> Option<String> {
        loop {
            match catch_unwind(AssertUnwindSafe(|| self.run_process())) {
                Ok(why) => return why,
                Err(panic) if panic.is::<Killed>() => {}
                Err(panic) => resume_unwind(panic),
            }
        }
    }

    fn run_process(&self) -> Option<String> {
        self.note("the queue starts".to_owned());
        let is_accepted = |item: &Item| self.runs.borrow()[index_of(&item.id)].accepted().is_some();
        let mut items = self.items.borrow().clone();
        for item in &mut items {
            item.stage = if item.state != State::Landed && is_accepted(item) {
                Stage::Accepted
            } else {
                Stage::Unfinished
            };
            item.cost = self.cost_of(index_of(&item.id));
        }
        let board = Board::new(self.queue.borrow().clone(), items, is_accepted).unwrap();
        let mut process = Process {
            world: self,
            board,
            jobs: Vec::new(),
            requests: VecDeque::new(),
            halted_by: None,
        };
        let news = RefCell::new(VecDeque::new());
        let tell = |told: MergeNews| {
            self.require_true(&told);
            news.borrow_mut().push_back(told);
        };
        let mut merges =
            MergeQueue::open(self, self, (0..self.tasks.len()).map(name).collect(), &tell).unwrap();
        news.take().into_iter().for_each(|told| process.hear(told));
        for _ in 0..MOST_STEPS {
            if self.chance(self.odds.get().second_thoughts) {
                self.has_second_thoughts();
            }
            for index in self.revised.take() {
                process.board.revise(index, self.now());
                process.requests.push_back(MergeRequest::Revise);
            }
            let until = match process.next() {
                Todo::End(why) => {
                    process.require_landed_are_on_the_branch();
                    return why;
                }
                Todo::Wait(until) => until,
                Todo::Start { .. } | Todo::TestTip { .. } | Todo::Settle => continue,
            };
            let ready = [
                !news.borrow().is_empty(),
                !process.jobs.is_empty(),
                !process.requests.is_empty() || merges.has_work(),
            ];
            let ready = Vec::from_iter((0..3).filter(|turn| ready[*turn]));
            match ready.get(self.pick(ready.len().max(1))) {
                Some(0) => news
                    .borrow_mut()
                    .pop_front()
                    .into_iter()
                    .for_each(|told| process.hear(told)),
                Some(1) => process.finish_a_job(),
                Some(_) => {
                    process
                        .requests
                        .drain(..)
                        .for_each(|request| merges.take(request));
                    merges.step();
                }
                None => {
                    self.require(until.is_some(), "the queue waits for nothing");
                    self.seconds.set(
                        self.seconds.get()
                            + until.map_or(0, |until| self.now().until(until).as_secs()),
                    );
                }
            }
            self.point("between steps");
        }
        self.require(false, "the queue never ends");
        None
    }

    fn cost_of(&self, index: usize) -> Cost {
        Cost {
            known: self.runs.borrow()[index]
                .attempts
                .to_string()
                .parse()
                .unwrap_or_default(),
            ..Cost::default()
        }
    }

    fn require_true(&self, news: &MergeNews) {
        if !matches!(news, MergeNews::Tip(_)) {
            self.note(format!("{news:?}"));
        }
        if let MergeNews::Landed(index, commit) = news {
            let is_there = self.tasks_on_branch().contains(index) || self.is_unseen.get();
            self.require(
                is_there && self.tasks_on(commit).last() == Some(index),
                "a task is called landed, and is not on the branch",
            );
        }
    }
}

impl Process<'_> {
    fn next(&mut self) -> Todo {
        let world = self.world;
        let todo = self.board.next(self.world.now());
        self.save();
        match &todo {
            Todo::Start {
                index,
                tip,
                setback,
                ..
            } => {
                let has_worker = self.board.items[*index].stage != Stage::Accepted;
                world.note(format!("t{index} starts, with a worker: {has_worker}"));
                self.jobs.push(Job {
                    index: *index,
                    tip: tip.clone(),
                    setback: setback.clone(),
                    has_worker,
                });
                if has_worker {
                    self.require_room();
                }
            }
            Todo::TestTip { .. } => {
                let failure = world.is_tip_broken.get().then(String::new);
                self.board.tip_tested(failure, world.now());
            }
            Todo::Settle => self.requests.push_back(MergeRequest::Settle),
            Todo::Wait(_) | Todo::End(_) => {}
        }
        todo
    }

    fn hear(&mut self, news: MergeNews) {
        if let MergeNews::Reopened(index) = news {
            let retries = RETRIES + self.board.items[index].lost_races;
            let attempts = self.world.runs.borrow()[index].attempts;
            self.board.allow_retry(index, Some(attempts <= retries));
        }
        self.board.hear(news, self.world.now());
    }

    fn save(&mut self) {
        for index in self.board.take_changed() {
            self.world.items.borrow_mut()[index] = self.board.items[index].clone();
        }
    }

    fn finish_a_job(&mut self) {
        let world = self.world;
        let Job {
            index,
            tip,
            setback,
            has_worker,
        } = self.jobs.swap_remove(world.pick(self.jobs.len()));
        let needs_worker =
            has_worker && (setback.is_some() || world.runs.borrow()[index].work.is_none());
        let weather =
            (needs_worker && world.chance(world.odds.get().weather)).then(|| world.weather());
        // These show only once the work is done.
        let is_late = matches!(
            weather,
            Some(Weather::Machine { .. } | Weather::BrokenBase { .. })
        );
        if needs_worker && (weather.is_none() || is_late) {
            world.attempt(index, &tip);
            self.board.item_mut(index).cost = world.cost_of(index);
        }
        if let Some(weather) = weather {
            world.note(format!("t{index} meets {weather:?}"));
            if is_late || matches!(weather, Weather::Login { .. }) {
                self.halted_by = Some(weather.clone());
            }
            self.board
                .worked(index, WorkOutcome::Weather(weather), world.now());
            let state = self.board.items[index].state;
            return world.require(
                state != State::Escalated,
                "a task is blamed for the weather",
            );
        }
        let run = world.runs.borrow()[index].clone();
        let retries = RETRIES + self.board.items[index].lost_races;
        world.require(
            run.attempts <= 1 + retries,
            "a task has had more attempts than its budget",
        );
        let worked = match run.accepted() {
            Some(work) => {
                let arrival = Arrival {
                    index,
                    work,
                    needs: self.board.needed_runs(index),
                };
                self.requests
                    .push_back(MergeRequest::Land(Box::new(arrival)));
                WorkOutcome::Accepted {
                    may_retry: Some(run.attempts <= retries),
                }
            }
            None => WorkOutcome::Failed {
                state: State::Escalated,
                reasons: vec!["it is not accepted".to_owned()],
                words: Some("the same".to_owned()),
            },
        };
        self.board.worked(index, worked, world.now());
    }

    fn require_room(&self) {
        let world = self.world;
        let queue = &self.board.queue;
        let spent: Cost = (0..world.tasks.len())
            .map(|index| world.cost_of(index))
            .sum();
        let workers = self.jobs.iter().filter(|job| job.has_worker).count();
        world.require(workers <= queue.jobs, "too many workers run");
        world.require(self.halted_by.is_none(), "a worker starts during a pause");
        // Each attempt costs a dollar.
        let at_most = spent.known.plus(Dollars::whole(workers as u64));
        world.require(
            queue.max_usd.is_none_or(|limit| at_most <= limit),
            "the workers could pass the money",
        );
        world.require(
            queue.until.is_none_or(|until| world.now() < until),
            "a worker starts past the time",
        );
    }

    fn require_landed_are_on_the_branch(&self) {
        let world = self.world;
        let on_branch = self.world.tasks_on_branch();
        let mut landed =
            (0..world.tasks.len()).filter(|index| self.board.items[*index].state == State::Landed);
        world.require(
            world.is_unseen.get() || landed.all(|index| on_branch.contains(&index)),
            "the queue ends with a landed task that is not on the branch",
        );
        world.require(
            self.board
                .items
                .iter()
                .all(|item| item.state != State::Running),
            "the queue ends while a task runs",
        );
    }
}
