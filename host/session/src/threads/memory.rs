//! Which memory a role gets. A router proposes it; these rules hold for every router.

use std::fmt::Write;

use alp_engine::{Engine, MemoryMount};
use alp_model::{Code, Error};
use alp_plugins::contract::{Role, Tool};
use anyhow::Result;

/// The memory mounts for `role`. Also checks the role's workflow. Creates no directory.
pub fn memory_grants(engine: &Engine, role: &Role) -> Result<Vec<MemoryMount>> {
    check_workflow(role)?;
    let mut mounts: Vec<MemoryMount> = Vec::new();
    for grant in &role.memory {
        let path = grant.path.replace("{project}", &engine.project.id());
        check_area(&role.name, &path)?;
        match mounts
            .iter_mut()
            .find(|mount| mount.path == std::path::Path::new(&path))
        {
            Some(mount) => mount.writable |= grant.writable,
            None => mounts.push(MemoryMount {
                path: path.into(),
                writable: grant.writable,
            }),
        }
    }
    Ok(mounts)
}

fn check_area(role: &str, path: &str) -> Result<(), Error> {
    let parts: Vec<_> = path.trim_end_matches('/').split('/').collect();
    let plain = !parts.iter().any(|part| matches!(*part, "" | "." | ".."));
    match parts[..] {
        ["shared" | "projects", ..] if plain => Ok(()),
        ["private", owner, ..] if plain && owner == role => Ok(()),
        ["private", ..] => Err(Error::new(
            Code::PrivateMemoryDenied,
            format!("{role} is granted `{path}`, which is not its own"),
        )
        .hint(format!("{role} may have only private/{role}"))),
        _ => Err(Error::new(
            Code::MemoryNotGranted,
            format!("{role} is granted `{path}`, which is no area of memory"),
        )
        .hint("the areas are shared, projects and private/<role>")),
    }
}

fn tool_name(tool: &Tool) -> &'static str {
    match tool {
        Tool::Read => "reading",
        Tool::Edit => "editing",
        Tool::Shell => "the shell",
        Tool::Web => "the web",
    }
}

fn check_workflow(role: &Role) -> Result<(), Error> {
    for (index, step) in role.workflow.iter().enumerate() {
        let problem = if step.name.trim().is_empty() {
            "has no name".to_owned()
        } else if role.workflow[..index]
            .iter()
            .any(|earlier| earlier.name == step.name)
        {
            "has the name of an earlier one".to_owned()
        } else if let Some(tool) = step.tools.iter().find(|tool| !role.tools.contains(tool)) {
            format!("allows {}, which the role does not have", tool_name(tool))
        } else {
            continue;
        };
        let message = format!(
            "step {} of the workflow of {} {problem}",
            index + 1,
            role.name
        );
        return Err(Error::new(Code::InvalidWorkflow, message)
            .hint("give each step a name of its own, and only tools of the role"));
    }
    Ok(())
}

/// The text that is added to a role's instructions: its workflow, and where its memory is.
pub fn briefing(engine: &Engine, role: &Role, memory: &[MemoryMount]) -> String {
    let mut text = String::new();
    if !role.workflow.is_empty() {
        let steps = role.workflow.iter().map(|step| {
            let tools: Vec<_> = step.tools.iter().map(tool_name).collect();
            let tools = if tools.is_empty() {
                "no tools".to_owned()
            } else {
                tools.join(", ")
            };
            format!("{} ({tools})", step.name)
        });
        let _ = writeln!(
            text,
            "Work in this order: {}.",
            steps.collect::<Vec<_>>().join("; ")
        );
    }
    if !memory.is_empty() && !role.tools.is_empty() {
        let root = engine.home.memory();
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        let _ = writeln!(
            text,
            "\nMemory is Markdown notes that outlast the session. This project's id is {}. Keep lasting facts and decisions there, dated, and no secrets.",
            engine.project.id()
        );
        for mount in memory {
            let access = if mount.writable {
                "read and write"
            } else {
                "read"
            };
            let _ = writeln!(text, "- {} ({access})", root.join(&mount.path).display());
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_grant_reaches_another_roles_private_area() {
        for (path, code) in [
            ("shared", None),
            ("projects/a/refs/", None),
            ("private/main/notes", None),
            ("private", Some(Code::PrivateMemoryDenied)),
            ("private/worker", Some(Code::PrivateMemoryDenied)),
            ("private/main/../worker", Some(Code::PrivateMemoryDenied)),
            ("shared/../private", Some(Code::MemoryNotGranted)),
            (".", Some(Code::MemoryNotGranted)),
            ("", Some(Code::MemoryNotGranted)),
        ] {
            assert_eq!(
                check_area("main", path).err().map(|error| error.code),
                code,
                "{path}"
            );
        }
    }
}
