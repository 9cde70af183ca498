//! Running a language's compiler. What it prints goes to stderr.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_settings::files::write_atomically;
use anyhow::{Context, Result};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::Language;
use super::scaffold::{supply_contract, write_templates};
use crate::{Manifest, Plugin};

const TARGET: &str = "wasm32-unknown-unknown";

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

/// Declarations of the contract, for an editor or a type checker.
const TYPINGS: &str = "typings";

/// Builds `plugin.wasm` in `directory`. A failed build leaves the old one.
pub fn build(directory: &Path, env: &Environment) -> Result<()> {
    let manifest = Manifest::read(directory)?;
    let language = Language::of(directory).ok_or_else(|| {
        let message = format!(
            "{} has no src/lib.rs, plugin.py or plugin.js",
            directory.display()
        );
        Error::new(Code::PluginBuildFailed, message)
            .hint("in another language, build plugin.wasm with its own component tools")
    })?;
    supply_contract(directory, language)?;
    let scratch = tempfile::tempdir()?;
    let builder = Builder {
        directory,
        env,
        manifest,
        scratch: scratch.path(),
    };
    let built = with_progress(&builder.manifest.name, || match language {
        Language::Rust => builder.rust(),
        Language::Python => builder.python(),
        Language::Js => builder.js(),
    })?;
    let wasm = fs::read(&built).with_context(|| format!("cannot read {}", built.display()))?;
    write_atomically(&directory.join(Plugin::COMPONENT), wasm)
}

/// Runs `work` and prints progress meanwhile, since some compilers print nothing for a minute.
fn with_progress<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let say = |text: &str| {
        drop(writeln!(
            std::io::stderr(),
            "building plugin `{name}`{text}"
        ))
    };
    let began = Instant::now();
    let (working, ended) = mpsc::channel::<()>();
    say("");
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                say(&format!(": {} s so far", began.elapsed().as_secs()));
            }
        });
        // Dropped at the end of the work, which ends the thread.
        let _working = working;
        work()
    })
}

/// Whether `directory` has sources, and no component that is newer than all of them.
pub fn is_stale(directory: &Path) -> bool {
    const NOT_SOURCES: [&str; 7] = [
        "target",
        "fixtures",
        "node_modules",
        "__pycache__",
        TYPINGS,
        Manifest::FILE,
        "README.md",
    ];
    if Language::of(directory).is_none() {
        return false;
    }
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let built = modified(&directory.join(Plugin::COMPONENT));
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || NOT_SOURCES.contains(&&*name))
    };
    let mut sources = WalkDir::new(directory)
        .into_iter()
        .filter_entry(is_source)
        .flatten();
    sources.any(|entry| entry.file_type().is_file() && modified(entry.path()) > built)
}

struct Builder<'a> {
    directory: &'a Path,
    env: &'a Environment,
    manifest: Manifest,
    scratch: &'a Path,
}

