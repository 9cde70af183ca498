//! Snapshots and the guard against real repositories, with git itself as the judge.

mod agents;
mod fixture;
mod guard;
mod kinds;
mod patches;
mod rules;
mod spans;
