mod reference;

use std::path::PathBuf;
use std::process::ExitCode;

use alp_settings::{Environment, files};
use anyhow::Result;
use clap::{Command, CommandFactory, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::commands::Cli;
use crate::commands::{completions, schema::Format};

/// Write the schemas, the command reference, the completions and the man pages
#[derive(clap::Args)]
pub struct Args {
    /// The root of alp's source tree
    root: PathBuf,
}

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/alp"),
    (Shell::Fish, "share/fish/vendor_completions.d/alp.fish"),
    (Shell::Zsh, "share/zsh/vendor-completions/_alp"),
];

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let root = env.cwd.join(args.root);
    for format in Format::value_variants() {
        let name = format!("schemas/{format:?}.json").to_lowercase();
        files::write_json(&root.join(name), &format.schema())?;
    }
    for (shell, path) in COMPLETIONS {
        files::write_atomically(&root.join(path), completions::script(shell))?;
    }
    let manual = root.join("share/man/man1");
    std::fs::create_dir_all(&manual)?;
    let mut alp = Cli::command().disable_help_subcommand(true);
    alp.build();
    let commands = documented(&alp);
    for &command in &commands {
        Man::new(command.clone())
            .source("alp")
            .generate_to(&manual)?;
    }
    files::write_atomically(&root.join("docs/cli.md"), reference::page(commands))?;
    Ok(ExitCode::SUCCESS)
}

/// `command` and everything below it that is not hidden.
fn documented(command: &Command) -> Vec<&Command> {
    let shown = command
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    [command]
        .into_iter()
        .chain(shown.flat_map(documented))
        .collect()
}
