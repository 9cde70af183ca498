//! The gate's rules: what a set of results means.

mod verdict;

pub use verdict::{AttemptFacts, OnTamper, Outcome, StopReason, Verdict};
