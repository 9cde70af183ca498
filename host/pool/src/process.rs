//! Runs the pool's command for one job. The command is killed when the job ends or alp dies.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use alp_model::text::{excerpt, tail};
use alp_sandbox::{Stop, spawn};
use anyhow::{Context, Result};

use crate::{Link, Lost};

/// A script that leads the command's process group, and kills the group when alp closes the script's stdin or dies. It sends
/// SIGTERM first, because `srun` cancels its job on SIGTERM but cannot on SIGKILL.
const WATCHDOG: &str = "trap '' TERM; read -r _; kill -TERM 0; sleep 5; kill -KILL 0";
const COMPLAINT_BYTES: usize = 2000;

pub struct Process {
    child: Option<Child>,
    watchdog: Option<Child>,
    complaints: Receiver<Vec<u8>>,
}

impl Process {
    pub fn start(
        prefix: &[String],
        variables: &BTreeMap<OsString, OsString>,
        start: Duration,
        stop: &Stop,
    ) -> Result<(Self, Link)> {
        let (program, arguments) = prefix.split_first().context("the pool has no command")?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).env_clear().process_group(0);
        watchdog.envs(variables.get_key_value(&OsString::from("PATH")));
        watchdog
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let watchdog = spawn(&mut watchdog, &[])?;

        let mut command = Command::new(program);
        command
            .args(arguments)
            .args(["alp", "job"])
            .env_clear()
            .envs(variables);
        command.process_group(watchdog.id().try_into()?);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (complain, complaints) = mpsc::channel();
        let mut process = Self {
            child: None,
            watchdog: Some(watchdog),
            complaints,
        };
        let child = spawn(&mut command, &[]);
        let child = child.map_err(|error| Lost(format!("cannot run `{program}`: {error}")))?;
        let child = process.child.insert(child);
        let pipes = child
            .stdout
            .take()
            .zip(child.stdin.take())
            .zip(child.stderr.take());
        let ((input, output), mut errors) = pipes.context("it has no pipes")?;
        std::thread::Builder::new().spawn(move || {
            let mut kept = Vec::new();
            let mut buffer = [0; COMPLAINT_BYTES];
            while let Ok(count @ 1..) = errors.read(&mut buffer) {
                kept.extend(&buffer[..count]);
                kept.drain(..kept.len().saturating_sub(COMPLAINT_BYTES));
            }
            complain.send(kept)
        })?;
        Ok((process, Link::open(input, output, start, stop)?))
    }

    /// Waits for the command to exit. Returns None if it is still running after `time`.
    pub fn wait(&mut self, time: Duration) -> Option<ExitStatus> {
        let child = self.child.as_mut()?;
        let since = Instant::now();
        loop {
            match child.try_wait() {
                Ok(None) if since.elapsed() < time => {
                    std::thread::sleep(
                        (since.elapsed() / 8)
                            .clamp(Duration::from_millis(1), Duration::from_millis(100)),
                    );
                }
                ended => return ended.ok().flatten(),
            }
        }
    }

    /// Ends the command, and returns the last part of its stderr.
    pub fn last_words(&mut self) -> String {
        self.wait(Duration::from_secs(1));
        self.watchdog
            .iter_mut()
            .for_each(|it| drop(it.stdin.take()));
        let said = self.complaints.recv_timeout(Duration::from_secs(1));
        let said = String::from_utf8_lossy(&said.unwrap_or_default()).into_owned();
        excerpt(tail(said.trim(), 300), 300)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let has_ended = self.wait(Duration::ZERO).is_some_and(|it| it.success());
        let (child, Some(mut watchdog)) = (self.child.take(), self.watchdog.take()) else {
            return;
        };
        if has_ended {
            let _ = watchdog.kill().and_then(|()| watchdog.wait());
            return;
        }
        drop(watchdog.stdin.take());
        let reap = move || {
            child
                .into_iter()
                .chain([watchdog])
                .for_each(|mut it| drop(it.wait()))
        };
        let _ = std::thread::Builder::new().spawn(reap);
    }
}
