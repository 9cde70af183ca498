//! All that outlasts a process: the repository, the record, the clock and the tasks.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use alp_land::{Accepted, Work};
use alp_model::Time;
use alp_model::action::{CheckList, StepKey};
use alp_model::decision::Decision;
use alp_model::ids::TreeId;
use alp_model::judgement::Judgement;
use alp_model::promise::Promise;
use alp_model::queue::{Item, Queue};

use crate::checks::{conclude, ending, list, truth};
use crate::git::Git;

pub const RETRIES: u32 = 2;

/// One in so many, or never for 0.
#[derive(Clone, Copy, Default)]
pub struct Odds {
    pub flake: u32,
    pub kill: u32,
    pub user: u32,
    pub weather: u32,
    pub second_thoughts: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Task {
    pub needs: Vec<usize>,
    pub lists: Vec<CheckList>,
    /// Files that it writes besides its own. Every task that writes `shared` conflicts with the others.
    pub writes: Vec<String>,
    /// Its worker leaves those files out once it has been sent back.
    pub mends: bool,
}

#[derive(Clone, Default)]
pub struct Run {
    pub attempts: u32,
    pub work: Option<(Work, Judgement)>,
    pub decision: Option<Decision>,
    pub failed_on_merge: Vec<String>,
    pub waived_on_merge: Vec<String>,
}

/// The payload of the panic that stands for a kill.
pub struct Killed;

pub struct World {
    pub seed: u64,
    pub random: RefCell<fastrand::Rng>,
    pub odds: Cell<Odds>,
    pub seconds: Cell<u64>,
    pub tasks: Vec<Task>,
    pub git: Git,
    pub branch: RefCell<Option<String>>,
    pub main: RefCell<String>,
    /// Where the branch was when the user last pushed it.
    pub pushed: RefCell<Option<String>>,
    /// The tasks that the user has changed, and no process has heard of.
    pub revised: RefCell<Vec<usize>>,
    /// Every commit at which the branch has been.
    pub reflog: RefCell<Vec<String>>,
    /// The user has moved the branch since alp last looked.
    pub is_unseen: Cell<bool>,
    /// Every check fails on the tip as it does on any work.
    pub is_tip_broken: Cell<bool>,
    /// Every check of a merge fails.
    pub is_disk_full: Cell<bool>,
    /// Cloned for as long as decisions are held.
    pub decisions: Arc<()>,
    pub queue: RefCell<Queue>,
    pub items: RefCell<Vec<Item>>,
    pub runs: RefCell<Vec<Run>>,
    pub promises: RefCell<Vec<Promise>>,
    pub judgements: RefCell<HashMap<String, Judgement>>,
    pub flaked: RefCell<HashSet<(TreeId, StepKey)>>,
    /// The first command of every list that has run, and whether the list passed.
    pub ran: RefCell<Vec<(String, bool)>>,
    pub log: RefCell<Vec<String>>,
}

pub fn name(task: usize) -> String {
    format!("t{task}")
}

pub fn index_of(run: &str) -> usize {
    run[1..].parse().unwrap()
}

impl Task {
    pub fn plain(index: usize) -> Self {
        Self {
            lists: vec![list(&[&format!("build {}", name(index)), "test"])],
            ..Self::default()
        }
    }
}

impl Run {
    pub fn accepted(&self) -> Option<Accepted> {
        let (work, judgement) = self.work.clone()?;
        match &self.decision {
            Some(decision) => Accepted::by_person(work, decision, judgement, &self.waived_on_merge),
            None => Accepted::by_judge(work, judgement),
        }
    }
}

impl World {
    pub fn new(seed: u64, tasks: Vec<Task>, jobs: usize) -> Self {
        let git = Git::new();
        let start = git.commit(
            &git.edit(None, &[("shared".to_owned(), Some("start\n".to_owned()))]),
            &[],
            "",
            0,
        );
        let queue = serde_json::json!({
            "name": "night", "dir": "", "top": "", "branch": "night", "start": start, "jobs": jobs, "checks": [],
            "no_sandbox": false, "hidden": [], "started_at": Time::from(jiff::Timestamp::UNIX_EPOCH), "is_cancelled": false,
        });
        let item = |(index, task): (usize, &Task)| Item {
            id: name(index),
            needs: task.needs.iter().copied().map(name).collect(),
            runs: vec![name(index).into()],
            ..Item::default()
        };
        Self {
            seed,
            random: fastrand::Rng::with_seed(seed).into(),
            odds: Cell::default(),
            seconds: Cell::new(1),
            git,
            branch: RefCell::default(),
            main: start.clone().into(),
            pushed: RefCell::default(),
            revised: RefCell::default(),
            reflog: vec![start].into(),
            is_unseen: Cell::default(),
            is_tip_broken: Cell::default(),
            is_disk_full: Cell::default(),
            decisions: Arc::default(),
            queue: RefCell::new(serde_json::from_value(queue).unwrap()),
            items: RefCell::new(tasks.iter().enumerate().map(item).collect()),
            runs: vec![Run::default(); tasks.len()].into(),
            tasks,
            promises: RefCell::default(),
            judgements: RefCell::default(),
            flaked: RefCell::default(),
            ran: RefCell::default(),
            log: RefCell::default(),
        }
    }

