//! The gate's rules: what a set of results means, and which criteria look mistaken.

pub mod lint;
mod verdict;

pub use verdict::{AttemptFacts, OnTamper, Outcome, StopReason, Verdict};
