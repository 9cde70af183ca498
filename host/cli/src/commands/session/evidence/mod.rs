//! The `alp delegation` commands that show and judge a child's work.

mod diff;
mod logs;
mod show;
mod verdict;

use std::process::ExitCode;

use alp_model::decision::Choice;
use alp_session::EvidenceRequest;
use alp_session::{Client, Event};
use alp_settings::Environment;
use anyhow::Result;
use serde::de::DeserializeOwned;

use crate::output;

pub const DOT: &str = "  ·  ";

#[derive(clap::Subcommand)]
pub enum Command {
    Evidence(show::Args),
    Diff(diff::Args),
    Logs(logs::Args),
    /// Record that you accept your child's work (inside a session)
    Accept(verdict::Args),
    /// Record that you reject your child's work, and why (inside a session). It undoes nothing
    Reject(verdict::Args),
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        match self {
            Self::Evidence(args) => show::run(args, env),
            Self::Diff(args) => diff::run(args, env),
            Self::Logs(args) => logs::run(args, env),
            Self::Accept(args) => verdict::run(args, Choice::Accepted, env),
            Self::Reject(args) => verdict::run(args, Choice::Rejected, env),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn ask<T: DeserializeOwned>(env: &Environment, request: EvidenceRequest) -> Result<T> {
    stream(env, request, output::bytes)
}

/// Gives `print` each piece of a result that comes as a stream.
fn stream<T: DeserializeOwned>(
    env: &Environment,
    request: EvidenceRequest,
    print: impl Fn(&[u8]) -> Result<()> + Sync,
) -> Result<T> {
    let mut printed = Ok(());
    let answer =
        Client::connect(env)?.call(alp_session::Request::Evidence(request), &mut |event| {
            match event {
                Event::Stdout(bytes) if printed.is_ok() => printed = print(&bytes),
                Event::Note(text) => output::note(text),
                Event::Warning(text) => output::warning(text),
                _ => {}
            }
        })?;
    printed.map(|()| answer)
}

fn print_safely(bytes: &[u8]) -> Result<()> {
    output::bytes(alp_model::text::printable(&String::from_utf8_lossy(bytes)).as_bytes())
}
