//! Asking an evaluator. Whatever goes wrong, the answer is `unknown`.

use std::sync::Arc;

use alp_model::Error;
use alp_model::evaluation::{Finding, Judgement, Note, NoteKind, Verdict};
use alp_model::text::head;
use anyhow::Result;
use serde_json::Value;

use crate::contract::{self, DiffLine, Facts, FileDiff, RunTrial};
use crate::wasm::{Guest, no_trials};
use crate::{Kind, Plugins};

/// Findings go into evidence files and prompts.
const MAX_FINDINGS: usize = 1000;
const MAX_FINDING_BYTES: usize = 4096;

impl From<alp_workspace::FileDiff> for FileDiff {
    fn from(diff: alp_workspace::FileDiff) -> Self {
        let line = |line: alp_workspace::DiffLine| DiffLine {
            number: line.number,
            text: line.text,
        };
        Self {
            binary: diff.binary,
            added: diff.added.into_iter().map(line).collect(),
            removed: diff.removed.into_iter().map(line).collect(),
        }
    }
}

impl Plugins {
    /// Whether `name` is an evaluator that may run, and if not, why.
    pub fn has_evaluator(&self, name: &str) -> Result<()> {
        self.find(Kind::Evaluator, name)?.verify()
    }

    pub fn evaluate(
        &self,
        name: &str,
        config: &Value,
        facts: Arc<dyn Facts>,
        trials: Option<RunTrial>,
    ) -> Judgement {
        let plugin = self.find(Kind::Evaluator, name);
        let guest = plugin.and_then(|plugin| self.loader.start(&plugin, Some(facts)));
        let answer = guest.and_then(|mut guest| evaluate(&mut guest, config, trials));
        answer.unwrap_or_else(|error| {
            let error = Error::of(error.as_ref());
            Judgement::unknown(match &error.hint {
                Some(hint) => format!("{error} ({hint})"),
                None => error.to_string(),
            })
        })
    }
}

pub(crate) fn evaluate(
    guest: &mut Guest,
    config: &Value,
    trials: Option<RunTrial>,
) -> Result<Judgement> {
    let refuse = &mut no_trials;
    let answer: Result<contract::Judgement, String> = guest.call_with(
        "evaluate",
        (guest.plugin.config(config),),
        match trials {
            Some(trials) => trials,
            None => refuse,
        },
    )?;
    let answer = answer.map_err(|message| guest.plugin.failed(&message))?;
    let cut = |text: &str| head(text, MAX_FINDING_BYTES).to_owned();
    let bounded = |finding: &contract::Finding| Finding {
        path: finding.path.as_deref().map(cut),
        line: finding.line,
        message: cut(&finding.message),
    };
    let kept = answer.findings.iter().take(MAX_FINDINGS).map(bounded);
    let notes = guest.notes.iter().map(|(kind, note)| Note {
        finding: bounded(note),
        kind: match kind {
            contract::NoteKind::Note => NoteKind::Note,
            contract::NoteKind::Detail => NoteKind::Detail,
            contract::NoteKind::ChangedExpectation => NoteKind::ChangedExpectation,
            contract::NoteKind::Summary => NoteKind::Summary,
        },
    });
    let left_out = answer.findings.len().saturating_sub(MAX_FINDINGS);
    let rest = (left_out > 0).then(|| Finding {
        path: None,
        line: None,
        message: format!("and {left_out} more findings"),
    });
    let verdict = match answer.verdict {
        contract::Verdict::Pass => Verdict::Pass,
        contract::Verdict::Fail => Verdict::Fail,
        contract::Verdict::HardStop => Verdict::HardStop,
        contract::Verdict::Unknown => Verdict::Unknown,
    };
    Ok(Judgement {
        verdict,
        findings: kept.chain(rest).collect(),
        notes: notes.collect(),
    })
}
