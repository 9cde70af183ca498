//! Finding, creating and owning runs. The database has each one's record, and its directory a copy.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use alp_engine::Stop;
use alp_fs::own;
use alp_model::gate::Outcome;
use alp_model::run::{Run, Setup};
use alp_model::{Code, Error};
use alp_report::directory::{CHAIN, Export, RUN, import};
use alp_settings::{Environment, StateHome, nearest};
use alp_store::{LifelineListener, Store};
use alp_workspace::Repository;
use anyhow::{Context, Result};
use jiff::tz::TimeZone;

const LATEST: &str = "last";

/// Local time, to the second.
pub fn timestamp() -> String {
    jiff::ZonedDateTime::new(jiff::Timestamp::now(), TimeZone::system())
        .strftime("%Y-%m-%dT%H:%M:%S%:z")
        .to_string()
}

/// A moment in the user's zone, for a person.
pub fn clock(time: alp_model::Time) -> String {
    jiff::ZonedDateTime::new(time.into(), TimeZone::system())
        .strftime("%a %H:%M:%S %Z")
        .to_string()
}

pub struct Runs {
    /// The runs' directory. It contains the criteria and every earlier worker's trace, so it is hidden from all sandboxes.
    pub directory: PathBuf,
    pub home: StateHome,
    pub store: Store,
}

/// Which runs a short name may mean.
#[derive(Clone, Copy, PartialEq)]
pub enum RunSearch {
    /// Prefer a run of this repository, and fall back to a run of any other.
    Anywhere,
    ThisRepository,
}

/// A run that this process alone may change.
pub struct OpenRun {
    pub run: Run,
    store: Store,
    export: Export,
    _lifeline: LifelineListener,
}

impl Runs {
    pub fn open(env: &Environment) -> Result<Self> {
        let home = StateHome::open(env)?;
        Self::with(env, Store::open(&home)?, home)
    }

    /// Runs are kept in the directory that ccs-dashboard uses, so that tools which read its runs also find alp's.
    pub fn with(env: &Environment, store: Store, home: StateHome) -> Result<Self> {
        let data = env
            .path("XDG_DATA_HOME")
            .map_or_else(|| anyhow::Ok(env.home()?.join(".local/share")), Ok)?;
        Ok(Self {
            directory: data.join("ccs-dashboard/dispatch/runs"),
            home,
            store,
        })
    }

    pub(crate) fn workspaces(&self) -> PathBuf {
        self.directory.with_file_name("worktrees")
    }

    /// While the file is open, no decision is made and no queue moves its branch.
    pub(crate) fn hold_decisions(&self) -> Result<fs::File> {
        own::create_dir_all(&self.directory)?;
        let directory = own::open(&self.directory)?;
        Ok(directory.lock().map(|()| directory)?)
    }

