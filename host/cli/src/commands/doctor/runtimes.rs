//! Which agent CLIs are installed, and how their versions compare with the tested ones.

use alp_engine::{AgentSpec, Confinement, Engine, Runtime};

use super::report::{Report, Status};

const AREA: &str = "runtime";

pub fn check(engine: &Engine, sandbox_works: bool, report: &mut Report) {
    let named = engine.settings.runtimes.clone();
    let names = named
        .clone()
        .unwrap_or_else(|| engine.plugins.adapter_names());
    let found = names
        .iter()
        .filter_map(|name| report.attempt(AREA, engine.runtime(name)));
    let (installed, missing): (Vec<_>, Vec<_>) = found
        .filter(|runtime| !runtime.description.runs_commands)
        .partition(|runtime| runtime.executable.is_some());
    for runtime in &installed {
        if sandbox_works {
            compare_version(runtime, engine.version(runtime, true), report);
            rehearse(engine, runtime, report);
        } else {
            let message = format!("{} is installed; its version was not read", runtime.name);
            report.add(
                Status::Note,
                AREA,
                message,
                "repair the sandbox, in which alp runs it",
            );
        }
    }
    if installed.is_empty() {
        let cure =
            "install one of those below; until then only gate tasks with `executor: command` run";
        report.add(Status::Finding, AREA, "no agent CLI is on PATH", cure);
    }
    let status = if named.is_some() {
        Status::Finding
    } else {
        Status::Note
    };
    for Runtime {
        name, description, ..
    } in &missing
    {
        report.add(
            status,
            AREA,
            format!("{name} is not installed"),
            &description.install_hint,
        );
    }
}

/// Rehearses a worker's launch, and reports its warnings and whether its sandbox would contain a real login.
fn rehearse(engine: &Engine, runtime: &Runtime, report: &mut Report) {
    let name = &runtime.name;
    let root = &engine.project.root;
    let confinement = Confinement {
        options: engine.choices().0.task_defaults,
        ..Confinement::new(root, Default::default(), Default::default())
    };
    match engine.rehearse(&AgentSpec::new(
        runtime.clone(),
        confinement,
        root.clone(),
        "(no task)".to_owned(),
    )) {
        Ok(rehearsal) => {
            for warning in &rehearsal.warnings {
                let (message, cure) = warning.split_once("; ").unwrap_or((warning, "none"));
                report.add(Status::Note, AREA, message, cure);
            }
            if rehearsal.holds_login {
                report.add(
                    Status::Note,
                    AREA,
                    format!("{name}'s sandbox holds a real login or key, which its agent can read"),
                    "use an API key and a closed network: the agent then has only a placeholder",
                );
            }
        }
        Err(error) => {
            let error = alp_model::Error::of(error.as_ref());
            report.add(
                Status::Note,
                AREA,
                format!("{name} would not launch here: {}", error.message),
                error
                    .hint
                    .unwrap_or("mend that CLI's own settings".to_owned()),
            );
        }
    }
}

fn compare_version(runtime: &Runtime, printed: Option<String>, report: &mut Report) {
    let Runtime {
        name, description, ..
    } = runtime;
    if description.version_arguments.is_empty() {
        return report.ok(AREA, format!("{name} is installed"));
    }
    let Some(tested) = &description.tested_version else {
        let message = format!("{name} is installed, but its adapter was never tested against it");
        return report.add(Status::Note, AREA, message, "try it on a small task first");
    };
    let install = format!("install its version {tested}");
    let update = &description.install_hint;
    let Some(printed) = printed else {
        let message = format!("{name} is installed, but printed no version in the sandbox");
        return report.add(Status::Finding, AREA, message, update);
    };
    let message = |relation| format!("{name} `{printed}` {relation} the tested {tested}");
    match (numbers(&printed), numbers(tested)) {
        (Some(found), Some(known)) if found == known => {
            report.ok(AREA, format!("{name} {tested}, as tested"))
        }
        (Some(found), Some(known)) if found < known => {
            report.add(Status::Finding, AREA, message("is older than"), update)
        }
        (Some(found), Some(known)) if found.first() == known.first() => {
            report.add(
                Status::Note,
                AREA,
                message("is newer than"),
                format!("if its runs fail, {install}"),
            );
        }
        (Some(_), Some(_)) => report.add(
            Status::Finding,
            AREA,
            message("is a major version past"),
            install,
        ),
        _ => report.add(
            Status::Finding,
            AREA,
            message("cannot be compared with"),
            install,
        ),
    }
}

/// The first dotted number in `text`.
pub fn numbers(text: &str) -> Option<Vec<u64>> {
    let words = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    let mut dotted = words
        .map(|word| word.trim_matches('.'))
        .filter(|word| word.contains('.'));
    dotted.find_map(|word| word.split('.').map(|part| part.parse().ok()).collect())
}
