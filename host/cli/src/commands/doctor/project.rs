//! Settings, plugins and trust, as they apply in the current project.

use alp_engine::Engine;
use alp_settings::trust::{TrustState, verify_state};
use alp_settings::{mode, roles};
use anyhow::Result;

use super::report::{Report, Status};
use crate::shared::{presets, routing};

pub fn check(engine: &Engine, report: &mut Report) {
    settings(engine, report);
    plugins(engine, report);
    trust(engine, report);
}

fn settings(engine: &Engine, report: &mut Report) {
    const AREA: &str = "settings";
    let findings_before = report.findings();
    for warning in &engine.settings.warnings {
        report.add(
            Status::Finding,
            AREA,
            warning,
            "correct, move or remove the key",
        );
    }
    let toolchain = engine.toolchain(&engine.project.root);
    let outside = toolchain
        .and_then(|toolchain| engine.ensure_toolchain_outside(&toolchain, &engine.project.root));
    // Skip this in the home directory: people often run the doctor there, and every cache lies inside it.
    if engine.project.directory(&engine.home).is_some() {
        report.attempt(AREA, outside);
    }
    if let Some(Some(advice)) = report.attempt(AREA, presets::advice(engine)) {
        report.add(Status::Note, AREA, advice.problem, advice.cure);
    }
    let routed = route_every_role(engine, report);
    let mode = report.attempt(AREA, routed);
    if let Some(mode) = mode.filter(|_| report.findings() == findings_before) {
        let files = engine
            .settings
            .layers
            .iter()
            .map(|layer| format!("\n{}", layer.file.display()));
        report.ok(AREA, format!("mode {mode}{}", files.collect::<String>()));
    }
}

/// Routes each role, and reports any problems. Returns the mode's name.
fn route_every_role(engine: &Engine, report: &mut Report) -> Result<String> {
    let choice = mode::choose(None, &engine.env, &engine.home)?;
    let team = routing::team(engine, choice.as_ref().map(|choice| &*choice.name))?;
    let mode = team.mode;
    for (role, grant) in team.roles {
        let candidates = report
            .attempt("settings", grant)
            .map(|grant| grant.candidates);
        for candidate in candidates
            .iter()
            .flatten()
            .filter(|candidate| candidate.pinned)
        {
            let runtime = report.attempt("settings", engine.runtime(&candidate.runtime));
            if let Some(runtime) = runtime.filter(|runtime| runtime.executable.is_none()) {
                let message = format!(
                    "{role} is set to run on {}, which is not installed",
                    runtime.name
                );
                report.add(
                    Status::Finding,
                    "settings",
                    message,
                    runtime.description.install_hint,
                );
            }
        }
    }
    Ok(mode)
}

fn plugins(engine: &Engine, report: &mut Report) {
    report.ok(
        "plugins",
        format!("{} built in", engine.plugins.builtins().count()),
    );
    for health in engine.plugins.health() {
        if let Some(manifest) = report.attempt("plugins", health.state.map_err(Into::into)) {
            report.ok(
                "plugins",
                format!(
                    "{} {} ({}) loads",
                    health.name, manifest.version, health.origin
                ),
            );
        }
    }
}

fn trust(engine: &Engine, report: &mut Report) {
    let Engine {
        home,
        project,
        settings,
        ..
    } = engine;
    let judge = |report: &mut Report, subject: &str, state, command: &str| match state {
        TrustState::Trusted => report.ok("trust", format!("{subject}: trusted")),
        _ => report.add(
            Status::Finding,
            "trust",
            format!("{subject}: {state}"),
            format!("run `{command}` on a terminal"),
        ),
    };
    if !settings.verify.is_empty() {
        judge(
            report,
            "verify commands",
            verify_state(home, project, settings),
            "alp trust verify",
        );
    } else if project.git_root.is_some() {
        report.add(
            Status::Note,
            "trust",
            "this project declares no verify command",
            "run `alp init`",
        );
    }
    for id in roles::ids(home, project) {
        if let Some(Some(role)) = report.attempt("trust", roles::load(home, project, &id)) {
            judge(
                report,
                &format!("custom role {id}"),
                role.trust,
                &format!("alp agent add {id}"),
            );
        }
    }
}
