use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::Result;

use crate::output;

/// Expand a chain spec into linked task files, and run nothing
///
/// Prints the first file's path. Exits 0, or 1 on any error.
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// `defaults` for every task, and a list of `hops`
    #[arg(value_name = "chain-spec.yaml", allow_hyphen_values = true)]
    spec: Option<PathBuf>,
    /// Where the files go; by default `chain` beside the spec
    #[arg(long, value_name = "DIR")]
    out: Option<Option<OsString>>,
    /// Make an unknown key an error
    #[arg(long)]
    strict: bool,
    /// Taken here so that a mistake exits 1, not with clap's 2
    #[arg(hide = true, allow_hyphen_values = true)]
    extra: Vec<OsString>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let Some(spec) = &args.spec else {
        return super::usage::<Args>("ccs-dispatch-plan");
    };
    Ok(expand(&args, spec, env).map_or_else(
        |error| {
            output::error(&error);
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

fn expand(args: &Args, spec: &Path, env: &Environment) -> Result<()> {
    let mistake = |message: String| {
        Error::new(Code::Usage, message).hint("ccs-dispatch-plan <chain-spec.yaml> [--out <dir>]")
    };
    if let Some(extra) = args.extra.first() {
        return Err(mistake(format!("unexpected argument `{}`", extra.display())).into());
    }
    let out = args.out.as_ref().map(|out| {
        out.as_ref()
            .filter(|out| !out.is_empty())
            .map(Path::new)
            .ok_or_else(|| mistake("--out needs a directory".into()))
    });
    let plan = alp_gate::plan(env, spec, out.transpose()?, args.strict)?;
    plan.warnings.iter().for_each(output::warning);
    plan.lint.iter().for_each(output::note);
    let first = plan.first.to_string_lossy();
    output::note(format!(
        "ccs-dispatch-plan: wrote {} task(s); read them, then run:",
        plan.hops
    ));
    output::note(format!("  ccs-dispatch-run {}", shlex::try_quote(&first)?));
    output::line(first)
}
