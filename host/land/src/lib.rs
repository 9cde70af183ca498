//! The one way to land: merge accepted work onto a base, judge the result, and commit it.
//!
//! Nothing here does I/O of its own. Git, the record and the checks are reached through [`LandingBackend`]
//! and [`Branch`], so that a whole queue can be simulated in milliseconds.

mod accepted;
mod backend;
mod blame;
mod branch;
mod line;
mod merge_queue;
mod required_lists;
mod revision;

use anyhow::Result;

pub use accepted::{Accepted, Arrival, Work};
pub use backend::{LandingBackend, MergePart};
pub use branch::{Branch, OwnTask};
pub use line::{Line, Refusal, Verified};
pub use merge_queue::{MergeQueue, MergeRequest};

/// Commits `works` on `base`, in order, if each passes its own criteria once it is merged and the whole keeps every
/// promise. With no work, it verifies `base` itself. No branch moves.
///
/// The runs in `required` must keep their promises even where `base` breaks them.
pub fn land(
    backend: &dyn LandingBackend,
    base: &str,
    works: &[Accepted],
    required: &[String],
) -> Result<Result<Verified, Refusal>> {
    let mut line = Line::on(backend, base)?;
    line.require(required.iter().cloned());
    for work in works {
        if let Err(refusal) = line.add(std::slice::from_ref(work))? {
            return Ok(Err(refusal));
        }
    }
    line.verify()
}
