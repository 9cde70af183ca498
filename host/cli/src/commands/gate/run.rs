use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alp_gate::{Call, Request};
use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_settings::task::file::load_failure;
use anyhow::Result;

use super::ask::ask;
use super::ending::ReportFlags;
use super::progress::Progress;
use crate::output;
use crate::shared::background::BackgroundFlags;
use crate::shared::interrupt::Interrupt;

/// Have an agent do a task, and accept its work only if the task's criteria pass
///
/// Exits 0 accepted, 10 escalated, 11 hard stop, 2 if nothing could start, 1 with no task, and 130
/// or 143 when cancelled.
#[derive(clap::Args)]
pub struct Args {
    /// The task file; the first, for a chain
    #[arg(value_name = "task.yaml")]
    task: Option<PathBuf>,
    /// Make any unknown key a load error, also one that looks like a note
    #[arg(long)]
    strict: bool,
    /// Run the worker and the criteria unconfined, for a CI container that cannot have a sandbox
    #[arg(long)]
    no_sandbox: bool,
    /// Stop once the run has cost this many dollars
    #[arg(long, value_name = "N")]
    max_usd: Option<alp_model::cost::Dollars>,
    /// The least proof that is accepted: unproven, tested or proven
    #[arg(long, value_name = "GRADE", value_parser = crate::shared::goal::parse_grade)]
    require_proof: Option<alp_model::proof::Grade>,
    #[command(flatten)]
    background: BackgroundFlags,
    #[command(flatten)]
    reporting: ReportFlags,
    /// Ignored
    #[arg(hide = true, allow_hyphen_values = true)]
    extra: Vec<OsString>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let Some(task) = &args.task else {
        return super::usage::<Args>("ccs-dispatch-run");
    };
    refuse_swallowed_flags(&args.extra)?;
    let is_task = |extra: &&OsString| {
        env.cwd.join(extra).is_file()
            || Path::new(extra)
                .extension()
                .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending == *known))
    };
    if let Some(second) = args.extra.iter().find(is_task) {
        let error = Error::new(
            Code::Usage,
            format!(
                "a run takes one task, so `{}` would not run",
                second.display()
            ),
        );
        return Err(error
            .hint("link tasks with `next`, or give them all to `alp queue run`")
            .into());
    }
    if args.background.must_detach() {
        return args.background.detach();
    }
    for extra in &args.extra {
        output::warning(format!(
            "the extra argument `{}` is ignored",
            extra.display()
        ));
    }
    let mut request = Request::new(env, task)?;
    request.strict = args.strict;
    request.no_sandbox = args.no_sandbox;
    request.max_usd = args.max_usd;
    request.require_proof = args.require_proof;
    let progress = Progress::new(&args.background, args.reporting.json)?;
    follow(env, task, request, progress, &args.reporting)
}

/// Runs `request` to its end, and prints the outcome.
pub fn follow(
    env: &Environment,
    task: &Path,
    request: Request,
    progress: Progress,
    reporting: &ReportFlags,
) -> Result<ExitCode> {
    let interrupt = Interrupt::catch()?;
    let ended = ask(env, Call::Run(request), &interrupt.stop, &|event| {
        progress.show(event)
    });
    drop(progress);
    match ended {
        Ok(run) => reporting
            .tell(&run, env)
            .map(|outcome| interrupt.exit_code(outcome)),
        Err(error) => not_loaded(env, task, error),
    }
}

/// Refuses a flag after an extra argument. Clap would treat it as one more extra, and silently lose, say, `--strict`.
fn refuse_swallowed_flags(extra: &[OsString]) -> Result<(), Error> {
    let command = <Args as clap::Args>::augment_args(clap::Command::new("run"));
    let is_flag = |argument: &&OsString| {
        let name = argument
            .to_str()
            .and_then(|text| text.strip_prefix("--")?.split('=').next());
        name.is_some()
            && command
                .get_arguments()
                .any(|known| known.get_long() == name)
    };
    match extra.iter().find(is_flag) {
        Some(flag) => Err(Error::new(
            Code::Usage,
            format!(
                "`{}` comes after the extra argument `{}`",
                flag.display(),
                extra[0].display()
            ),
        )
        .hint("give one task file; use `next` to run several")),
        None => Ok(()),
    }
}

fn not_loaded(env: &Environment, task: &Path, error: anyhow::Error) -> Result<ExitCode> {
    let absolute: PathBuf = env.cwd.join(task).components().collect();
    let Some(failure) = load_failure(&Error::of(error.as_ref()), &absolute) else {
        return Err(error);
    };
    output::note(failure);
    output::error(&error);
    if crate::has_other_name() {
        output::note(format!(
            "ccs-dispatch-run: could not load task: {}",
            task.display()
        ));
    }
    Ok(ExitCode::from(2))
}
