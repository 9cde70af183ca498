//! What shows that the work does what was asked: each script and check, on the base and on the work.

use alp_model::criterion::{CriterionResult, CriterionVerdict};
use alp_model::proof::Grade;
use alp_model::review::{FAULT, Requirement, Review, ScriptRun};
use alp_model::run::agent_name;
use maud::{Markup, html};

use super::{prose, text};
use crate::attention::output;
use crate::task::Task;

/// The result of a script or check on one side: the base or the work.
struct Side {
    tone: &'static str,
    word: &'static str,
    output: String,
}

impl Side {
    fn of_script(ran: &ScriptRun) -> Self {
        let (tone, word) = match ran {
            _ if ran.passed() => ("good", "passes"),
            _ if ran.failed() => ("bad", "fails"),
            _ => ("warn", "timed out"),
        };
        Self {
            tone,
            word,
            output: ran.output.clone(),
        }
    }

    fn of_result(result: &CriterionResult, verdict: CriterionVerdict) -> Self {
        let (tone, word) = match verdict {
            CriterionVerdict::Pass => ("good", "passes"),
            CriterionVerdict::Fail if result.timed_out => ("bad", "timed out"),
            CriterionVerdict::Fail => ("bad", "fails"),
            CriterionVerdict::HardStop => ("bad", "hard stop"),
            CriterionVerdict::Error => ("warn", "unknown"),
            CriterionVerdict::NeedsPerson => ("ask", "needs you"),
            CriterionVerdict::Guidance => ("idle", "not judged"),
        };
        Self {
            tone,
            word,
            output: output(result),
        }
    }
}

struct Row<'a> {
    text: &'a str,
    /// Where the row comes from: the reviewer or a check.
    source: String,
    script: Option<&'a str>,
    remarks: Vec<String>,
    /// On the base, and on the work.
    sides: [Option<Side>; 2],
}

impl<'a> Row<'a> {
    fn of_requirement(requirement: &'a Requirement) -> Self {
        let script = requirement.demonstration.as_ref();
        let sides = script.map_or([None; 2], |it| [it.on_base.as_ref(), it.on_work.as_ref()]);
        Self {
            text: &requirement.text,
            source: script
                .map_or("reviewer, no script", |_| "reviewer")
                .to_owned(),
            script: script.map(|script| script.run.as_str()),
            remarks: Vec::new(),
            sides: sides.map(|ran| ran.map(Side::of_script)),
        }
    }

    fn of_result(result: &'a CriterionResult, review: Option<&Review>) -> Self {
        let mut reviewed = review.iter().flat_map(|review| &review.criteria);
        let reviewed = reviewed.find(|it| it.ac_id == result.ac_id);
        let verdict = reviewed.map_or(result.verdict, |it| it.verdict);
        let mut remarks = Vec::from_iter(result.guidance.clone());
        remarks.extend(result.plugin.iter().map(|name| format!("plugin: {name}")));
        remarks.extend(reviewed.map(|it| format!("The reviewer says: {}", it.reason)));
        remarks.extend(result.findings.iter().map(ToString::to_string));
        let texts = [Some(&result.text), result.guidance.as_ref()]
            .into_iter()
            .flatten();
        Self {
            text: texts
                .map(String::as_str)
                .find(|text| !text.is_empty())
                .unwrap_or(&result.ac_id),
            source: match result.ac_id.starts_with(FAULT) {
                true if verdict == CriterionVerdict::Pass => {
                    "found by the reviewer, and mended".to_owned()
                }
                true => "found by the reviewer".to_owned(),
                false if result.text.is_empty() || result.text == result.ac_id => {
                    "check".to_owned()
                }
                false => format!("check {}", result.ac_id),
            },
            script: result.cmd.as_deref(),
            remarks,
            sides: [None, Some(Side::of_result(result, verdict))],
        }
    }

    fn render(&self) -> Markup {
        let [base, work] = &self.sides;
        html! { details.requirement {
            summary {
                span.what {
                    span { (prose(self.text)) " " @if self.source != self.text { small { (text(&self.source)) } } }
                    @if let Some(script) = self.script { code { (text(script.trim())) } }
                }
                @for side in &self.sides { @match side {
                    Some(side) => span.pill.(side.tone) { (side.word) },
                    None => span.none title="It did not run here" { "–" },
                } }
            }
            div.more {
                @for remark in &self.remarks { p.said { (prose(remark)) } }
                @for (title, side) in [("On the base", base), ("On the work", work)] {
                    @if let Some(side) = side.as_ref().filter(|side| !side.output.trim().is_empty()) {
                        h4 { (title) } pre { (text(side.output.trim_end())) }
                    }
                }
            }
        } }
    }
}

/// The results of an attempt, with nothing about the base.
pub fn results(results: &[CriterionResult], review: Option<&Review>) -> Markup {
    html! { @for result in results { (Row::of_result(result, review).render()) } }
}

pub fn section(task: &Task) -> Markup {
    let judged = task.attempts().iter().rfind(|it| it.verdict.is_some());
    let Some((hop, attempt)) = task.hop.zip(judged) else {
        return html! {};
    };
    let review = attempt.review.as_ref().or(hop.stage2.as_ref());
    let proof = task.proof();
    let requirements = review.iter().flat_map(|review| &review.requirements);
    let mut rows = Vec::from_iter(requirements.map(Row::of_requirement));
    for result in &attempt.criteria {
        let mut row = Row::of_result(result, review);
        let before = hop.before.iter().find(|it| it.ac_id == result.ac_id);
        let shown = proof.criteria.contains(&result.ac_id).then(|| Side {
            tone: "bad",
            word: "fails",
            output: String::new(),
        });
        row.sides[0] = before.map(|it| Side::of_result(it, it.verdict)).or(shown);
        // The script of a fixed fault is also among the reviewer's scripts, so reuse that row.
        let is_mended = result.ac_id.starts_with(FAULT) && result.verdict == CriterionVerdict::Pass;
        match rows
            .iter()
            .position(|it| is_mended && it.script == row.script)
        {
            Some(same) => rows[same].source = row.source,
            None => rows.push(row),
        }
    }
    let tone = if proof.grade == Grade::Unproven {
        "warn"
    } else {
        "good"
    };
    let is_last = task
        .attempts()
        .last()
        .is_some_and(|last| last.attempt == attempt.attempt);
    html! { @if !rows.is_empty() { section {
        h2 { "Proof" small {
            @if task.is_done() { b class=(tone) { (proof.grade) } ": " (prose(&proof.reason)) }
            @else if !is_last { "Of attempt " (attempt.attempt) }
        } }
        div.card.proof {
            div.columns {
                span { @if let Some(review) = review { "Reviewed by " (text(&agent_name(&review.executor, review.model.as_deref()))) } @else { "Not reviewed" } }
                span { "Base" } span { "Work" }
            }
            @for row in rows { (row.render()) }
        }
    } } }
}
