//! `alp plugin test --from`: what a plugin would have been given in a real run, as a fixture.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alp_engine::{Engine, RecordedFacts};
use alp_gate::{RunSearch, Runs};
use alp_model::criterion::CriterionResult;
use alp_model::ids::ExecutionId;
use alp_model::redact;
use alp_model::run::{Attempt, Hop, Run};
use alp_model::{Code, Error};
use alp_plugins::contract::Work;
use alp_plugins::contract::{
    Access, Check, CheckOutcome, Circumstances, LaunchRequest, RouteRequest,
};
use alp_plugins::fixture::{self, AdapterCase, RouterCase};
use alp_plugins::{Kind, Manifest, Plugin, Plugins};
use alp_report::directory::{CHANGES, WORKER_OUTPUT};
use alp_settings::task::{self, Defaults};
use alp_settings::{Environment, StateHome, files};
use alp_store::Store;
use anyhow::Result;
use serde_json::Value;

const MAX_BYTES: u64 = 32 << 20;

/// One delegation or gate attempt.
struct RecordedWork {
    name: String,
    facts: RecordedFacts,
    route_request: Option<RouteRequest>,
    /// For a gate attempt: its run, its hop's index and its own index.
    place: Option<(Run, usize, usize)>,
    launch: LaunchRequest,
    log: PathBuf,
    exit_code: Option<i32>,
}

fn invalid(message: String, hint: &str) -> anyhow::Error {
    Error::new(Code::FixtureSourceInvalid, message)
        .hint(hint)
        .into()
}

/// Writes the fixture into the project in `directory`, and gives its path.
pub fn record(
    plugins: &Plugins,
    plugin: &Plugin,
    directory: &Path,
    from: &Path,
    name: Option<&str>,
    env: &Environment,
) -> Result<PathBuf> {
    name.map(Manifest::check_name).transpose()?;
    if plugin.manifest.kind == Kind::Backlog {
        return record_backlog(plugins, plugin, directory, &env.cwd.join(from), name);
    }
    let source = match from
        .to_str()
        .filter(|id| id.starts_with("exec_") && !id.contains('/'))
    {
        Some(id) => execution(&id.to_owned().into(), env)?,
        None => gate_run(from, env)?,
    };
    let file = directory
        .join(fixture::DIRECTORY)
        .join(format!("{}.json", name.unwrap_or(&source.name)));
    let lacks = |what: &str, hint| invalid(format!("{} has no {what}", from.display()), hint);
    match plugin.manifest.kind {
        Kind::Evaluator => {
            if source.facts.changes.is_none() {
                return Err(lacks(
                    "snapshots",
                    "name a writer's run in a git repository",
                ));
            }
            let case = plugins.record(plugin, Value::Null, Arc::new(source.facts))?;
            plugins.save_fixture(plugin, &file, case)
        }
        Kind::Router => {
            let case = match (source.route_request, source.place) {
                (Some(request), _) => Some(RouterCase {
                    request,
                    ..RouterCase::default()
                }),
                (None, Some((run, hop, attempt))) => routing_of(&run, hop, attempt, env)?,
                (None, None) => None,
            };
            let hint = "name a gate run, or an execution of a session that has not been cleaned up";
            let case = case.ok_or_else(|| lacks("request to a router", hint))?;
            plugins.save_fixture(plugin, &file, case)
        }
        Kind::RuntimeAdapter => {
            let hint = "name a headless run that has not been cleaned up";
            let log = std::fs::read(&source.log).map_err(|_| lacks("log", hint))?;
            let case = AdapterCase {
                request: source.launch,
                stdout: redact(&String::from_utf8_lossy(&log)).into_owned(),
                exit_code: source.exit_code.unwrap_or_default(),
                stopped: source.exit_code.is_none(),
                ..AdapterCase::default()
            };
            plugins.save_fixture(plugin, &file, case)
        }
        Kind::Toolchain | Kind::Backlog => {
            let hint = "write the fixture by hand: it needs only `preset` and `expect`";
            Err(invalid("a preset does not depend on any run".into(), hint))
        }
    }?;
    Ok(file)
}

fn record_backlog(
    plugins: &Plugins,
    plugin: &Plugin,
    directory: &Path,
    from: &Path,
    name: Option<&str>,
) -> Result<PathBuf> {
    let own_name = from.file_name().unwrap_or_default().to_string_lossy();
    let name = name.map_or_else(|| alp_queue::id_for(&own_name), str::to_owned);
    let file = directory
        .join(fixture::DIRECTORY)
        .join(format!("{name}.json"));
    let case = fixture::BacklogCase {
        files: [(own_name.into_owned(), files::read_text(from, MAX_BYTES)?)].into(),
        ..Default::default()
    };
    plugins.save_fixture(plugin, &file, case).map(|()| file)
}

/// What a router would be asked about that attempt, under today's settings. None if the run did not keep its task.
fn routing_of(
    run: &Run,
    hop: usize,
    attempt: usize,
    env: &Environment,
) -> Result<Option<RouterCase>> {
    let Some((setup, file)) = run
        .setup
        .as_ref()
        .and_then(|setup| Some((setup, setup.chain.get(hop)?)))
    else {
        return Ok(None);
    };
    let task = task::read(
        &file.path,
        &task::file::tree(file)?,
        &Defaults::default(),
        false,
    )?;
    let directory: PathBuf = setup
        .cwd
        .join(env.expand_or_keep(&task.cwd))
        .components()
        .collect();
    let engine = Engine::open(env, &directory)?;
    let earlier = &run.hops[hop].attempts[..attempt];
    Ok(Some(RouterCase {
        request: engine.worker_request(&task, &directory)?,
        circumstances: Circumstances {
            installed: engine.usable_runtimes(),
            stats: engine.history()(),
            ..Engine::circumstances_after(earlier.last(), attempt as u32 + 1)
        },
        ..RouterCase::default()
    }))
}

