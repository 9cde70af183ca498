//! Running the program that prints a backlog.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use alp_model::text::excerpt;
use alp_settings::Environment;
use anyhow::{Context, Result};

use crate::refusals::{MAX_FILE_BYTES, failed, too_large};

const LONGEST_COMMAND: Duration = Duration::from_secs(300);

pub fn read_at_most(from: impl Read) -> std::io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    from.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(Some(bytes).filter(|bytes| bytes.len() as u64 <= MAX_FILE_BYTES))
}

/// Runs a program as the user, outside any sandbox. Gives its stdout, and its stderr if it failed.
pub fn output_of(
    env: &Environment,
    command: &mut Command,
    name: &str,
) -> Result<(Vec<u8>, Option<String>)> {
    let mut said = tempfile::NamedTempFile::new()?;
    let mut child = command
        .current_dir(&env.cwd)
        .env_clear()
        .envs(&env.variables)
        // Either variable would make `gh` put colour codes into the JSON.
        .env_remove("CLICOLOR_FORCE")
        .env_remove("GH_FORCE_TTY")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(said.reopen()?)
        .spawn()
        .with_context(|| format!("cannot start {name}"))?;
    let (stdout, (sender, receiver)) = (
        child.stdout.take().context("it has no stdout")?,
        mpsc::channel(),
    );
    std::thread::spawn(move || sender.send(read_at_most(stdout)));
    let printed = receiver.recv_timeout(LONGEST_COMMAND);
    if !matches!(printed, Ok(Ok(Some(_)))) {
        child.kill()?;
    }
    let status = child.wait()?;
    let late = |_| {
        failed(
            format!("{name} gave no answer in {} s", LONGEST_COMMAND.as_secs()),
            "run it by hand to see why",
        )
    };
    let printed = printed
        .map_err(late)??
        .ok_or_else(|| too_large(&format!("what {name} prints")))?;
    let said = read_at_most(said.as_file_mut())?.unwrap_or_default();
    let failure = (!status.success()).then(|| {
        excerpt(
            &format!("{status}: {}", String::from_utf8_lossy(&said)),
            600,
        )
    });
    Ok((printed, failure))
}
