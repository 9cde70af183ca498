//! What a client may ask, and what it hears while it waits. No request says who is asking.

use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use alp_engine::{Launcher, Stop, react_during};
use alp_model::decision::Choice;
use alp_model::evidence::Budget;
use alp_model::ids::{ExecutionId, RequestId, ThreadId};
use alp_settings::Environment;
use alp_store::Store;
use rustix::event::PollFlags;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Delegate(Box<Delegation>),
    /// Lists executions, oldest first. With a limit, only that many of the newest.
    List {
        limit: Option<u32>,
    },
    Status(ExecutionId),
    Wait {
        id: ExecutionId,
        timeout_ms: Option<u64>,
    },
    /// With no id: the caller's own session, or on a plain terminal the newest one.
    Tree(Option<ExecutionId>),
    Cancel(ExecutionId),
    Say {
        id: ExecutionId,
        text: String,
    },
    Cleanup(ExecutionId),
    Evidence(EvidenceRequest),
    /// For the supervisor's [`GateHandler`].
    Gate(Value),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum EvidenceRequest {
    /// Gives a [`alp_model::evidence::Report`].
    Show(ExecutionId),
    /// Gives an [`alp_model::evidence::DelegationDecision`].
    Decide {
        request: RequestId,
        decision: Choice,
        reasons: Vec<String>,
    },
    /// The patch comes as events.
    Diff(ExecutionId),
    /// The transcript comes as events.
    Logs {
        id: ExecutionId,
        follow: bool,
        last_bytes: Option<u64>,
    },
    /// Gives a list of `ThreadView`: every one, or those of the project at `directory`.
    Threads {
        all: bool,
        #[serde(with = "alp_model::text::path")]
        directory: PathBuf,
    },
    /// Gives a `ThreadView`; with no id, the newest of the project at `directory`.
    Thread {
        id: Option<ThreadId>,
        #[serde(with = "alp_model::text::path")]
        directory: PathBuf,
    },
}

/// Answers a call to the gate, starting agents through the `Launcher` and so with the caller's authority.
/// The session passes on the call, its events and its answer without reading them.
pub type GateHandler = fn(
    &Environment,
    &Store,
    Value,
    &(dyn Launcher + Sync),
    &Stop,
    &(dyn Fn(Value) + Sync),
) -> anyhow::Result<Value>;

/// The arguments of `alp delegate`, as the caller gave them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Delegation {
    pub role: String,
    pub task: String,
    /// Absolute.
    #[serde(with = "alp_model::text::path")]
    pub workspace: PathBuf,
    /// Absolute, or relative to the workspace.
    #[serde(with = "alp_model::text::paths")]
    pub write_scope: Vec<PathBuf>,
    #[serde(with = "alp_model::text::paths")]
    pub exclude_scope: Vec<PathBuf>,
    pub objective: Option<String>,
    pub verification: Option<String>,
    pub required_evidence: Vec<String>,
    pub budget: Budget,
    pub enforce_budget: bool,
    pub background: bool,
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// The session's root execution has been recorded.
    Opened {
        id: ExecutionId,
        thread: ThreadId,
    },
    /// The root execution's process has started.
    Started,
    /// A foreground delegation has been admitted, and is about to start.
    Admitted {
        id: ExecutionId,
        request: RequestId,
        role: String,
    },
    /// The awaited execution is still live.
    Heartbeat {
        id: ExecutionId,
        elapsed_ms: u64,
        tool_calls: Option<u64>,
    },
    Note(String),
    Warning(String),
    /// A part of a result that comes as a stream.
    Stdout(Vec<u8>),
    Gate(Value),
}

/// Where the events of one request go.
pub type OnEvent<'a> = &'a mut (dyn FnMut(Event) + Send);

/// Whoever made the request that is being answered.
pub struct Peer<'a> {
    on_event: Mutex<OnEvent<'a>>,
    hangup: Option<BorrowedFd<'a>>,
}

impl<'a> Peer<'a> {
    pub(crate) fn new(on_event: OnEvent<'a>, hangup: Option<BorrowedFd<'a>>) -> Self {
        Self {
            on_event: Mutex::new(on_event),
            hangup,
        }
    }

    pub fn send(&self, event: Event) {
        self.on_event.lock().unwrap_or_else(PoisonError::into_inner)(event);
    }

    /// `work` gets a stop that is triggered when the peer leaves, or closes its end.
    pub fn until_gone<T>(
        &self,
        work: impl FnOnce(&Stop) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let stop = Stop::new()?;
        match self.hangup {
            Some(peer) => react_during(peer, PollFlags::RDHUP, || stop.trigger(), || work(&stop)),
            None => work(&stop),
        }
    }

    /// Polls as hung up once the peer is gone. None if the peer is this process.
    pub fn hangup(&self) -> Option<BorrowedFd<'a>> {
        self.hangup
    }
}
