//! Opening the session, for the `alp` that started this process.

use std::io::{Read, stdin, stdout};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, mpsc};

use alp_engine::{Engine, Progress};
use alp_model::ids::ExecutionId;
use alp_model::session::{CancelReason, PRINCIPAL, Tree};
use alp_model::text::excerpt;
use alp_model::{Code, Error};
use alp_sandbox::terminal;
use alp_settings::Environment;
use alp_store::{Store, now};
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::Supervisor;
use super::run::{Job, draft};
use crate::policy::{self, DelegationPlan};
use crate::wire::{self, Reply};
use crate::{Event, GateHandler, Opening, Service, threads};

/// Stdin is the socket to the user's `alp`, and stdout the master of an interactive session's pty.
pub fn supervise(env: &Environment, gate: GateHandler) -> Result<()> {
    let control = UnixStream::from(stdin().as_fd().try_clone_to_owned()?);
    if control.peer_addr().is_err() {
        return Err(Error::new(Code::Usage, "only alp itself runs this command")
            .hint("open a session with `alp`")
            .into());
    }
    rustix::process::setsid()?;
    let opening: Opening = wire::receive(&control)?;
    let (working, idle) = mpsc::channel();
    let mut store = None;
    let root = Service::open(env).and_then(|service| {
        store = Some(service.store.clone());
        run_root(service, gate, &opening, &control, working)
    });
    if opening.task.is_some() {
        let _ = idle.recv();
    }
    let _ = wire::send(
        &control,
        &Reply::from(root.and_then(|id| Ok(serde_json::to_value(id)?))),
    );
    let _ = idle.recv();
    store.iter().for_each(Store::close);
    Ok(())
}

fn run_root(
    service: Service,
    gate: GateHandler,
    opening: &Opening,
    control: &UnixStream,
    working: mpsc::Sender<()>,
) -> Result<ExecutionId> {
    let tell = |event| drop(wire::send(control, &Reply::Event(event)));
    let task = opening.task.as_deref().unwrap_or_default();
    if opening.task.is_some() && task.trim().is_empty() {
        return Err(Error::new(Code::InvalidRequest, "the task is blank")
            .hint("give it after `--`")
            .into());
    }
    let engine = service.engine(&service.env.cwd)?;
    let plan = policy::plan_main(&engine, opening.mode.as_deref(), task)?;
    let (thread, context, earlier) = threads::begin(&service.store, opening.thread.as_ref())?;
    let choice = policy::choose_runtime(&engine, &plan.grant, &[])?;
    let terminal = opening
        .task
        .is_none()
        .then(|| terminal::slave_of(stdout()))
        .transpose()?;
    // Keep the slave open: reading the master fails in the user's `alp` whenever no process holds the slave.
    let _slave = terminal
        .as_ref()
        .map(|slave| slave.try_clone())
        .transpose()?;

    let mut tree = Tree::open(draft(&plan, &choice)?);
    tree.session.thread = Some(thread.clone());
    tree.session.title = opening.title.as_deref().map(|title| excerpt(title, 200));
    tree.session.mode = Some(plan.grant.mode.clone());
    let signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let lifeline = service.store.open_session(&tree)?;
    let id = tree.session.id.clone();
    tell(Event::Opened {
        id: id.clone(),
        thread,
    });
    warnings(&engine, &plan)
        .into_iter()
        .map(Event::Warning)
        .for_each(tell);
    cancel_when_left(
        &service.store,
        &id,
        control.try_clone()?,
        signals,
        terminal.is_some(),
    )?;

    let service = Service {
        on_screen: terminal.is_some().then(|| id.clone()),
        ..service
    };
    let repository = alp_workspace::Repository::discover(&plan.confinement.workspace)?;
    let supervisor = Arc::new(Supervisor {
        service,
        workspace: plan.confinement.workspace.clone(),
        git_directories: Vec::from_iter(repository.iter().flat_map(|own| own.git_directories())),
        mode: plan.grant.mode.clone(),
        gate,
        logged_out: Mutex::default(),
        rate_limited: Mutex::default(),
        _working: working,
    });
    let mut job = Job::new(
        engine,
        plan,
        choice,
        &tree.session,
        tree.root().clone(),
        lifeline,
    );
    job.spec.instructions += &context;
    job.spec.terminal = terminal;
    job.spec.continues = earlier.map(|id| job.engine.home.execution(&id));
    // Ignore the error: the user learns of a failure from the execution's record.
    let _ = supervisor.run(job, &mut |progress| match progress {
        Progress::Started => tell(Event::Started),
        Progress::Warning(text) => tell(Event::Warning(text.to_owned())),
        Progress::Text(_) | Progress::ToolCall { .. } | Progress::Usage(_) | Progress::Cost(_) => {}
    });
    Ok(id)
}

fn warnings(engine: &Engine, plan: &DelegationPlan) -> Vec<String> {
    let mut warnings = [&engine.settings.warnings[..], &plan.warnings].concat();
    let wanted = engine
        .wanted_presets(&plan.confinement.toolchain)
        .unwrap_or_default();
    if !wanted.is_empty() {
        let needs: Vec<_> = wanted
            .iter()
            .map(|(preset, marker)| format!("`{preset}` ({marker})"))
            .collect();
        warnings.push(format!(
            "builds may fail without the preset {}: add it to toolchain.add in {}",
            needs.join(" and "),
            engine.home.settings_file().display()
        ));
    }
    warnings
}

/// Cancels the session on a signal, or when `control` closes: the user's `alp` closes it to cancel, or by dying.
fn cancel_when_left(
    store: &Store,
    root: &ExecutionId,
    mut control: UnixStream,
    mut signals: Signals,
    interactive: bool,
) -> Result<()> {
    let store = store.clone();
    let root = root.clone();
    let cancel = move |even_after_main: bool| {
        let marked = store.update(&root, |tree| {
            if even_after_main || tree.root().is_live() {
                tree.cancel(&root, CancelReason::UserRequest, PRINCIPAL, now())?;
            }
            Ok(())
        });
        if marked.is_err() {
            // The cancellation could not be recorded, so exit: the agents die with this process.
            std::process::exit(1);
        }
    };
    let on_signal = cancel.clone();
    std::thread::Builder::new().spawn(move || signals.forever().for_each(|_| on_signal(true)))?;
    std::thread::Builder::new().spawn(move || {
        let _ = control.read_exact(&mut [0]);
        cancel(!interactive);
    })?;
    Ok(())
}
