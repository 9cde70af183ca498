//! A small process that kills a run if alp dies.
//!
//! `--die-with-parent` takes hold only once bubblewrap has finished setting up. Were alp killed in
//! those milliseconds, the agent would start all the same, with nobody to stop it.

use std::io::{PipeReader, PipeWriter, Write, pipe};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::spawn::spawn;

const SCRIPT: &str = "trap '' TERM; read -r init; read -r end; kill -KILL $init 0";

/// Leads the process group in which a run starts. Dropping it kills that group.
pub struct Warden {
    shell: Child,
    /// Bubblewrap holds the command back until it can read from this.
    pub(crate) latch: PipeReader,
    release: PipeWriter,
}

impl Warden {
    pub fn start() -> Result<Self> {
        let (latch, release) = pipe()?;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", SCRIPT])
            .env_clear()
            .current_dir("/")
            .process_group(0);
        // It holds the latch's pipe open, so that alp's death cannot be taken for a release.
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

    pub(crate) fn group(&self) -> Pid {
        Pid::from_child(&self.shell)
    }

    /// Names the sandbox's first process, which is about to leave the group.
    pub(crate) fn watch(&mut self, init: Pid) -> Result<()> {
        let lifeline = self
            .shell
            .stdin
            .as_mut()
            .context("the warden has no stdin")?;
        Ok(lifeline.write_all(format!("{}\n", init.as_raw_nonzero()).as_bytes())?)
    }

    pub(crate) fn release(&mut self) -> Result<()> {
        Ok(self.release.write_all(b"+")?)
    }

    pub(crate) fn signal_group(&self, signal: Signal) {
        let _ = kill_process_group(self.group(), signal);
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        self.signal_group(Signal::KILL);
        let _ = self.shell.wait();
    }
}
