//! Running one agent in its sandbox, from launch to the end of its last process.

mod adapter_host;
mod conversation;
mod events;
mod inbox;
mod keys;
mod login;
mod talk;
mod turn;

pub use turn::LaunchPreview;
mod launch;
mod lines;
mod reader;
mod session_files;

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use alp_model::agent_details::AgentDetails;
use alp_model::cost::Dollars;
use alp_model::evidence::Completeness;
use alp_model::run::WorkerError;
use alp_model::usage::Usage;
use alp_plugins::contract::{McpServer, Tool};
use alp_workspace::Violation;
use serde::{Deserialize, Serialize};

pub(crate) use self::adapter_host::SeenRules;
pub use self::inbox::{Inbox, say};
use crate::{Confinement, MountsAtStart, Runtime};

pub struct AgentSpec {
    pub runtime: Runtime,
    pub confinement: Confinement,
    /// The execution's directory in the state home. `transcript.txt` is written there.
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
    /// Variables to set in addition to the user's.
    pub variables: Vec<(String, String)>,
    /// The directory of an earlier execution. The agent continues that conversation if it can.
    pub continues: Option<PathBuf>,
    pub max_usd: Option<Dollars>,
    /// No agent can have chosen `command`, so the sandbox shows the script that it names.
    pub shows_command: bool,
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
            continues: None,
            max_usd: None,
            shows_command: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
            alp_sandbox::Ending::OverLimit(_) => Self::Exited(137),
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
    /// The total so far, of a run that has a limit on it.
    Cost(Dollars),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentRun {
    pub ending: Ending,
    pub duration: Duration,
    pub error: Option<WorkerError>,
    /// The agent's own words. They prove nothing.
    pub answer: String,
    pub usage: Usage,
    /// The first thousand calls. `usage` counts all of them.
    pub tool_calls: Vec<ToolUse>,
    pub completeness: Completeness,
    pub mounts_at_start: MountsAtStart,
    /// Any of these fails the run.
    pub violations: Vec<Violation>,
    /// The kernel held the write scope from start to end.
    pub isolated: bool,
    /// The CLI exited by itself without printing anything.
    pub is_silent: bool,
    pub denials: Vec<alp_model::denial::Denial>,
    pub agent_details: AgentDetails,
}
