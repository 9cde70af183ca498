//! A small process that kills a run if alp dies.
//!
//! `--die-with-parent` takes hold only once bubblewrap has finished setting up. Were alp killed in
//! those milliseconds, the agent would start all the same, with nobody to stop it.

use std::io::{PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

const SCRIPT: &str = "trap '' TERM; read -r init; read -r end; kill -KILL $init 0";

/// Leads the process group in which a run starts. Dropping it kills that group.
pub struct Warden(Child);

impl Warden {
    /// The warden holds `latch` open, so that alp's death cannot be taken for its release.
    pub fn start(latch: PipeWriter) -> Result<Self> {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", SCRIPT])
            .env_clear()
            .current_dir("/")
            .process_group(0);
        command
            .stdin(Stdio::piped())
            .stdout(latch)
            .stderr(Stdio::null());
        Ok(Self(command.spawn().context("cannot start /bin/sh")?))
    }

    pub fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    /// Names the sandbox's first process, which is about to leave the group.
    pub fn watch(&mut self, init: Pid) -> Result<()> {
        let lifeline = self.0.stdin.as_mut().context("the warden has no stdin")?;
        Ok(lifeline.write_all(format!("{}\n", init.as_raw_nonzero()).as_bytes())?)
    }

    pub fn signal_group(&self, signal: Signal) {
        let _ = kill_process_group(self.group(), signal);
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        self.signal_group(Signal::KILL);
        let _ = self.0.wait();
    }
}
