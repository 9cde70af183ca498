//! What alp remembers: one SQLite database in the state home, shared by every process.
//!
//! The database is the record of every tree and run. Every change to a tree is a single transaction, so
//! the ceilings hold however many processes race.

mod changes;
mod database;
mod documents;
mod evidence;
mod executions;
mod judgements;
mod lifeline;
mod queues;
mod roots;
mod runs;
mod schema;
mod stats;
#[cfg(test)]
mod tests;
mod threads;
mod trees;
mod upkeep;

use alp_model::Time;
use anyhow::{Context, Result};

pub use changes::Changes;
pub use database::Store;
pub use judgements::Subject;
pub use lifeline::{Lifeline, LifelineListener, WaitOutcome};
pub use roots::{RootExecution, RootSpec};
pub use upkeep::DatabaseHealth;

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// Random bytes for an id's `from_random`.
pub fn random() -> Result<[u8; 10]> {
    let mut bytes = [0; 10];
    getrandom::fill(&mut bytes)
        .ok()
        .context("the system gives no random numbers")?;
    Ok(bytes)
}
