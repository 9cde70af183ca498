//! Short commands of the host's own that may run someone else's code, such as git or `--version`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output};
use std::time::Duration;

use alp_sandbox::{Ending, Launch, Listener, Next, SandboxPlan, Stop, Stream, Streams};
use anyhow::{Result, bail};

use crate::Engine;
use crate::tools::Tools;
use crate::variables::{Variables, drop_outside_variables};

const OUTPUT_BYTES: usize = 512 << 20;

#[derive(Clone)]
pub struct UtilityCommand {
    pub plan: SandboxPlan,
    pub variables: Variables,
    pub argv: Vec<OsString>,
    pub cwd: PathBuf,
    pub stdin: Vec<u8>,
    timeout: Duration,
}

struct CollectedOutput(Output);

impl Listener for CollectedOutput {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        match stream {
            Stream::Stdout => self.0.stdout.extend(bytes),
            Stream::Stderr => self.0.stderr.extend(bytes),
        }
    }

    fn next(&mut self) -> Next {
        if self.0.stdout.len() + self.0.stderr.len() > OUTPUT_BYTES {
            Next::Dismiss
        } else {
            Next::Wait
        }
    }
}

impl UtilityCommand {
    /// A command whose sandbox has nothing writable and no network, until the caller adds to `plan`.
    pub fn new(
        engine: &Engine,
        argv: Vec<OsString>,
        cwd: &Path,
        timeout: Duration,
    ) -> Result<Self> {
        let mut variables = engine.env.variables.clone();
        drop_outside_variables(&mut variables);
        Ok(Self {
            plan: engine.base_plan(None)?,
            variables,
            argv,
            cwd: cwd.to_owned(),
            stdin: Vec::new(),
            timeout,
        })
    }

    pub fn run(self, tools: &Tools, sandboxed: bool) -> Result<Output> {
        let described = format!("{:?}", self.argv.join(" ".as_ref()));
        let mut collected = CollectedOutput(Output {
            status: ExitStatus::default(),
            stdout: Vec::new(),
            stderr: Vec::new(),
        });
        let launch = Launch {
            sandbox: &tools.sandbox(self.plan, sandboxed)?,
            argv: self.argv,
            cwd: &self.cwd,
            variables: &self.variables,
            streams: Streams::Piped(self.stdin),
            timeout: Some(self.timeout),
        };
        match launch.run(&Stop::new()?, &mut collected)? {
            Ending::Exited(code) => Ok(Output {
                status: ExitStatus::from_raw(code << 8),
                ..collected.0
            }),
            Ending::Dismissed => bail!("{described} printed over {} MiB", OUTPUT_BYTES >> 20),
            Ending::TimedOut | Ending::Stopped | Ending::OverLimit(_) => {
                bail!("{described} took over {:?}", self.timeout)
            }
        }
    }
}
