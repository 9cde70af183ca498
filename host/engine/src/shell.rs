//! A person's own command in a worker's sandbox.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};

use alp_sandbox::terminal::{self, Relay};
use alp_sandbox::{Launch, Listener, Stop, Stream, Streams};
use alp_workspace::Violation;
use anyhow::Result;

use crate::setup::SandboxSetup;
use crate::{Confinement, Ending, Engine};

struct PassThroughOutput;

impl Listener for PassThroughOutput {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let _ = match stream {
            Stream::Stdout => std::io::stdout()
                .write_all(bytes)
                .and_then(|()| std::io::stdout().flush()),
            Stream::Stderr => std::io::stderr().write_all(bytes),
        };
    }
}

impl Engine {
    /// Runs `argv` in the sandbox with this process's streams, through a pty if they are a terminal.
    pub fn shell(
        &self,
        confinement: &Confinement,
        argv: Vec<OsString>,
        stop: &Stop,
    ) -> Result<(Ending, Vec<Violation>)> {
        let mut setup = SandboxSetup::prepare(self, confinement, self.env.variables.clone())?;
        setup.open_doors(self, confinement, Default::default())?;
        let sandbox = self
            .tools
            .sandbox(setup.plan.clone(), confinement.sandboxed)?;
        let mut watch = setup.watch(confinement, &self.home)?;
        let is_interactive = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        let pty = is_interactive.then(terminal::open_pty).transpose()?;
        let slave = pty.as_ref().map(terminal::slave_of).transpose()?;
        let on_loss = stop.clone();
        let _relay = pty
            .as_ref()
            .map(|pty| Relay::start(pty, move || on_loss.trigger()))
            .transpose()?;
        let streams = slave
            .as_ref()
            .map(|slave| slave.try_clone())
            .transpose()?
            .map_or(Streams::Relayed, Streams::Terminal);
        let launch = Launch {
            sandbox: &sandbox,
            argv,
            cwd: &confinement.workspace,
            variables: &setup.variables,
            streams,
            timeout: None,
        };
        let ending = launch.run(stop, &mut setup.attend(&mut PassThroughOutput));
        let violations = watch.clear();
        watch.forget(&self.home);
        Ok((ending?.into(), violations))
    }
}
