use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alp_model::text::{head, path_to_text};
use alp_model::{Code, Error};
use alp_plugins::authoring;
use alp_plugins::fixture::{self, Outcome};
use alp_settings::Environment;
use anyhow::Result;
use serde_json::json;

use crate::output;

/// Run a plugin's fixtures through the real host
///
/// Builds first if a source file is newer than plugin.wasm. Exits 1 if a fixture fails.
#[derive(clap::Args)]
pub struct Args {
    /// The plugin's directory
    #[arg(default_value = ".")]
    directory: PathBuf,
    /// First make a fixture of a real run: an execution's id, or a gate run's id or directory. For a backlog plugin, a file that it reads
    #[arg(long, value_name = "RUN")]
    from: Option<PathBuf>,
    /// The new fixture's name [default: the run's id]
    #[arg(long, requires = "from")]
    name: Option<String>,
    /// Use plugin.wasm as it is
    #[arg(long)]
    no_build: bool,
    /// Print each fixture's result and the plugin's whole answer as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let directory = super::absolute(&args.directory, env);
    let plugins = super::open(env)?;
    if !args.no_build && authoring::is_stale(&directory) {
        authoring::build(&directory, env)?;
    }
    let plugin = plugins.at_directory(&directory)?;
    if let Some(from) = &args.from {
        let file = super::record::record(
            &plugins,
            &plugin,
            &directory,
            from,
            args.name.as_deref(),
            env,
        )?;
        output::note_page(format!(
            "wrote {}
It expects what the plugin answers now, and holds the run's own data: read it before you commit it.",
            file.display()
        ));
    }

    let files = fixture::list(&directory);
    if files.is_empty() {
        let message = format!(
            "{} holds no .yaml or .json file",
            directory.join(fixture::DIRECTORY).display()
        );
        let hint = "write one, or make one from a real run with --from";
        return Err(Error::new(Code::FixtureNotFound, message).hint(hint).into());
    }
    let mut failed = 0;
    let mut results = Vec::new();
    for file in &files {
        let outcome = plugins.run_fixture(&plugin, file)?;
        let name = file.strip_prefix(&directory)?;
        let passed = outcome.differences.is_empty();
        failed += usize::from(!passed);
        if args.json {
            let Outcome {
                differences,
                answer,
                printed,
            } = outcome;
            let fixture = path_to_text(name);
            results.push(json!({"fixture": fixture, "passed": passed, "differences": differences, "answer": answer, "printed": printed}));
        } else {
            report(name, &outcome)?;
        }
    }
    if args.json {
        output::json(&results)?;
    } else {
        output::line(format!("{} passed, {failed} failed", files.len() - failed))?;
    }
    Ok(ExitCode::from(u8::from(failed > 0)))
}

fn report(name: &Path, outcome: &Outcome) -> Result<()> {
    if outcome.differences.is_empty() {
        return output::line(format!("ok    {}", name.display()));
    }
    output::line(format!("FAIL  {}", name.display()))?;
    let mut details = outcome.differences.clone();
    // An error's message already ends with what the plugin printed.
    if outcome.answer.get("error").is_none() {
        details.push(format!(
            "answer: {}",
            head(&outcome.answer.to_string(), 1000)
        ));
        details.extend(
            outcome
                .printed
                .lines()
                .map(|line| format!("printed: {line}")),
        );
    }
    let mut lines = details.iter().flat_map(|detail| detail.lines());
    lines.try_for_each(|line| output::line(format!("      {line}")))
}
