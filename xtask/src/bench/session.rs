//! Delegating, waiting and idling. A parent may have four children, so samples span many sessions.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::lab::{Timings, percentile};
use super::{Lab, report, report_ratio};

const SESSIONS: usize = 25;
const IDLE: Duration = Duration::from_secs(5);

/// What `main` printed in each session but the first, which warms the plugin cache.
fn answers(lab: &Lab, script: &str) -> Result<Vec<String>> {
    let run = format!("alp run -- {}", lab.task("main", script)?);
    lab.sh(&run)?;
    (0..SESSIONS).map(|_| lab.sh(&run)).collect()
}

pub fn installed(pattern: &str) -> Result<String> {
    let script = format!("source scripts/common.sh && ls -d \"$ALP_DEV\"/{pattern}");
    let mut bash = std::process::Command::new("bash");
    let found = bash
        .args(["-c", &script])
        .current_dir(crate::project_root())
        .output()?;
    Ok(String::from_utf8(found.stdout)?
        .lines()
        .next()
        .context(format!("{pattern} is not installed"))?
        .to_owned())
}

pub fn delegation(lab: &Lab) -> Result<()> {
    let script = "hyperfine -N --runs 4 --export-json /tmp/times 'alp delegate worker -- nothing' >&2 && cat /tmp/times";
    let mut samples = Vec::new();
    for answer in answers(lab, script)? {
        samples.extend(serde_json::from_str::<Timings>(&answer)?.milliseconds(0));
    }
    let ours = percentile(samples, 50);
    std::os::unix::fs::symlink(which::which("node")?, lab.path("bin/node"))?;
    let codex = installed("agent-clis/node_modules/@openai/codex-linux-*/vendor/*/bin/codex")?;
    let srt = installed("srt/node_modules/.bin/srt")?;
    let [codex, srt] = lab.time(
        [&format!("{codex} sandbox -- true"), &format!("{srt} true")],
        30,
    )?;
    report_ratio(
        "Foreground delegation",
        ours,
        ("`codex sandbox -- true`", codex),
    );
    report_ratio("Foreground delegation", ours, ("`srt true`", srt));
    Ok(())
}

pub fn wait(lab: &Lab) -> Result<()> {
    let child = lab.task("child", "sleep 0.2; echo $EPOCHREALTIME")?;
    let script = format!(
        "for _ in 1 2 3 4; do
            id=$(alp delegate worker --background -- {child} | jq -r .executionId)
            result=$(alp delegation wait $id); now=$EPOCHREALTIME
            jq \"($now - (.output | tonumber)) * 1000\" <<< $result
        done"
    );
    let samples = answers(lab, &script)?.join("\n");
    let samples = samples
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    let slow = percentile(samples, 95);
    report(
        "Child exits until `wait` returns",
        &format!("{slow:.1} ms, p95"),
        "",
    );
    Ok(())
}

fn status_number(process: &Path, name: &str) -> Option<u64> {
    let status = fs::read_to_string(process.join("status")).ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix(name))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

/// The supervisor is the parent of the sandboxes whose command is this lab's agent.
fn find_supervisor(lab: &Lab) -> Result<PathBuf> {
    let agent = lab.path("bin/claude").display().to_string();
    let read =
        |process: &Path, file: &str| fs::read_to_string(process.join(file)).unwrap_or_default();
    let processes = fs::read_dir("/proc")?.flatten().map(|entry| entry.path());
    let sandboxes = processes.filter(|process| read(process, "cmdline").contains(&agent));
    let mut parents = sandboxes.filter_map(|process| {
        Some(PathBuf::from(format!(
            "/proc/{}",
            status_number(&process, "PPid:")?
        )))
    });
    parents
        .find(|parent| read(parent, "comm") != "bwrap\n")
        .context("no supervisor is running")
}

fn cpu_nanoseconds(process: &Path) -> Result<u64> {
    let threads = fs::read_dir(process.join("task"))?.map(|thread| {
        let statistics = fs::read_to_string(thread?.path().join("schedstat"))?;
        Ok(statistics
            .split(' ')
            .next()
            .unwrap_or_default()
            .parse::<u64>()?)
    });
    threads.sum()
}

pub fn supervisor(lab: &Lab) -> Result<()> {
    let search = format!(
        "alp delegate search --background -- {}\n",
        lab.task("idle", "sleep 600")?
    );
    let mut main = String::new();
    for (part, searches) in [("part0", 2), ("part1", 1)] {
        let worker = lab.task(part, &(search.repeat(searches) + "sleep 600"))?;
        main += &format!("alp delegate worker --background --write-scope {part} -- {worker}\n");
    }
    // Other roles try other adapters first, and compiling those is not what is measured.
    let warm = "alp delegate worker -- nothing; alp delegate search -- nothing";
    lab.sh(&format!("alp run -- {}", lab.task("warm", warm)?))?;
    let task = lab.task("main", &(main + "sleep 600"))?;
    let mut session = lab
        .command("alp")
        .args(["run", "--", &task])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let measured = measure_idle(lab);
    lab.sh("for id in $(alp delegation list | jq -r '.[].executionId'); do alp delegation cancel $id || true; done")?;
    session.wait()?;
    let (megabytes, cpu) = measured?;
    let measured = format!(
        "{megabytes:.0} MB at its peak; {cpu:.2} ms of CPU in {} idle seconds",
        IDLE.as_secs()
    );
    report("Supervisor, six live executions", &measured, "");
    Ok(())
}

fn measure_idle(lab: &Lab) -> Result<(f64, f64)> {
    std::thread::sleep(Duration::from_secs(3));
    let live = lab.sh("alp delegation list | jq 'map(select(.status == \"running\")) | length'")?;
    if live.trim() != "6" {
        bail!("{} executions are running, not 6", live.trim());
    }
    let supervisor = find_supervisor(lab)?;
    let before = cpu_nanoseconds(&supervisor)?;
    std::thread::sleep(IDLE);
    let cpu = cpu_nanoseconds(&supervisor)?.abs_diff(before);
    let peak = status_number(&supervisor, "VmHWM:").context("the supervisor is gone")?;
    Ok((peak as f64 * 1024.0 / 1e6, cpu as f64 / 1e6))
}
