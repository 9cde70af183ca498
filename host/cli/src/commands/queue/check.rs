use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use alp_gate::{Baseline, Event, Gate};
use alp_model::criterion::Criterion;
use alp_model::text::excerpt;
use alp_queue::Intake;
use anyhow::Result;
use serde_json::json;

use super::run::{Base, Target};
use crate::output;
use crate::shared::goal::GoalFlags;

/// Load a backlog, show its order, and run its criteria on the base; no worker starts
///
/// Exits 1 if a criterion could not run, or passes though it has `before: fail`, and 2 where
/// `alp queue run` would refuse to start.
#[derive(clap::Args)]
pub struct Args {
    /// As for `alp queue run`
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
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
            sources: &args.sources,
            are_bundles: false,
            goal_task: &|| args.flags.task(gate.env),
        },
        args.flags.checks(),
    )?;
    args.base.look(gate, &mut plan)?;
    let (mut tried, mut tasks, mut is_ready) =
        (HashMap::<String, Baseline>::new(), Vec::new(), true);
    for index in plan.order()? {
        let (item, request) = (&plan.tasks[index].0, plan.request(gate, index)?);
        let outline = gate.outline(request.clone(), false)?;
        let commands = Vec::from_iter(
            outline
                .task
                .criteria
                .iter()
                .filter(|criterion: &&Criterion| criterion.command().is_some()),
        );
        let key = format!("{:?}", (&outline.prefix, &outline.task.options, commands));
        if !tried.contains_key(&key) {
            let baseline = gate.check(request, &|event| {
                if let Event::Warning(text) = event {
                    output::warning(text)
                }
            })?;
            tried.insert(key.clone(), baseline);
        }
        let (ready, hop) = (tried[&key].ready, &tried[&key].hops[0]);
        // What it needs may change what its criteria find.
        is_ready &= ready || !item.needs.is_empty();
        tasks.push(
            json!({"id": item.id, "needs": item.needs, "ready": ready, "criteria": hop.criteria}),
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
        }
    }
    is_ready &= !gate.stop.is_triggered();
    args.json
        .then(|| output::json(&json!({"ready": is_ready, "tasks": tasks})))
        .transpose()?;
    Ok(u8::from(!is_ready).into())
}
