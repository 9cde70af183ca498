use std::path::Path;
use std::process::ExitCode;

use alp_engine::{CheckSpec, Confinement, Engine, Stop};
use alp_model::{Code, Error};
use alp_plugins::contract::{Clue, Service};
use alp_settings::{Environment, files};
use anyhow::Result;
use serde_json::json;

use crate::output;
use crate::shared::presets;
use crate::shared::project::ProjectArg;

const MAX_CLUE_BYTES: u64 = 1 << 20;
const MAX_CLUES_IN_A_DIRECTORY: usize = 100;

/// Write `.alp/settings.json` with the project's test and set-up commands and its services, and suggest toolchain presets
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
    let proposal = engine
        .plugins
        .propose(&|path| look(&engine.project.root, path))?;
    let found = proposal.tests.iter().enumerate();
    let commands: Vec<_> = found
        .map(|(index, test)| match index {
            0 => ("test".to_owned(), &test.run),
            _ => (format!("test-{}", test.language), &test.run),
        })
        .collect();
    let entries: Vec<_> = commands
        .iter()
        .map(|(id, run)| json!({ "id": id, "run": run }))
        .collect();
    content["verify"] = json!({ "commands": entries });
    let defaults = &engine.settings.project.task_defaults;
    let setup = Some(proposal.setup.join(" && "))
        .filter(|setup| !setup.is_empty() && defaults.setup.is_none());
    if let Some(setup) = &setup {
        content["taskDefaults"]["setup"] = json!(setup);
    }
    let mut services = Vec::new();
    let mut failed = Vec::new();
    for service in proposal
        .services
        .iter()
        .filter(|_| defaults.services.is_none())
    {
        match try_service(engine, service).map_err(|error| Error::of(error.as_ref())) {
            Err(error) if error.code == Code::ServiceFailed => failed.push((service, error)),
            _ => services.push(service),
        }
    }
    if !services.is_empty() {
        content["taskDefaults"]["services"] = json!(services);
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
    for service in services {
        output::line(format!("  service  {}", service.run))?;
    }
    for (service, error) in failed {
        output::page(format!(
            "The tests seem to need a server that does not start here, so it was left out: {}\n\
             Once it starts, add this to taskDefaults.services: {}",
            error.message,
            json!(service)
        ))?;
    }
    if commands.is_empty() {
        output::line(
            r#"Found no test command. Add one to verify.commands, such as {"id": "test", "run": "make check"}."#,
        )?;
    }
    output::line("Run `alp trust verify` to let alp use the commands as evidence.")
}

/// What the project has at `path`, which may end in `/*`.
fn look(root: &Path, path: &str) -> Vec<Clue> {
    let paths = match path.strip_suffix("/*") {
        Some(directory) => {
            let entries = root.join(directory).read_dir().into_iter().flatten();
            let names = entries.flatten().take(MAX_CLUES_IN_A_DIRECTORY);
            Vec::from_iter(
                names.map(|entry| format!("{directory}/{}", entry.file_name().display())),
            )
        }
        None => vec![path.to_owned()],
    };
    let found = paths.into_iter().filter(|path| root.join(path).exists());
    found
        .map(|path| Clue {
            text: files::read_text(&root.join(&path), MAX_CLUE_BYTES).unwrap_or_default(),
            path,
        })
        .collect()
}

/// Starts the service in a read-only sandbox to test it, since a service that cannot start would stop every task.
fn try_service(engine: &Engine, service: &Service) -> Result<()> {
    let root = &engine.project.root;
    let mut confinement = Confinement::new(root, Default::default(), Default::default());
    confinement.options.services = serde_json::from_value(json!([service]))?;
    let spec = CheckSpec {
        id: "service".to_owned(),
        command: "true".to_owned(),
        prelude: None,
        cwd: root.clone(),
        timeout: None,
        network: false,
        tail_bytes: 0,
    };
    let mut checker = engine.checker(confinement, true)?;
    checker.run(&spec, &Stop::new()?).map(drop)
}
