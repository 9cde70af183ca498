//! An agent's run: one launch of its CLI, and further launches to deliver messages that it could not accept while running.

use std::time::Instant;

use alp_fs::own;
use alp_model::agent_details::{AgentDetails, closing_question, closing_words};
use alp_model::cost::{CostBasis, Dollars};
use alp_model::limits::Limit;
use alp_model::run::{WorkerError, WorkerErrorCode};
use alp_model::text::excerpt;
use alp_model::usage::Usage;
use alp_sandbox::{Listener, SandboxPlan, Stop, Stream, Streams};
use alp_workspace::Rescue;
use anyhow::{Context, Result};

use super::conversation::Conversation;
use super::inbox::Inbox;
use super::launch::prepare;
use super::reader::{AgentOutputReader, Logs};
use super::talk::AdapterReports;
use super::{AgentRun, AgentSpec, Ending, Progress};
use crate::{Confinement, Engine};

/// The directory in the state home for copies of files that git could not restore.
const RESCUED: &str = "rescued";

/// What a launch would give the agent, as [`Engine::rehearse`] reports it.
pub struct LaunchPreview {
    pub plan: SandboxPlan,
    pub warnings: Vec<String>,
    pub holds_login: bool,
    /// The hosts that a closed network allows. `signed_hosts` are those for which the proxy holds a credential.
    pub hosts: Vec<String>,
    pub signed_hosts: Vec<String>,
}

impl AgentRun {
    fn after(self, earlier: Self) -> Self {
        let mut agent_details = self.agent_details;
        let before = earlier.agent_details;
        agent_details.cost_usd = agent_details
            .cost_usd
            .zip(before.cost_usd)
            .map(|(now, then)| now.plus(then));
        agent_details.cut_short = agent_details.cut_short.or(before.cut_short);
        agent_details.hosts.add(&before.hosts);
        for (model, usage) in before.models {
            let known = agent_details.models.entry(model).or_default();
            *known = known.plus(usage);
        }
        Self {
            duration: earlier.duration + self.duration,
            usage: earlier.usage.plus(self.usage),
            tool_calls: [earlier.tool_calls, self.tool_calls].concat(),
            violations: [earlier.violations, self.violations].concat(),
            isolated: earlier.isolated && self.isolated,
            is_silent: earlier.is_silent && self.is_silent,
            agent_details,
            ..self
        }
    }
}

impl Engine {
    /// Prepares a launch without starting the CLI. As a side effect, it creates the granted memory directories.
    pub fn rehearse(&self, spec: &AgentSpec) -> Result<LaunchPreview> {
        let prepared = prepare(
            self,
            spec,
            &mut self.plugins.adapter(&spec.runtime.name)?,
            &mut AdapterReports::default(),
        )?;
        let rules = prepared.setup.proxy.as_ref().map(alp_proxy::Proxy::rules);
        let signed_hosts = Vec::from_iter(
            rules
                .iter()
                .flat_map(|rules| &rules.brokers)
                .map(|broker| broker.host.to_string()),
        );
        let named = rules.iter().flat_map(|rules| rules.patterns());
        let hosts = Vec::from_iter(std::collections::BTreeSet::from_iter(
            named.map(ToString::to_string),
        ));
        Ok(LaunchPreview {
            plan: prepared.setup.plan.clone(),
            warnings: prepared.warnings.clone(),
            holds_login: prepared.holds_login,
            hosts,
            signed_hosts,
        })
    }

