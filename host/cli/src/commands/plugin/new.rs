use std::process::ExitCode;

use alp_plugins::Kind;
use alp_plugins::authoring::{Language, scaffold};
use alp_settings::Environment;
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::output;

/// Start a plugin in a new directory
///
/// The project works as it is: it has one small rule, and fixtures that pass.
#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name, and its directory's
    name: String,
    /// What it decides
    #[arg(long, value_parser = one_of(&Kind::ALL, Kind::as_str))]
    kind: Kind,
    /// The language to write it in
    #[arg(long, value_parser = one_of(&Language::ALL, Language::as_str), default_value = "rust")]
    lang: Language,
}

fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(move |given| {
        all.iter()
            .copied()
            .find(|&one| name(one) == given)
            .ok_or("unknown value")
    })
}

pub fn run(Args { name, kind, lang }: Args, env: &Environment) -> Result<ExitCode> {
    scaffold(&env.cwd.join(&name), &name, kind, lang)?;
    output::line(format!(
        "created {kind} `{name}`; its code is in {name}/{}",
        lang.source()
    ))?;
    output::note(format!(
        "next: alp plugin test {name} && alp plugin install {name}"
    ));
    Ok(ExitCode::SUCCESS)
}
