//! A scratch home and a small repository to measure in.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tempfile::TempDir;

/// Runs the file that the prompt names after `script=`. With none it exits at once.
const AGENT: &str = r#"#!/bin/sh
echo started >&2
while read -r line || [ -n "$line" ]; do
  case $line in *script=*) line=${line#*script=}; exec bash "${line%%[\\\"]*}" ;; esac
done
"#;
const ROUNDS: usize = 5;

pub struct Lab {
    directory: TempDir,
    pub built: PathBuf,
}

/// What hyperfine exports.
#[derive(Deserialize)]
pub struct Timings {
    results: Vec<Timing>,
}

#[derive(Deserialize)]
struct Timing {
    times: Vec<f64>,
}

impl Timings {
    pub fn milliseconds(&self, command: usize) -> impl Iterator<Item = f64> {
        self.results[command]
            .times
            .iter()
            .map(|seconds| seconds * 1000.0)
    }
}

pub fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

impl Lab {
    pub fn new(built: &Path) -> Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("alp-bench-")
            .tempdir_in("/var/tmp")?;
        let lab = Self {
            directory,
            built: built.to_owned(),
        };
        lab.write("bin/claude", AGENT)?;
        // As the packages install it.
        symlink(built.join("alp"), lab.path("bin/ccs-dispatch-run"))?;
        lab.write(
            "home/.gitconfig",
            "[user]\nname = alp\nemail = alp@example.com\n[gc]\nauto = 0\n",
        )?;
        for index in 0..20 {
            lab.write(&format!("repo/part{}/file{index}", index % 2), "text\n")?;
        }
        lab.sh("git init -q && git add -A && git commit -q -m start")?;
        Ok(lab)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Gives the file's path, as text for a command.
    pub fn write(&self, name: &str, content: &str) -> Result<String> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().context("no directory")?)?;
        fs::write(&path, content)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
        Ok(path.display().to_string())
    }

    /// A task that makes the agent run `script`.
    pub fn task(&self, name: &str, script: &str) -> Result<String> {
        Ok(format!("script={}", self.script(name, script)?))
    }

    /// Like [`Self::write`], but in a directory of `PATH`, which a sandbox shows.
    pub fn script(&self, name: &str, content: &str) -> Result<String> {
        self.write(&format!("bin/scripts/{name}"), content)
    }

    /// With an empty environment and no network but loopback, since one baseline is an agent CLI.
    pub fn command(&self, program: &str) -> Command {
        let path = format!(
            "{}:{}:/usr/bin",
            self.path("bin").display(),
            self.built.display()
        );
        let mut command = Command::new("unshare");
        command.args([
            "--map-root-user",
            "--net",
            "sh",
            "-c",
            "ip link set lo up && exec \"$@\"",
            "sh",
            program,
        ]);
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.path("home"));
        command.current_dir(self.path("repo")).stdin(Stdio::null());
        command
    }

    pub fn sh(&self, script: &str) -> Result<String> {
        let output = self.command("bash").args(["-ec", script]).output()?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`{script}` failed: {stderr}");
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Each command's median, in milliseconds. They take turns, so that drift falls on all alike.
    pub fn time<const N: usize>(&self, commands: [&str; N], runs: usize) -> Result<[f64; N]> {
        let export = self.path("timings.json");
        let commands = shlex::try_join(commands)?;
        let options = format!(
            "-N --warmup 2 --runs {} --export-json {}",
            runs / ROUNDS,
            export.display()
        );
        let mut samples = [const { Vec::new() }; N];
        for _ in 0..ROUNDS {
            self.sh(&format!("hyperfine {options} {commands}"))?;
            let timings: Timings = serde_json::from_slice(&fs::read(&export)?)?;
            for (index, samples) in samples.iter_mut().enumerate() {
                samples.extend(timings.milliseconds(index));
            }
        }
        Ok(samples.map(|samples| percentile(samples, 50)))
    }
}
