mod detect;

use std::path::Path;
use std::process::ExitCode;

use alp_engine::Engine;
use alp_model::{Code, Error};
use alp_settings::{Environment, files};
use anyhow::Result;
use serde_json::json;

use crate::output;
use crate::shared::presets;
use crate::shared::project::ProjectArg;

/// Write `.alp/settings.json` with the project's test and set-up commands, and suggest toolchain presets
///
/// Keeps whatever the file already holds, and trusts nothing.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    alp_settings::trust::refuse_inside_sandbox()?;
    let (home, project) = args.project.open(env)?;
    let Some(directory) = project.directory(&home) else {
        let message = format!(
            "{} holds alp's own state, so it cannot be a project",
            project.root.display()
        );
        return Err(Error::new(Code::NotAProject, message)
            .hint("run `alp init` inside a project's directory")
            .into());
    };
    let engine = Engine::open(env, &project.root)?;
    if engine.settings.verify.is_empty() {
        write_settings(&engine, &directory)?;
    } else {
        output::line("This project already declares verify commands, so nothing was written.")?;
    }
    if let Some(advice) = presets::advice(&engine)? {
        output::page(format!(
            "\n{}.\nTo open its caches, {}",
            advice.problem, advice.cure
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_settings(engine: &Engine, directory: &Path) -> Result<()> {
    let file = directory.join("settings.json");
    let existing = engine
        .settings
        .layers
        .iter()
        .find(|layer| layer.file == file);
    let mut content = existing.map_or(json!({}), |layer| layer.content.clone());
    let found = detect::test_commands(&engine.project.root)
        .into_iter()
        .enumerate();
    let commands: Vec<_> = found
        .map(|(index, (language, run))| match index {
            0 => ("test".to_owned(), run),
            _ => (format!("test-{language}"), run),
        })
        .collect();
    let entries: Vec<_> = commands
        .iter()
        .map(|(id, run)| json!({ "id": id, "run": run }))
        .collect();
    content["verify"] = json!({ "commands": entries });
    let setup = detect::setup_command(&engine.project.root)
        .filter(|_| engine.settings.project.task_defaults.setup.is_none());
    if let Some(setup) = &setup {
        content["taskDefaults"]["setup"] = json!(setup);
    }
    files::write_json(&file, &content)?;
    if !directory.join(".gitignore").exists() {
        files::write_atomically(&directory.join(".gitignore"), "settings.local.json\n")?;
    }
    output::line(format!("Wrote {}", file.display()))?;
    for (id, run) in &commands {
        output::line(format!("  verify:{id}  {run}"))?;
    }
    setup
        .iter()
        .try_for_each(|setup| output::line(format!("  setup  {setup}")))?;
    if commands.is_empty() {
        output::line(
            r#"Found no test command. Add one to verify.commands, such as {"id": "test", "run": "make check"}."#,
        )?;
    }
    output::line("Run `alp trust verify` to let alp use the commands as evidence.")
}
