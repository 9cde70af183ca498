//! The state that all steps of a run or a check share.

use std::cell::Cell;
use std::path::PathBuf;

use alp_engine::{Launcher, Progress, Stop};
use alp_settings::Environment;

use crate::event::{Event, OnEvent};
use crate::request::Request;
use crate::runs::Runs;

/// The parts of a [`Context`] that are the same for every run.
#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub env: &'a Environment,
    pub runs: &'a Runs,
    pub launcher: &'a (dyn Launcher + Sync),
    pub stop: &'a Stop,
}

impl<'a> Gate<'a> {
    pub(crate) fn context(self, request: Request, on_event: OnEvent<'a>) -> Context<'a> {
        Context::new(
            self.env,
            self.runs,
            request,
            self.launcher,
            self.stop,
            on_event,
        )
    }
}

pub struct Context<'a> {
    pub env: &'a Environment,
    pub runs: &'a Runs,
    pub request: Request,
    pub launcher: &'a dyn Launcher,
    pub stop: &'a Stop,
    pub on_event: OnEvent<'a>,
    /// The run's directory, until the run is announced. An error before then removes the run.
    pub unannounced: Cell<Option<PathBuf>>,
    /// What the next worker is told besides its task.
    pub advice: Cell<Vec<String>>,
    /// True if a person has added a hint, so the next attempt continues the last worker's conversation if it can.
    pub continues: Cell<bool>,
}

impl<'a> Context<'a> {
    pub fn new(
        env: &'a Environment,
        runs: &'a Runs,
        request: Request,
        launcher: &'a dyn Launcher,
        stop: &'a Stop,
        on_event: OnEvent<'a>,
    ) -> Self {
        Self {
            env,
            runs,
            request,
            launcher,
            stop,
            on_event,
            unannounced: Cell::default(),
            advice: Cell::default(),
            continues: Cell::default(),
        }
    }
}

impl Context<'_> {
    /// Whether a new run in place keeps its workers and checks out of the checkout itself. With no
    /// sandbox a copy has another path, so an editable install would test the wrong files.
    pub fn works_on_copies(&self) -> bool {
        !self.request.no_sandbox && !self.launcher.delegates()
    }

    pub fn tell(&self, event: Event) {
        (self.on_event)(event);
    }

    pub fn warn(&self, text: impl ToString) {
        self.tell(Event::Warning(text.to_string()));
    }

    pub fn relay(&self, progress: Progress) {
        match progress {
            Progress::Warning(text) => self.warn(text),
            Progress::ToolCall { name, summary } => self.tell(Event::Tool {
                name: name.to_owned(),
                summary: summary.to_owned(),
            }),
            Progress::Cost(cost) => self.tell(Event::Spent(cost)),
            Progress::Started | Progress::Text(_) | Progress::Usage(_) => {}
        }
    }

    pub fn announce(&self) {
        if let Some(dir) = self.unannounced.take() {
            self.tell(Event::Started(dir));
        }
    }

    pub fn is_announced(&self) -> bool {
        let dir = self.unannounced.take();
        let is_announced = dir.is_none();
        self.unannounced.set(dir);
        is_announced
    }
}
