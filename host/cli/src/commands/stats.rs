use std::process::ExitCode;
use std::time::Duration;

use alp_model::stats::ExecutorStats;
use alp_settings::{Environment, Project, StateHome};
use alp_store::Store;
use anyhow::Result;

use crate::output;
use crate::shared::table;

/// Show pass rate, attempts, time and cost by executor and model, from your own history
///
/// Counts gate attempts, and delegations that have a verdict or required evidence. Work that could not be judged is left out. Time and cost are means for one attempt.
#[derive(clap::Args)]
pub struct Args {
    /// Only the last so many days
    #[arg(long, value_name = "N")]
    days: Option<u16>,
    /// Only this checkout. A router sees what `--here --days 90` shows
    #[arg(long)]
    here: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    alp_settings::trust::refuse_inside_sandbox()?;
    let since = args
        .days
        .map(|days| jiff::Timestamp::now().checked_sub(Duration::from_hours(24 * u64::from(days))))
        .transpose()?;
    let home = StateHome::open(env)?;
    let project = args.here.then(|| Project::discover(&env.cwd, &home));
    let checkout = project.map(|project| project.git_root.unwrap_or(project.root));
    let figures = Store::open(&home)?.figures(since.map(Into::into), checkout.as_deref())?;
    if args.json {
        output::json(&figures)?;
    } else if figures.is_empty() {
        output::note("No work has been judged yet.");
    } else {
        let titles = [
            "executor",
            "model",
            "tasks",
            "attempts",
            "passed",
            "time",
            "cost",
            "in all",
            "last used",
        ]
        .map(str::to_owned);
        table::print(std::iter::once(titles).chain(figures.into_iter().map(row)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn row(figures: ExecutorStats) -> [String; 9] {
    let total = alp_model::cost::Cost {
        known: figures.cost_usd.unwrap_or_default(),
        has_unknown: figures.attempts_of_unknown_cost > 0,
        ..Default::default()
    };
    [
        figures.executor,
        figures.model.unwrap_or("(its own)".to_owned()),
        figures.tasks.to_string(),
        figures.attempts.to_string(),
        format!("{:.0}%", figures.pass_rate * 100.0),
        alp_report::duration((figures.mean_seconds * 1000.0) as u64),
        figures
            .mean_cost_usd
            .map_or("unknown".to_owned(), |cost| cost.to_string()),
        total.to_string(),
        figures.last_used_at.map_or(String::new(), |time| {
            let local = jiff::tz::TimeZone::system().to_datetime(time.into());
            local.date().to_string()
        }),
    ]
}
