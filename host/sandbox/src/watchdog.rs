//! A small process that kills a run if alp dies, or is suspended past the run's time limit.
//!
//! `--die-with-parent` takes hold only once bubblewrap has finished setting up. Were alp killed in
//! those milliseconds, the agent would start all the same, with nobody to stop it.

use std::io::{PipeReader, PipeWriter, Write, pipe};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::spawn::spawn;

const SCRIPT: &str = r#"trap '' TERM
if [ "$1" ]; then { command -p sleep "$1" && kill -KILL 0; } & fi
read -r init; read -r end; kill -KILL $init 0"#;
/// The watchdog waits this long past the time limit, so that a running alp ends the command first, and more gently.
const MARGIN_SECONDS: u64 = 3;

/// Leads the process group in which a run starts. Dropping it kills that group.
pub struct Watchdog {
    shell: Child,
    /// Bubblewrap holds the command back until it can read from this.
    pub latch: PipeReader,
    release: PipeWriter,
}

impl Watchdog {
    pub fn start(timeout: Option<Duration>) -> Result<Self> {
        let (latch, release) = pipe()?;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", SCRIPT, "sh"])
            .args(timeout.map(|limit| limit.as_secs().saturating_add(MARGIN_SECONDS).to_string()))
            .env_clear()
            .current_dir("/")
            .process_group(0);
        // The watchdog keeps the latch's pipe open. Otherwise alp's death would close it, and bubblewrap would start the command.
        command
            .stdin(Stdio::piped())
            .stdout(release.try_clone()?)
            .stderr(Stdio::null());
        let shell = spawn(&mut command, &[]).context("cannot start /bin/sh")?;
        Ok(Self {
            shell,
            latch,
            release,
        })
    }

    pub fn group(&self) -> Pid {
        Pid::from_child(&self.shell)
    }

    /// Tells the watchdog the pid of the sandbox's first process, which is about to leave the process group.
    pub fn watch(&mut self, init: Pid) -> Result<()> {
        let lifeline = self
            .shell
            .stdin
            .as_mut()
            .context("the watchdog has no stdin")?;
        Ok(lifeline.write_all(format!("{}\n", init.as_raw_nonzero()).as_bytes())?)
    }

    pub fn release(&mut self) -> Result<()> {
        Ok(self.release.write_all(b"+")?)
    }

    pub fn signal_group(&self, signal: Signal) {
        let _ = kill_process_group(self.group(), signal);
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.signal_group(Signal::KILL);
        let _ = self.shell.wait();
    }
}
