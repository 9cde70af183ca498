use std::process::ExitCode;

use anyhow::Result;

use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a SKILL.md that teaches an agent to write a gate task and read its result
    ///
    /// Save it where your agent looks for skills, such as `~/.claude/skills/alp-gate/SKILL.md`.
    Print {
        /// The name that it is installed under, such as its old one, `ccs-dispatch-run`
        #[arg(long, default_value = "alp-gate", value_parser = ["alp-gate", "ccs-dispatch-run"])]
        name: String,
    },
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let Self::Print { name } = self;
        output::bytes(
            include_str!("SKILL.md")
                .replacen("name: alp-gate", &format!("name: {name}"), 1)
                .as_bytes(),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
