use std::process::ExitCode;

use alp_gate::Summary;
use alp_gate::evidence::{AttemptSummary, HopSummary};
use alp_gate::report::duration;
use alp_model::text::excerpt;
use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use super::ending::Reporting;
use crate::output;

const SEPARATOR: &str = "  ·  ";

/// Show a run's state, with each criterion by attempt
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    #[command(flatten)]
    reporting: Reporting,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let summary = args.name.find(env)?.summary()?;
    if args.reporting.json {
        output::json(&summary)?;
    } else {
        output::line(lines(&summary).join("\n"))?;
    }
    args.reporting.write_junit(&summary, env)?;
    Ok(ExitCode::SUCCESS)
}

fn joined<const N: usize>(parts: [Option<String>; N]) -> String {
    parts
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(SEPARATOR)
}

fn lines(summary: &Summary) -> Vec<String> {
    let mut lines = vec![
        joined([
            Some(format!(
                "{}{SEPARATOR}{}",
                summary.chain_id, summary.outcome
            )),
            summary.stop_reason.map(|stop| format!("stop={stop}")),
            summary.started_at.clone(),
            (!summary.sandbox).then(|| "no sandbox".to_owned()),
        ]),
        format!("evidence {}", summary.dir.display()),
    ];
    lines.extend(
        summary
            .worktree
            .iter()
            .filter(|worktree| !worktree.removed)
            .map(|worktree| format!("worktree {}", worktree.path.display())),
    );
    lines.extend(summary.stop_detail.clone());
    for hop in &summary.hops {
        hop_lines(hop, &mut lines);
    }
    lines
}

fn hop_lines(hop: &HopSummary, lines: &mut Vec<String>) {
    lines.push(format!(
        "\nhop {} {}{SEPARATOR}{}",
        hop.hop, hop.task_id, hop.outcome
    ));
    for attempt in &hop.attempts {
        attempt_lines(attempt, lines);
    }
    if let Some(review) = &hop.stage2 {
        lines.push(joined([
            Some(format!("  stage 2{SEPARATOR}{}", review.executor)),
            review.detail.clone(),
        ]));
        let reviewed = review.criteria.iter();
        lines.extend(reviewed.map(|one| {
            format!(
                "    {}  {}{SEPARATOR}{}",
                one.verdict, one.ac_id, one.reason
            )
        }));
    }
    if let Some(decision) = &hop.decision {
        let reason = decision.reason.as_ref().map(|reason| excerpt(reason, 400));
        lines.push(joined([
            Some(format!("  {} by a person", decision.word())),
            Some(decision.timestamp.clone()),
            reason,
        ]));
    }
}

fn attempt_lines(attempt: &AttemptSummary, lines: &mut Vec<String>) {
    let worker = attempt.worker.as_ref();
    let usage = worker.map(|worker| worker.usage).unwrap_or_default();
    lines.push(joined([
        Some(format!("  attempt {}", attempt.attempt)),
        Some(
            attempt
                .verdict
                .as_ref()
                .map_or("no verdict".to_owned(), |file| file.verdict.to_string()),
        ),
        attempt.worker_name(),
        worker.map(|worker| {
            format!(
                "exit {}{SEPARATOR}{}",
                worker.exit_code,
                duration(worker.duration_ms)
            )
        }),
        usage
            .input_tokens
            .zip(usage.output_tokens)
            .map(|(input, output)| format!("tokens in {input} out {output}")),
        worker
            .and_then(|worker| worker.error.as_ref())
            .map(|error| format!("{}: {}", error.code, excerpt(&error.message, 200))),
    ]));
    for result in &attempt.criteria {
        let exit = result
            .exit_code
            .filter(|code| *code != 0)
            .map(|code| format!("exit {code}"));
        lines.push(joined([
            Some(format!("    {}  {}", result.verdict, result.ac_id)),
            exit,
            result.duration_ms.map(duration),
        ]));
        lines.extend(
            result
                .findings
                .iter()
                .map(|finding| format!("      {}", excerpt(&finding.to_string(), 400))),
        );
    }
    if let Some(verdict) = &attempt.verdict {
        let tamper = verdict
            .tamper
            .iter()
            .flat_map(|tamper| &tamper.findings)
            .map(|finding| ("tamper", finding));
        let findings = verdict
            .violations
            .iter()
            .map(|finding| ("scope", finding))
            .chain(tamper);
        lines.extend(
            findings.map(|(kind, finding)| {
                format!("    {kind}: {}", excerpt(&finding.to_string(), 400))
            }),
        );
        lines.extend(
            verdict
                .snapshot_error
                .iter()
                .map(|error| format!("    the changes are unknown: {error}")),
        );
    }
}
