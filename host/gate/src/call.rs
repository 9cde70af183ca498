//! What anyone may ask of the gate, from a terminal or from inside a session.

use std::path::{Path, PathBuf};
use std::time::Duration;

use alp_engine::{Launcher, Stop};
use alp_model::run::Run;
use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use crate::context::Context;
use crate::event::{Event, OnEvent};
use crate::request::Request;
use crate::runs::{RunSearch, Runs};
use crate::{chain, check, patch};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Call {
    /// Gives a [`Run`].
    Run(Request),
    /// Gives a [`crate::Baseline`].
    Check(Request),
    /// Gives a [`Listing`] of the newest runs, at most this many.
    List(Option<usize>),
    /// Gives a [`Run`], once it has ended or `wait_ms` have passed.
    Show {
        #[serde(with = "alp_model::text::path")]
        name: PathBuf,
        #[serde(with = "alp_model::text::path")]
        cwd: PathBuf,
        wait_ms: Option<u64>,
    },
    /// Gives the patch, as bytes, of all changes made by the run in this directory.
    Patch(#[serde(with = "alp_model::text::path")] PathBuf),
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
    // Hide the setup from the caller: it contains the criteria of hops that have not run yet.
    let shown = |run: Run| Run { setup: None, ..run };
    let read = |dir: &PathBuf| {
        runs.read(dir).map(|(run, damaged)| {
            damaged.into_iter().for_each(warn);
            run
        })
    };
    // A run's record shows its project's files, so an agent sees only runs that started in a project that it may read.
    let may_see = |run: &Run| match &run.setup {
        Some(setup) => launcher.may_read(&setup.cwd.join(".git")),
        None => launcher.may_read(&run.dir),
    };
    let is_own = |dir: &Path| {
        anyhow::Ok(dir.canonicalize()?.parent() == runs.directory.canonicalize().ok().as_deref())
    };
    let seen = |dir: &PathBuf| {
        if !is_own(dir)? {
            launcher.may_read(&dir.canonicalize()?)?;
        }
        let run = read(dir)?;
        may_see(&run).map(|()| run)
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
                runs: readable
                    .filter(|run| may_see(run).is_ok())
                    .map(shown)
                    .collect(),
                older: older.len(),
            })?
        }
        Call::Show { name, cwd, wait_ms } => {
            let dir = runs.find(&name, &cwd, RunSearch::Anywhere)?;
            runs.wait(&dir, wait_ms.map(Duration::from_millis))?;
            to_value(shown(seen(&dir)?))?
        }
        Call::Patch(dir) => {
            // An agent could fake a run directory that points at any file, so in a session only alp's own run
            // directories are accepted.
            let foreign = Error::new(
                Code::RunNotFound,
                "inside a session, only a run that alp has on record has a diff",
            );
            ensure!(is_own(&dir)? || !launcher.delegates(), foreign);
            to_value(patch(env, &seen(&dir)?)?)?
        }
    })
}