    /// The directories of all runs, newest first.
    pub fn all(&self) -> Result<Vec<PathBuf>> {
        let entries = match own::read_dir(&self.directory) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => {
                entries.with_context(|| format!("cannot read {}", self.directory.display()))?
            }
        };
        let dated = entries.flatten().filter_map(|entry| {
            let found = entry.metadata().ok().filter(fs::Metadata::is_dir)?;
            Some((found.created().or(found.modified()).ok()?, entry.path()))
        });
        let mut dated: Vec<_> = dated.collect();
        dated.sort();
        Ok(dated.into_iter().rev().map(|(_, dir)| dir).collect())
    }

    pub fn is_run(directory: &Path) -> bool {
        [RUN, CHAIN]
            .iter()
            .any(|file| directory.join(file).is_file())
    }

    /// Finds a run by its name, its directory, its first task's id (the newest such run), or `last`.
    pub fn find(&self, name: &Path, cwd: &Path, reach: RunSearch) -> Result<PathBuf> {
        let named = [self.directory.join(name), cwd.join(name)];
        if let Some(dir) = named.iter().find(|dir| {
            Self::is_run(dir)
                || (dir.is_dir() && self.store.run(dir).is_ok_and(|run| run.is_some()))
        }) {
            return Ok(dir.components().collect());
        }
        let name = name.to_string_lossy();
        let all = self.all()?;
        let id = |dir: &PathBuf| {
            dir.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let is_named = |dir: &&PathBuf| {
            id(dir)
                .rsplit_once("-chain-")
                .is_some_and(|(task, _)| task == name)
        };
        let mut meant: Vec<_> = all.iter().filter(is_named).collect();
        if meant.is_empty() && name == LATEST {
            meant = all.iter().collect();
        }
        let here = Repository::discover(cwd).ok().flatten();
        let is_own = |dir: &&&PathBuf| {
            self.read(dir)
                .is_ok_and(|(run, _)| belongs(&run, cwd, here.as_ref()))
        };
        let refuse = |message: String, hint: String| {
            Err(Error::new(Code::RunNotFound, message).hint(hint).into())
        };
        match (meant.iter().find(is_own), meant.first()) {
            (Some(dir), _) => Ok((*dir).clone()),
            (None, Some(dir)) if reach == RunSearch::Anywhere => Ok((*dir).clone()),
            (None, Some(dir)) => refuse(
                format!("this repository has no run `{name}`"),
                format!(
                    "{} is another repository's; give that full name if you mean it",
                    id(dir)
                ),
            ),
            (None, None) => refuse(
                format!("there is no run `{name}` in {}", self.directory.display()),
                nearest(&name, &Vec::from_iter(all.iter().map(id)))
                    .map_or("`alp gate list` shows the runs".into(), |id| {
                        format!("did you mean `{id}`?")
                    }),
            ),
        }
    }

    /// Reads a run from the database, or else from its directory. Also returns an error for each file there that was unreadable.
    pub fn read(&self, dir: &Path) -> Result<(Run, Vec<Error>)> {
        // Check this before reading, so that a run which ends in between is not mistaken for an interrupted one.
        let is_live = self.store.run_is_live(dir)?;
        let (mut run, damaged) = self
            .store
            .run(dir)?
            .map_or_else(|| import(dir), |run| Ok((run, Vec::new())))?;
        if !is_live {
            run.mark_interrupted();
        }
        Ok((run, damaged))
    }

    /// Blocks until no process works on the run, or for `timeout`.
    pub fn wait(&self, dir: &Path, timeout: Option<Duration>) -> Result<()> {
        self.store
            .wait(Store::run_lifeline(dir), timeout, None)
            .map(drop)
    }

    /// Returns when the run has ended. A run that had ended already stays as it is.
    pub fn cancel(&self, dir: &Path) -> Result<()> {
        self.store.nudge(Store::run_lifeline(dir))?;
        self.wait(dir, None)
    }

    pub(crate) fn create(
        &self,
        task_id: &str,
        setup: Setup,
        sandbox: bool,
        stop: &Stop,
    ) -> Result<OpenRun> {
        let create = || -> Result<OpenRun> {
            own::create_dir_all(&self.directory)?;
            let prefix = format!("{task_id}-chain-");
            let numbered = |entry: &fs::DirEntry| {
                let name = entry.file_name();
                name.to_str()
                    .and_then(|name| name.strip_prefix(&prefix))
                    .is_some_and(|number| number.parse::<u64>().is_ok())
            };
            let mut number = own::read_dir(&self.directory)?
                .flatten()
                .filter(numbered)
                .count();
            let dir = loop {
                number += 1;
                let dir = self.directory.join(format!("{prefix}{number:02}"));
                match own::create_dir(&dir) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    created => break created.map(|()| dir)?,
                }
            };
            let run = Run {
                started_at: Some(timestamp()),
                sandbox,
                setup: Some(setup),
                ..Run::new(dir.clone())
            };
            let open = self.hold(&dir, stop).and_then(|lifeline| {
                let mut open = OpenRun {
                    run,
                    store: self.store.clone(),
                    export: Export::default(),
                    _lifeline: lifeline,
                };
                open.save().map(|()| open)
            });
            open.inspect_err(|_| drop(own::remove_dir_all(&dir)))
        };
        create().map_err(|error| match error.downcast::<Error>() {
            Ok(coded) => coded.into(),
            Err(error) => {
                let message = format!(
                    "cannot start a run in {}: {}",
                    self.directory.display(),
                    error.root_cause()
                );
                Error::new(Code::RunsUnwritable, message)
                    .hint("make room there, or set XDG_DATA_HOME to a writable directory")
                    .into()
            }
        })
    }

    /// Opens a run so that only this process may change it. `stop` is triggered if someone cancels the run.
    pub(crate) fn own(&self, dir: &Path, stop: &Stop) -> Result<OpenRun> {
        let lifeline = self.hold(dir, stop)?;
        let (mut run, damaged) = self.read(dir)?;
        if run.setup.is_none() {
            let error = Error::new(
                Code::RunNotResumable,
                format!("{} has no {RUN}, so it can only be read", run.chain_id),
            );
            return Err(damaged
                .into_iter()
                .next_back()
                .unwrap_or(error.hint("start a new run"))
                .into());
        }
        run.mark_interrupted();
        Ok(OpenRun {
            run,
            store: self.store.clone(),
            export: Export::default(),
            _lifeline: lifeline,
        })
    }

    fn hold(&self, dir: &Path, stop: &Stop) -> Result<LifelineListener> {
        let Some(lifeline) = self.store.own_run(dir)? else {
            let id = dir.file_name().unwrap_or_default().display();
            let error = Error::new(Code::RunBusy, format!("{id} is still running"));
            return Err(error
                .hint(format!(
                    "use `alp gate wait {id}` or `alp gate cancel {id}`"
                ))
                .into());
        };
        let stop = stop.clone();
        lifeline.on_nudge(move || stop.trigger())
    }
}

/// Whether `run` was started in `cwd`, or worked in the repository there, even if that has moved since.
pub(crate) fn belongs(run: &Run, cwd: &Path, here: Option<&Repository>) -> bool {
    let Some(setup) = &run.setup else {
        return false;
    };
    let Some(here) = here else {
        return setup.cwd == cwd;
    };
    if setup.repository == Path::new("") {
        let worked_in = run
            .worktree
            .as_ref()
            .map_or(&setup.cwd, |worktree| &worktree.checkout);
        return Repository::discover(worked_in)
            .ok()
            .flatten()
            .is_some_and(|there| there.common_dir == here.common_dir);
    }
    let was_renamed = !setup.repository.exists()
        && here
            .common_dir
            .metadata()
            .is_ok_and(|found| found.ino() == setup.repository_inode);
    setup.repository == here.common_dir || was_renamed
}

impl OpenRun {
    pub fn setup(&mut self) -> &mut Setup {
        self.run.setup.get_or_insert_default()
    }

    /// Writes the directory before the database, so that the record never claims what could not be written out.
    pub fn save(&mut self) -> Result<()> {
        self.export.write(&self.run)?;
        self.store.put_run(&self.run)
    }

    /// Takes the outcome back, so that the run can go on.
    pub fn reopen(&mut self) -> Result<()> {
        self.save()?;
        let run = &mut self.run;
        run.outcome = Outcome::Running;
        run.stop_reason = None;
        run.stop_detail = None;
        run.error = None;
        Ok(())
    }

    /// Deletes the run's record and directory. Only for a run in which nothing happened.
    pub fn remove(self) {
        let _ = self.store.forget_run(&self.run.dir);
        let _ = alp_workspace::remove_tree(&self.run.dir);
    }
}
