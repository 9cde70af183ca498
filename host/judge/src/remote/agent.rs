//! Runs a worker's attempt or a review as a job on a pool.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use alp_engine::{AgentRun, AgentSpec, Inbox, Progress, RemoteRunner, SERVICE_LOG, Stop};
use alp_fs::{UntrustedDir, own};
use alp_model::agent_details::Message;
use alp_model::cost::Dollars;
use alp_model::ids::TreeId;
use alp_model::text::paths;
use alp_model::usage::Usage;
use alp_pool::{Link, Pool};
use alp_workspace::{GitState, Snapshots};
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::far::ReceivedJob;
use super::job::{JobSpec, RemoteJob, misfit};
use super::workspace::{RemoteWorkspace, SentWorkspace, Work};
use super::{JobControl, JobEvent, JobKind};
use crate::Judge;
use crate::supplies::Purpose;

/// Directory names among a job's files: for the agent's own directory, and for that of the agent whose conversation it continues.
const OWN: &str = "agent";
const EARLIER: &str = "earlier";
/// How long to wait for a stopped agent's work to come back.
const GRACE: Duration = Duration::from_secs(60);
const LOG_INTERVAL: Duration = Duration::from_millis(200);
/// The limit for both logs together. The remote machine caps each log at about half of this.
const MOST_LOG_BYTES: usize = 32 << 20;

#[derive(Serialize, Deserialize)]
pub struct AgentJob {
    pub runtime: String,
    prompt: String,
    command: Option<String>,
    model: Option<String>,
    timeout: Option<Duration>,
    variables: Vec<(String, String)>,
    shows_command: bool,
    #[serde(with = "paths")]
    ignored: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct FinishedAgent {
    run: AgentRun,
    work: Work,
}

/// Follows a remote agent, and holds the state that must survive when a lost job is retried.
struct AgentWatcher<'a> {
    spec: &'a AgentSpec,
    inbox: Inbox,
    said: Vec<String>,
    /// The output and the transcript, once the agent has started.
    logs: Option<[File; 2]>,
    /// The usage and cost of earlier tries that were lost. `so_far` has those of the current try.
    lost: (Usage, Option<Dollars>),
    so_far: (Usage, Option<Dollars>),
}

fn conversation_in(directory: &UntrustedDir) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = directory.entries("").unwrap_or_default().into_iter();
    let paths = entries.map(|entry| PathBuf::from(entry.path));
    paths.filter(|path| path.file_stem().is_some_and(|stem| stem == "conversation"))
}

impl<'a> Judge<'a> {
    /// Returns a function that runs an agent on the pool, or None if there is no pool. The agent's working copy was made from
    /// `base`. If `workers` is given, the copy is a view of the work done in that directory.
    pub fn remote_runner(
        &self,
        snapshots: &Snapshots,
        base: &TreeId,
        workers: Option<&Path>,
    ) -> Option<RemoteRunner<'a>> {
        let pool = self.engine.pool.as_deref()?;
        let judge = self.clone();
        let snapshots = snapshots.clone();
        let base = base.clone();
        let workers = workers.map(Path::to_owned);
        Some(Box::new(move |spec, on_progress| {
            let purpose = workers.as_deref().map_or(Purpose::Workspace, Purpose::Work);
            judge.run_agent(pool, (&snapshots, &base, purpose), &spec, on_progress)
        }))
    }

    fn run_agent(
        &self,
        pool: &Pool,
        (snapshots, base, purpose): (&Snapshots, &TreeId, Purpose),
        spec: &AgentSpec,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<AgentRun> {
        let mounted_copy = spec.confinement.mounted_copy.as_ref();
        let directory = &mounted_copy
            .context("only an isolated run can use a pool")?
            .directory;
        let job = RemoteJob::new(self, snapshots)?;
        let sent = SentWorkspace::of(&job.snapshots, directory, base)?;
        let packed = job.pack(JobSpec {
            task: JobKind::Agent(AgentJob {
                runtime: spec.runtime.name.clone(),
                prompt: spec.prompt.clone(),
                command: spec.command.clone(),
                model: spec.model.clone(),
                timeout: spec.timeout,
                variables: spec.variables.clone(),
                shows_command: spec.shows_command,
                ignored: sent.ignored().to_vec(),
            }),
            confinement: &spec.confinement,
            runtime: Some(&spec.runtime),
            tree: &sent.tree,
            state: GitState::AsIn(&sent.checkout.repository),
            order: self.order(snapshots, base, purpose)?,
        })?;
        own::create_dir_all(&spec.directory)?;
        let mut watcher = AgentWatcher {
            spec,
            inbox: Inbox::open(&spec.directory)?,
            said: Vec::new(),
            logs: None,
            lost: (Usage::default(), Some(Dollars::ZERO)),
            so_far: Default::default(),
        };
        let (FinishedAgent { mut run, work }, returned) = job.go(pool, &packed, &mut |link| {
            sent.send_files(link)?;
            watcher.follow(&job, link, self.stop, on_progress)
        })?;
        sent.take_in(&job.snapshots, &work, &returned)?;
        if let Ok(files) = UntrustedDir::open(&returned)?.open_dir(OWN) {
            let own = UntrustedDir::open(&spec.directory)?;
            conversation_in(&files).try_for_each(|path| files.copy_tree(&path, &own, &path))?;
            if let Ok(log) = files.read(SERVICE_LOG, MOST_LOG_BYTES as u64) {
                own::write(spec.log.with_file_name(SERVICE_LOG), log)?;
            }
        }
        for violation in &mut run.violations {
            violation.path = directory.join(&violation.path);
        }
        watcher.complete(&mut run);
        Ok(run)
    }
}

