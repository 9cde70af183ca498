//! The errors for a backlog that cannot be taken.

use alp_model::queue::MAX_TASKS;
use alp_model::{Code, Error};

pub const MAX_FILE_BYTES: u64 = 8 << 20;

pub fn invalid(message: String, hint: impl Into<String>) -> Error {
    Error::new(Code::QueueInvalid, message).hint(hint)
}

pub fn too_many() -> Error {
    invalid(
        format!("a queue holds at most {MAX_TASKS} tasks"),
        "split the backlog",
    )
}

pub fn failed(message: String, hint: &str) -> Error {
    Error::new(Code::TrackerFailed, message).hint(hint)
}

pub fn too_large(what: &str) -> Error {
    let message = format!(
        "{what} is larger than the limit of {} MiB",
        MAX_FILE_BYTES >> 20
    );
    Error::new(Code::FileTooLarge, message).hint("split the backlog")
}
