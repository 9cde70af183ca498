//! The user's side of a session: start its supervisor, and stay with it until it is over.

use std::fs::File;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use alp_engine::Engine;
use alp_model::ids::{ExecutionId, ThreadId};
use alp_model::{Code, Error};
use alp_sandbox::terminal::{self, Relay};
use alp_settings::{Environment, StateHome, mode};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;

use crate::protocol::OnEvent;
use crate::{Event, inside_session, policy, wire};

/// The hidden command that runs the supervisor.
pub const SUPERVISE: &str = "supervise";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Opening {
    pub mode: Option<String>,
    pub title: Option<String>,
    /// The thread to continue. None starts one.
    pub thread: Option<ThreadId>,
    /// None opens the CLI's own screen on this terminal.
    pub task: Option<String>,
}

/// Refuses to open a session inside another, since the inner one would escape the outer one's ceilings.
pub fn refuse_nesting() -> Result<(), Error> {
    if !inside_session() {
        return Ok(());
    }
    let error = Error::new(
        Code::SessionNested,
        "a session cannot be opened inside another",
    );
    Err(error.hint("hand work on with `alp delegate <role> -- <task>`"))
}

impl Opening {
    /// The modes and the default one, if nothing has chosen among them yet.
    pub fn modes_to_offer(&self, env: &Environment) -> Result<Option<(Vec<String>, String)>> {
        if mode::choose(self.mode.as_deref(), env, &StateHome::open(env)?)?.is_some() {
            return Ok(None);
        }
        let engine = Engine::open(env, &env.cwd)?;
        let grant = policy::plan_main(&engine, None, "")?.grant;
        policy::choose_runtime(&engine, &grant, &[])?;
        Ok((grant.modes.len() > 1).then_some((grant.modes, grant.mode)))
    }

    /// Returns the root's id once `main` has ended or, with a task, once the whole tree has.
    /// A signal cancels the session, and so does the death of this process.
    pub fn run(&self, env: &Environment, on_event: OnEvent) -> Result<ExecutionId> {
        let pty = self
            .task
            .is_none()
            .then(terminal::open_pty)
            .transpose()?
            .map(Arc::new);
        let (control, theirs) = UnixStream::pair()?;
        let control = Arc::new(control);
        let mut supervisor = spawn_supervisor(env, theirs, pty.as_deref())?;
        let cancel = || {
            let control = control.clone();
            move || drop(control.shutdown(Shutdown::Write))
        };
        forward_signals(pty.clone(), cancel())?;

        let mut root = None;
        let mut relay = None;
        let mut held_back = Vec::new();
        let answer = wire::exchange(&control, self, &mut |event| match (event, &pty) {
            (Event::Started, Some(pty)) => {
                relay = Some(Relay::start(pty, cancel()).inspect_err(|_| cancel()()));
            }
            (event, _) if relay.is_some() => held_back.push(event),
            (event, _) => {
                if let Event::Opened { id, .. } = &event {
                    root = Some(id.clone());
                }
                on_event(event);
            }
        });
        drop(relay.transpose().context("cannot take over the terminal")?);
        held_back.into_iter().for_each(on_event);
        if self.task.is_some() || answer.is_err() {
            cancel()();
            supervisor.wait()?;
        }
        // If the root execution exists, return its id even on an error: its record says how it ended, also if the
        // supervisor was killed.
        root.map_or_else(|| Ok(serde_json::from_value(answer?)?), Ok)
    }
}

/// Its stdin is the control socket, and its stdout the pty's master.
fn spawn_supervisor(env: &Environment, control: UnixStream, pty: Option<&File>) -> Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .arg(SUPERVISE)
        .env_clear()
        .envs(&env.variables)
        .current_dir(&env.cwd);
    command.stdin(OwnedFd::from(control));
    command.stdout(
        pty.map(File::try_clone)
            .transpose()?
            .map_or_else(Stdio::null, Stdio::from),
    );
    if env.get("ALP_LOG").is_none() {
        command.stderr(Stdio::null());
    }
    command.spawn().context("cannot start the supervisor")
}

fn forward_signals(pty: Option<Arc<File>>, cancel: impl Fn() + Send + 'static) -> Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH])?;
    std::thread::Builder::new().spawn(move || {
        let mut asked_before = false;
        for signal in &mut signals {
            if signal == SIGWINCH {
                pty.iter().for_each(|pty| terminal::copy_size(pty));
            } else if std::mem::replace(&mut asked_before, true)
                && signal == SIGINT
                && pty.is_none()
            {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            } else {
                cancel();
            }
        }
    })?;
    Ok(())
}
