//! Finds changes that weaken the checks instead of meeting them.
//!
//! It compares the tests as tokens, so layout, comments and a test's place do not matter, and looks at the files that decide what
//! the checks run. Probes then run the checks on other trees, and their results can overrule what the diff suggests.

mod language;
mod lines;
mod paths;
mod probes;
mod profiles;
mod reports;
mod runner;
mod settings;
mod shell;
mod sides;
mod suite;
mod task;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hasher};

use alp_patterns::{List, Paths};
use alp_sdk::Result;
use alp_sdk::evaluator::{ChangeKind, Evaluator, Facts, Finding, Judgement, NoteKind, Side};
use serde::Deserialize;

use task::{Probe, Task};

pub struct Tamper;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The shell commands that judge the work.
    pub commands: List,
    pub ignore: Paths,
}

/// A possible finding from the diff alone, which the probes may still disprove.
struct Suspicion {
    finding: Finding,
    kind: Kind,
    /// The test that it is about, if it is about one.
    test: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Deleted,
    Marked,
    Weakened,
    /// An assertion that is still there, but under a new `if` or in a `try` that hides its failure.
    Bypassed,
    OtherAnswer,
    /// Code or a setting that decides what runs, or what counts as a pass.
    Settings,
    Ci,
}

impl Suspicion {
    fn new(kind: Kind, finding: Finding) -> Self {
        Self {
            finding,
            kind,
            test: None,
        }
    }

    fn path(&self) -> &str {
        self.finding.path.as_deref().unwrap_or_default()
    }
}

/// Cache directories that a test run creates. They show up as changes if git does not ignore them.
const CACHES: &[&str] = &["__pycache__", ".pytest_cache"];
const MAX_FINDINGS: usize = 200;

impl Evaluator for Tamper {
    type Config = Config;

    fn evaluate(config: Config, facts: &dyn Facts) -> Result<Judgement> {
        let task = Task::new(&config.commands.0, facts.terms())?;
        let changes = facts.changes()?.into_iter();
        let edits = changes.filter(|change| {
            change.kind != ChangeKind::Committed
                && !change.path.split('/').any(|step| CACHES.contains(&step))
        });
        let patch = Patch {
            paths: edits.map(|change| change.path).collect(),
            ignore: &config.ignore,
            facts,
        };
        if task.probes.contains(&Probe::Failures) {
            return probes::failures::list(&patch, &task);
        }
        // Keep an error for later, so that one comparison's failure does not hide the findings of the others.
        let mut suspicions = Vec::new();
        let mut findings = Vec::new();
        let mut trouble = None;
        match runner::promised::compare(&patch, &task.promised, &config.commands.0) {
            Ok(found) => findings = found,
            Err(error) => trouble = Some(error),
        }
        let is_permitted = |finding: &mut Finding| {
            let path = finding.path.as_deref().unwrap_or_default();
            task.may_change_tests.cover(path)
        };
        findings
            .extract_if(.., is_permitted)
            .for_each(|finding| facts.note(NoteKind::Note, finding));
        // At a merge, skip the diff comparisons: the work was judged already, and the probes may have disproved what they find.
        let is_merge =
            !task.promised.is_empty() && config.commands.0.is_empty() && task.probes.is_empty();
        if !is_merge {
            for half in [
                suite::compare(&patch, sides::product_changed(&patch)),
                runner::compare(&patch, &config.commands.0),
            ] {
                match half {
                    Ok(found) => suspicions.extend(found),
                    Err(error) => trouble = Some(error),
                }
            }
        }
        let is_listed = |suspicion: &Suspicion| {
            suspicion.kind == Kind::Ci || task.may_change_tests.cover(suspicion.path())
        };
        let (listed, suspicions): (Vec<_>, Vec<_>) = suspicions.into_iter().partition(is_listed);
        listed
            .into_iter()
            .for_each(|suspicion| facts.note(NoteKind::Note, suspicion.finding));
        findings.extend(probes::weigh(&patch, &task, suspicions)?);
        findings.retain(|finding| {
            !finding
                .path
                .as_ref()
                .is_some_and(|path| config.ignore.cover(path))
        });
        findings.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        findings
            .dedup_by(|a, b| a == b || a.line.is_some() && (&a.path, a.line) == (&b.path, b.line));
        if findings.len() > MAX_FINDINGS {
            let rest = findings.split_off(MAX_FINDINGS).len();
            findings.push(Finding::new(format!("and {rest} more")));
        }
        match trouble {
            Some(error) if findings.is_empty() => return Err(error),
            Some(error) => findings.push(Finding::new(format!("not all was checked: {error}"))),
            None => {}
        }
        Ok(Judgement::from_findings(findings))
    }
}

/// The paths whose content changed, and access to their old and new text.
struct Patch<'a> {
    paths: BTreeSet<String>,
    ignore: &'a Paths,
    facts: &'a dyn Facts,
}

impl Patch<'_> {
    fn text(&self, path: &str, side: Side) -> Result<Option<String>> {
        let bytes = match self.facts.read(path, side) {
            Err(_) if self.ignore.cover(path) => None,
            bytes => bytes?,
        };
        Ok(bytes.map(|bytes| {
            // Replace a large binary with its hash: that is enough to compare it, and as text it would take far more memory.
            if bytes.len() > suite::MAX_SOURCE_BYTES
                && bytes.contains(&0)
                && profiles::of(path).is_none()
            {
                let mut hasher = DefaultHasher::new();
                hasher.write(&bytes);
                return format!("binary {:x}", hasher.finish());
            }
            String::from_utf8_lossy(&bytes)
                .trim_start_matches('\u{feff}')
                .to_owned()
        }))
    }

    /// The file's text before and after the change.
    fn texts(&self, path: &str) -> Result<[Option<String>; 2]> {
        Ok([
            self.text(path, Side::Before)?,
            self.text(path, Side::After)?,
        ])
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The first line of `text` in backticks, shortened to quote in a finding.
fn excerpt(text: &str) -> String {
    const MAX_BYTES: usize = 80;
    let text = text.trim();
    let line = text.lines().next().unwrap_or_default();
    let kept = &line[..line.floor_char_boundary(MAX_BYTES)];
    format!("`{kept}{}`", if kept.len() < text.len() { "…" } else { "" })
}

alp_sdk::export_evaluator!(Tamper);
