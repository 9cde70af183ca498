//! What alp saw of a delegation, and whether that meets what its caller required.

mod budget;
mod item;
mod outcome;
mod redact;
mod report;
mod requirement;
mod verdict;

pub use budget::{Budget, BudgetStatus, total_usage};
pub use item::*;
pub use outcome::{Disposition, Outcome, REPORT_INSTRUCTIONS};
pub use redact::redact;
pub use report::{
    ChangeSummary, Evaluation, EvidenceMark, Judged, Presence, Report, Summary, ToolError,
};
pub use requirement::Requirement;
pub use verdict::{Acceptance, Decision, Ruling};
