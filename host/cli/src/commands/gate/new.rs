use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use alp_model::{Code, Error};
use alp_settings::task::starter;
use alp_settings::{Environment, Project, Settings, StateHome};
use anyhow::{Context, Result};

use crate::output;

/// Write a commented task to start from
#[derive(clap::Args)]
pub struct Args {
    /// The file to create; its name gives the task's id
    #[arg(default_value = "task.yaml")]
    file: PathBuf,
}

pub fn run(mut args: Args, env: &Environment) -> Result<ExitCode> {
    if args.file.extension().is_none() {
        args.file.set_extension("yaml");
    }
    let name = args.file.display();
    let id = args
        .file
        .file_prefix()
        .unwrap_or_default()
        .to_string_lossy();
    // Inside a session the settings cannot be read, so the starter file is written without them.
    let settings = StateHome::open(env)
        .and_then(|home| Settings::load(env, &home, &Project::discover(&env.cwd, &home)));
    let test_command = settings
        .iter()
        .flat_map(|settings| &settings.verify)
        .map(|command| &*command.run)
        .next();
    match File::create_new(env.cwd.join(&args.file)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            return Err(
                Error::new(Code::TaskExists, format!("{name} exists already"))
                    .hint("give another name")
                    .into(),
            );
        }
        file => file
            .and_then(|mut file| file.write_all(starter(&id, test_command).as_bytes()))
            .with_context(|| format!("cannot write {name}"))?,
    }
    output::line(&name)?;
    output::note(format!(
        "Fill in its goal and criteria, then run `alp gate check {name}`."
    ));
    Ok(ExitCode::SUCCESS)
}
