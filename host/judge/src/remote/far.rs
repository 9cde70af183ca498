//! The part of every job that runs on the pool's machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, SystemTime};

use alp_engine::{CheckAccess, Confinement, Engine, Scratch, Stop, Toolchain};
use alp_fs::UntrustedDir;
use alp_model::cost::Dollars;
use alp_model::{Code, Error};
use alp_pool::{Link, Manifest, Mirror};
use alp_settings::{Environment, StateHome};
use alp_workspace::{Snapshots, remove_tree};
use anyhow::{Context, Result};

use super::{JobControl, JobEvent, JobKind, JobTerms, PLANTED, agent, check};
use crate::{Judge, Step};

/// A job whose settings, objects and files have all arrived.
pub struct ReceivedJob {
    pub link: Arc<Link>,
    pub manifest: Manifest,
    pub terms: JobTerms,
    pub snapshots: Snapshots,
    /// The directory that holds the job's own files.
    pub scratch: Scratch,
    /// An agent's spending limit. It is sent separately on each try, because a lost try may have spent part of it.
    pub max_usd: Option<Dollars>,
    engine: Engine,
    toolchain: Toolchain,
}

impl ReceivedJob {
    fn receive(env: &Environment, link: &Arc<Link>) -> Result<Self> {
        let (manifest, job_settings): (Manifest, _) = (link.receive()?, link.receive()?);
        let (mut terms, home): (JobTerms, _) = (link.receive()?, StateHome::open(env)?);
        sweep(&home);
        let scratch = Scratch::create(&home)?;
        let mirror = Mirror::open(&home, &manifest)?;
        let env = Environment {
            cwd: mirror.top.clone(),
            ..env.clone()
        };
        let engine = Engine::open_with(env, job_settings)?;
        let checkout = engine.checkout(&mirror.top, true)?;
        let checkout = checkout.context("its copy of the repository is damaged")?;
        let snapshots = mirror.receive(link, &manifest, &checkout, scratch.path())?;

        // Presets look for their markers in the user's checkout, and adapters for the project's rules.
        let prefix = &terms.rules.prefix;
        let mut setup = Vec::new();
        if let JobKind::Agent(agent_job) = &terms.task {
            setup = engine.plugins.project_setup(&agent_job.runtime)?;
        }
        mirror.show(&snapshots, &format!("{:?}", (prefix, &setup)), |path| {
            path.parent()
                .is_some_and(|above| above == "" || above == prefix)
                || setup.iter().any(|place| path.starts_with(place))
        })?;
        let workspace = mirror.top.join(prefix);
        drop(mirror);

        link.receive_files(&UntrustedDir::open(scratch.path())?, u64::MAX)?;
        terms.order.find_files_in(scratch.path());
        Ok(Self {
            link: link.clone(),
            max_usd: match terms.task {
                JobKind::Agent(_) => link.receive()?,
                JobKind::Check(_) => None,
            },
            toolchain: engine.toolchain(&workspace)?,
            manifest,
            terms,
            snapshots,
            scratch,
            engine,
        })
    }

    fn quarantine(&self) -> PathBuf {
        self.scratch.path().join(PLANTED)
    }

    /// Replaces the quarantine's path in a message about planted code with the path that it will have on the user's machine.
    pub fn reword(&self, message: &mut String) {
        let [here, there] =
            [&self.quarantine(), &self.terms.quarantine].map(|it| it.display().to_string());
        *message = message.replace(&here, &there);
    }

    /// Sends an event. Errors are ignored, because `listen` stops the job when the link breaks.
    pub fn tell(&self, news: JobEvent<()>) {
        let _ = self.link.send(&news);
    }

    fn judge<'a>(&'a self, stop: &'a Stop, on_step: &'a dyn Fn(Step)) -> Judge<'a> {
        let terms = &self.terms;
        let top = self.snapshots.checkout.top();
        let workspace: PathBuf = top.join(&terms.rules.prefix).components().collect();
        Judge {
            engine: &self.engine,
            confinement: Confinement {
                hidden: terms.hidden.iter().map(|path| top.join(path)).collect(),
                rules: terms.rules.clone(),
                options: terms.options.clone(),
                quarantine: self.quarantine(),
                ..Confinement::new(&workspace, Default::default(), self.toolchain.clone())
            },
            access: CheckAccess {
                scope: None,
                inherits_variables: terms.inherits_variables,
                toolchain: self.toolchain.clone(),
            },
            order: Some(&terms.order),
            timeout: terms.install_timeout,
            tail_bytes: terms.tail_bytes,
            stop,
            on_step,
            // The remaining fields are unused: this side only runs commands, and the user's machine judges them.
            environment: Default::default(),
            shared: Default::default(),
            executor: None,
            queue: None,
            ignored: Vec::new(),
            assignment: Default::default(),
            disposition: None,
            reviewer_findings: Vec::new(),
            seeks_tampering: false,
            confirms_failures: false,
            task_files: Vec::new(),
            known: Vec::new(),
        }
    }
}

/// Removes what killed jobs have left, since no one runs `alp gc` on a node.
fn sweep(home: &StateHome) {
    let now = SystemTime::now();
    let has_name = |path: &Path, start: &str| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    for (start, age) in [
        ("scratch-", Duration::from_mins(1)),
        ("setup-", Duration::from_hours(3 * 24)),
    ] {
        for path in Scratch::abandoned(home, now - age) {
            if has_name(&path, start) && path.is_dir() {
                let _ = remove_tree(&path);
            }
        }
    }
}

/// Triggers `stop` when the user's machine asks for that or disconnects. Returns a channel of its messages for the agent.
fn listen(link: Arc<Link>, stop: Stop) -> Result<Receiver<String>> {
    let (say, said) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        loop {
            match link.receive() {
                Ok(JobControl::Say(text)) => drop(say.send(text)),
                Ok(JobControl::Stop) => stop.trigger(),
                Err(_) => break,
            }
        }
        // Hang up first. The user's machine may only be suspended, and must not take a stopped job's output for a result.
        link.hang_up();
        stop.trigger();
    })?;
    Ok(said)
}

/// Runs one job. Call it after receiving [`super::Job::Work`].
pub fn serve(env: &Environment, link: &Arc<Link>) -> Result<()> {
    // No work has run yet, so the fault is this machine's.
    let job = ReceivedJob::receive(env, link).map_err(|error| match Error::of(error.as_ref()) {
        error if error.code == Code::SandboxUnavailable => error,
        error => Error {
            code: Code::PoolFailed,
            ..error
        },
    })?;
    let stop = Stop::new()?;
    let said = listen(link.clone(), stop.clone())?;
    let on_step = |step: Step| match step {
        Step::Installing(command) => job.tell(JobEvent::Installing(command.to_owned())),
        Step::Warning(text) => job.tell(JobEvent::Warning(text)),
        _ => {}
    };
    let judge = job.judge(&stop, &on_step);
    match &job.terms.task {
        JobKind::Check(action) => check::serve(&job, &judge, action)?,
        JobKind::Agent(agent_job) => agent::serve(&job, &judge, agent_job, said)?,
    }
    let scratch = UntrustedDir::open(job.scratch.path())?;
    link.send_tree(&scratch, PLANTED.as_ref(), PLANTED.as_ref())?;
    link.end_files()
}
