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

/// An enum whose variants are shown, and stored, as fixed words.
macro_rules! words {
    ($(#[$about:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$note])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
use words;
