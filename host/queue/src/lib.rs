//! A backlog: many tasks, worked on side by side, and landed on one branch through a merge queue.
//!
//! The database is the record. Every step can be cut off at any moment, and done again.

mod intake;
mod landing;
mod moved;
mod preflight;
mod queues;
mod runner;
mod slots;
mod sources;
mod spending;
mod work;

pub use intake::{Intake, Plan, checks_in};
pub use moved::find_here;
pub use queues::{cancel, find, read, wait};
pub use runner::{News, run};
pub use sources::{Backlog, GoalTask, id_for};