impl AgentWatcher<'_> {
    fn follow(
        &mut self,
        job: &RemoteJob,
        link: &Link,
        stop: &Stop,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<FinishedAgent> {
        let spec = self.spec;
        for earlier in spec.continues.iter().flat_map(UntrustedDir::open) {
            for path in conversation_in(&earlier) {
                link.send_tree(&earlier, &path, &Path::new(EARLIER).join(&path))?;
            }
        }
        link.end_files()?;
        let (usage, cost) = std::mem::take(&mut self.so_far);
        if usage != Usage::default() || cost.is_some() {
            let total = self.lost.1.zip(cost).map(|(lost, more)| lost.plus(more));
            self.lost = (self.lost.0.plus(usage), total);
        }
        let spent = self.lost.1.unwrap_or_default();
        link.send(&spec.max_usd.map(|limit| limit.less(spent)))?;
        for log in self.logs.iter_mut().flatten() {
            log.write_all(b"\n[alp: the job was lost, and starts again]\n")?;
        }

        let mut has_started = false;
        let mut is_stopping = false;
        let mut told = 0;
        let mut room = MOST_LOG_BYTES;
        loop {
            if has_started && !is_stopping {
                self.said.extend(self.inbox.take());
                for text in &self.said[std::mem::replace(&mut told, self.said.len())..] {
                    link.send(&JobControl::Say(text.clone()))?;
                }
                is_stopping = stop.is_triggered();
                is_stopping
                    .then(|| link.send(&JobControl::Stop))
                    .transpose()?;
            }
            let Some((news, data)) = job.hear::<FinishedAgent>(link)? else {
                continue;
            };
            match news {
                JobEvent::AgentStarted => {
                    has_started = true;
                    link.allow_after_stop(GRACE);
                    self.logs()?;
                    on_progress(Progress::Started);
                }
                JobEvent::Text(text) => on_progress(Progress::Text(&text)),
                JobEvent::ToolCall(name, summary) => on_progress(Progress::ToolCall {
                    name: &name,
                    summary: &summary,
                }),
                JobEvent::Usage(usage) => {
                    self.so_far.0 = usage;
                    on_progress(Progress::Usage(self.lost.0.plus(usage)));
                }
                JobEvent::Cost(cost) => {
                    self.so_far.1 = Some(cost);
                    on_progress(Progress::Cost(spent.plus(cost)));
                }
                JobEvent::Output | JobEvent::Transcript => {
                    room = room
                        .checked_sub(data.len())
                        .ok_or_else(|| misfit("has too long a log"))?;
                    self.logs()?[usize::from(matches!(news, JobEvent::Transcript))]
                        .write_all(&data)?;
                }
                JobEvent::Done(done) => return self.logs().map(|_| done),
                _ => bail!(misfit("is not an agent's")),
            }
        }
    }

    fn logs(&mut self) -> Result<&mut [File; 2]> {
        let logs = match self.logs.take() {
            Some(logs) => logs,
            None => [
                own::create(&self.spec.log)?,
                own::create(self.spec.directory.join(AgentSpec::TRANSCRIPT))?,
            ],
        };
        Ok(self.logs.insert(logs))
    }

    /// Adds what the remote machine does not know: the cost of lost tries, and messages that never reached the agent.
    fn complete(self, run: &mut AgentRun) {
        let agent_details = &mut run.agent_details;
        if self.lost != (Usage::default(), Some(Dollars::ZERO)) {
            run.usage = self.lost.0.plus(run.usage);
            let costs = self.lost.1.zip(agent_details.cost_usd);
            agent_details.cost_usd = costs.map(|(lost, now)| lost.plus(now));
        }
        // The sender was told that these messages arrived, so record them for the next attempt to get.
        for text in self.said.iter().skip(agent_details.messages.len()) {
            agent_details.messages.push(Message {
                at: jiff::Timestamp::now().into(),
                text: alp_model::redact(text).into_owned(),
            });
        }
    }
}

