//! The process that owns a session. It launches every execution, from outside any sandbox, and
//! lives until the last one ends. Its agents die with it.

mod delegate;
mod gate;
mod monitor;
mod root;
mod run;
mod socket;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};

use alp_engine::Engine;
use alp_model::ids::ExecutionId;
use alp_workspace::Repository;
use anyhow::Result;
use serde_json::{Value, to_value};

use crate::{GateHandler, Peer, Request, Service};

pub use root::supervise;

struct Supervisor {
    service: Service,
    /// The root execution's workspace.
    workspace: PathBuf,
    /// The git directories of the root's repository when the session opened. An agent may have created any other.
    git_directories: Vec<PathBuf>,
    mode: String,
    gate: GateHandler,
    /// Runtimes that failed to log in.
    logged_out: Mutex<Vec<String>>,
    /// Each rate-limited `runtime/model`, with the time at which its limit ends.
    rate_limited: Mutex<Vec<(String, alp_model::Time)>>,
    /// Nothing is sent on this. `supervise` waits for it to be dropped, which happens when the last thread drops the supervisor.
    _working: mpsc::Sender<()>,
}

/// Who is behind a socket.
#[derive(Clone)]
struct Identity {
    id: ExecutionId,
    may_call: Vec<String>,
    sees_workspace: bool,
}

impl Supervisor {
    fn answer(self: &Arc<Self>, caller: &Identity, request: Request, peer: &Peer) -> Result<Value> {
        match request {
            Request::Delegate(delegation) => {
                Ok(to_value(self.delegate(caller, &delegation, peer)?)?)
            }
            Request::Gate(call) => self.gate(caller, call, peer),
            request => self.service_for(caller).answer(request, peer),
        }
    }

    fn service_for(self: &Arc<Self>, caller: &Identity) -> Service {
        let launcher = gate::Delegating {
            supervisor: self.clone(),
            caller: caller.clone(),
        };
        Service {
            caller: Some(caller.id.clone()),
            launcher: Some(Arc::new(launcher)),
            ..self.service.clone()
        }
    }

    /// Whether `repository` existed when the session opened, so that its remotes, credential helper and signer are the user's.
    fn is_users(&self, repository: &Repository) -> bool {
        [&repository.git_dir, &repository.common_dir]
            .iter()
            .all(|directory| self.git_directories.contains(directory))
    }

    /// The engine whose settings and routers rule the session.
    fn engine(&self) -> Result<Arc<Engine>> {
        self.service.engine(&self.workspace)
    }
}