impl Builder<'_> {
    fn rust(&self) -> Result<PathBuf> {
        let add_target = format!("rustup target add {TARGET}");
        let install =
            format!("install Rust with rustup (https://rustup.rs), then run `{add_target}`");
        let cargo = self.find("cargo", &install)?;
        let rustc = self.find("rustc", &install)?;
        let libraries = self.output(self.command(&rustc).args([
            "--print",
            "target-libdir",
            "--target",
            TARGET,
        ]))?;
        if !Path::new(libraries.trim_end()).exists() {
            let missing = Error::new(
                Code::PluginCompilerMissing,
                format!("{} has no {TARGET} target", rustc.display()),
            );
            let hint = format!(
                "run `{add_target}`; without rustup, `conda install -c conda-forge rust rust-std-{TARGET}`"
            );
            return Err(missing.hint(hint).into());
        }
        let messages = self.output(
            self.command(&cargo)
                .args(["build", "--release", "--target", TARGET])
                .args([
                    "--config",
                    &format!("target.{TARGET}.linker='wasm-component-ld'"),
                ])
                .args(["--message-format", "json-render-diagnostics"]),
        )?;
        let artifact = |line: &str| {
            let message: Value = serde_json::from_str(line).ok()?;
            let mut files = message["filenames"]
                .as_array()?
                .iter()
                .filter_map(Value::as_str);
            files
                .find(|file| file.ends_with(".wasm"))
                .map(PathBuf::from)
        };
        let none = || {
            self.failed("cargo made no .wasm file")
                .hint("set crate-type = [\"cdylib\"] under [lib] in Cargo.toml")
        };
        Ok(messages.lines().rev().find_map(artifact).ok_or_else(none)?)
    }

    fn python(&self) -> Result<PathBuf> {
        let compiler = self.find(
            "componentize-py",
            "run `pip install componentize-py==0.25.1`, or the same with pipx",
        )?;
        let componentize = || {
            let mut command = self.command(&compiler);
            command.args([
                "--quiet",
                "--wit-path",
                "wit",
                "--world",
                self.manifest.world(),
            ]);
            command
        };
        if !self.directory.join(TYPINGS).exists() {
            self.output(componentize().args(["bindings", TYPINGS]))?;
        }
        let built = self.scratch.join(Plugin::COMPONENT);
        self.output(
            componentize()
                .args(["componentize", "plugin", "--output"])
                .arg(&built),
        )?;
        Ok(built)
    }

    /// Builds with QuickJS, which gives a much smaller component than jco's default engine.
    fn js(&self) -> Result<PathBuf> {
        let jco = self.find(
            "jco",
            "run `npm install --global @bytecodealliance/jco@1.42.0`",
        )?;
        let world = ["--world-name", self.manifest.world()];
        if !self.directory.join(TYPINGS).exists() {
            self.output(
                self.command(&jco)
                    .args(["guest-types", "wit", "--out-dir", TYPINGS])
                    .args(world),
            )?;
        }
        let built = self.scratch.join(Plugin::COMPONENT);
        // Bundle a `console` with the plugin, and extend its world with the stderr that the console writes to.
        let own = fs::read_to_string(self.directory.join("wit/types.wit"))
            .context("cannot read wit/types.wit")?;
        let version = own
            .split_once("alp:plugin@")
            .and_then(|(_, rest)| rest.split(';').next())
            .unwrap_or_default();
        let fill =
            |text: &str| text.replace("{{world}}", &format!("{}@{version}", self.manifest.world()));
        write_templates(&["js-host/".into()], self.scratch, fill)?;
        for file in fs::read_dir(self.directory.join("wit"))? {
            let file = file?;
            write_atomically(
                &self.scratch.join("wit/deps/alp").join(file.file_name()),
                fs::read(file.path())?,
            )?;
        }
        self.output(
            self.command(&jco)
                .args([
                    "componentize",
                    Language::Js.source(),
                    "--bundle",
                    "--bundle-config",
                ])
                .arg(self.scratch.join("bundle.mjs"))
                .arg("--wit")
                .arg(self.scratch.join("wit"))
                .args([
                    "--backend",
                    "quickjs",
                    "--backend-qjs-disable-async",
                    "--out",
                ])
                .arg(&built),
        )?;
        Ok(built)
    }

    /// Finds `program` in the project's own `node_modules` or `.venv`, or else on `PATH`.
    fn find(&self, program: &str, install: &str) -> Result<PathBuf> {
        let local =
            ["node_modules/.bin", ".venv/bin"].map(|bin| self.directory.join(bin).join(program));
        let on_path = || which::which_in(program, self.env.get_os("PATH"), &self.env.cwd).ok();
        let missing = || {
            let message = format!(
                "building plugin `{}` needs `{program}`, which is not on PATH",
                self.manifest.name
            );
            Error::new(Code::PluginCompilerMissing, message).hint(install)
        };
        Ok(local
            .into_iter()
            .find(|path| path.is_file())
            .or_else(on_path)
            .ok_or_else(missing)?)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.directory)
            .env_clear()
            .envs(&self.env.variables);
        command.stdin(Stdio::null()).stderr(Stdio::inherit());
        command
    }

    fn output(&self, command: &mut Command) -> Result<String> {
        let program = Path::new(command.get_program()).display().to_string();
        let output = command
            .output()
            .with_context(|| format!("cannot start {program}"))?;
        if !output.status.success() {
            let failed = self.failed(&format!("{program} ended with {}", output.status));
            return Err(failed.hint("its own message is above").into());
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn failed(&self, problem: &str) -> Error {
        Error::new(
            Code::PluginBuildFailed,
            format!("plugin `{}` was not built: {problem}", self.manifest.name),
        )
    }
}
