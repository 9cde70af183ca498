//! Running a command that judges work. It runs code that an agent wrote, so it is confined too.

use alp_fs::own;
use alp_model::Code;
use alp_model::limits::Limit;
use alp_model::network::Hosts;
use alp_model::text::{tail, without_colours};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use alp_plugins::contract::{Check, CheckOutcome};
use alp_sandbox::{Launch, Listener, Sandbox, Stop, Stream, Streams};
use alp_workspace::Violation;
use anyhow::Result;

use crate::confinement::hide;
use crate::denials::DenialScanner;
use crate::logs::{ServiceLog, Tail};
use crate::network::AUTHORITY_VARIABLES;
use crate::secrets::names_variable;
use crate::setup::SandboxSetup;
use crate::watch::PlantedCodeWatch;
use crate::{Confinement, Denial, Ending, Engine, MountsAtStart};

#[derive(Clone, Debug, PartialEq)]
pub struct CheckSpec {
    pub id: String,
    /// For `bash -c`.
    pub command: String,
    /// Bash that runs first; the command gets what it exports.
    pub prelude: Option<String>,
    pub cwd: PathBuf,
    pub timeout: Option<Duration>,
    /// Without it, the command has only a loopback of its own.
    pub network: bool,
    pub tail_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct CheckRun {
    pub ending: Ending,
    pub duration: Duration,
    /// What evaluators are shown: id, command, outcome and the tail of each stream.
    pub check: Check,
    /// The end of stdout and stderr, interleaved as they arrived.
    pub tail: String,
    /// The sandbox's refusals, found anywhere in the output, whatever the exit code.
    pub denials: Vec<Denial>,
    pub violations: Vec<Violation>,
    pub stopped_by: Option<Limit>,
    pub hosts: Hosts,
    /// A stream was longer than its tail in `check`.
    pub is_cut: bool,
    /// The names of the user's variables that the command did not get.
    pub dropped_variables: Vec<String>,
    /// None if it had no services.
    pub service_log: Option<String>,
}

/// Runs checks one after another. They share redirected build output with each other, and with nothing else.
pub struct Checker<'a> {
    engine: &'a Engine,
    confinement: Confinement,
    setup: SandboxSetup,
    watch: PlantedCodeWatch,
    /// Locks on the shared ports. They are held across all the checks, since one check may prepare a server for the next.
    ports: Vec<std::fs::File>,
}

struct CapturedOutput {
    stdout: Tail,
    stderr: Tail,
    both: Tail,
    denials: DenialScanner,
    bytes: [usize; 2],
}

/// Extra bytes kept before a tail, so that a secret that straddles the cut is still redacted.
const MARGIN_BYTES: usize = 1024;

impl Listener for CapturedOutput {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        match stream {
            Stream::Stdout => self.stdout.push(bytes),
            Stream::Stderr => self.stderr.push(bytes),
        }
        self.both.push(bytes);
        self.bytes[stream as usize] += bytes.len();
        self.denials.push(bytes);
    }
}

impl Engine {
    /// The first syntax error that bash finds in `script`, without running it.
    pub fn syntax_error(&self, script: &str) -> Option<String> {
        let bash = self
            .tools
            .find("bash", &Default::default())
            .filter(|_| alp_shell::may_have_syntax_error(script))?;
        let mut bash = std::process::Command::new(bash);
        bash.args(["-O", "extglob", "-nc", script, "bash"])
            .env_clear()
            .stdin(Stdio::null())
            .stderr(Stdio::piped());
        let said = alp_sandbox::spawn(&mut bash, &[])
            .ok()?
            .wait_with_output()
            .ok()
            .filter(|ran| !ran.status.success())?
            .stderr;
        Some(
            String::from_utf8_lossy(&said)
                .lines()
                .next()?
                .trim_start_matches("bash: -c: ")
                .to_owned(),
        )
    }

    /// Checks get `PATH`, `HOME` and the presets' variables; with `inherit_variables`, all the user's
    /// others too. They never get a login, a socket or memory.
    pub fn checker(
        &self,
        confinement: Confinement,
        inherit_variables: bool,
    ) -> Result<Checker<'_>> {
        let mut variables = self.env.variables.clone();
        let presets = confinement.toolchain.presets.iter();
        let named = presets
            .flat_map(|preset| &preset.kept_variables)
            .chain(confinement.options.env.iter().flatten());
        let kept = Vec::from_iter(named.map(String::as_str).chain(AUTHORITY_VARIABLES));
        variables.retain(|name, _| {
            inherit_variables
                || name == "PATH"
                || name == "HOME"
                || kept
                    .iter()
                    .any(|kept| names_variable(kept, &name.to_string_lossy()))
        });
        let mut setup = SandboxSetup::prepare(self, &confinement, variables)?;
        for name in self.plugins.adapter_names() {
            let description = self.plugins.describe(&name)?;
            for secret in description.secret_variables.into_iter().filter(|name| {
                !confinement
                    .options
                    .env
                    .iter()
                    .flatten()
                    .any(|let_in| let_in == name)
            }) {
                setup.variables.remove(&OsString::from(secret));
            }
            for login in description
                .login_paths
                .iter()
                .filter_map(|path| self.env.expand(path))
            {
                hide(&mut setup.plan, &login);
            }
        }
        setup.open_doors(self, &confinement, Default::default())?;
        Ok(Checker {
            engine: self,
            watch: setup.watch(&confinement, &self.home)?,
            confinement,
            setup,
            ports: Vec::new(),
        })
    }
}

