//! The one way to ask about executions, from inside a session or from a plain terminal.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;

use alp_engine::{SANDBOX_DIRECTORY, SANDBOX_SOCKET, Stop, react_during};
use alp_model::ids::ExecutionId;
use alp_settings::Environment;
use alp_store::Changes;
use anyhow::Result;
use rustix::event::PollFlags;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::protocol::OnEvent;
use crate::views::{ListedDelegation, ResultView, TreeView};
use crate::{Delegation, Event, Peer, Request, Service, wire};

pub fn inside_session() -> bool {
    Path::new(SANDBOX_SOCKET).exists()
}

/// Each call blocks, and any number of threads may call at once.
#[derive(Clone)]
pub struct Client {
    /// None inside a session.
    local: Option<Service>,
}

impl Client {
    pub fn connect(env: &Environment) -> Result<Self> {
        if inside_session() {
            return Ok(Self { local: None });
        }
        match Service::open(env) {
            // A check or a gate's worker has neither a socket nor the state home.
            Err(_) if Path::new(SANDBOX_DIRECTORY).exists() => {
                Err(Service::parent_required().into())
            }
            service => Ok(Self {
                local: Some(service?),
            }),
        }
    }

    pub fn call<T: DeserializeOwned>(&self, request: Request, on_event: OnEvent) -> Result<T> {
        let answer = match &self.local {
            Some(service) => service.answer(request, &Peer::new(on_event, None))?,
            None => {
                let stream = UnixStream::connect(SANDBOX_SOCKET).map_err(wire::supervisor_gone)?;
                wire::exchange(&stream, &request, on_event)?
            }
        };
        Ok(serde_json::from_value(answer)?)
    }

    pub fn delegate(&self, delegation: Delegation, on_event: OnEvent) -> Result<ResultView> {
        self.call(Request::Delegate(Box::new(delegation)), on_event)
    }

    /// A watch on changes to the database. None inside a session, whose sandbox shows no database.
    pub fn changes(&self) -> Result<Option<Changes>> {
        self.local
            .as_ref()
            .map(|service| service.store.changes())
            .transpose()
    }

    /// Makes `changes` also report new output of this execution.
    pub fn follow(&self, changes: &Changes, id: &ExecutionId) {
        self.local
            .iter()
            .for_each(|service| changes.include(&service.home.execution(id)));
    }

    /// Oldest first; with a limit, only the newest so many.
    pub fn list(&self, limit: Option<u32>) -> Result<Vec<ListedDelegation>> {
        self.call(Request::List { limit }, &mut drop)
    }

    pub fn status(&self, id: ExecutionId) -> Result<ResultView> {
        self.call(Request::Status(id), &mut drop)
    }

    pub fn wait(
        &self,
        id: ExecutionId,
        timeout_ms: Option<u64>,
        on_event: OnEvent,
    ) -> Result<ResultView> {
        self.call(Request::Wait { id, timeout_ms }, on_event)
    }

    /// With no id: the caller's own session, or on a plain terminal the newest one.
    pub fn tree(&self, id: Option<ExecutionId>) -> Result<TreeView> {
        self.call(Request::Tree(id), &mut drop)
    }

    /// Returns once the execution and its descendants have ended.
    pub fn cancel(&self, id: ExecutionId) -> Result<ResultView> {
        self.call(Request::Cancel(id), &mut drop)
    }

    pub fn say(&self, id: ExecutionId, text: String) -> Result<ResultView> {
        self.call(Request::Say { id, text }, &mut drop)
    }

    pub fn cleanup(&self, id: ExecutionId) -> Result<ResultView> {
        self.call(Request::Cleanup(id), &mut drop)
    }
}

/// Has the session's supervisor answer a call to the gate. `stop` cancels it.
pub fn ask_gate(call: Value, stop: &Stop, on_event: &dyn Fn(Value)) -> Result<Value> {
    let stream = UnixStream::connect(SANDBOX_SOCKET).map_err(wire::supervisor_gone)?;
    let mut on_event = |event| {
        if let Event::Gate(event) = event {
            on_event(event);
        }
    };
    let cancel = || drop(stream.shutdown(Shutdown::Write));
    react_during(stop, PollFlags::IN, cancel, || {
        wire::exchange(&stream, &Request::Gate(call), &mut on_event)
    })
}
