use std::collections::HashMap;
use std::process::ExitCode;

use alp_gate::{Baseline, Event, Gate};
use alp_model::text::{excerpt, listed};
use alp_queue::{Intake, Preview};
use anyhow::Result;
use serde_json::json;

use super::planning::{Base, Target};
use super::sources::Sources;
use crate::output;
use crate::shared::goal::GoalFlags;

/// Load a backlog, show its order and each worker's prompt, and run its criteria on the base; no worker starts
///
/// Exits 1 if a criterion could not run, or passes though it has `before: fail`, and 2 where
/// `alp queue run` would refuse to start.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    base: Base,
    #[command(flatten)]
    flags: GoalFlags,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, gate: Gate) -> Result<ExitCode> {
    let mut plan = args.target.plan(
        &Intake {
            gate,
            sources: &args.sources.list(),
            are_bundles: false,
            goal_task: &|| args.flags.item(gate.env),
        },
        &args.flags,
    )?;
    args.base.look(gate, &mut plan)?;
    let mut tried = HashMap::<&String, Baseline>::new();
    let mut tasks = Vec::new();
    let mut is_ready = true;
    for index in plan.order()? {
        let item = &plan.tasks[index].0;
        let Preview {
            prompt,
            checks: key,
            ..
        } = &plan.previews[index];
        if !tried.contains_key(key) {
            let baseline = gate.check(plan.request(gate, index)?, &|event| {
                if let Event::Warning(text) = event {
                    output::warning(text)
                }
            })?;
            tried.insert(key, baseline);
        }
        let ready = tried[key].ready;
        let hop = &tried[key].hops[0];
        // A task with needs counts as ready: their work may change what its criteria find.
        is_ready &= ready || !item.needs.is_empty();
        tasks.push(
            json!({"id": item.id, "needs": item.needs, "ready": ready, "criteria": hop.criteria, "place": item.place, "prompt": prompt}),
        );
        if !args.json {
            let after = if item.needs.is_empty() {
                String::new()
            } else {
                format!("  ·  after {}", excerpt(&item.needs.join(", "), 200))
            };
            output::line(format!("{}. {}{after}", tasks.len(), excerpt(&item.id, 60)))?;
            for result in &hop.criteria {
                let remark = if hop.must_fail_first.contains(&result.ac_id) {
                    "  ·  it has `before: fail`"
                } else {
                    ""
                };
                let said = if result.failed() {
                    result.gist()
                } else {
                    String::new()
                };
                output::line(format!(
                    "     {} on the base  {}{said}{remark}",
                    result.verdict, result.ac_id
                ))?;
            }
            let quoted = Vec::from_iter(prompt.lines().map(|line| format!("     | {line}")));
            output::page(alp_model::redact(&quoted.join("\n")))?;
        }
    }
    let previews = plan.tasks.iter().zip(&plan.previews);
    let unreviewed = previews.filter(|(_, preview)| !preview.has_reviewer);
    let unreviewed = Vec::from_iter(unreviewed.map(|((item, _), _)| &item.id));
    if !unreviewed.is_empty() && !args.json {
        output::note(format!(
            "no reviewer will read the work of {}: only the checks judge it",
            listed(&unreviewed, 10)
        ));
    }
    is_ready &= !gate.stop.is_triggered();
    args.json
        .then(|| output::json(&json!({"ready": is_ready, "tasks": tasks})))
        .transpose()?;
    Ok(u8::from(!is_ready).into())
}
