//! What a reviewer said of the criteria that no command can judge.

use serde::{Deserialize, Serialize};

use crate::criterion::CriterionVerdict;
use crate::particulars::Particulars;
use crate::usage::Usage;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub verdict: ReviewVerdict,
    pub executor: String,
    pub model: Option<String>,
    pub criteria: Vec<ReviewedCriterion>,
    /// Why there is no readable answer.
    pub detail: Option<String>,
    pub usage: Usage,
    #[serde(flatten)]
    pub particulars: Particulars,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewVerdict {
    Approved,
    Rejected,
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewedCriterion {
    pub ac_id: String,
    pub verdict: CriterionVerdict,
    pub reason: String,
}
