mod add;
mod list;
mod show;
mod untrust;

use std::process::ExitCode;

use alp_model::{Code, Error};
use alp_settings::roles::{self, CustomRole};
use alp_settings::{Environment, Project, StateHome, nearest};
use anyhow::Result;

use crate::output;
use crate::shared::confirm;

#[derive(clap::Subcommand)]
pub enum Command {
    Add(add::Args),
    List(list::Args),
    Show(show::Args),
    Untrust(untrust::Args),
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        // A sandbox cannot see what is trusted, so even a listing would be false there.
        alp_settings::trust::refuse_inside_sandbox()?;
        match self {
            Self::Add(args) => add::run(args, env),
            Self::List(args) => list::run(args, env),
            Self::Show(args) => show::run(args, env),
            Self::Untrust(args) => untrust::run(args, env),
        }
    }
}

fn find(home: &StateHome, project: &Project, id: &str) -> Result<CustomRole> {
    roles::load(home, project, id)?.ok_or_else(|| unknown(home, project, id).into())
}

fn unknown(home: &StateHome, project: &Project, id: &str) -> Error {
    let hint = match nearest(id, &roles::ids(home, project)) {
        Some(near) => format!("did you mean `{near}`?"),
        None => {
            format!("define it in .alp/agents/{id}/agent.yaml; `alp schema agent` gives the format")
        }
    };
    Error::new(
        Code::UnknownAgent,
        format!("{} has no custom role `{id}`", project.root.display()),
    )
    .hint(hint)
}

/// Prints the role's whole file, since trust covers all of it.
fn print(role: &CustomRole) -> Result<()> {
    output::line(format!(
        "{}  ·  {}  ·  {}",
        role.id,
        role.trust,
        role.file.display()
    ))?;
    output::page(confirm::quoted(&role.text.replace("\r\n", "\n")))
}
