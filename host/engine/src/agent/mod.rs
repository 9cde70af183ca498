//! Running one agent in its sandbox, from launch to the end of its last process.

mod events;
mod launch;
mod lines;
mod reader;
mod session_files;

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use alp_model::evidence::Completeness;
use alp_model::run::WorkerError;
use alp_model::text::excerpt;
use alp_model::usage::Usage;
use alp_plugins::contract::{McpServer, Tool};
use alp_sandbox::{Listener, SandboxPlan, Stop, Stream};
use alp_workspace::Violation;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::reader::Reader;
use crate::{Confinement, Engine, Fence, Runtime};

pub struct AgentSpec {
    pub runtime: Runtime,
    pub confinement: Confinement,
    /// In the state home. It gets `transcript.txt`.
    pub directory: PathBuf,
    /// Where stdout and stderr go, as they came.
    pub log: PathBuf,
    pub prompt: String,
    pub instructions: String,
    pub command: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub tools: Vec<Tool>,
    pub mcp_servers: Vec<McpServer>,
    pub timeout: Option<Duration>,
    /// The execution's own socket, which the agent finds at [`crate::SANDBOX_SOCKET`].
    pub socket: Option<PathBuf>,
    /// A pty's slave side, for an interactive run.
    pub terminal: Option<OwnedFd>,
    /// Besides the user's own.
    pub variables: Vec<(String, String)>,
}

impl AgentSpec {
    /// The readable account of a run, in its directory. It grows while the run lasts.
    pub const TRANSCRIPT: &str = "transcript.txt";

    /// A headless run with no time limit, and every tool that its scope has a use for.
    pub fn new(
        runtime: Runtime,
        confinement: Confinement,
        directory: PathBuf,
        prompt: String,
    ) -> Self {
        let mut tools = vec![Tool::Read, Tool::Shell, Tool::Web];
        tools.extend(confinement.scope.is_writer().then_some(Tool::Edit));
        Self {
            runtime,
            confinement,
            log: directory.join("output.log"),
            directory,
            prompt,
            instructions: String::new(),
            command: None,
            model: None,
            effort: None,
            tools,
            mcp_servers: Vec::new(),
            timeout: None,
            socket: None,
            terminal: None,
            variables: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// As a shell reports it: 128 and up for a signal, 127 for a missing program.
    Exited(i32),
    TimedOut,
    /// By the [`Stop`].
    Stopped,
}

impl Ending {
    /// 124 for a time-out, as `timeout` has it, and SIGTERM's 143 for a stop.
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Exited(code) => code,
            Self::TimedOut => 124,
            Self::Stopped => 143,
        }
    }
}

impl From<alp_sandbox::Ending> for Ending {
    fn from(ending: alp_sandbox::Ending) -> Self {
        match ending {
            alp_sandbox::Ending::Exited(code) => Self::Exited(code),
            alp_sandbox::Ending::TimedOut => Self::TimedOut,
            alp_sandbox::Ending::Stopped | alp_sandbox::Ending::Dismissed => Self::Stopped,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolUse {
    pub name: String,
    pub summary: String,
    pub is_error: bool,
    /// The SHA-256, size and last 2 KB of what the tool returned. No digest if it never did.
    pub result_digest: Option<String>,
    pub result_bytes: u64,
    pub result_tail: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// The process exists.
    Started,
    Warning(&'a str),
    Text(&'a str),
    ToolCall {
        name: &'a str,
        summary: &'a str,
    },
    /// Totals so far, after every change in tokens or tool calls.
    Usage(Usage),
}

#[derive(Clone, Debug)]
pub struct AgentRun {
    pub ending: Ending,
    pub duration: Duration,
    pub error: Option<WorkerError>,
    /// The agent's own words. They prove nothing.
    pub answer: String,
    pub usage: Usage,
    /// The first thousand; `usage` counts all.
    pub tool_calls: Vec<ToolUse>,
    pub completeness: Completeness,
    pub fence: Fence,
    /// Any of these fails the run.
    pub violations: Vec<Violation>,
    /// The kernel held the write scope from start to end.
    pub isolated: bool,
}

impl Engine {
    /// Every mount that a run would get. It creates the granted memory, and launches nothing.
    pub fn launch_plan(&self, spec: &AgentSpec) -> Result<SandboxPlan> {
        let mut adapter = self.plugins.adapter(&spec.runtime.name)?;
        Ok(launch::prepare(self, spec, &mut adapter)?.setup.plan)
    }

    /// Returns when all the agent's processes are dead. They also die with the calling thread.
    /// A runtime that is not installed gives a run with the error `exit-127`.
    pub fn run_agent(
        &self,
        mut spec: AgentSpec,
        stop: &Stop,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<AgentRun> {
        let mut adapter = self.plugins.adapter(&spec.runtime.name)?;
        let prepared = launch::prepare(self, &spec, &mut adapter)?;
        for warning in &prepared.warnings {
            on_progress(Progress::Warning(warning));
        }
        let sandbox = self
            .tools
            .sandbox(prepared.setup.plan.clone(), spec.confinement.sandboxed)?;
        std::fs::create_dir_all(&spec.directory)?;
        let mut reader = Reader::new(&spec, adapter, &prepared, on_progress)?;
        let terminal = spec.terminal.take();
        let mut watch = prepared.setup.watch(&spec.confinement, &self.home)?;

        let started = Instant::now();
        let ending = match prepared.launch(&spec, &sandbox, terminal) {
            Some(launch) => launch.run(stop, &mut reader),
            None => {
                let (code, complaint) = spec.runtime.absence();
                reader.output(Stream::Stderr, complaint.as_bytes());
                Ok(alp_sandbox::Ending::Exited(code))
            }
        };

        let duration = started.elapsed();
        let (violations, scope) = (watch.clear(), &spec.confinement.scope);
        watch.forget(&self.home);
        let output = reader.finish(ending?)?;
        let could_not_start = match output.ending {
            Ending::Exited(code @ 125..=127) => Some(WorkerError {
                code: format!("exit-{code}"),
                message: excerpt(&output.stderr_tail, 400),
            }),
            _ => None,
        };
        Ok(AgentRun {
            ending: output.ending,
            duration,
            error: could_not_start.or(output.error),
            answer: output.answer,
            usage: output.usage,
            tool_calls: output.tool_calls,
            completeness: output.completeness,
            violations,
            isolated: spec.confinement.sandboxed
                && scope
                    .roots
                    .iter()
                    .chain(&scope.exclusions)
                    .all(|path| watch.fence.held(path)),
            fence: watch.fence,
        })
    }
}
