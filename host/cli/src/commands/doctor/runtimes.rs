//! Which agent CLIs are installed, and how their versions compare with the tested ones.

use alp_engine::{Engine, Runtime};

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

fn compare_version(runtime: &Runtime, printed: Option<String>, report: &mut Report) {
    let Runtime {
        name, description, ..
    } = runtime;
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
fn numbers(text: &str) -> Option<Vec<u64>> {
    let words = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    let mut dotted = words
        .map(|word| word.trim_matches('.'))
        .filter(|word| word.contains('.'));
    dotted.find_map(|word| word.split('.').map(|part| part.parse().ok()).collect())
}
