use std::process::ExitCode;

use alp_gate::{Gate, Resumption, RunSearch, Standalone};
use alp_model::gate::Outcome;
use alp_queue::RunMode;
use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use super::ending::ReportFlags;
use super::progress::Progress;
use crate::commands::queue::revise;
use crate::shared::background::BackgroundFlags;
use crate::shared::interrupt::Interrupt;
use crate::shared::pool::PoolFlag;

/// Go on with a run from its first task that is not accepted
///
/// That task gets a fresh retry budget. What its earlier attempts changed still counts against it.
/// A queue's task lands afterwards, in place of any earlier work of its own. Exits 10 if it cannot.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    /// Read the task files again, from that task on, or the backlog's item, in place of the copies frozen at the start
    #[arg(long)]
    reload: bool,
    /// First merge the work with your checkout as it is now, and give any conflict to the worker
    #[arg(long)]
    rebase: bool,
    /// Tell the worker this; it then works on even if it was accepted
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    hint: Option<String>,
    /// Run the worker and the criteria unconfined
    #[arg(long)]
    no_sandbox: bool,
    /// Stop once the run has cost this many dollars
    #[arg(long, value_name = "N")]
    max_usd: Option<alp_model::cost::Dollars>,
    #[command(flatten)]
    pool: PoolFlag,
    #[command(flatten)]
    background: BackgroundFlags,
    #[command(flatten)]
    reporting: ReportFlags,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (runs, dir) = args.name.find_as_user(env, RunSearch::Anywhere)?;
    let (dir, task) = revise::task_named(&runs, &args.name.run, dir)?;
    if args.background.must_detach() {
        return args.background.detach();
    }
    let progress = Progress::new(&args.background, args.reporting.json)?;
    let interrupt = Interrupt::catch()?;
    let how = Resumption {
        reload: args.reload,
        item: match args.reload {
            true => alp_queue::reload(env, &runs, &dir, &|text| crate::output::warning(text))?,
            false => None,
        },
        no_sandbox: args.no_sandbox,
        rebase: args.rebase.then_some(None),
        hint: args.hint,
        max_usd: args.max_usd,
        ..Resumption::default()
    };
    let setup = runs.read(&dir).ok().and_then(|(run, _)| run.setup);
    let pool = args.pool.on.or(setup.and_then(|setup| setup.pool));
    let gate = Gate {
        env,
        runs: &runs,
        launcher: &Standalone::new(env, &runs.store).on(pool.as_deref())?,
        stop: &interrupt.stop,
    };
    let mut run = gate.resume(&dir, how, &|event| progress.show(event))?;
    drop(progress);
    let mut has_landed = Ok(true);
    if let Some(task) = task.filter(|_| !gate.stop.is_triggered()) {
        has_landed = revise::land(gate, &task.queue, &[task.index], RunMode::Rework);
        run = runs.read(&dir)?.0;
    }
    Ok(
        interrupt.exit_code(match (args.reporting.tell(&run, env)?, has_landed?) {
            (Outcome::Accepted, false) => Outcome::Escalated,
            (outcome, _) => outcome,
        }),
    )
}
