use alp_model::Code;
use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use alp_model::evidence::Budget;
use alp_model::session::limits::MAX_TASK_BYTES;
use alp_session::{Client, Delegation, policy};
use alp_settings::Environment;
use anyhow::{Context, Result};
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::value_parser;

use super::show;

/// Hand a task to another role, and wait for the result (inside a session)
#[derive(clap::Args)]
pub struct Args {
    /// Who does it: worker, search, review, or another role
    role: String,
    #[command(flatten)]
    flags: Flags,
    /// Accepted and ignored: the result is always JSON
    #[arg(long)]
    json: bool,
    /// The task, best put after `--`; `-` reads it from stdin
    #[arg(required = true)]
    task: Vec<String>,
}

/// Lets a blank path through, for the supervisor to refuse as it does for every client.
fn any_path() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().map(PathBuf::from)
}

#[derive(clap::Args)]
pub struct Flags {
    /// Where the child works [default: the current directory]
    #[arg(long, visible_alias = "project", value_name = "PATH", value_parser = any_path())]
    workspace: Option<PathBuf>,
    /// Print the ids at once, and let the child go on
    #[arg(long)]
    background: bool,
    /// Cancel a foreground child that takes longer than this
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    timeout_ms: Option<u64>,
    /// A path that the child may write; repeatable [default: the whole workspace]
    #[arg(long, value_name = "PATH", value_parser = any_path())]
    write_scope: Vec<PathBuf>,
    /// A part of the write scope that stays read-only; repeatable
    #[arg(long, value_name = "PATH", value_parser = any_path())]
    exclude_scope: Vec<PathBuf>,
    /// The goal, in a sentence
    #[arg(long, value_name = "TEXT")]
    objective: Option<String>,
    /// How the work will be checked
    #[arg(long, value_name = "TEXT")]
    verification: Option<String>,
    /// `change`, `verify:<id>`, `no-tamper`, `review` or `plugin:<name>`; repeatable
    #[arg(long, value_name = "REQUIREMENT")]
    require_evidence: Vec<String>,
    /// Tokens that the child should stay within, cached ones included
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    budget_tokens: Option<u64>,
    /// Tool calls that the child should stay within
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    budget_tool_calls: Option<u64>,
    /// Cancel the child when it crosses a budget
    #[arg(long)]
    enforce_budget: bool,
}

impl Flags {
    pub fn into_delegation(self, role: String, task: String, env: &Environment) -> Delegation {
        let workspace = match self.workspace {
            Some(path) if policy::is_blank(&path) => path,
            Some(path) => env.cwd.join(path),
            None => env.cwd.clone(),
        };
        Delegation {
            role,
            task,
            workspace,
            write_scope: self.write_scope,
            exclude_scope: self.exclude_scope,
            objective: self.objective,
            verification: self.verification,
            required_evidence: self.require_evidence,
            budget: Budget {
                tokens: self.budget_tokens,
                tool_calls: self.budget_tool_calls,
            },
            enforce_budget: self.enforce_budget,
            background: self.background,
            timeout_ms: self.timeout_ms,
        }
    }
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let delegation = args
        .flags
        .into_delegation(args.role, read_task(&args.task)?, env);
    show::result(&Client::connect(env)?.delegate(delegation, &mut show::event)?)
}

pub fn read_task(words: &[String]) -> Result<String> {
    if words != ["-"] {
        return Ok(words.join(" "));
    }
    let mut bytes = Vec::new();
    let mut stdin = std::io::stdin().take(MAX_TASK_BYTES as u64 + 1);
    stdin
        .read_to_end(&mut bytes)
        .context("cannot read the task from stdin")?;
    policy::check_task_size(bytes.len())?;
    let text = String::from_utf8(bytes).map_err(|_| {
        alp_model::Error::new(Code::InvalidRequest, "the task on stdin is not UTF-8")
            .hint("save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
