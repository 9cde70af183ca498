//! Servers that start inside a sandbox before its command, and that die with it.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use alp_model::text::{excerpt, printable, tail};
use alp_model::{Code, Error};
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

const PATIENCE: Duration = Duration::from_secs(60);
/// The wait between two runs of a service's `ready` command. `GLANCE` is the wait between checks that the command has exited.
pub(crate) const PAUSE: Duration = Duration::from_millis(50);
const GLANCE: Duration = Duration::from_millis(2);
const SHOWN_LOG_BYTES: usize = 2000;

/// The server gets a parent of its own, since a command may wait for all its children. That parent
/// reports the exit code on stdout.
const DETACHED: &str = r#"{ bash -c "$1" >&2; echo $?; } &"#;

/// A server: `run` starts it, and `ready` succeeds once it is up. Both are bash scripts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub run: String,
    pub ready: String,
}

/// Call inside the sandbox. The last line of `report` always says what would be wrong if the sandbox
/// ended now, and is empty once all are ready. No service and no command inherits `report`.
pub(crate) fn start_all(
    services: &[Service],
    bash: &dyn Fn(&str) -> Command,
    log: &File,
    mut report: File,
) -> Result<()> {
    for service in services {
        let name = format!("the service `{}`", excerpt(&service.run, 100)).replace('\n', " ");
        writeln!(report, "{name} was not ready within the time limit")?;
        if let Err(problem) = service.start(bash, log) {
            writeln!(report, "{name} {problem}")?;
            bail!("{name} {problem}");
        }
    }
    Ok(writeln!(report)?)
}

impl Service {
    fn start(&self, bash: &dyn Fn(&str) -> Command, mut log: &File) -> Result<()> {
        let give_up = Instant::now() + PATIENCE;
        let mut starter = bash(DETACHED)
            .args(["bash", &self.run])
            .stdout(Stdio::piped())
            .stderr(log.try_clone()?)
            .spawn()?;
        let exit = starter.stdout.take();
        starter.wait()?;
        let Some(mut exit) = exit else {
            bail!("could not be started");
        };
        rustix::io::ioctl_fionbio(&exit, true)?;
        let mut code = Vec::new();
        loop {
            let mut answer = crate::spawn::in_memory(b"")?;
            let question = bash(&self.ready)
                .stdout(answer.try_clone()?)
                .stderr(answer.try_clone()?)
                .spawn()?;
            let is_ready = succeeds_by(question, give_up)?;
            // The read fails while the server runs, since there is no exit code yet.
            let _ = exit.read_to_end(&mut code);
            let problem = match String::from_utf8_lossy(&code).trim() {
                // A command such as `pg_ctl start` leaves the server behind, and exits 0.
                "" | "0" if is_ready => return Ok(()),
                "" | "0" if Instant::now() < give_up => {
                    sleep(PAUSE);
                    continue;
                }
                "" | "0" => format!("was not ready after {} seconds", PATIENCE.as_secs()),
                code => format!("ended with exit {code}"),
            };
            if code.is_empty() || code == b"0\n" {
                answer.rewind()?;
                std::io::copy(&mut answer.take(SHOWN_LOG_BYTES as u64), &mut log)?;
            }
            bail!(problem);
        }
    }
}

fn succeeds_by(mut child: Child, give_up: Instant) -> Result<bool> {
    while Instant::now() < give_up {
        match child.try_wait()? {
            Some(status) => return Ok(status.success()),
            None => sleep(GLANCE),
        }
    }
    Ok(false)
}

/// Whether the report says that all services are ready. Does not move the file's position, which the sandbox shares.
pub(crate) fn are_ready(report: &File) -> bool {
    let mut end = [0; 2];
    let length = report.metadata().map_or(0, |status| status.len());
    report
        .read_exact_at(&mut end, length.saturating_sub(2))
        .is_ok()
        && end == *b"\n\n"
}

/// What kept the command from starting, if a service did. Call it once the sandbox has ended.
pub(crate) fn failure(mut report: &File, log: &str) -> Option<Error> {
    let mut lines = String::new();
    report.rewind().ok()?;
    report.read_to_string(&mut lines).ok()?;
    let problem = lines.lines().last().filter(|line| !line.is_empty())?;
    let message = format!("{problem}\n{}", tail(log, SHOWN_LOG_BYTES));
    let error = Error::new(
        Code::ServiceFailed,
        printable(&alp_model::redact(message.trim_end())),
    );
    Some(error.hint("mend its `run` or `ready` in `scope.services`, or in `taskDefaults.services`"))
}
