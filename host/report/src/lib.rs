//! A run, told to people and to CI, and written out as an evidence directory.

mod diff;
pub mod directory;
mod html;
mod junit;
mod reasons;

use alp_model::run::Run;
use serde_json::{Value, json};

pub use diff::diffstat;
pub use html::html;
pub use junit::junit;
pub use reasons::{criterion_reasons, duration, notes, reasons, summaries};

/// What `--json` prints.
pub fn json(run: &Run) -> Value {
    let mut shown = json!(Run {
        setup: None,
        ..run.clone()
    });
    shown["tree"] = json!(run.tree());
    shown
}
