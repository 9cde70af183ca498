//! Running one command for a client: its stderr becomes progress, and its stdout the result.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use alp_model::text::tail;
use alp_settings::Environment;
use anyhow::{Context, Result};
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, ProgressNotificationParam};
use rmcp::service::RequestContext;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::tool::Invocation;

/// More than this would only crowd a model's context.
const MAX_RESULT_BYTES: u64 = 256 << 10;
const MAX_REMARK_BYTES: usize = 8 << 10;
/// Gemini CLI ends a call at 600 s, whatever its progress.
const LONGEST_FOR_GEMINI: Duration = Duration::from_secs(560);
/// How often progress is sent. Most clients restart their time-out, often a minute long, at each notification.
const HEARTBEAT: Duration = Duration::from_secs(20);
/// The exit code of every error, as against an outcome such as a failed child.
const ERROR_EXIT: i32 = 2;

#[derive(Clone)]
pub struct Runner {
    alp: PathBuf,
    env: Environment,
    /// The running commands. They are not reaped yet, so none of these ids can belong to another process.
    children: Arc<Mutex<HashSet<Pid>>>,
}

impl Runner {
    /// A signal that ends the server ends its commands too.
    pub fn new(env: &Environment) -> Result<Self> {
        let runner = Self {
            alp: std::env::current_exe()?,
            env: env.clone(),
            children: Arc::default(),
        };
        let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
        let on_signal = runner.clone();
        thread::spawn(move || {
            if let Some(signal) = signals.forever().next() {
                on_signal.stop_all();
                std::process::exit(128 + signal);
            }
        });
        Ok(runner)
    }

    fn children(&self) -> MutexGuard<'_, HashSet<Pid>> {
        self.children.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stop(&self, wanted: impl Fn(Pid) -> bool) {
        for &child in self.children().iter().filter(|&&child| wanted(child)) {
            let _ = kill_process(child, Signal::TERM);
        }
    }

    pub fn stop_all(&self) {
        self.stop(|_| true);
    }

    pub async fn run(
        &self,
        call: Invocation,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResult> {
        let child = Command::new(&self.alp)
            .args(&call.arguments)
            .env_clear()
            .envs(&self.env.variables)
            .env("NO_COLOR", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start alp")?;
        let pid = Pid::from_child(&child);
        self.children().insert(pid);
        let (remark, mut remarks) = unbounded_channel();
        let runner = self.clone();
        let ended = tokio::task::spawn_blocking(move || runner.attend(child, &call.stdin, remark));

        let is_gemini = context
            .peer
            .peer_info()
            .is_some_and(|client| client.client_info.name.starts_with("gemini"));
        let began = Instant::now();
        let mut said = String::new();
        let mut count = 0.0;
        while let Some(next) = context
            .ct
            .run_until_cancelled(timeout(HEARTBEAT, remarks.recv()))
            .await
        {
            let message = match next {
                Ok(Some(line)) => {
                    said = tail(&format!("{said}{line}\n"), MAX_REMARK_BYTES).to_owned();
                    line
                }
                Ok(None) => {
                    let (code, stdout) = ended.await??;
                    return Ok(result(code, stdout, &said));
                }
                Err(_) => format!("still running: {} s", began.elapsed().as_secs()),
            };
            if is_gemini && began.elapsed() > LONGEST_FOR_GEMINI {
                let text = format!(
                    "{said}It is still running, and goes on. Wait for it with the `wait` tool, or with `alp gate wait` or `alp queue wait`."
                );
                return Ok(CallToolResult::success(vec![ContentBlock::text(text)]));
            }
            count += 1.0;
            if let Some(token) = context.meta.get_progress_token() {
                let progress = ProgressNotificationParam::new(token, count).with_message(message);
                let _ = context.peer.notify_progress(progress).await;
            }
        }
        self.stop(|child| child == pid);
        Ok(CallToolResult::error(vec![ContentBlock::text(
            "the call was cancelled",
        )]))
    }

    /// Gives the exit code and stdout.
    fn attend(
        &self,
        mut child: Child,
        input: &str,
        remark: UnboundedSender<String>,
    ) -> Result<(Option<i32>, String)> {
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(mut stdout), Some(stderr)) = pipes else {
            anyhow::bail!("the command has no pipes");
        };
        let mut kept = Vec::new();
        let left_out = thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            scope.spawn(move || {
                for line in BufReader::new(stderr).lines().map_while(Result::ok) {
                    let _ = remark.send(line);
                }
            });
            stdout
                .by_ref()
                .take(MAX_RESULT_BYTES)
                .read_to_end(&mut kept)?;
            std::io::copy(&mut stdout, &mut std::io::sink())
        });
        let pid = Pid::from_child(&child);
        let _ = waitid(
            WaitId::Pid(pid),
            WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
        );
        self.children().remove(&pid);
        let code = child.wait()?.code();
        let mut text = String::from_utf8_lossy(&kept).into_owned();
        if let left_out @ 1.. = left_out? {
            text += &format!(
                "\n[alp: {left_out} more bytes are left out; the shell command gives them all]"
            );
        }
        Ok((code, text))
    }
}

fn result(code: Option<i32>, stdout: String, stderr: &str) -> CallToolResult {
    if code.is_none_or(|code| code == ERROR_EXIT) || (code != Some(0) && stdout.is_empty()) {
        return CallToolResult::error(vec![ContentBlock::text(stdout + stderr)]);
    }
    let warnings = stderr
        .lines()
        .filter(|line| line.starts_with("WARNING"))
        .map(ContentBlock::text);
    let answer = if stdout.is_empty() {
        stderr.to_owned()
    } else {
        stdout
    };
    CallToolResult::success(
        std::iter::once(ContentBlock::text(answer))
            .chain(warnings)
            .collect(),
    )
}
