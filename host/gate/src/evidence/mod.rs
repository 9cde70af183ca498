//! The evidence directory: its files, who may write them, and reading them back.

mod decide;
mod facts;
mod files;
mod garbage;
mod runs;
mod summary;

pub use facts::attempt_facts;
pub use files::*;
pub use garbage::garbage;
pub(crate) use runs::{OpenRun, data_directory};
pub use runs::{Run, Runs};
pub use summary::{AttemptSummary, HopSummary, Summary};
pub(crate) use summary::{attempt_directories, read_json};
