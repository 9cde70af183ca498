//! JUnit XML: a suite for each hop, a case for each criterion of its last attempt.

use std::io;

use alp_model::criterion::{CriterionResult, CriterionVerdict};
use alp_model::gate::{Outcome, StopReason};
use alp_model::redact;
use alp_model::text::printable;
use anyhow::Result;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::reasons::reasons;
use alp_model::run::{Hop, Run};

struct Case {
    name: String,
    milliseconds: u64,
    /// The element that says why it did not pass, and its message.
    problem: Option<(&'static str, String)>,
    stdout: String,
    stderr: String,
}

pub fn junit(run: &Run) -> Result<Vec<u8>> {
    let mut suites: Vec<_> = run
        .hops
        .iter()
        .map(|hop| (format!("hop-{:02}-{}", hop.hop, hop.task_id), cases(hop)))
        .collect();
    // Passing criteria are not enough: without this case a hard stop or a broken chain would look green.
    suites.push((run.chain_id.clone(), vec![outcome(run)]));
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let all: Vec<_> = suites.iter().flat_map(|suite| &suite.1).collect();
    counted(&mut writer, "testsuites", &run.chain_id, &all, |writer| {
        suites.iter().try_for_each(|(name, cases)| {
            let write_cases =
                |writer: &mut Writer<_>| cases.iter().try_for_each(|case| case.write(writer, name));
            counted(
                writer,
                "testsuite",
                name,
                &cases.iter().collect::<Vec<_>>(),
                write_cases,
            )
        })
    })?;
    let mut xml = writer.into_inner();
    xml.push(b'\n');
    Ok(xml)
}

fn outcome(run: &Run) -> Case {
    let mut why = vec![run.outcome.to_string()];
    why.extend(reasons(run).into_iter().chain(run.stop_detail.clone()));
    let element = match run.outcome {
        Outcome::Accepted if run.stop_reason == Some(StopReason::EmptyNext) => None,
        Outcome::Accepted => Some("skipped"),
        Outcome::Escalated | Outcome::HardStop => Some("failure"),
        Outcome::Cancelled | Outcome::Running | Outcome::Interrupted => Some("error"),
    };
    let verdicts = run
        .hops
        .iter()
        .filter_map(|hop| hop.attempts.last()?.verdict.as_ref());
    let findings = verdicts
        .flat_map(|verdict| &verdict.tamper)
        .flat_map(|tamper| &tamper.findings);
    Case {
        name: "outcome".to_owned(),
        milliseconds: 0,
        problem: element.map(|element| (element, why.join("; "))),
        stdout: String::new(),
        stderr: findings
            .map(|finding| format!("tamper: {finding}\n"))
            .collect(),
    }
}

fn cases(hop: &Hop) -> Vec<Case> {
    let case = |result: &CriterionResult| {
        let reviewed = hop
            .stage2
            .iter()
            .flat_map(|review| &review.criteria)
            .find(|reviewed| reviewed.ac_id == result.ac_id);
        let message = reviewed.map_or_else(
            || result.reasons().join("; "),
            |reviewed| reviewed.reason.clone(),
        );
        let problem = match reviewed.map_or(result.verdict, |reviewed| reviewed.verdict) {
            CriterionVerdict::Pass => None,
            CriterionVerdict::Fail | CriterionVerdict::HardStop => Some(("failure", message)),
            CriterionVerdict::Error | CriterionVerdict::NeedsPerson => Some(("error", message)),
            CriterionVerdict::Guidance => Some(("skipped", "guidance, for a reviewer".to_owned())),
        };
        Case {
            name: result.ac_id.clone(),
            milliseconds: result.duration_ms.unwrap_or(0),
            problem,
            stdout: result.stdout_tail.clone(),
            stderr: result.stderr_tail.clone(),
        }
    };
    hop.attempts
        .last()
        .iter()
        .flat_map(|attempt| &attempt.criteria)
        .map(case)
        .collect()
}

/// Redacts `text`, and replaces the characters that XML 1.0 cannot represent: control characters, U+FFFE and U+FFFF.
fn legal(text: &str) -> String {
    printable(&redact(text)).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn seconds(milliseconds: u64) -> String {
    format!("{:.3}", milliseconds as f64 / 1000.0)
}

fn counted(
    writer: &mut Writer<Vec<u8>>,
    element: &str,
    name: &str,
    cases: &[&Case],
    content: impl FnOnce(&mut Writer<Vec<u8>>) -> io::Result<()>,
) -> io::Result<()> {
    let count = |kind| {
        cases
            .iter()
            .filter(|case| {
                case.problem
                    .as_ref()
                    .is_some_and(|problem| problem.0 == kind)
            })
            .count()
            .to_string()
    };
    let attributes = [
        ("name", legal(name)),
        ("tests", cases.len().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("skipped", count("skipped")),
        (
            "time",
            seconds(cases.iter().map(|case| case.milliseconds).sum()),
        ),
    ];
    let element = writer
        .create_element(element)
        .with_attributes(attributes.iter().map(|(name, value)| (*name, &**value)));
    element.write_inner_content(content).map(drop)
}

impl Case {
    fn write(&self, writer: &mut Writer<Vec<u8>>, suite: &str) -> io::Result<()> {
        let attributes = [
            ("name", &*self.name),
            ("classname", &legal(suite)),
            ("time", &seconds(self.milliseconds)),
        ];
        writer
            .create_element("testcase")
            .with_attributes(attributes)
            .write_inner_content(|writer| {
                if let Some((element, message)) = &self.problem {
                    writer
                        .create_element(*element)
                        .with_attribute(("message", &*legal(message)))
                        // Repeat the output in the element's text, since GitLab shows nothing else.
                        .write_text_content(BytesText::new(
                            legal(&format!("{message}\n{}\n{}", self.stdout, self.stderr))
                                .trim_end(),
                        ))?;
                }
                for (element, text) in [("system-out", &self.stdout), ("system-err", &self.stderr)]
                {
                    if !text.is_empty() {
                        writer
                            .create_element(element)
                            .write_text_content(BytesText::new(&legal(text)))?;
                    }
                }
                Ok(())
            })?;
        Ok(())
    }
}