impl Drop for Checker<'_> {
    fn drop(&mut self) {
        self.watch.forget(&self.engine.home);
    }
}

impl Checker<'_> {
    pub fn mounts_at_start(&self) -> &MountsAtStart {
        &self.watch.mounts_at_start
    }

    pub fn can_write(&self, path: &Path) -> bool {
        !self.confinement.sandboxed || self.setup.plan.is_writable(path)
    }

    /// Creates a directory that the checks may write, and sets `variable` to its path.
    pub fn open_directory(&mut self, variable: &str) -> Result<PathBuf> {
        let directory = self.setup.open_scratch()?.join("trial");
        self.setup.set(variable, &directory);
        Ok(own::create_dir(&directory).map(|()| directory)?)
    }

    fn sandbox(&self, spec: &CheckSpec) -> Result<Sandbox> {
        if !spec.network && !self.confinement.sandboxed {
            let message = format!(
                "`{}` must run without a network, which needs the sandbox",
                spec.id
            );
            let error = alp_model::Error::new(Code::SandboxUnavailable, message);
            return Err(error
                .hint("drop `--no-sandbox`, or `network: false`")
                .into());
        }
        let mut plan = self.setup.plan.clone();
        if !spec.network {
            plan.doors = Some(Default::default());
        }
        self.engine.tools.sandbox(plan, self.confinement.sandboxed)
    }

    fn launch<'a>(&'a self, spec: &'a CheckSpec, sandbox: &'a Sandbox) -> Launch<'a> {
        let script = alp_shell::strict(&spec.command);
        let arguments = match &spec.prelude {
            Some(prelude) => vec![
                format!("{prelude}\nbash -c \"$1\""),
                "bash".to_owned(),
                script,
            ],
            None => vec![script],
        };
        Launch {
            sandbox,
            argv: ["bash".to_owned(), "-c".to_owned()]
                .into_iter()
                .chain(arguments)
                .map(OsString::from)
                .collect(),
            cwd: &spec.cwd,
            variables: &self.setup.variables,
            streams: Streams::Piped(Vec::new()),
            timeout: spec.timeout,
        }
    }

    /// An error means that the command did not run.
    pub fn run(&mut self, spec: &CheckSpec, stop: &Stop) -> Result<CheckRun> {
        let end = || Tail::new(spec.tail_bytes + MARGIN_BYTES);
        let mut capture = CapturedOutput {
            stdout: end(),
            stderr: end(),
            both: end(),
            bytes: [0; 2],
            denials: DenialScanner::default(),
        };
        if spec.network && self.ports.is_empty() {
            self.ports = self.engine.take_ports(&self.confinement.options, stop)?;
        }
        self.setup.service_log.iter().for_each(ServiceLog::clear);
        let started = Instant::now();
        let sandbox = self.sandbox(spec)?;
        let ended = self
            .launch(spec, &sandbox)
            .run(stop, &mut self.setup.attend(&mut capture))?;
        let ending = Ending::from(ended);
        let secrets = self.engine.secrets();
        let clean = |end: &Tail| {
            tail(
                &secrets.redact(&without_colours(&end.text())),
                spec.tail_bytes,
            )
            .to_owned()
        };
        let dropped = self
            .engine
            .env
            .variables
            .keys()
            .filter(|name| !self.setup.variables.contains_key(*name));
        let outcome = match ending {
            Ending::Exited(code) => CheckOutcome::Exited(code),
            Ending::TimedOut => CheckOutcome::TimedOut,
            Ending::Stopped => CheckOutcome::Skipped("it was stopped".to_owned()),
        };
        Ok(CheckRun {
            ending,
            duration: started.elapsed(),
            check: Check {
                id: spec.id.clone(),
                command: spec.command.clone(),
                outcome,
                stdout_tail: clean(&capture.stdout),
                stderr_tail: clean(&capture.stderr),
            },
            tail: tail(
                &secrets.redact_values(&capture.both.text()),
                spec.tail_bytes,
            )
            .to_owned(),
            denials: self.engine.explain_denials(
                capture.denials,
                &self.setup.plan,
                &self.confinement,
                &spec.cwd,
            ),
            stopped_by: match ended {
                alp_sandbox::Ending::OverLimit(limit) => Some(limit),
                _ => None,
            },
            hosts: self
                .setup
                .proxy
                .as_ref()
                .map(alp_proxy::Proxy::take_hosts)
                .unwrap_or_default(),
            is_cut: capture.bytes.iter().any(|bytes| *bytes > spec.tail_bytes),
            dropped_variables: dropped
                .map(|name| name.to_string_lossy().into_owned())
                .filter(|name| !crate::variables::describes_the_terminal(name))
                .collect(),
            service_log: self.setup.service_log.as_ref().map(ServiceLog::text),
            violations: self.watch.clear(),
        })
    }
}