    /// Returns when all the agent's processes are dead. They also die with the calling thread.
    /// A runtime that is not installed gives a run with the error `exit-127`.
    pub fn run_agent(
        &self,
        spec: AgentSpec,
        stop: &Stop,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<AgentRun> {
        let rescue = self
            .prepare_rescue(&spec)
            .context("cannot keep a copy of what git could not restore")?;
        let run = self.run_turns(spec, stop, on_progress);
        let rescued = rescue.map(Rescue::finish).transpose().unwrap_or_else(|error| {
            on_progress(Progress::Warning(&format!("cannot tell what the worker destroyed, so all copies stay in the state home's {RESCUED}: {error:#}")));
            None
        });
        run.map(|mut run| {
            run.agent_details.rescued = rescued.flatten();
            run
        })
    }

    /// Copies the files that git could not restore. None unless a sandboxed agent writes in the user's own directory.
    fn prepare_rescue(&self, spec: &AgentSpec) -> Result<Option<Rescue>> {
        let Confinement {
            workspace,
            scope,
            sandboxed,
            mounted_copy,
            ..
        } = &spec.confinement;
        if mounted_copy.is_some() || !scope.is_writer() || !sandboxed {
            return Ok(None);
        }
        let directory = self
            .home
            .root()
            .join(RESCUED)
            .join(spec.directory.file_name().unwrap_or_default());
        Rescue::prepare(
            workspace,
            self.checkout(workspace, true)?,
            scope,
            &directory,
        )
        .map(Some)
    }

    fn run_turns(
        &self,
        mut spec: AgentSpec,
        stop: &Stop,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<AgentRun> {
        own::create_dir_all(&spec.directory)?;
        let inbox = spec
            .terminal
            .is_none()
            .then(|| Inbox::open(&spec.directory))
            .transpose()?;
        let mut logs = None;
        let mut whole = None::<AgentRun>;
        let mut task = spec.prompt.clone();
        let timeout = spec.timeout;
        let max_usd = spec.max_usd;
        loop {
            let earlier = whole.as_ref().map(|run| run.usage).unwrap_or_default();
            let spent = whole
                .as_ref()
                .map_or(Dollars::ZERO, |run| run.agent_details.cost().known);
            let (run, is_unresumable) = self.run_turn(
                &mut spec,
                stop,
                inbox.as_ref(),
                &mut logs,
                &mut |progress| match progress {
                    Progress::Usage(usage) => on_progress(Progress::Usage(earlier.plus(usage))),
                    Progress::Cost(cost) => on_progress(Progress::Cost(spent.plus(cost))),
                    Progress::Warning(text) if !self.is_news(text) => {}
                    progress => on_progress(progress),
                },
            )?;
            if is_unresumable && run.violations.is_empty() {
                on_progress(Progress::Warning(
                    "the earlier conversation could not be continued, so this one starts afresh",
                ));
                spec.continues = None;
                spec.prompt = task.clone();
                continue;
            }
            let mut run = whole.take().into_iter().fold(run, AgentRun::after);
            let Some(open) = &mut logs else {
                return Ok(run);
            };
            let is_well = run.ending == Ending::Exited(0)
                && run.error.is_none()
                && run.violations.is_empty()
                && run.agent_details.stopped_by.is_none();
            inbox
                .iter()
                .filter(|_| is_well)
                .flat_map(Inbox::take)
                .for_each(|text| open.receive(text));
            if !is_well || open.undelivered.is_empty() {
                let refusal = run
                    .agent_details
                    .hosts
                    .refusal()
                    .filter(|text| self.is_news(text));
                refusal
                    .iter()
                    .for_each(|text| on_progress(Progress::Warning(text)));
                run.agent_details.messages = std::mem::take(&mut open.messages);
                return logs.map_or(Ok(()), Logs::finish).map(|()| run);
            }
            let said = std::mem::take(&mut open.undelivered).join("\n\n");
            task += &format!("\n\n{said}");
            spec.continues = Some(spec.directory.clone());
            spec.prompt = Conversation::kept_in(&spec.directory, &spec.runtime.name)
                .map_or(task.clone(), |_| said);
            spec.timeout = timeout.map(|limit| limit.saturating_sub(run.duration));
            spec.max_usd = max_usd.map(|limit| limit.less(run.agent_details.cost().known));
            whole = Some(run);
        }
    }

    /// Launches the CLI once. The bool is true if the CLI failed to continue the earlier conversation.
    fn run_turn(
        &self,
        spec: &mut AgentSpec,
        stop: &Stop,
        inbox: Option<&Inbox>,
        logs: &mut Option<Logs>,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<(AgentRun, bool)> {
        let mut adapter = self.plugins.adapter(&spec.runtime.name)?;
        let mut reported = AdapterReports::default();
        let prepared = prepare(self, spec, &mut adapter, &mut reported)?;
        prepared
            .warnings
            .iter()
            .for_each(|warning| on_progress(Progress::Warning(warning)));
        let terminal = spec.terminal.take();
        let spec = &*spec;
        let setup = &prepared.setup;
        let is_headless = terminal.is_none();
        let confinement = &spec.confinement;
        let sandbox = self
            .tools
            .sandbox(setup.plan.clone(), confinement.sandboxed)?;
        let streams = terminal
            .map(Streams::Terminal)
            .or(reported.open_stdin()?.map(Streams::Fed))
            .unwrap_or(Streams::Piped(prepared.stdin.clone().into()));
        let logs = match logs {
            Some(logs) => logs,
            None => logs.insert(Logs::create(spec, self.secrets())?),
        };
        let mut reader = AgentOutputReader::new(
            self,
            spec,
            (adapter, reported),
            &prepared,
            (logs, inbox),
            on_progress,
        )?;

        let mut watch = setup.watch(confinement, &self.home)?;
        let started = Instant::now();
        let run = || match prepared.launch(spec, &sandbox, streams) {
            Some(launch) => launch.run(stop, &mut setup.attend(&mut reader)),
            None => {
                let (code, complaint) = spec.runtime.absence();
                reader.output(Stream::Stderr, complaint.as_bytes());
                Ok(alp_sandbox::Ending::Exited(code))
            }
        };
        let (ending, warnings) = match &prepared.login {
            Some(login) => login.during(run),
            None => (run(), Vec::new()),
        };
        prepared.state_logins.remember_refreshes(&prepared.state);
        let duration = started.elapsed();
        let violations = watch.clear();
        let scope = &confinement.scope;
        watch.forget(&self.home);
        let ending = ending?;
        if let Some(log) = &setup.service_log {
            // Ignore a failure to write this log, so that the result of a paid run is not lost.
            let _ = own::write(spec.log.with_file_name(crate::SERVICE_LOG), log.text());
        }
        let output = reader.finish(ending);
        for warning in &warnings {
            on_progress(Progress::Warning(warning));
        }
        let could_not_start =
            WorkerErrorCode::of_exit(output.ending.exit_code()).map(|code| WorkerError {
                code,
                message: excerpt(&output.stderr_tail, 400),
            });
        let error = could_not_start.or(output.error);
        let reported = output.reported;
        let usage = output.usage;
        let has_spent = [usage.input_tokens, usage.output_tokens]
            .iter()
            .any(|count| *count > Some(0))
            || usage.tool_calls > Some(0);
        let is_refused = error
            .as_ref()
            .is_some_and(|error| error.code != WorkerErrorCode::Api);
        let is_unresumable = prepared.is_continued
            && is_headless
            && !has_spent
            && !is_refused
            && matches!(output.ending, Ending::Exited(code) if code != 0 || error.is_some() || output.cut_short.is_some());
        if let Some(id) = reported
            .conversation
            .clone()
            .filter(|_| !reported.kept.is_empty() && !is_unresumable)
        {
            let conversation = Conversation::new(
                &spec.runtime.name,
                id,
                reported
                    .conversation_cost
                    .or(reported.vendors_cost().filter(|_| !prepared.is_continued)),
                reported.kept.clone(),
            );
            if let Err(error) = conversation.keep(&prepared.state_directory, &spec.directory) {
                on_progress(Progress::Warning(&format!(
                    "the conversation could not be kept: {error:#}"
                )));
            }
        }
        let is_free = spec.runtime.description.runs_commands || (error.is_some() && !has_spent);
        let cost = is_free
            .then_some((Dollars::ZERO, CostBasis::Free))
            .or_else(|| reported.cost(usage, spec.model.as_deref(), &self.settings.prices));
        let closing_words = closing_words(&output.answer).filter(|_| is_headless);
        let agent_details = AgentDetails {
            cost_usd: cost.map(|(dollars, _)| dollars),
            cost_basis: cost.map(|(_, basis)| basis),
            question: closing_words.as_deref().and_then(closing_question),
            closing_words,
            cut_short: output.cut_short.map(str::to_owned),
            stopped_by: match ending {
                alp_sandbox::Ending::OverLimit(limit) => Some(limit),
                alp_sandbox::Ending::TimedOut => Some(Limit::Time),
                _ if output.fell_silent => Some(Limit::Silence),
                _ => output.is_over_budget.then_some(Limit::Money),
            },
            rate_limit_ends: reported.limit_ends.filter(|_| {
                error
                    .as_ref()
                    .is_some_and(|error| error.code == WorkerErrorCode::RateLimit)
            }),
            hosts: setup
                .proxy
                .as_ref()
                .map(alp_proxy::Proxy::take_hosts)
                .unwrap_or_default(),
            held_login: prepared.holds_login,
            conversation: reported.conversation,
            models: reported
                .models
                .into_iter()
                .filter(|(_, used)| *used != Usage::default())
                .collect(),
            messages: Vec::new(),
            rescued: None,
        };
        let run = AgentRun {
            ending: output.ending,
            duration,
            error,
            answer: output.answer,
            usage,
            tool_calls: output.tool_calls,
            completeness: output.completeness,
            violations,
            isolated: confinement.sandboxed
                && scope
                    .roots
                    .iter()
                    .chain(&scope.exclusions)
                    .all(|path| watch.mounts_at_start.held(path)),
            mounts_at_start: watch.mounts_at_start,
            is_silent: output.is_silent && matches!(output.ending, Ending::Exited(_)),
            denials: self.explain_denials(
                output.denials,
                &setup.plan,
                confinement,
                &confinement.workspace,
            ),
            agent_details,
        };
        Ok((run, is_unresumable))
    }
}
