use std::path::PathBuf;

use alp_model::evidence::{Change, Fact, Item, Report, Verify};
use alp_model::text::{excerpt, head, path_to_text};
use alp_session::EvidenceRequest;
use alp_settings::Environment;
use anyhow::Result;

use super::{DOT, ask};
use crate::output;

const PATHS_SHOWN: usize = 20;
const TAIL_LINES_SHOWN: usize = 15;

/// Show what alp saw of an execution, and try again whatever was unknown
#[derive(clap::Args)]
pub struct Args {
    /// An execution that has ended
    execution: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<()> {
    let report: Report = ask(env, EvidenceRequest::Show(args.execution.into()))?;
    if args.json {
        output::json(&report)
    } else {
        lines(&report).iter().try_for_each(output::line)
    }
}

/// Indents `text` and keeps it on one line, so that an agent's text cannot be mistaken for a line of the report.
fn detail(text: impl ToString) -> String {
    format!("    {}", excerpt(&text.to_string(), 1000))
}

fn lines(report: &Report) -> Vec<String> {
    let decision = match &report.acceptance {
        None => "undecided".to_owned(),
        Some(verdict) if verdict.evidence_digest == report.digest => verdict.decision.to_string(),
        Some(verdict) => format!(
            "{}, on earlier evidence ({}…)",
            verdict.decision,
            head(&verdict.evidence_digest, 12)
        ),
    };
    let mut lines = vec![
        format!(
            "evidence {}{DOT}{}{DOT}collected {}",
            report.execution_id, report.evaluation, report.collected_at
        ),
        format!("digest {}", report.digest),
        format!("decision {decision}"),
    ];
    for judged in &report.requirements {
        lines.push(format!("required: {}{DOT}{}", judged.name, judged.status));
        lines.extend(judged.findings.iter().map(detail));
    }
    lines.push(String::new());
    lines.extend(report.items.iter().flat_map(item));
    lines
}

fn item(item: &Item) -> Vec<String> {
    let (kind, gist, details) = match &item.fact {
        Fact::Change(change) => {
            let commit = change
                .commit
                .iter()
                .map(|commit| format!("{DOT}commit {commit}"));
            (
                "change",
                format!(
                    "{} path(s){}",
                    change.paths.len(),
                    commit.collect::<String>()
                ),
                change_details(change),
            )
        }
        Fact::ToolCall { call } => {
            let failed = if call.is_error {
                format!("{DOT}error")
            } else {
                String::new()
            };
            (
                "tool-call",
                excerpt(&format!("{}: {}", call.name, call.summary), 120) + &failed,
                Vec::new(),
            )
        }
        Fact::Usage { usage, status, .. } => {
            ("usage", format!("{usage}{DOT}budget {status}"), Vec::new())
        }
        Fact::Verify(verify) => {
            let Verify {
                command_id,
                exit_code,
                duration_ms,
                ..
            } = verify;
            let tree = verify
                .tree
                .as_deref()
                .map_or("unknown", |tree| head(tree, 12));
            (
                "verify",
                format!("{command_id}{DOT}exit {exit_code}{DOT}{duration_ms} ms{DOT}tree {tree}"),
                verify_details(verify),
            )
        }
        Fact::VerifySkipped(skipped) => (
            "verify-skipped",
            format!("{}{DOT}{}", skipped.command_id, skipped.reason),
            Vec::new(),
        ),
        Fact::Output { digest } => (
            "output",
            format!("digest {}…", head(digest, 12)),
            Vec::new(),
        ),
        Fact::Boundary { boundary } => (
            "boundary",
            format!(
                "{}{DOT}transcript {}",
                boundary.outcome, boundary.history_completeness
            ),
            Vec::new(),
        ),
    };
    let first = format!(
        "{kind}{DOT}{}{DOT}{}{DOT}{gist}",
        item.provenance, item.source
    );
    std::iter::once(first).chain(details).collect()
}

fn change_details(change: &Change) -> Vec<String> {
    let listed = |label: &str, paths: &[PathBuf]| {
        let shown = paths
            .iter()
            .take(PATHS_SHOWN)
            .map(|path| detail(format!("{label}{}", path_to_text(path))));
        let more = paths.len().saturating_sub(PATHS_SHOWN);
        shown
            .chain((more > 0).then(|| detail(format!("{label}and {more} more"))))
            .collect::<Vec<_>>()
    };
    let stray = if change.outside_scope_verified {
        "outside its scope, by someone else: "
    } else {
        "outside its scope: "
    };
    [
        change.note.iter().map(detail).collect(),
        change
            .ambiguous_with
            .iter()
            .map(|id| detail(format!("ambiguous with {id}")))
            .collect(),
        listed("", &change.paths),
        listed("newly ignored: ", &change.ignored_directories),
        listed(stray, &change.outside_scope),
    ]
    .concat()
}

fn verify_details(verify: &Verify) -> Vec<String> {
    let mut details: Vec<_> = verify.warnings().into_iter().map(detail).collect();
    if verify.exit_code != 0 {
        let tail: Vec<_> = verify.tail.lines().collect();
        let last = &tail[tail.len().saturating_sub(TAIL_LINES_SHOWN)..];
        details.extend(last.iter().map(|line| format!("    | {line}")));
    }
    details
}
