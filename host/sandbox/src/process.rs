//! Starting a command in its sandbox, and ending all that it started.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, PipeReader, Read, pipe};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open, pidfd_send_signal};
use serde::Deserialize;

use crate::meter::Meter;
use crate::spawn::in_memory;
use crate::spawn::spawn;
use crate::stage::{self, Stage};
use crate::watchdog::Watchdog;
use crate::{SandboxPlan, bubblewrap};

/// Bubblewrap takes 9,000 arguments, and a variable is three.
const MOST_VARIABLES: usize = 1000;

#[derive(Clone, Debug)]
pub enum Sandbox {
    Bubblewrap {
        program: PathBuf,
        plan: Box<SandboxPlan>,
    },
    /// No confinement at all. Stopping reaches only the command's process group.
    Off,
}

impl Sandbox {
    /// `program` is where the caller found bubblewrap, if it did.
    pub fn bubblewrap(program: Option<PathBuf>, plan: SandboxPlan) -> Result<Self> {
        let program = program.ok_or_else(bubblewrap::missing)?;
        Ok(Self::Bubblewrap {
            program,
            plan: plan.into(),
        })
    }
}

pub enum Streams {
    /// The command reads these bytes, and the listener gets its output.
    Piped(Vec<u8>),
    /// The command reads from this pipe, and the listener gets its output.
    Fed(PipeReader),
    /// The command reads this process's stdin, and the listener gets its output.
    Relayed,
    /// A pty's slave side, which becomes the command's controlling terminal.
    Terminal(OwnedFd),
}

pub struct Launch<'a> {
    pub sandbox: &'a Sandbox,
    /// The program, then its arguments.
    pub argv: Vec<OsString>,
    pub cwd: &'a Path,
    /// The whole environment.
    pub variables: &'a BTreeMap<OsString, OsString>,
    pub streams: Streams,
    pub timeout: Option<Duration>,
}

/// One line of bubblewrap's `--json-status-fd`.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Status {
    child_pid: Option<i32>,
    exit_code: Option<i32>,
}

/// The first process of the sandbox's PID namespace. When it is gone, all of them are.
struct Init {
    pid: Pid,
    handle: OwnedFd,
}

pub(crate) struct Process {
    pub child: Child,
    /// Readable once `child` has exited.
    pub exited: OwnedFd,
    status: Option<BufReader<PipeReader>>,
    init: Option<Init>,
    watchdog: Watchdog,
    /// The socket over which the sandbox sends its doors to alp.
    pub door_channel: Option<UnixStream>,
    pub meter: Option<Meter>,
    /// The services' output, and the report that says whether they are ready.
    pub service_log: Option<PipeReader>,
    pub service_report: Option<File>,
}

fn connect(command: &mut Command, streams: &Streams) -> Result<()> {
    match streams {
        Streams::Piped(input) => command
            .stdin(in_memory(input)?)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
        Streams::Fed(pipe) => command
            .stdin(pipe.try_clone()?)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
        Streams::Relayed => command.stdout(Stdio::piped()).stderr(Stdio::piped()),
        Streams::Terminal(pty) => command
            .stdin(pty.try_clone()?)
            .stdout(pty.try_clone()?)
            .stderr(Stdio::piped()),
    };
    Ok(())
}

