//! Running the program that prints a backlog.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use alp_model::text::excerpt;
use alp_settings::Environment;
use anyhow::{Context, Result};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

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
    output_within(LONGEST_COMMAND, env, command, name)
}

fn output_within(
    limit: Duration,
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
    let stdout = child.stdout.take().context("it has no stdout")?;
    let (sender, receiver) = mpsc::channel();
    let pid = Pid::from_child(&child);
    std::thread::spawn(move || {
        let printed = read_at_most(stdout);
        if matches!(printed, Ok(Some(_))) {
            // The limit also covers a program that closes its stdout and goes on. `child` collects the status.
            let _ = waitid(
                WaitId::Pid(pid),
                WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
            );
        }
        sender.send(printed)
    });
    let printed = receiver.recv_timeout(limit);
    if !matches!(printed, Ok(Ok(Some(_)))) {
        child.kill()?;
    }
    let status = child.wait()?;
    let late = |_| {
        failed(
            format!("{name} did not end in {} s", limit.as_secs()),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_closes_its_output_must_still_end_in_time() {
        let env = Environment {
            variables: [("PATH".into(), "/usr/bin:/bin".into())].into(),
            cwd: "/".into(),
        };
        let run = |script: &str, limit| {
            output_within(
                limit,
                &env,
                Command::new("/bin/sh").args(["-c", script]),
                "it",
            )
        };
        let hanging = run("echo a; exec sleep 600 >&-", Duration::from_millis(200));
        assert!(hanging.unwrap_err().to_string().contains("did not end"));
        let ending = run("echo a; exec sleep 0.1 >&-", LONGEST_COMMAND);
        assert_eq!(ending.unwrap(), (b"a\n".to_vec(), None));
    }
}
