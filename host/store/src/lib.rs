//! What alp remembers: one SQLite database in the state home, shared by every process.
//!
//! The database is the only truth about a tree. Every change to one is a single transaction, so
//! the ceilings hold however many processes race.

mod database;
mod documents;
pub mod evidence;
mod executions;
mod lifeline;
mod roots;
mod schema;
#[cfg(test)]
mod tests;
mod threads;
mod trees;
mod upkeep;

use alp_model::session::Time;
use anyhow::{Context, Result};

pub use database::Store;
pub use lifeline::{Lifeline, Waited};
pub use roots::{RootExecution, RootSpec};
pub use upkeep::Health;

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// For the `from_random` of an id.
pub fn random() -> Result<[u8; 10]> {
    let mut bytes = [0; 10];
    getrandom::fill(&mut bytes)
        .ok()
        .context("the system gives no random numbers")?;
    Ok(bytes)
}
