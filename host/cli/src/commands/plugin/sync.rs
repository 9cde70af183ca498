use std::process::ExitCode;

use alp_settings::Environment;
use alp_settings::trust::refuse_inside_sandbox;
use anyhow::Result;

use super::install::add_to_machine;
use crate::output;
use crate::shared::confirm;

/// Get the very plugins that the project's .alp/plugins.lock pins
///
/// Evaluators and routers go to .alp/plugins/, and run only after `alp trust plugins`. Presets and
/// adapters are installed on the machine, after a `yes` on a terminal; without it the exit code is 1.
#[derive(clap::Args)]
pub struct Args {
    /// Install all of them on this machine and ask nothing, as a CI job may for a lock that was reviewed
    #[arg(long)]
    install: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    refuse_inside_sandbox()?;
    let plugins = super::open(env)?;
    let mut code = ExitCode::SUCCESS;
    let lock = plugins.lock()?.plugins;
    let is_shipped = |locked: &alp_plugins::sharing::LockedPlugin| {
        locked.manifest.kind.may_come_from_repository() && !args.install
    };
    let missing = lock.iter().filter(|locked| {
        let name = &locked.manifest.name;
        let present = if is_shipped(locked) {
            plugins
                .shipped_named(name)
                .and_then(Result::ok)
                .map(|shipped| shipped.plugin)
        } else {
            plugins.on_machine(name).ok().flatten()
        };
        !present.is_some_and(|plugin| locked.is(&plugin) && plugin.verify().is_ok())
    });
    // Fetch every plugin first, so that nothing is changed if one cannot be fetched.
    let fetched = missing
        .map(|locked| Ok((locked.fetch(env)?, is_shipped(locked))))
        .collect::<Result<Vec<_>>>()?;
    for (plugin, is_shipped) in &fetched {
        if *is_shipped {
            output::line(format!(
                "got `{}`; `alp trust plugins` lets it run",
                plugins.ship(plugin).map(|_| plugin.name())?
            ))?;
            continue;
        }
        output::note(format!(
            "{} `{}`, which the project pins:",
            plugin.manifest.kind,
            plugin.name()
        ));
        super::inspect::powers(plugin, &plugins.inspect(plugin)?)
            .iter()
            .for_each(|(label, value)| output::note(format!("{label} {value}")));
        if args.install || confirm::ask("It will be installed for every project on this machine.")?
        {
            add_to_machine(&plugins, plugin)?;
        } else {
            code = ExitCode::FAILURE;
        }
    }
    if fetched.is_empty() {
        output::line(format!("{} pinned, and none is missing", lock.len()))?;
    }
    Ok(code)
}
