//! Finding, creating and owning run directories.
//!
//! The process that works on a run holds a lock on its directory. The kernel frees that lock
//! however the process ends, so a run is never shown as running when it is not.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use alp_model::{Code, Error};
use alp_settings::{Environment, files, nearest};
use anyhow::{Context, Result};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::{CHAIN, FORMAT_VERSION, Process, RUN, RunFile, read_json};

const LATEST: &str = "last";

/// The original tool's place, so that what reads its runs finds ours.
pub fn data_directory(env: &Environment) -> Result<PathBuf> {
    let data = match env.path("XDG_DATA_HOME") {
        Some(data) => data,
        None => env.home()?.join(".local/share"),
    };
    Ok(data.join("ccs-dashboard/dispatch"))
}

pub struct Runs {
    pub directory: PathBuf,
    cwd: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub dir: PathBuf,
}

/// A run that this process alone may write.
pub struct OpenRun {
    pub run: Run,
    pub record: RunFile,
    _lock: File,
}

impl Runs {
    pub fn open(env: &Environment) -> Result<Self> {
        Ok(Self {
            directory: data_directory(env)?.join("runs"),
            cwd: env.cwd.clone(),
        })
    }

    /// Newest first.
    pub fn all(&self) -> Result<Vec<Run>> {
        let entries = match fs::read_dir(&self.directory) {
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
        Ok(dated
            .into_iter()
            .rev()
            .map(|(_, dir)| Run { dir })
            .collect())
    }

    /// By its id, its directory, its first task's id (the newest such run), or `last`.
    pub fn find(&self, name: &Path) -> Result<Run> {
        let is_run = |dir: &PathBuf| [RUN, CHAIN].iter().any(|file| dir.join(file).is_file());
        if let Some(dir) = [self.directory.join(name), self.cwd.join(name)]
            .into_iter()
            .find(is_run)
        {
            return Ok(Run {
                dir: dir.components().collect(),
            });
        }
        let (name, runs) = (name.to_string_lossy(), self.all()?);
        let of_task = |run: &&Run| {
            run.id() == name
                || run
                    .id()
                    .rsplit_once("-chain-")
                    .is_some_and(|(task, _)| task == name)
        };
        if let Some(run) = runs
            .iter()
            .find(of_task)
            .or(runs.first().filter(|_| name == LATEST))
        {
            return Ok(run.clone());
        }
        let ids: Vec<_> = runs.iter().map(Run::id).collect();
        let hint = nearest(&name, &ids).map_or("`alp gate list` shows the runs".into(), |id| {
            format!("did you mean `{id}`?")
        });
        Err(Error::new(
            Code::RunNotFound,
            format!("there is no run `{name}` in {}", self.directory.display()),
        )
        .hint(hint)
        .into())
    }

    pub(crate) fn create(&self, task_id: &str, record: RunFile) -> Result<OpenRun> {
        let create = || -> Result<OpenRun> {
            fs::create_dir_all(&self.directory)?;
            let prefix = format!("{task_id}-chain-");
            let numbered = |entry: &fs::DirEntry| {
                let name = entry.file_name();
                name.to_str()
                    .and_then(|name| name.strip_prefix(&prefix))
                    .is_some_and(|number| number.parse::<u64>().is_ok())
            };
            let mut number = fs::read_dir(&self.directory)?
                .flatten()
                .filter(numbered)
                .count();
            let dir = loop {
                number += 1;
                let dir = self.directory.join(format!("{prefix}{number:02}"));
                match fs::create_dir(&dir) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    created => break created.map(|()| dir)?,
                }
            };
            let lock = File::open(&dir)?;
            lock.lock()?;
            let open = OpenRun {
                run: Run { dir },
                record,
                _lock: lock,
            };
            open.save()
                .inspect_err(|_| drop(fs::remove_dir(&open.run.dir)))?;
            Ok(open)
        };
        create().map_err(|error| {
            let message = format!(
                "cannot start a run in {}: {}",
                self.directory.display(),
                error.root_cause()
            );
            Error::new(Code::RunsUnwritable, message)
                .hint("make room there, or set XDG_DATA_HOME to a writable directory")
                .into()
        })
    }
}

impl Run {
    pub fn id(&self) -> String {
        self.dir
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub fn is_live(&self) -> bool {
        File::open(&self.dir)
            .is_ok_and(|dir| matches!(dir.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
    }

    /// Blocks until no process works on the run.
    pub fn wait(&self) -> Result<()> {
        File::open(&self.dir)
            .and_then(|dir| dir.lock_shared())
            .with_context(|| format!("cannot wait for {}", self.id()))
    }

    /// `None` for a run of the original tool.
    pub(crate) fn record(&self) -> Result<Option<RunFile>> {
        let path = self.dir.join(RUN);
        let version =
            read_json::<serde_json::Value>(&path)?.and_then(|record| record["version"].as_u64());
        if version > Some(FORMAT_VERSION.into()) {
            let error = Error::new(
                Code::RunTooNew,
                format!("{} was made by a newer alp", self.id()),
            );
            return Err(error.hint("upgrade alp").into());
        }
        read_json(&path)
    }

    pub(crate) fn ensure_ended(&self) -> Result<(), Error> {
        if !self.is_live() {
            return Ok(());
        }
        let id = self.id();
        Err(
            Error::new(Code::RunBusy, format!("{id} is still running")).hint(format!(
                "use `alp gate wait {id}` or `alp gate cancel {id}`"
            )),
        )
    }

    /// Readers hold the lock only for a moment, so it is worth waiting for once no writer has it.
    pub(crate) fn lock(&self) -> Result<File> {
        self.ensure_ended()?;
        let lock = File::open(&self.dir)?;
        lock.lock()?;
        Ok(lock)
    }

    pub(crate) fn reopen(&self) -> Result<OpenRun> {
        let lock = self.lock()?;
        let record = self.record()?.ok_or_else(|| {
            Error::new(
                Code::RunNotResumable,
                format!("{} has no {RUN}, so it can only be read", self.id()),
            )
            .hint("start a new run")
        })?;
        Ok(OpenRun {
            run: self.clone(),
            record,
            _lock: lock,
        })
    }

    /// Returns when the run has ended. A run that had ended already stays as it is.
    pub fn cancel(&self) -> Result<()> {
        if !self.is_live() {
            return Ok(());
        }
        let signal = |process: Process| {
            let handle = pidfd_open(
                Pid::from_raw(process.pid.try_into().ok()?)?,
                PidfdFlags::empty(),
            )
            .ok()?;
            Process::find(process.pid).filter(|found| *found == process)?;
            pidfd_send_signal(handle, Signal::TERM).ok()
        };
        if self
            .record()?
            .and_then(|record| signal(record.process?))
            .is_none()
            && self.is_live()
        {
            let error = Error::new(
                Code::RunBusy,
                format!(
                    "{} runs in a session, or in a process that is out of reach",
                    self.id()
                ),
            );
            return Err(error
                .hint("find its worker with `alp delegation list`, and use `alp delegation cancel`")
                .into());
        }
        self.wait()
    }
}

impl OpenRun {
    pub fn save(&self) -> Result<()> {
        files::write_json(&self.run.dir.join(RUN), &self.record)
    }
}

impl Process {
    pub(crate) fn find(pid: u32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        // Field 22; the name in field 2 may hold spaces.
        let started = status
            .rsplit_once(") ")?
            .1
            .split(' ')
            .nth(19)?
            .parse()
            .ok()?;
        Some(Self { pid, started })
    }
}