/// Sends the agent's logs as they grow, and passes the messages from `said` to the agent, until `over` is triggered.
fn attend(
    link: &Link,
    directory: &Path,
    log: &Path,
    said: &Receiver<String>,
    over: &Stop,
) -> Result<()> {
    let transcript = directory.join(AgentSpec::TRANSCRIPT);
    let mut logs = [
        (log, None, JobEvent::<()>::Output),
        (&transcript, None, JobEvent::Transcript),
    ];
    let mut waiting = VecDeque::new();
    loop {
        let is_over = over.is_triggered_within(LOG_INTERVAL);
        for (path, file, news) in &mut logs {
            *file = file.take().or_else(|| own::open(*path).ok());
            let mut more = Vec::new();
            file.iter_mut()
                .try_for_each(|file: &mut File| file.read_to_end(&mut more).map(drop))?;
            if !more.is_empty() {
                link.send_with(news, &more)?;
            }
        }
        if is_over {
            return Ok(());
        }
        waiting.extend(said.try_iter());
        while waiting
            .front()
            .is_some_and(|text: &String| alp_engine::say(directory, text).is_ok())
        {
            waiting.pop_front();
        }
    }
}

pub(super) fn serve(
    job: &ReceivedJob,
    judge: &Judge,
    agent_job: &AgentJob,
    said: Receiver<String>,
) -> Result<()> {
    let engine = judge.engine;
    let user = &job.snapshots.checkout;
    let scratch = job.scratch.path();
    let workspace = RemoteWorkspace::create(job, judge)?;
    let checkout = &workspace.view.checkout;
    let mut prompt = agent_job.prompt.clone();
    // The checkout has another path on this machine. Rewrite the prompt too, since a reviewer's prompt names its answer file.
    let variables = agent_job.variables.iter().map(|(name, value)| {
        let inside = Path::new(value).strip_prefix(&job.manifest.top);
        let moved = inside.map_or(value.clone(), |it| {
            user.top().join(it).display().to_string()
        });
        prompt = prompt.replace(value, &moved);
        (name.clone(), moved)
    });
    let variables = variables.collect();
    let confinement =
        workspace
            .view_dependencies
            .mounted_copy(&judge.confinement, user, checkout, None);
    let runtime = engine.runtime(&agent_job.runtime)?;
    let directory = scratch.join(OWN);
    let spec = AgentSpec {
        command: agent_job.command.clone(),
        model: agent_job.model.clone(),
        timeout: agent_job.timeout,
        variables,
        continues: Some(scratch.join(EARLIER)).filter(|path| path.exists()),
        max_usd: job.max_usd,
        shows_command: agent_job.shows_command,
        ..AgentSpec::new(runtime, confinement, directory.clone(), prompt)
    };
    let log = spec.log.clone();
    let over = Stop::new()?;
    let mut run = std::thread::scope(|scope| {
        let link = &*job.link;
        let directory = &directory;
        let log = &log;
        let ended = &over;
        let attendant = scope.spawn(move || attend(link, directory, log, &said, ended));
        let run = engine.run_agent(spec, judge.stop, &mut |progress| {
            job.tell(match progress {
                Progress::Started => JobEvent::AgentStarted,
                Progress::Warning(text) => JobEvent::Warning(text.to_owned()),
                Progress::Text(text) => JobEvent::Text(text.to_owned()),
                Progress::ToolCall { name, summary } => {
                    JobEvent::ToolCall(name.to_owned(), summary.to_owned())
                }
                Progress::Usage(usage) => JobEvent::Usage(usage),
                Progress::Cost(cost) => JobEvent::Cost(cost),
            });
        });
        over.trigger();
        let attended = attendant
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        attended.and(run)
    })?;
    run.mounts_at_start = Default::default();
    for violation in &mut run.violations {
        job.reword(&mut violation.message);
        if let Ok(inside) = violation.path.strip_prefix(checkout.top()) {
            violation.path = inside.to_owned();
        }
    }
    let work = workspace.work(job, judge, &agent_job.ignored)?;
    let done = FinishedAgent { run, work };
    job.link.send(&JobEvent::Done(&done))?;
    workspace.send_files(job, &done.work)?;
    let own = UntrustedDir::open(&directory)?;
    let mut kept = conversation_in(&own).chain([SERVICE_LOG.into()]);
    kept.try_for_each(|path| job.link.send_tree(&own, &path, &Path::new(OWN).join(&path)))
}