impl Process {
    pub fn start(launch: &Launch) -> Result<Self> {
        let watchdog = Watchdog::start(launch.timeout)?;
        let mut argv = launch.argv.clone();
        if matches!(launch.streams, Streams::Terminal(_)) {
            // Only the command joins the terminal's session, so Ctrl-C never reaches bubblewrap,
            // whose own complaints stay on the pipe.
            let attach = ["/bin/sh", "-c", "exec setsid -w -c \"$@\" 2>&1", "sh"];
            argv.splice(..0, attach.map(OsString::from));
        }
        let Sandbox::Bubblewrap { program, plan } = launch.sandbox else {
            // `env` reports a missing program as a shell would, with 127.
            let mut command = Command::new("/usr/bin/env");
            command
                .args(&argv)
                .env_clear()
                .envs(launch.variables)
                .current_dir(launch.cwd);
            connect(&mut command, &launch.streams)?;
            return Self::spawn(command, &[], watchdog);
        };
        let mut before = Stage::default();
        let mut inside = Stage::default();
        let mut passed = Vec::<OwnedFd>::new();
        let mut pass = |descriptor: OwnedFd| {
            passed.push(descriptor);
            passed[passed.len() - 1].as_raw_fd()
        };
        let mut door_channel = None;
        if let Some(doors) = plan.doors.clone().filter(|doors| !doors.is_empty()) {
            let (ours, theirs) = UnixStream::pair()?;
            door_channel = Some(ours);
            if plan.is_staged {
                &mut before
            } else {
                &mut inside
            }
            .doors = Some((doors, pass(theirs.into())));
        }
        let mut variables = launch.variables.clone();
        if variables.len() > MOST_VARIABLES {
            inside.variables = std::mem::take(&mut variables).into_iter().collect();
        }
        let mut service_log = None;
        let mut service_report = None;
        if !plan.services.is_empty() {
            let (log, log_writer) = pipe()?;
            let report = in_memory(b"")?;
            let passed = [log_writer.into(), report.try_clone()?.into()].map(&mut pass);
            inside.services = Some((plan.services.clone(), passed));
            service_log = Some(log);
            service_report = Some(report);
        }
        if inside.doors.is_some() || inside.services.is_some() || !inside.variables.is_empty() {
            inside.spent = vec![pass(File::open("/proc/self/exe")?.into())];
            let start = [
                format!("/proc/self/fd/{}", inside.spent[0]),
                stage::FLAG.to_owned(),
                pass(inside.to_file()?.into()).to_string(),
            ];
            argv.splice(..0, start.map(OsString::from));
        }
        let mut command = Command::new(program);
        if plan.is_staged || !plan.overlays.is_empty() {
            let before = Stage {
                has_namespaces: true,
                has_own_network: plan.is_staged && plan.doors.is_some(),
                guest_of: plan.guest_of,
                overlays: plan.overlays.clone(),
                ..before
            };
            command = Command::new("/proc/self/exe");
            command
                .args([stage::FLAG, &pass(before.to_file()?.into()).to_string()])
                .arg(program);
        }
        let options = in_memory(&bubblewrap::options(
            plan, launch.cwd, &variables, &mut pass,
        )?)?;
        let (status, status_writer) = pipe()?;
        for (flag, descriptor) in [
            ("--args", options.into()),
            ("--json-status-fd", status_writer.into()),
            ("--block-fd", watchdog.latch.try_clone()?.into()),
        ] {
            command.arg(flag).arg(pass(descriptor).to_string());
        }
        command.arg("--").args(&argv).env_clear().current_dir("/");
        connect(&mut command, &launch.streams)?;
        let mut process = Self::spawn(
            command,
            &Vec::from_iter(passed.iter().map(AsFd::as_fd)),
            watchdog,
        )?;
        process.door_channel = door_channel;
        process.service_log = service_log;
        process.service_report = service_report;
        process.status = Some(BufReader::new(status));
        Ok(process)
    }

    fn spawn(mut command: Command, passed: &[BorrowedFd], watchdog: Watchdog) -> Result<Self> {
        command.process_group(watchdog.group().as_raw_nonzero().get());
        let spawned = spawn(&mut command, passed);
        let child = spawned.with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let exited = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
        Ok(Self {
            child,
            exited,
            status: None,
            init: None,
            door_channel: None,
            meter: None,
            service_log: None,
            service_report: None,
            watchdog,
        })
    }

    /// Lets the command start, unless bubblewrap has given up; `exit_code` then says so.
    pub fn release(&mut self, sandbox: &Sandbox) -> Result<()> {
        let Some(status) = &mut self.status else {
            return Ok(());
        };
        let mut line = String::new();
        status.read_line(&mut line)?;
        let reported = serde_json::from_str::<Status>(&line).ok();
        let Some(pid) = reported.and_then(|status| Pid::from_raw(status.child_pid?)) else {
            return Ok(());
        };
        let opened = pidfd_open(pid, PidfdFlags::empty());
        // If bubblewrap has exited since it reported the pid, that pid may now belong to another process.
        if matches!(opened, Err(Errno::SRCH)) || self.child.try_wait()?.is_some() {
            return Ok(());
        }
        self.init = Some(Init {
            pid,
            handle: opened?,
        });
        if let Sandbox::Bubblewrap { plan, .. } = sandbox {
            self.meter = plan.limits.map(|limits| Meter::start(pid, limits, plan));
        }
        self.watchdog.watch(pid)?;
        self.watchdog.release()
    }

    pub fn has_started(&self) -> bool {
        self.status.is_none() || self.init.is_some()
    }

    pub fn ask_to_end(&self) {
        match &self.init {
            Some(init) => drop(kill_process_group(init.pid, Signal::TERM)),
            None => self.watchdog.signal_group(Signal::TERM),
        }
    }

    /// Returns once the command and all that it started are dead.
    pub fn kill(&mut self) {
        if let Some(init) = &self.init {
            let _ = pidfd_send_signal(&init.handle, Signal::KILL);
        }
        self.watchdog.signal_group(Signal::KILL);
        if let Some(init) = self.init.take() {
            while poll(&mut [PollFd::new(&init.handle, PollFlags::IN)], None) == Err(Errno::INTR) {}
        }
        let _ = self.child.wait();
    }

    /// As a shell reports it. `None` means that the command never started. Call it after `kill`.
    pub fn exit_code(&mut self) -> Result<Option<i32>> {
        let ended = self.child.wait()?;
        let signalled = ended.signal().map(|signal| 128 + signal);
        let Some(status) = &mut self.status else {
            return Ok(ended.code().or(signalled));
        };
        let mut lines = String::new();
        status.read_to_string(&mut lines)?;
        let mut reports = lines.lines().flat_map(serde_json::from_str::<Status>);
        Ok(reports.find_map(|report| report.exit_code).or(signalled))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
