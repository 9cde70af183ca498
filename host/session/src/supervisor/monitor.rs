//! The thread that monitors a running execution: it records usage, enforces deadlines, and stops the process when
//! the record says that it is cancelled.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use alp_engine::{Progress, Stop};
use alp_model::ids::ExecutionId;
use alp_model::session::Tree;
use alp_model::usage::Usage;
use alp_store::{Lifeline, Store, now};
use anyhow::Result;

/// Wake at least this often, since the deadline counts time that the machine is suspended and a sleep does not.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(1);

pub struct Monitor<'a> {
    pub stop: Stop,
    store: &'a Store,
    id: &'a ExecutionId,
    lifeline: &'a Lifeline,
    /// The latest usage. Updates overwrite it, so a burst of them does not need a database write each.
    usage: Mutex<Option<Usage>>,
    started: AtomicBool,
    over: AtomicBool,
}

/// Ends the monitor's thread, also when the work panics.
struct StopOnDrop<'a>(&'a Monitor<'a>);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.over.store(true, Ordering::SeqCst);
        self.0.lifeline.nudge();
    }
}

impl<'a> Monitor<'a> {
    pub fn watch<T>(
        store: &'a Store,
        id: &'a ExecutionId,
        lifeline: &'a Lifeline,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let monitor = Self {
            stop: Stop::new()?,
            store,
            id,
            lifeline,
            usage: Mutex::default(),
            started: AtomicBool::default(),
            over: AtomicBool::default(),
        };
        std::thread::scope(|scope| {
            let _dismissal = StopOnDrop(&monitor);
            std::thread::Builder::new().spawn_scoped(scope, || {
                // Stop the execution even if monitoring fails, so that it never runs unwatched.
                if let Err(error) = monitor.stand_by() {
                    tracing::error!("{id} cannot be watched: {error:#}");
                }
                monitor.stop.trigger();
            })?;
            work(&monitor)
        })
    }

    pub fn note(&self, progress: Progress) {
        match progress {
            Progress::Started => {
                self.started.store(true, Ordering::SeqCst);
                if self.look().is_err() {
                    self.lifeline.nudge();
                }
            }
            Progress::Usage(usage) => {
                *self.usage.lock().unwrap_or_else(PoisonError::into_inner) = Some(usage);
                self.lifeline.nudge();
            }
            Progress::Warning(_)
            | Progress::Text(_)
            | Progress::ToolCall { .. }
            | Progress::Cost(_) => {}
        }
    }

    /// Brings the record up to date, and reads it.
    fn look(&self) -> Result<Tree> {
        self.store.update(self.id, |tree| {
            if self.started.load(Ordering::SeqCst) {
                tree.start(self.id, now())?;
            }
            if let Some(usage) = *self.usage.lock().unwrap_or_else(PoisonError::into_inner) {
                tree.count(self.id, usage, now())?;
            }
            tree.expire(now());
            Ok(tree.clone())
        })
    }

    /// Returns when the process must be stopped, or has ended.
    fn stand_by(&self) -> Result<()> {
        while !self.over.load(Ordering::SeqCst) {
            let tree = self.look().or_else(|_| {
                std::thread::sleep(RETRY);
                self.look()
            })?;
            let execution = tree.get(self.id)?;
            if !execution.status.is_active() {
                for below in tree
                    .descendants(self.id)
                    .filter(|node| !node.status.is_active())
                {
                    self.store.wait(&below.id, None, None)?;
                }
                break;
            }
            let moments = [tree.session.deadline, execution.start_deadline()]
                .into_iter()
                .flatten();
            let sleep = moments
                .map(|moment| now().until(moment))
                .fold(LONGEST_SLEEP, Duration::min);
            self.lifeline.listen(Some(sleep))?;
        }
        Ok(())
    }
}
