//! Asking an evaluator. Whatever goes wrong, the answer is `unknown`.

use std::collections::HashMap;
use std::sync::Arc;

use alp_model::evaluation::{Finding, Judgement, Note, NoteKind, Verdict};
use alp_model::redact;
use alp_model::text::{head, listed, tail};
use alp_model::{Code, Error};
use anyhow::Result;
use serde_json::Value;

use crate::contract::{self, DiffLine, Facts, FileDiff, RunTrial};
use crate::wasm::{Guest, no_trials};
use crate::{Kind, Origin, Plugins};

/// This and the next limits bound a plugin's output, which goes into evidence files and prompts.
const MAX_FINDINGS: usize = 1000;
const MAX_PRINTED_BYTES: usize = 16 << 10;
const MAX_FINDING_BYTES: usize = 4096;
const MAX_NAMED_TESTS: usize = 5;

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

/// The facts before any run: only the ids of the checks are known.
struct NoWork {
    checks: Vec<String>,
    work: contract::Work,
}

impl Facts for NoWork {
    fn changes(&self) -> Result<Vec<contract::Change>> {
        Ok(Vec::new())
    }
    fn files(&self, _: contract::Side) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    fn read(&self, _: &str, _: contract::Side) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }
    fn diff(&self, _: &str) -> Result<FileDiff> {
        Ok(FileDiff::default())
    }
    fn checks(&self) -> Result<Vec<contract::Check>> {
        let unrun = |id: &String| contract::Check {
            id: id.clone(),
            command: String::new(),
            outcome: contract::CheckOutcome::Skipped("there is no work yet".to_owned()),
            stdout_tail: String::new(),
            stderr_tail: String::new(),
        };
        Ok(self.checks.iter().map(unrun).collect())
    }
    fn work(&self) -> &contract::Work {
        &self.work
    }
    fn entries(&self) -> Result<Vec<contract::Entry>> {
        Ok(Vec::new())
    }
}

impl Plugins {
    /// Checks that `name` is an evaluator that may run, loads, and accepts `config`. `checks` are the check ids that the config
    /// may name.
    pub fn check_evaluator(&self, name: &str, config: &Value, checks: &[String]) -> Result<()> {
        let plugin = self.find(Kind::Evaluator, name)?;
        plugin.verify()?;
        let facts = NoWork {
            checks: checks.to_vec(),
            work: contract::Work::default(),
        };
        let mut guest = self.loader.start(&plugin, Some(Arc::new(facts)))?;
        guest.expect::<(String,), Result<contract::Judgement, String>>("evaluate")?;
        let problem = match &plugin.manifest.config_schema {
            Some(schema) => {
                let schema = crate::schema::with_check_ids(schema, checks);
                crate::schema::problem(&schema, &serde_json::from_str(&plugin.config(config))?)
                    .unwrap_or_else(Some)
            }
            // A built-in has no schema, but parses its config first, so run it on no work and look for a config error.
            None if plugin.origin == Origin::BuiltIn => evaluate(&mut guest, config, None)
                .err()
                .and_then(|error| Some(error.to_string().split_once("bad config: ")?.1.to_owned())),
            None => None,
        };
        problem.map_or(Ok(()), |problem| {
            Err(plugin
                .error(
                    Code::PluginConfigInvalid,
                    format!("does not take this config: {problem}"),
                )
                .hint(format!(
                    "mend `with`, or plugins.config.{name} in the settings"
                ))
                .into())
        })
    }

    pub fn evaluate(
        &self,
        name: &str,
        config: &Value,
        facts: Arc<dyn Facts>,
        trials: Option<RunTrial>,
    ) -> Judgement {
        let plugin = self.find(Kind::Evaluator, name);
        let mut guest = plugin
            .and_then(|plugin| self.loader.start(&plugin, Some(facts)))
            .map_err(|error| Error::of(error.as_ref()));
        let answer = guest
            .as_mut()
            .map_err(|error| error.clone())
            .and_then(|guest| {
                evaluate(guest, config, trials).map_err(|error| Error::of(error.as_ref()))
            });
        let mut judgement = answer.unwrap_or_else(|error| {
            Judgement::unknown(match &error.hint {
                Some(hint) => format!("{error} ({hint})"),
                None => error.to_string(),
            })
        });
        let printed = guest
            .map(|guest| guest.printed())
            .ok()
            .filter(|printed| !printed.trim().is_empty());
        judgement.notes.extend(printed.map(|printed| Note {
            kind: NoteKind::Detail,
            finding: Finding::new(format!(
                "`{name}` printed: {}",
                tail(&redact(printed.trim_end()), MAX_PRINTED_BYTES)
            )),
        }));
        judgement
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
    let ratings: HashMap<_, _> = guest.rated.iter().map(|it| (&it.finding, it)).collect();
    let bounded = |finding: &contract::Finding| {
        let rated = ratings.get(finding);
        let end_line = rated.and_then(|rated| rated.end_line);
        Finding {
            path: finding.path.as_deref().map(cut),
            line: finding.line,
            message: cut(&finding.message),
            end_line: end_line.filter(|end| finding.line.is_some_and(|line| line <= *end)),
            severity: rated.and_then(|rated| rated.severity).map(Into::into),
        }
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
    let tested = (!guest.tested.is_empty()).then(|| Note {
        kind: NoteKind::Tested,
        finding: Finding::new(format!(
            "new tests that fail on the base and pass on the work: {}",
            listed(&guest.tested, MAX_NAMED_TESTS)
        )),
    });
    let left_out = answer.findings.len().saturating_sub(MAX_FINDINGS);
    let rest = (left_out > 0).then(|| Finding::new(format!("and {left_out} more findings")));
    let verdict = match answer.verdict {
        contract::Verdict::Pass | contract::Verdict::Fail | contract::Verdict::Unknown
            if guest.needs_person =>
        {
            Verdict::NeedsPerson
        }
        contract::Verdict::Pass => Verdict::Pass,
        contract::Verdict::Fail => Verdict::Fail,
        contract::Verdict::HardStop => Verdict::HardStop,
        contract::Verdict::Unknown => Verdict::Unknown,
    };
    Ok(Judgement {
        verdict,
        findings: kept.chain(rest).collect(),
        notes: notes.chain(tested).collect(),
    })
}
