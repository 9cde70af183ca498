//! Gives build tools somewhere to write when their usual directory is outside the write scope.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use alp_fs::{Kind, UntrustedDir, own};
use alp_plugins::contract::BuildDirectory;
use alp_sandbox::{Mount, Placeholder};
use anyhow::Result;

use super::SandboxSetup;
use crate::Engine;
use crate::confinement::{Confinement, stays_inside};

impl SandboxSetup {
    pub(super) fn redirect_builds(
        &mut self,
        engine: &Engine,
        confinement: &Confinement,
    ) -> Result<()> {
        let builds = confinement.toolchain.presets.iter().flat_map(|preset| {
            // A mount on `build/` for one language must not cover another's files.
            let in_use = preset
                .markers
                .iter()
                .any(|marker| confinement.workspace.join(marker).exists());
            preset
                .build_directories
                .iter()
                .filter(move |build| in_use || !build.redirect.is_empty())
        });
        for (index, build) in builds
            .flat_map(|build| each_match(build, &confinement.workspace))
            .enumerate()
        {
            self.redirect_build(engine, confinement, &build, &format!("build-{index}"))?;
        }
        Ok(())
    }

    /// Gives a tool somewhere else for its output, if the usual place is not writable.
    fn redirect_build(
        &mut self,
        engine: &Engine,
        confinement: &Confinement,
        build: &BuildDirectory,
        name: &str,
    ) -> Result<()> {
        let moved_by = build
            .redirect
            .iter()
            .find(|variable| variable.value == "{dir}");
        let moved_to =
            moved_by.and_then(|variable| self.variables.get(&OsString::from(&variable.name)));
        let usual = confinement
            .workspace
            .join(moved_to.map_or(Path::new(&build.path), Path::new));
        let usual = self.plan.outside(&usual);
        let is_ignored = || {
            self.checkout
                .as_ref()
                .is_some_and(|checkout| checkout.ignores_directory(&usual))
        };
        let breaks_rules = || {
            usual
                .strip_prefix(&confinement.workspace)
                .is_ok_and(|path| confinement.rules.violation(path).is_some())
                && !is_ignored()
        };
        if matches!(
            self.plan.mount_over(&usual).1,
            Mount::Writable | Mount::Temporary
        ) && !breaks_rules()
        {
            return Ok(());
        }
        if build.redirect.is_empty() {
            let inside = stays_inside(Path::new(&build.path));
            if inside
                && is_ignored()
                && let Some(placeholder) = Placeholder::hold(&usual)
            {
                self.placeholders.push(placeholder);
                self.plan.mount(usual, Mount::Temporary);
            }
            return Ok(());
        }
        let directory = self.open_scratch()?.join(name);
        own::create_dir_all(&directory)?;
        for variable in &build.redirect {
            self.set(
                &variable.name,
                self.filled(engine, confinement, &variable.value)
                    .replace("{dir}", &directory.to_string_lossy()),
            );
        }
        Ok(())
    }
}

/// `build` itself, or if its path is a glob, one for each directory that matches.
fn each_match(build: &BuildDirectory, workspace: &Path) -> Vec<BuildDirectory> {
    if !build.path.contains(['*', '?', '[', '{']) {
        return vec![build.clone()];
    }
    let pattern = alp_globs::Pattern::new(&build.path);
    let depth = build.path.split('/').count();
    let Ok(workspace) = UntrustedDir::open_resolved(workspace) else {
        return Vec::new();
    };
    let mut level = vec![PathBuf::new()];
    for _ in 0..depth {
        let entries = level
            .iter()
            .flat_map(|path| workspace.entries(path))
            .flatten();
        let directories = entries.filter(|entry| entry.kind == Kind::Directory);
        level = directories.map(|entry| entry.path.to_path_buf()).collect();
    }
    let paths = level
        .iter()
        .filter_map(|path| Some(path.to_str()?.to_owned()));
    paths
        .filter(|path| pattern.covers(path))
        .map(|path| BuildDirectory {
            path,
            ..build.clone()
        })
        .collect()
}
