//! alp's rules as plain values and functions. No I/O happens here, and time is passed in.

pub mod action;
pub mod agent_details;
pub mod backlog;
mod code;
pub mod commit_message;
pub mod cost;
pub mod criterion;
pub mod decision;
pub mod denial;
mod error;
pub mod evaluation;
pub mod evidence;
pub mod gate;
pub mod ids;
pub mod judgement;
pub mod limits;
pub mod network;
pub mod promise;
pub mod proof;
pub mod queue;
mod redact;
pub mod review;
pub mod run;
pub mod scope;
pub mod session;
pub mod stats;
pub mod text;
mod time;
pub mod usage;
pub mod weather;

pub use code::Code;
pub use error::Error;
pub use redact::redact;
pub use time::Time;