/// The last attempt for which `is_meant` is true.
fn last_attempt(
    name: String,
    run: Run,
    is_meant: impl Fn(&Attempt) -> bool,
) -> Option<Result<RecordedWork>> {
    let in_hop =
        |(index, hop): (usize, &Hop)| Some((index, hop.attempts.iter().rposition(&is_meant)?));
    let (hop, index) = run.hops.iter().enumerate().rev().find_map(in_hop)?;
    let source = attempt(
        name,
        &run.hops[hop].goal,
        run.hops[hop].attempts[index].clone(),
    );
    Some(source.map(|source| RecordedWork {
        place: Some((run, hop, index)),
        ..source
    }))
}

fn execution(id: &ExecutionId, env: &Environment) -> Result<RecordedWork> {
    let home = StateHome::open(env)?;
    let tree = Store::open(&home)?.tree(id)?;
    let execution = tree.get(id)?;
    let directory = home.execution(id);
    let facts = alp_session::evidence::facts(env, id)?;
    let asked = files::read_optional_text(&directory.join(alp_session::ROUTE_REQUEST), MAX_BYTES)?;
    let route_request: Option<RouteRequest> =
        asked.as_deref().map(serde_json::from_str).transpose()?;
    if facts.changes.is_none() {
        // A gate keeps an attempt's snapshots and log in its own directory.
        let is_this = |attempt: &Attempt| {
            attempt
                .worker
                .as_ref()
                .is_some_and(|worker| worker.execution_id.as_ref() == Some(id))
        };
        let runs = Runs::open(env)?;
        let mut all = runs.all()?.into_iter().flat_map(|dir| runs.read(&dir));
        if let Some(found) = all.find_map(|(run, _)| last_attempt(id.to_string(), run, is_this)) {
            return Ok(RecordedWork {
                route_request,
                ..found?
            });
        }
    }
    let launch = LaunchRequest {
        prompt: route_request
            .as_ref()
            .map_or(&execution.excerpt, |request| &request.task)
            .clone(),
        model: execution.model.clone(),
        access: if execution.scope.is_writer() {
            Access::Write
        } else {
            Access::Read
        },
        ..LaunchRequest::default()
    };
    let log = directory.join("output.log");
    let exit_code = execution.exit_code;
    Ok(RecordedWork {
        name: id.to_string(),
        facts,
        route_request,
        place: None,
        launch,
        log,
        exit_code,
    })
}

/// The last attempt in a run, or in one of its hop or attempt directories.
fn gate_run(from: &Path, env: &Environment) -> Result<RecordedWork> {
    let runs = Runs::open(env)?;
    let inside = env.cwd.join(from).canonicalize().ok();
    let mut places = inside
        .iter()
        .flat_map(|path| path.ancestors().take(3))
        .chain([from]);
    let hint = "name an execution's id, or a gate run's id or directory";
    let missing = || {
        invalid(
            format!("{} is no run in which a worker ran", from.display()),
            hint,
        )
    };
    let dir = places
        .find_map(|place| runs.find(place, &env.cwd, RunSearch::Anywhere).ok())
        .ok_or_else(missing)?;
    let is_meant = |attempt: &Attempt| {
        let directory = attempt.dir.canonicalize().unwrap_or_default();
        attempt.worker.is_some()
            && inside
                .as_ref()
                .is_none_or(|inside| directory.starts_with(inside))
    };
    let (run, _) = runs.read(&dir)?;
    last_attempt(run.chain_id.clone(), run, is_meant).ok_or_else(missing)?
}

fn attempt(name: String, goal: &str, attempt: Attempt) -> Result<RecordedWork> {
    let mut work = Work::default();
    work.assignment.goal = goal.to_owned();
    work.assignment.role = alp_model::session::WORKER.to_owned();
    work.disposition = attempt.worker.as_ref().map(|it| it.disposition().into());
    for result in attempt
        .criteria
        .iter()
        .filter(|result| !result.artifacts.is_empty())
    {
        let directory = attempt.dir.join(format!("gate/{}.artifacts", result.ac_id));
        let files = result.artifacts.iter().filter_map(|path| {
            Some((
                path.clone(),
                std::fs::read(directory.join(path)).ok()?.into(),
            ))
        });
        work.artifacts.insert(result.ac_id.clone(), files.collect());
    }
    let launch = LaunchRequest {
        prompt: files::read_text(&attempt.dir.join("prompt.md"), MAX_BYTES)?,
        model: attempt.repro.and_then(|repro| repro.model),
        access: Access::Write,
        ..LaunchRequest::default()
    };
    let changes = files::read_optional_text(&attempt.dir.join(CHANGES), MAX_BYTES)?;
    Ok(RecordedWork {
        name,
        facts: RecordedFacts {
            changes: changes.as_deref().map(serde_json::from_str).transpose()?,
            checks: attempt.criteria.into_iter().filter_map(as_check).collect(),
            work,
        },
        route_request: None,
        place: None,
        launch,
        log: attempt.dir.join(WORKER_OUTPUT),
        exit_code: attempt.worker.map(|worker| worker.exit_code),
    })
}

fn as_check(result: CriterionResult) -> Option<Check> {
    let outcome = match result.exit_code {
        _ if result.timed_out => CheckOutcome::TimedOut,
        Some(code) => CheckOutcome::Exited(code),
        None => CheckOutcome::Skipped("it did not run".to_owned()),
    };
    Some(Check {
        id: result.ac_id,
        command: result.cmd?,
        outcome,
        stdout_tail: result.stdout_tail,
        stderr_tail: result.stderr_tail,
    })
}
