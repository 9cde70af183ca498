//! The command behind each button: the one that a person would type, so that page and terminal cannot differ.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use alp_report::page::review_state::Action;
use alp_report::task::Task;
use anyhow::{Context, Result};

use crate::Record;

const KEPT_OUTPUT_BYTES: u64 = 16 << 10;

/// `words` are the hint, or the reason for a decision.
pub fn arguments(
    record: &Record,
    task: Option<&Task>,
    action: Action,
    words: &str,
) -> Result<Vec<OsString>> {
    let with = |flag: &str| (!words.trim().is_empty()).then(|| format!("--{flag}={words}"));
    let was_returned = task
        .and_then(|task| task.item)
        .is_some_and(|item| item.was_returned);
    let rebase = was_returned.then(|| "--rebase".to_owned());
    let (command, flags, choice) = match (action, record) {
        (Action::SendBack, _) => (["gate", "resume"], [with("hint"), rebase], None),
        (Action::Retry, _) => (["gate", "resume"], [None, rebase], None),
        (Action::Accept, _) => (["gate", "decide"], [with("reason"), None], Some("accept")),
        (Action::Reject, _) => (["gate", "decide"], [with("reason"), None], Some("reject")),
        (Action::Cancel, _) => (["gate", "cancel"], [None, None], None),
        (Action::Merge, Record::Run(_)) => (["gate", "apply"], [None, None], None),
        (Action::Merge, Record::Queue(_)) => (["queue", "merge"], [None, None], None),
        (Action::Resume, _) => (["queue", "resume"], [None, None], None),
    };
    let name: OsString = match (task, record) {
        (Some(task), _) => task.run.context("the task has no run")?.dir.clone().into(),
        (None, Record::Run(run)) => run.dir.clone().into(),
        (None, Record::Queue(status)) => status.queue.name.clone().into(),
    };
    let mut arguments = Vec::from(command.map(OsString::from));
    arguments.extend(flags.into_iter().flatten().map(OsString::from));
    arguments.extend(["--".into(), name]);
    arguments.extend(choice.map(OsString::from));
    Ok(arguments)
}

pub struct StartedCommand {
    child: Child,
    output: File,
}

/// Starts the command in its own process group and with no pipe to this process, so that it can outlive the server.
pub fn start(record: &Record, arguments: &[OsString]) -> Result<StartedCommand> {
    let output = tempfile::tempfile()?;
    let mut command = Command::new(std::env::current_exe()?);
    if let Record::Queue(status) = record {
        command.current_dir(&status.queue.top);
    }
    command
        .args(arguments)
        .process_group(0)
        .stdin(Stdio::null());
    command
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?);
    let child = command.spawn().context("cannot start alp")?;
    Ok(StartedCommand { child, output })
}

impl StartedCommand {
    /// Its exit code, and the end of what it printed.
    pub fn wait(mut self) -> Result<(i32, String)> {
        let status = self.child.wait()?;
        let start = self
            .output
            .metadata()?
            .len()
            .saturating_sub(KEPT_OUTPUT_BYTES);
        let mut bytes = Vec::new();
        self.output.seek(SeekFrom::Start(start))?;
        self.output.read_to_end(&mut bytes)?;
        let code = status
            .code()
            .unwrap_or(128 + status.signal().unwrap_or_default());
        Ok((code, String::from_utf8_lossy(&bytes).into_owned()))
    }
}
