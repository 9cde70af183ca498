//! Threads.

pub(crate) const SCHEMA: &str = "";
