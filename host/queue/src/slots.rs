//! Limits how many agents run at once, and starts none once the money is spent. A task whose checks are running leaves
//! its slot to another.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use alp_engine::{Admitted, Assignment, CheckAccess, Engine, Launcher, Stop};
use alp_model::Error;
use alp_settings::task::Task;
use alp_workspace::Repository;
use anyhow::Result;

pub struct Slots<'a> {
    launcher: &'a (dyn Launcher + Sync),
    free: Mutex<usize>,
    freed: Condvar,
    /// With one slot, a task's run and the merge queue take turns too.
    turn: Option<Mutex<()>>,
    is_out_of_money: AtomicBool,
}

struct Slot<'a>(&'a Slots<'a>);

impl<'a> Slots<'a> {
    pub fn new(launcher: &'a (dyn Launcher + Sync), count: usize) -> Self {
        Self {
            launcher,
            free: Mutex::new(count),
            freed: Condvar::new(),
            turn: (count == 1).then(Mutex::default),
            is_out_of_money: AtomicBool::new(false),
        }
    }

    pub fn take_turn(&self) -> Option<MutexGuard<'_, ()>> {
        let turn = self.turn.as_ref()?;
        Some(turn.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn set_out_of_money(&self, is_out: bool) {
        self.is_out_of_money.store(is_out, Ordering::SeqCst);
    }

    fn take(&'a self) -> Slot<'a> {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        *self
            .freed
            .wait_while(free, |free| *free == 0)
            .unwrap_or_else(PoisonError::into_inner) -= 1;
        Slot(self)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *self.0.free.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.0.freed.notify_one();
    }
}

impl Launcher for Slots<'_> {
    fn engine(&self, workspace: &Path) -> Result<Arc<Engine>> {
        self.launcher.engine(workspace)
    }

    fn may_read(&self, path: &Path) -> Result<()> {
        self.launcher.may_read(path)
    }

    fn may_commit_in(&self, repository: &Repository) -> Result<()> {
        self.launcher.may_commit_in(repository)
    }

    fn delegates(&self) -> bool {
        self.launcher.delegates()
    }

    fn is_out_of_money(&self) -> bool {
        self.is_out_of_money.load(Ordering::SeqCst)
    }

    fn fit(
        &self,
        task: &mut Task,
        engine: &Engine,
        workspace: &Path,
        sandboxed: bool,
    ) -> Result<CheckAccess> {
        self.launcher.fit(task, engine, workspace, sandboxed)
    }

    fn admit(
        &self,
        engine: &Engine,
        assignment: Assignment,
        stop: &Stop,
        work: &mut dyn FnMut(Admitted) -> Result<()>,
    ) -> Result<Result<(), Error>> {
        self.launcher
            .admit(engine, assignment, stop, &mut |admitted| {
                let run = admitted.run;
                work(Admitted {
                    run: Box::new(|on_progress| {
                        let _slot = self.take();
                        run(on_progress)
                    }),
                    ..admitted
                })
            })
    }
}
