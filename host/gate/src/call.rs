//! What anyone may ask of the gate, from a terminal or from inside a session.

use std::path::PathBuf;
use std::time::Duration;

use alp_engine::{Launcher, Stop};
use alp_model::Error;
use alp_model::run::Run;
use alp_settings::Environment;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use crate::context::Context;
use crate::event::{Event, OnEvent};
use crate::request::Request;
use crate::runs::{Reach, Runs};
use crate::{chain, check};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Call {
    /// Gives a [`Run`].
    Run(Request),
    /// Gives a [`crate::Baseline`].
    Check(Request),
    /// Gives a [`Listing`] of the newest so many.
    List(Option<usize>),
    /// Gives a [`Run`], once it has ended or `wait_ms` have passed.
    Show {
        #[serde(with = "alp_model::text::path")]
        name: PathBuf,
        #[serde(with = "alp_model::text::path")]
        cwd: PathBuf,
        wait_ms: Option<u64>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Listing {
    pub runs: Vec<Run>,
    pub older: usize,
}

/// `launcher` has the caller's authority, and no more.
pub fn answer(
    env: &Environment,
    runs: &Runs,
    call: Call,
    launcher: &dyn Launcher,
    stop: &Stop,
    on_event: OnEvent,
) -> Result<Value> {
    let context = |request| {
        Context::new(
            env,
            runs,
            Request {
                queued: None,
                ..request
            },
            launcher,
            stop,
            on_event,
        )
    };
    let warn = |error: Error| on_event(Event::Warning(error.to_string()));
    // The setup holds the criteria of hops that have not run.
    let shown = |run: Run| Run { setup: None, ..run };
    let read = |dir: &PathBuf| {
        runs.read(dir).map(|(run, damaged)| {
            damaged.into_iter().for_each(warn);
            shown(run)
        })
    };
    Ok(match call {
        Call::Run(request) => to_value(shown(chain::run(context(request))?))?,
        Call::Check(request) => to_value(check::check(&context(request))?)?,
        Call::List(most) => {
            let all = runs.all()?;
            let (newest, older) = all.split_at(most.unwrap_or(usize::MAX).min(all.len()));
            let readable = newest.iter().filter_map(|dir| {
                read(dir)
                    .map_err(|error| warn(Error::of(error.as_ref())))
                    .ok()
            });
            to_value(Listing {
                runs: readable.collect(),
                older: older.len(),
            })?
        }
        Call::Show { name, cwd, wait_ms } => {
            let dir = runs.find(&name, &cwd, Reach::Anywhere)?;
            let real = dir.canonicalize()?;
            if real.parent() != runs.directory.canonicalize().ok().as_deref() {
                launcher.may_read(&real)?;
            }
            runs.wait(&dir, wait_ms.map(Duration::from_millis))?;
            to_value(read(&dir)?)?
        }
    })
}
