//! `alp policy explain --source`.

use std::path::Path;
use std::process::ExitCode;

use alp_model::text::excerpt;
use alp_queue::FetchedSource;
use alp_settings::Environment;
use anyhow::Result;
use serde_json::json;

use crate::output;

pub fn run(named: &Path, as_json: bool, env: &Environment) -> Result<ExitCode> {
    let plugins = super::open(env)?;
    let mut fetched = FetchedSource::new(env, &alp_queue::source_named(named, &[]))?;
    let Some(answer) = fetched.ask(&plugins)? else {
        output::error(&fetched.refusal(&plugins)?.into());
        return Ok(ExitCode::FAILURE);
    };
    let plugin = &answer.plugin;
    let tasks = &answer.listing.tasks;
    if as_json {
        output::json(
            &json!({"plugin": plugin, "declined": answer.declined, "tasks": tasks, "warnings": fetched.warnings}),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    fetched.warnings.iter().for_each(output::warning);
    let row = |label: &str, value: &str| output::line(format!("{label:<12}{value}"));
    answer
        .declined
        .iter()
        .try_for_each(|name| row("not read by", name))?;
    row("read by", plugin)?;
    for task in tasks {
        let mut line = format!("{}  ·  {}", excerpt(&task.id, 60), excerpt(&task.title, 80));
        let needs = [&task.needs[..], &task.parts].concat();
        line.extend(
            (!needs.is_empty()).then(|| format!("  ·  after {}", excerpt(&needs.join(", "), 200))),
        );
        row(json!(task.state).as_str().unwrap_or_default(), &line)?;
    }
    Ok(ExitCode::SUCCESS)
}
