//! The part of every job that runs on the user's machine.

use std::path::{Path, PathBuf};

use alp_engine::{Confinement, JobSettings, Runtime, Scratch};
use alp_fs::{UntrustedDir, own};
use alp_model::ids::TreeId;
use alp_model::{Code, Error};
use alp_pool::{JobOptions, Link, Pool, Upload};
use alp_settings::task::Options;
use alp_workspace::{GitState, Snapshots};
use anyhow::Result;
use serde::de::DeserializeOwned;

use super::{Job, JobEvent, JobKind, JobTerms, PLANTED};
use crate::supplies::DependencyRequest;
use crate::{Judge, Step};

/// The limit for the files that one job sends back.
const MOST_BYTES: u64 = 20 << 30;
const RETURNED: &str = "returned";

pub struct RemoteJob<'a> {
    judge: &'a Judge<'a>,
    scratch: Scratch,
    /// Has a temporary object store, which is deleted with this job.
    pub snapshots: Snapshots,
}

/// A job that is ready to send. It can be sent again if it is lost.
pub struct PackedJob {
    pub upload: Upload,
    job_settings: JobSettings,
    pub terms: JobTerms,
}

pub struct JobSpec<'a> {
    pub task: JobKind,
    pub confinement: &'a Confinement,
    pub runtime: Option<&'a Runtime>,
    pub tree: &'a TreeId,
    pub state: GitState<'a>,
    pub order: DependencyRequest,
}

impl<'a> RemoteJob<'a> {
    pub fn new(judge: &'a Judge<'a>, snapshots: &Snapshots) -> Result<Self> {
        let scratch = Scratch::create(&judge.engine.home)?;
        Ok(Self {
            snapshots: snapshots.with_store(&scratch.path().join("store"))?,
            judge,
            scratch,
        })
    }

    pub fn pack(&self, load: JobSpec) -> Result<PackedJob> {
        let judge = self.judge;
        let confinement = load.confinement;
        let (origin, head) = match load.state {
            GitState::AsIn(origin) => (Some(origin), None),
            GitState::CleanAt(head) => (None, Some(head)),
        };
        let trees = vec![load.tree.clone(), load.order.tree.clone()];
        let top = self.snapshots.checkout.top();
        let hidden = confinement.hidden.iter().chain(&judge.engine.settings.hide);
        let hidden = hidden.filter_map(|path| path.strip_prefix(top).ok());
        Ok(PackedJob {
            upload: Upload::pack(&self.snapshots, trees, origin, head)?,
            job_settings: judge
                .engine
                .job_settings(&confinement.options, load.runtime),
            terms: JobTerms {
                task: load.task,
                rules: confinement.rules.clone(),
                options: Options {
                    reviewer: None,
                    ..confinement.options.clone()
                },
                hidden: hidden.map(Path::to_owned).collect(),
                inherits_variables: judge.access.inherits_variables,
                tail_bytes: judge.tail_bytes,
                install_timeout: judge.timeout,
                order: load.order,
                quarantine: (confinement.quarantine)
                    .join(self.scratch.path().file_name().unwrap_or_default()),
            },
        })
    }

    /// Runs the job. `follow` may send more files, must then call [`Link::end_files`], and returns once the job is done. Returns
    /// the value from `follow`, and the directory with the files that came back.
    pub fn go<T>(
        &self,
        pool: &Pool,
        packed: &PackedJob,
        follow: &mut dyn FnMut(&Link) -> Result<T>,
    ) -> Result<(T, PathBuf)> {
        let judge = self.judge;
        let terms = &packed.terms;
        let options = JobOptions {
            is_urgent: matches!(terms.task, JobKind::Check(_)),
            tries_again: true,
            withheld: &judge.engine.withheld_from_pool(&packed.job_settings)?,
            stop: judge.stop,
            warn: &|text| (judge.on_step)(Step::Warning(text)),
        };
        let scratch = UntrustedDir::open(self.scratch.path())?;
        let done = pool.run(&options, &mut |link| {
            link.send(&Job::Work)?;
            link.send(&packed.upload.manifest)?;
            link.send(&packed.job_settings)?;
            link.send(terms)?;
            packed.upload.send(link)?;
            terms.order.send_files(link)?;
            let done = follow(link)?;
            let _ = scratch.remove_tree(RETURNED);
            link.receive_files(&scratch.create_dir_all(RETURNED)?, MOST_BYTES)?;
            Ok(done)
        })?;
        terms.order.note_for_merges()?;
        let returned = scratch.open_dir(RETURNED)?;
        if returned.is_dir(PLANTED) {
            own::create_dir_all(&terms.quarantine)?;
            returned.copy_tree(PLANTED, &UntrustedDir::open(&terms.quarantine)?, "")?;
        }
        Ok((done, self.scratch.path().join(RETURNED)))
    }

    /// Receives the next event. Returns None if none arrived, or if it was a warning or an install notice, which are handled
    /// here.
    pub fn hear<T: DeserializeOwned>(&self, link: &Link) -> Result<Option<(JobEvent<T>, Vec<u8>)>> {
        match link.try_receive()? {
            Some((JobEvent::Installing(command), _)) => {
                (self.judge.on_step)(Step::Installing(&command))
            }
            Some((JobEvent::Warning(text), _)) if !self.judge.engine.is_news(&text) => {}
            Some((JobEvent::Warning(text), _)) => (self.judge.on_step)(Step::Warning(text)),
            other => return Ok(other),
        }
        Ok(None)
    }
}

/// The error for a message from the remote machine that does not fit the job.
pub fn misfit(what: &str) -> Error {
    Error::new(Code::PoolFailed, format!("a job's answer {what}"))
}
