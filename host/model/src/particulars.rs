//! What the host noted of one agent, be it a gate's or a session's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::cost::{Basis, Cost, Dollars};
use crate::limits::Limit;
use crate::network::Hosts;
use crate::text::{excerpt, listed};
use crate::usage::Usage;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Particulars {
    /// None is unknown.
    pub cost_usd: Option<Dollars>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_basis: Option<Basis>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<String, Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    /// What it was told while it worked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Message>,
    /// What it asked at its end. These are its own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<Limit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_limit_ends: Option<Time>,
    #[serde(skip_serializing_if = "Hosts::is_empty")]
    pub hosts: Hosts,
    /// A real login or key was in its sandbox.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held_login: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescued: Option<Rescued>,
}

/// What a writer in the user's own directory deleted or overwrote, and git could not restore.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rescued {
    /// It has the files under `files`, and the branches, tags and stashes in the repository `git`.
    pub directory: String,
    /// Relative to the workspace.
    pub files: Vec<String>,
    pub refs: Vec<String>,
    /// Files that were too large to keep.
    pub lost: Vec<String>,
}

impl std::fmt::Display for Rescued {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            directory,
            files,
            refs,
            lost,
        } = self;
        f.write_str("the worker deleted or overwrote what git cannot restore")?;
        if !files.is_empty() {
            write!(
                f,
                "; {directory}/files has the earlier {}",
                listed(files, 10)
            )?;
        }
        if !refs.is_empty() {
            write!(
                f,
                "; `git fetch {directory}/git NAME` brings back {}",
                listed(refs, 10)
            )?;
        }
        if !lost.is_empty() {
            write!(f, "; these were too large to keep: {}", listed(lost, 10))?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub at: Time,
    pub text: String,
}

impl Particulars {
    pub fn cost(&self) -> Cost {
        Cost {
            known: self.cost_usd.unwrap_or_default(),
            has_unknown: self.cost_usd.is_none(),
            is_estimate: self.cost_basis == Some(Basis::Estimate),
        }
    }
}

/// The last of an answer's closing lines that asks something.
pub fn closing_question(answer: &str) -> Option<String> {
    let closing = answer
        .lines()
        .rev()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .take(6);
    closing
        .into_iter()
        .find(|line| {
            line.trim_end_matches(['*', '_', ')', '"'])
                .ends_with(['?', '？'])
        })
        .map(|line| excerpt(&crate::redact(line), 500))
}
