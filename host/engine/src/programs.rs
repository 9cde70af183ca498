//! Bringing back programs that are installed where a sandbox does not look.

use std::ffi::OsString;
use std::path::Path;

use alp_sandbox::SandboxPlan;

/// Shows as much around `path` as its program may need, but never all of what covers it.
fn show_installation(plan: &mut SandboxPlan, path: &Path, directory: &Path) {
    if plan.is_visible(path) {
        return;
    }
    let cover = plan.mount_over(path).0.to_owned();
    let modules = directory
        .ancestors()
        .filter(|above| above.ends_with("node_modules"))
        .last();
    // A directory under /run holds the sockets of the user's services.
    let has_prefix = |_: &&Path| !path.starts_with("/run");
    let inside = modules.or(directory.ends_with("bin").then_some(directory));
    let choices = [
        inside.and_then(Path::parent).filter(has_prefix),
        modules,
        Some(directory),
        Some(path),
    ];
    let narrow = |choice: &&Path| *choice != cover && choice.starts_with(&cover);
    if let Some(shown) = choices.into_iter().flatten().find(narrow) {
        plan.show(shown);
    }
}

pub fn show_program(plan: &mut SandboxPlan, program: &Path) {
    let real = program.canonicalize().ok();
    for file in real.as_deref().into_iter().chain([program]) {
        show_installation(plan, file, file.parent().unwrap_or(file));
    }
}

/// Keeps the entries under `/tmp` and `/run` working. Version managers put links there.
pub fn show_search_path(plan: &mut SandboxPlan, search_path: &mut OsString) {
    let entries = std::env::split_paths(search_path).map(|entry| {
        let replaced = ["/tmp", "/run"]
            .map(Path::new)
            .contains(&plan.mount_over(&entry).0);
        match replaced.then(|| entry.canonicalize()) {
            Some(Ok(real)) => {
                show_installation(plan, &real, &real);
                real
            }
            _ => entry,
        }
    });
    if let Ok(joined) = std::env::join_paths(entries.collect::<Vec<_>>()) {
        *search_path = joined;
    }
}
