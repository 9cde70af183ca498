//! Evidence and verdicts.

pub(crate) const SCHEMA: &str = "";
