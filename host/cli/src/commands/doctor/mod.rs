mod host;
mod pool;
mod project;
mod report;
mod runtimes;

use std::process::ExitCode;

use alp_engine::Engine;
use alp_settings::{Environment, StateHome};
use alp_store::Store;
use anyhow::Result;
use serde_json::json;

use self::report::{Report, Status};
use crate::output;

/// Check the sandbox, the agent CLIs, settings, plugins, trust and the database
///
/// Gives the cure for each finding. Exits 0 when all is healthy, 1 with findings, and 2 when the
/// checks themselves could not run.
#[derive(clap::Args)]
pub struct Args {
    /// Try one job on this pool, and check the machine that it gets
    #[arg(long, value_name = "POOL")]
    on: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    alp_settings::trust::refuse_inside_sandbox()?;
    env.home()?;
    let report = match &args.on {
        Some(name) => pool::check(env, name)?,
        None => of_everything(env)?,
    };
    let healthy = report.findings() == 0;
    if args.json {
        output::json(
            &json!({ "version": env!("CARGO_PKG_VERSION"), "healthy": healthy, "checks": report }),
        )?;
    } else {
        report.print()?;
    }
    Ok(if healthy {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn of_everything(env: &Environment) -> Result<Report> {
    let mut report = Report::default();
    if let Some(home) = report.attempt("database", StateHome::open(env)) {
        database(&home, &mut report);
    }
    match report.attempt("settings", Engine::open(env, &env.cwd)) {
        Some(engine) => {
            machine(&engine, &mut report);
            project::check(&engine, &mut report);
        }
        // Broken settings must not hide what else is wrong, so the machine is checked without them.
        None => {
            let scratch = tempfile::tempdir()?;
            let mut plain = env.clone();
            plain
                .variables
                .insert("ALP_STATE_HOME".into(), scratch.path().join("state").into());
            machine(&Engine::open(&plain, scratch.path())?, &mut report);
            report.add(
                Status::Note,
                "settings",
                "plugins and trust were not checked",
                "deal with the findings, then run `alp doctor` again",
            );
        }
    }
    Ok(report)
}

/// The checks that a pool's machine runs on itself.
pub fn of_machine(env: &Environment) -> Result<impl serde::Serialize> {
    let mut report = Report::default();
    let nowhere = tempfile::tempdir()?;
    let name = rustix::system::uname();
    let name = name.nodename().to_string_lossy();
    report.ok(
        "pool",
        format!("a job ran on {name}, which has the same alp"),
    );
    if let Some(engine) = report.attempt("settings", Engine::open(env, nowhere.path())) {
        machine(&engine, &mut report);
    }
    Ok(report)
}

fn database(home: &StateHome, report: &mut Report) {
    let health =
        Store::open(home).and_then(|store| store.detect_dead().and_then(|()| store.health()));
    if let Some(health) = report.attempt("database", health) {
        let file = home.database();
        report.ok(
            "database",
            format!(
                "{}: {} executions, {} live",
                file.display(),
                health.executions,
                health.live
            ),
        );
    }
}

fn machine(engine: &Engine, report: &mut Report) {
    let sandbox_works = report.attempt("sandbox", engine.try_sandbox()).is_some();
    if sandbox_works {
        report.ok(
            "sandbox",
            "a command ran in it, with the home directory read-only",
        );
        host::check_sandbox(engine, report);
        match engine.try_any_overlay() {
    Ok(()) => report.ok("workspaces", "dependency directories are mounted copy-on-write, by overlayfs"),
    Err(error) => report.add(Status::Note, "workspaces", format!("dependency directories are copied, which is slower: {}", alp_model::Error::of(error.as_ref()).message), "overlays need Linux 5.11, user namespaces for alp itself, and a home that is not on an overlay or a network"),
}
    }
    match which::which_in("git", engine.env.get_os("PATH"), &engine.env.cwd) {
        Ok(git) => report.ok("git", git.display()),
        Err(_) => report.add(Status::Finding, "git", "git is not on PATH", "install git"),
    }
    host::check(engine, report);
    runtimes::check(engine, sandbox_works, report);
}
