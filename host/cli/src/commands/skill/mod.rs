use std::process::ExitCode;

use anyhow::Result;

use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a SKILL.md that teaches an agent to write a gate task and read its result
    ///
    /// Save it where your agent looks for skills, such as `~/.claude/skills/alp-gate/SKILL.md`.
    Print,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let Self::Print = self;
        output::bytes(include_bytes!("SKILL.md"))?;
        Ok(ExitCode::SUCCESS)
    }
}
