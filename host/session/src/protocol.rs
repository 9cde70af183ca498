//! What a client may ask, and what it hears while it waits. No request says who is asking.

use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use alp_model::evidence::Budget;
use alp_model::ids::{ExecutionId, RequestId, ThreadId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Delegate(Box<Delegation>),
    /// With a limit, only the newest so many.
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
    Cleanup(ExecutionId),
    Evidence(crate::evidence::Request),
    GateRun(alp_gate::Request),
    GateCheck(alp_gate::Request),
}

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
    /// A session has its root.
    Opened {
        id: ExecutionId,
        thread: ThreadId,
    },
    /// The root of a session has its process.
    Started,
    /// A foreground delegation has its slot.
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
    Gate(alp_gate::Event),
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

    /// Polls as hung up once the peer is gone. None if the peer is this process.
    pub fn hangup(&self) -> Option<BorrowedFd<'a>> {
        self.hangup
    }
}
