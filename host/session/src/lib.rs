//! Sessions: the supervisor that owns a tree of executions, and the client that talks to it.
//!
//! A [`Client`] inside a sandbox sends each [`Request`] to its execution's socket. On a plain
//! terminal it answers the request itself, from the database. Either way one [`Service`] does it.

mod answers;
mod client;
pub mod evidence;
mod opening;
pub mod policy;
mod protocol;
mod service;
mod supervisor;
pub mod threads;
pub mod views;
mod wire;

pub use client::{Client, ask_gate, inside_session};
pub use opening::{Opening, SUPERVISE, refuse_nesting};
pub use protocol::{Delegation, Event, EvidenceRequest, GateHandler, Peer, Request};
pub use service::Service;
pub use supervisor::supervise;

/// What the routers were asked about an execution, as JSON, in its directory.
pub const ROUTE_REQUEST: &str = "route-request.json";
/// The name of the document that holds an execution's task.
const TASK: &str = "task";
