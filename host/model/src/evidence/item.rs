//! The facts in a report, each with where it came from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Budget, BudgetStatus};
use crate::denial::Denial;
use crate::ids::ExecutionId;
use crate::usage::Usage;

pub const VERIFY_TAIL_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Provenance {
    /// alp saw it, and nothing else could have caused it.
    Observed,
    /// alp saw it, but cannot rule out another cause or a gap.
    Derived,
    SelfReported,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum EvidenceSource {
    Git,
    #[serde(rename = "history-bridge")]
    #[strum(to_string = "history-bridge")]
    Transcript,
    #[serde(rename = "alp-verifier")]
    #[strum(to_string = "alp-verifier")]
    Verifier,
    AgentOutput,
    RuntimeEvent,
}

/// How much of the run its transcript holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Completeness {
    Complete,
    Partial,
    FinalOnly,
    Unsupported,
}

impl Completeness {
    /// The provenance of facts that are read from a transcript of this completeness.
    pub fn provenance(self) -> Provenance {
        match self {
            Self::Complete => Provenance::Observed,
            Self::Partial | Self::FinalOnly => Provenance::Derived,
            Self::Unsupported => Provenance::Unknown,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SkipReason {
    Untrusted,
    NotConfigured,
    Timeout,
    /// The sandbox or the command's directory could not be set up.
    NotStarted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    #[serde(flatten)]
    pub fact: Fact,
    pub source: EvidenceSource,
    pub provenance: Provenance,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Fact {
    Change(Change),
    ToolCall {
        #[serde(rename = "ref")]
        call: ToolCall,
    },
    Usage {
        usage: Usage,
        budget: Budget,
        status: BudgetStatus,
    },
    Verify(Verify),
    VerifySkipped(VerifySkipped),
    Output {
        digest: String,
    },
    Boundary {
        #[serde(rename = "ref")]
        boundary: Boundary,
    },
}

impl Fact {
    pub fn seen(self, source: EvidenceSource, provenance: Provenance) -> Item {
        Item {
            fact: self,
            source,
            provenance,
        }
    }
}

/// Paths are relative to the workspace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    #[serde(with = "crate::text::paths")]
    pub paths: Vec<PathBuf>,
    /// The new HEAD, if the child moved it.
    pub commit: Option<String>,
    /// Paths outside the child's scope that changed during the run, and that no other execution could write.
    #[serde(with = "crate::text::paths")]
    pub outside_scope: Vec<PathBuf>,
    /// The kernel enforced the scope throughout, so the child wrote none of the `outside_scope` paths.
    pub outside_scope_verified: bool,
    pub ambiguous_with: Vec<ExecutionId>,
    /// The git tree of the workspace as the child left it.
    pub tree: Option<String>,
    /// Output directories that the child added to git's ignore rules. The patch leaves them out.
    #[serde(with = "crate::text::paths")]
    pub ignored_directories: Vec<PathBuf>,
    /// Why the provenance is less than `observed`.
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    pub name: String,
    pub summary: String,
    pub is_error: bool,
    /// None if the run ended first.
    pub result: Option<ToolResult>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub digest: String,
    pub bytes: u64,
    pub tail: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    pub command_id: String,
    pub command: String,
    pub command_digest: String,
    pub exit_code: i32,
    pub duration_ms: u64,
    pub tail: String,
    pub ambiguous_with: Vec<ExecutionId>,
    /// The git tree of the workspace when the command started.
    pub tree: Option<String>,
    /// Whether `tree` differs from the tree that the child left. None without git.
    pub tree_changed: Option<bool>,
    pub denials: Vec<Denial>,
    /// For a command that failed: the names of the user's variables that it did not get.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_variables: Vec<String>,
    #[serde(default, skip_serializing_if = "crate::network::Hosts::is_empty")]
    pub hosts: crate::network::Hosts,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VerifySkipped {
    pub command_id: String,
    pub reason: SkipReason,
    /// What happened, and how to get the command run.
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Boundary {
    /// The execution's final status.
    pub outcome: String,
    pub history_completeness: Completeness,
}

impl Verify {
    /// What a reader must know beyond the exit code.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.tree_changed == Some(true) {
            let tree = self.tree.as_deref().unwrap_or("?");
            warnings.push(format!(
                "ran on tree {tree}, which is no longer the tree that the child left"
            ));
        }
        if !self.ambiguous_with.is_empty() {
            let others: Vec<_> = self
                .ambiguous_with
                .iter()
                .map(ExecutionId::as_str)
                .collect();
            warnings.push(format!(
                "{} could write the workspace while it ran",
                others.join(", ")
            ));
        }
        let matters = |denial: &&Denial| !denial.is_hidden || self.exit_code != 0;
        warnings.extend(self.denials.iter().filter(matters).map(Denial::to_string));
        warnings
    }
}
