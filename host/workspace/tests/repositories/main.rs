//! Snapshots and the guard against real repositories, with git itself as the judge.
#![expect(clippy::disallowed_methods, reason = "the tests own their files")]

mod agents;
mod fixture;
mod guard;
mod kinds;
mod landings;
mod merges;
mod patches;
mod rescues;
mod rules;
mod spans;
mod views;
mod worker_commits;
