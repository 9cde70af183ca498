//! Lists the failing tests instead of judging a change, so that a base's existing failures can be accepted.

use alp_sdk::Result;
use alp_sdk::evaluator::{Finding, Judgement, NoteKind, Side, Verdict};

use crate::Patch;
use crate::reports::Status;
use crate::task::Task;

const NO_REPORT: &str =
    "no test runner gave a report (a criterion can name its JUnit file in `junit`)";

/// One finding for each test that fails. The summary is two numbers: how many failed, and how many passed.
pub fn list(patch: &Patch, task: &Task) -> Result<Judgement> {
    let runner = super::runners(patch, task)?.pop();
    let runner = runner.ok_or("no check may be repeated")?;
    let report = runner.run(Side::After, Vec::new(), true)?.report;
    if !report.exists {
        return Ok(Judgement {
            verdict: Verdict::Unknown,
            findings: vec![Finding::new(NO_REPORT)],
        });
    }
    let failed = report.with(Status::Failed).map(|(id, _)| id);
    let findings = Vec::from_iter(failed.chain(&report.unloadable).map(Finding::new));
    let counts = format!("{} {}", findings.len(), report.with(Status::Passed).count());
    patch.facts.note(NoteKind::Summary, Finding::new(counts));
    Ok(Judgement::from_findings(findings))
}
