//! What alp saw of a delegation, and whether that meets what its caller required.

mod budget;
mod item;
mod outcome;
mod report;
mod requirement;

pub use budget::{Budget, BudgetStatus, total_usage};
pub use item::*;
pub use outcome::{Disposition, Outcome, REPORT_INSTRUCTIONS};
pub use report::{
    ChangeSummary, DelegationDecision, Evaluation, EvidenceMark, Judged, Presence, Report, Summary,
    ToolError,
};
pub use requirement::Requirement;
