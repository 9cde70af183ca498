use std::process::ExitCode;

use alp_model::evaluation::NoteKind;
use alp_model::review::Review;
use alp_model::run::{Attempt, Hop, Run};
use alp_model::text::excerpt;
use alp_report::{duration, notes};
use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use super::ending::ReportFlags;
use crate::output;

/// How many lines are shown from each output stream of a failed check.
const LAST_LINES: usize = 15;
const SEPARATOR: &str = "  ·  ";

/// Show a run's state, with each criterion by attempt
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    #[command(flatten)]
    reporting: ReportFlags,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let run = args.name.read(env, Some(0))?;
    if args.reporting.json {
        output::json(&alp_report::json(&run))?;
    } else {
        lines(&run).iter().try_for_each(output::line)?;
    }
    args.reporting.write_junit(&run, env)?;
    Ok(ExitCode::SUCCESS)
}

fn joined<const N: usize>(parts: [Option<String>; N]) -> String {
    parts
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(SEPARATOR)
}

fn lines(run: &Run) -> Vec<String> {
    let mut lines = vec![
        joined([
            Some(format!("{}{SEPARATOR}{}", run.chain_id, run.outcome)),
            run.stop_reason.map(|stop| format!("stop={stop}")),
            run.started_at.clone(),
            Some(format!("cost {}", run.cost())),
            (!run.sandbox).then(|| "no sandbox".to_owned()),
        ]),
        format!("evidence {}", run.dir.display()),
    ];
    lines.extend(
        run.kept_worktree()
            .map(|worktree| format!("worktree {}", worktree.path.display())),
    );
    lines.extend(run.tree().map(|tree| format!("tree {tree}")));
    lines.extend(run.stop_detail.clone());
    lines.extend(notes(run));
    for hop in &run.hops {
        hop_lines(hop, &mut lines);
    }
    lines
}

fn hop_lines(hop: &Hop, lines: &mut Vec<String>) {
    lines.push(format!(
        "\ntask {} {}{SEPARATOR}{}{SEPARATOR}cost {}",
        hop.hop,
        hop.task_id,
        hop.outcome,
        hop.cost()
    ));
    for attempt in &hop.attempts {
        attempt_lines(attempt, lines);
        let sent_back = hop.sent_back_after(attempt.attempt);
        lines.extend(
            sent_back.map(|it| format!("  sent back by {}: {}", it.by, excerpt(&it.reason, 1000))),
        );
    }
    lines.extend(hop.stage2.iter().flat_map(review_lines));
    lines.extend(hop.stands().then(|| format!("  {}", hop.proof())));
    if let Some(decision) = &hop.decision {
        let reason = decision.reasons.first().map(|reason| excerpt(reason, 400));
        lines.push(joined([
            Some(format!("  {} by a person", decision.decision)),
            Some(decision.decided_at.to_string()),
            reason,
        ]));
    }
}

fn review_lines(review: &Review) -> Vec<String> {
    let mut lines = vec![joined([
        Some(format!("  review{SEPARATOR}{}", review.executor)),
        Some(format!("cost {}", review.agent_details.cost())),
        review.detail.clone(),
    ])];
    for requirement in &review.requirements {
        let script = requirement.demonstration.as_ref();
        let state = match script.map(|script| (script.shows_a_change(), &script.on_work)) {
            Some((true, _)) => "shown",
            Some((false, Some(ran))) if ran.passed() => "holds",
            Some(_) => "fails",
            None => "no script",
        };
        lines.push(format!(
            "    {state:9}  {}",
            excerpt(&requirement.text, 300)
        ));
    }
    lines.extend(review.criteria.iter().map(|one| {
        format!(
            "    {}  {}{SEPARATOR}{}",
            one.verdict, one.ac_id, one.reason
        )
    }));
    lines
}

fn attempt_lines(attempt: &Attempt, lines: &mut Vec<String>) {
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
        worker.map(|_| format!("cost {}", attempt.cost())),
        worker
            .and_then(|worker| worker.error.as_ref())
            .map(|error| format!("{}: {}", error.code, excerpt(&error.message, 200))),
    ]));
    lines.extend(
        alp_report::remarks(attempt)
            .iter()
            .map(|remark| format!("    {}", excerpt(remark, 1000))),
    );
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
        for stream in [&result.stdout_tail, &result.stderr_tail]
            .into_iter()
            .filter(|_| result.failed())
        {
            let printed = Vec::from_iter(stream.lines());
            lines.extend(
                printed[printed.len().saturating_sub(LAST_LINES)..]
                    .iter()
                    .map(|line| format!("      │ {line}")),
            );
        }
    }
    lines.extend(
        attempt
            .notes()
            .filter(|note| matches!(note.kind, NoteKind::Detail | NoteKind::Summary))
            .map(|note| format!("    {}", excerpt(&note.to_string(), 400))),
    );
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