    pub fn now(&self) -> Time {
        Time::from(jiff::Timestamp::UNIX_EPOCH).after(Duration::from_secs(self.seconds.get()))
    }

    pub fn pick(&self, count: usize) -> usize {
        self.random.borrow_mut().usize(..count)
    }

    pub fn chance(&self, odds: u32) -> bool {
        odds > 0 && self.pick(odds as usize) == 0
    }

    pub fn note(&self, text: String) {
        self.log.borrow_mut().push(text);
    }

    #[track_caller]
    pub fn require(&self, holds: bool, what: &str) {
        assert!(
            holds,
            "ALP_SEED={}: {what}\n{:#?}\n{}",
            self.seed,
            self.tasks
                .iter()
                .map(|task| (&task.needs, &task.writes, task.mends))
                .collect::<Vec<_>>(),
            self.log.borrow().join("\n")
        );
    }

    /// A named moment at which the user may act, or the process may be killed.
    pub fn point(&self, name: &str) {
        self.seconds.set(self.seconds.get() + self.pick(2) as u64);
        if self.chance(self.odds.get().user) {
            self.user_acts();
        }
        if self.chance(self.odds.get().kill) {
            self.note(format!("killed at {name}"));
            std::panic::resume_unwind(Box::new(Killed));
        }
    }

    /// One attempt from `tip`, with its judgement.
    pub fn attempt(&self, index: usize, tip: &str) {
        let task = &self.tasks[index];
        let mut runs = self.runs.borrow_mut();
        let writes = task
            .writes
            .iter()
            .filter(|_| !task.mends || runs[index].attempts == 0);
        let files = Vec::from_iter(
            writes
                .cloned()
                .chain([name(index)])
                .map(|file| (file, Some(name(index) + "\n"))),
        );
        let base = self.git.tree_of(tip);
        let tree = self.git.edit(Some(&base), &files);
        let results = task
            .lists
            .iter()
            .flat_map(|list| conclude(list, &ending(truth(list, &self.git.files(&tree)))));
        let judgement = Judgement {
            base: Some(base.clone()),
            tree: Some(tree.clone()),
            ..Judgement::of(&Vec::from_iter(results), &task.lists)
        };
        self.ran.borrow_mut().extend(
            task.lists
                .iter()
                .map(|list| (list.steps()[0].run.clone(), judgement.is_pass())),
        );
        let work = Work {
            run: name(index),
            hop: 0,
            task: name(index),
            base,
            tree,
            lists: task.lists.clone(),
            is_followed: false,
        };
        runs[index] = Run {
            attempts: runs[index].attempts + 1,
            work: Some((work, judgement)),
            ..Run::default()
        };
    }

    /// The tasks whose commits lead to `tip` and are not reverted, oldest first, each with its commit.
    pub fn commits_on(&self, tip: &str) -> Vec<(usize, String)> {
        let mut tasks = Vec::new();
        for commit in self.git.history(tip).into_iter().rev() {
            for (reverted, _) in self.git.reverts(&commit.id) {
                tasks.retain(|(task, _)| *task != index_of(&reverted));
            }
            tasks.extend(commit.run.map(|run| (index_of(&run), commit.id)));
        }
        tasks
    }

    pub fn tasks_on(&self, tip: &str) -> Vec<usize> {
        self.commits_on(tip).iter().map(|(task, _)| *task).collect()
    }

    pub fn tasks_on_branch(&self) -> Vec<usize> {
        self.branch
            .borrow()
            .iter()
            .flat_map(|tip| self.tasks_on(tip))
            .collect()
    }
}
