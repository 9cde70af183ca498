//! Everything the CLI prints passes here, so no agent's text can steer the terminal and no closed
//! pipe can change an outcome. Stdout carries results only.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use alp_model::text::printable;
use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::{Context, Result};
use console::style;
use serde::Serialize;

/// Turns colours on where `NO_COLOR` is empty, which the `console` crate would treat as set.
pub fn choose_colours(env: &Environment) {
    let capable =
        std::io::stderr().is_terminal() && env.get("TERM").is_some_and(|term| term != "dumb");
    if capable && env.get_os("NO_COLOR").is_none() {
        console::set_colors_enabled_stderr(true);
    }
}

/// Bytes for a program, such as a patch, exactly as they are.
pub fn bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

static STDOUT_IS_KEPT: AtomicBool = AtomicBool::new(false);

/// Sends all later lines to stderr, so that stdout contains only the JSON.
pub fn keep_stdout() {
    STDOUT_IS_KEPT.store(true, Ordering::Relaxed);
}

/// Marks what follows a line break, so that a file's name or a finding cannot pass for a line of alp's own.
fn as_one_line(text: impl Display) -> String {
    let text = printable(&text.to_string()).into_owned();
    let inner = text.trim_matches('\n');
    text.replacen(inner, &inner.replace('\n', "\n  │ "), 1)
}

pub fn line(text: impl Display) -> Result<()> {
    page(as_one_line(text))
}

/// For what has several lines by design, such as help, a patch or an agent's answer.
pub fn page(text: impl Display) -> Result<()> {
    if STDOUT_IS_KEPT.load(Ordering::Relaxed) {
        note_page(text);
        return Ok(());
    }
    bytes(format!("{}\n", printable(&text.to_string())).as_bytes())
}

pub fn json(value: &impl Serialize) -> Result<()> {
    let mut text = String::new();
    for c in serde_json::to_string_pretty(value)?.chars() {
        // JSON lets DEL and the C1 controls through unescaped, and terminals obey them.
        if c.is_control() && c != '\n' {
            text += &format!("\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    bytes((text + "\n").as_bytes())
}

fn to_stderr(label: impl Display, text: impl Display) {
    let line = format!("{label}{}\n", printable(&text.to_string()));
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Progress and remarks.
pub fn note(text: impl Display) {
    note_page(as_one_line(text));
}

pub fn note_page(text: impl Display) {
    to_stderr("", text);
}

pub fn warning(text: impl Display) {
    to_stderr(style("WARNING   ").for_stderr().yellow(), as_one_line(text));
}

pub fn error(error: &anyhow::Error) {
    let error = Error::of(error.as_ref());
    let text = if error.code == Code::Usage {
        error.to_string()
    } else {
        as_one_line(&error)
    };
    to_stderr(style("ERROR     ").for_stderr().red().bold(), text);
    if let Some(hint) = error.hint {
        to_stderr(style("hint: ").for_stderr().cyan(), hint);
    }
}

/// Prints help as a result, and a mistake in the arguments like any other error.
pub fn usage(mut mistake: clap::Error, hint: Option<String>) -> ExitCode {
    if !mistake.use_stderr() {
        let _ = mistake.print();
        return ExitCode::SUCCESS;
    }
    if hint.is_some() {
        mistake.remove(clap::error::ContextKind::SuggestedSubcommand);
        mistake.remove(clap::error::ContextKind::Suggested);
    }
    let text = mistake.render().to_string();
    match text.strip_prefix("error: ") {
        Some(message) => {
            let mut usage = Error::new(Code::Usage, message.trim_end());
            usage.hint = hint;
            error(&usage.into());
        }
        None => note_page(text.trim_end()),
    }
    ExitCode::from(2)
}
