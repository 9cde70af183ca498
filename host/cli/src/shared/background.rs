//! `--background`: the same command again, in a process that outlives this one.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use alp_report::directory::BACKGROUND_LOG;
use anyhow::{Context, Result};

use crate::output;

#[derive(Default, clap::Args)]
pub struct BackgroundFlags {
    /// Print its directory once it has started, and return; see `wait`
    #[arg(long)]
    background: bool,
    /// Print each step on stderr even when that is not a terminal
    #[arg(long)]
    pub progress: bool,
    /// This is the process that `--background` started
    #[arg(long, hide = true)]
    pub detached: bool,
}

impl BackgroundFlags {
    pub fn must_detach(&self) -> bool {
        self.background && !self.detached
    }

    /// Starts the background process. It shares this stderr until its run has started, so an earlier error gives the
    /// same message and exit code as in the foreground.
    pub fn detach(&self) -> Result<ExitCode> {
        let mut arguments = crate::arguments();
        let flag = arguments
            .iter()
            .position(|argument| argument == "--background");
        arguments.insert(flag.context("the flag is gone")?, "--detached".into());
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(&arguments[1..])
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        let mut child = command.spawn().context("cannot start the background run")?;
        let mut announcement = Vec::new();
        child
            .stdout
            .take()
            .context("no pipe")?
            .read_to_end(&mut announcement)?;
        if announcement.is_empty() {
            return Ok(ExitCode::from(
                child.wait()?.code().map_or(2, |code| code as u8),
            ));
        }
        output::bytes(&announcement)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Redirects stdout and stderr to the run's log, which releases the caller's pipes and terminal.
pub fn leave_caller(run: &Path) -> Result<()> {
    // Inside a session the run's directory is read-only.
    let log = File::options()
        .create(true)
        .append(true)
        .open(run.join(BACKGROUND_LOG))
        .or_else(|_| File::create("/dev/null"))?;
    rustix::stdio::dup2_stderr(&log)?;
    Ok(rustix::stdio::dup2_stdout(&log)?)
}
