//! The requests that the page can make.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use alp_model::text::sha256;
use alp_model::{Code, Error};
use alp_report::page::Page;
use alp_report::page::review_state::{Action, Comment, Job, ReviewState};
use alp_report::task::Task;
use alp_store::{Changes, Store};
use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Reader, Record, commands, readings};

/// The record is read again after this long, since a branch can move or a process die without a write to the database.
const FRESH_FOR: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Call {
    /// Gives null if the view is still the one with the version `has`.
    View {
        task: Option<usize>,
        has: String,
    },
    Diff {
        task: usize,
        attempt: u32,
        part: Option<(usize, usize)>,
    },
    Comment {
        task: usize,
        comment: Comment,
    },
    /// Marks a task as read, with the stamp of the work that was seen. None removes the mark.
    Read {
        task: usize,
        seen: Option<String>,
    },
    Act {
        action: Action,
        task: Option<usize>,
        seen: String,
        reason: String,
    },
}

pub struct Api {
    read: Reader,
    changes: Changes,
    /// The cached record, and when it was read.
    known: Mutex<(Instant, Arc<Record>)>,
    /// The commands that buttons have started, each with a number that identifies it.
    jobs: Arc<Mutex<Vec<(u64, Job)>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn refusal(message: &str) -> Error {
    Error::new(Code::InvalidRequest, message).hint("look at the page as it is now")
}

fn task_at<'a, 'b>(page: &'b Page<'a>, index: usize) -> Result<&'b Task<'a>, Error> {
    page.tasks
        .get(index)
        .ok_or_else(|| refusal("there is no such task"))
}

impl Api {
    pub fn new(store: &Store, read: Reader) -> Result<Self> {
        Ok(Self {
            changes: store.changes()?,
            known: Mutex::new((Instant::now(), Arc::new(read()?))),
            read,
            jobs: Arc::default(),
        })
    }

    /// The cached record. It is read again if the database has changed, or if it is older than `age`.
    fn record(&self, age: Duration) -> Result<Arc<Record>> {
        let mut known = lock(&self.known);
        if self.changes.wait(Duration::ZERO, None)? || known.0.elapsed() >= age {
            *known = (Instant::now(), Arc::new((self.read)()?));
        }
        Ok(known.1.clone())
    }

    pub fn answer(&self, call: Call) -> Result<Value> {
        // Read the jobs before the record, so that a finished command is never shown with an older record.
        let jobs = Vec::from_iter(lock(&self.jobs).iter().map(|(_, job)| job.clone()));
        let record = self.record(match call {
            Call::Act { .. } => Duration::ZERO,
            Call::View { .. } => FRESH_FOR,
            _ => Duration::MAX,
        })?;
        let page = Page::new(record.subject(), alp_store::now());
        match call {
            Call::View { task, has } => {
                // If sending comments failed, mark them unsent again, or an attempt that someone else starts would make
                // them look sent.
                for job in jobs
                    .iter()
                    .filter(|job| job.action == Action::SendBack && job.has_erred())
                {
                    job.task
                        .iter()
                        .try_for_each(|&task| readings::take_back(task_at(&page, task)?))?;
                }
                let read = |task: &Task| Some((task.index, readings::read(task).ok()?));
                let readings = page.tasks.iter().filter_map(read).collect();
                let review_state = ReviewState { readings, jobs };
                let view = json!(page.with(&review_state).view(task));
                let version = sha256(view.to_string());
                Ok(json!(
                    (version != has).then(|| json!({"version": version, "view": view}))
                ))
            }
            Call::Diff {
                task,
                attempt,
                part,
            } => {
                let diff = page.diff(task, attempt, part);
                Ok(json!(diff.ok_or_else(|| refusal("that diff is gone"))?))
            }
            Call::Comment { task, comment } => {
                let task = task_at(&page, task)?;
                readings::change(task, |it| readings::put(it, task.attempts().len(), comment))?;
                Ok(Value::Null)
            }
            Call::Read { task, seen } => readings::change(task_at(&page, task)?, |reading| {
                reading.read = seen;
                Ok(Value::Null)
            }),
            Call::Act {
                action,
                task,
                seen,
                reason,
            } => {
                let mut jobs = lock(&self.jobs);
                let review_state = ReviewState {
                    jobs: jobs.iter().map(|(_, job)| job.clone()).collect(),
                    ..ReviewState::default()
                };
                let page = page.with(&review_state);
                let task = task.map(|index| task_at(&page, index)).transpose()?;
                ensure!(
                    action == Action::Cancel || seen == page.stamp(task),
                    refusal("the work has changed since the page showed it")
                );
                ensure!(
                    page.offers(action, task),
                    refusal("that cannot be done now")
                );
                self.act(&mut jobs, &record, task, action, reason)?;
                Ok(Value::Null)
            }
        }
    }

    fn act(
        &self,
        jobs: &mut Vec<(u64, Job)>,
        record: &Record,
        task: Option<&Task>,
        action: Action,
        reason: String,
    ) -> Result<()> {
        let words = match task.filter(|_| action == Action::SendBack) {
            Some(task) => readings::hand_over(task)?,
            None => reason,
        };
        let started = commands::start(record, &commands::arguments(record, task, action, &words)?)?;
        let number = jobs.last().map_or(0, |last| last.0 + 1);
        let task = task.map(|task| task.index);
        // Drop this task's earlier job, and any finished job for the whole queue or run, whose output is now out of date.
        jobs.retain(|(_, job)| job.task != task && (job.task.is_some() || job.ended.is_none()));
        jobs.push((
            number,
            Job {
                action,
                task,
                ended: None,
            },
        ));
        let jobs = self.jobs.clone();
        std::thread::Builder::new().spawn(move || {
            let ended = started
                .wait()
                .unwrap_or_else(|error| (2, format!("{error:#}")));
            if let Some((_, job)) = lock(&jobs).iter_mut().find(|(own, _)| *own == number) {
                job.ended = Some(ended);
            }
        })?;
        Ok(())
    }
}
