//! What a worker must not read: held-out tests, and the task files themselves.

use std::path::{Path, PathBuf};

use alp_model::criterion::Test;
use alp_model::run::TaskFile;
use alp_settings::task::{Task, file};
use alp_workspace::Checkout;
use anyhow::Result;
use walkdir::WalkDir;

use crate::context::Context;

fn has_only_files(source: &Path) -> bool {
    let entries = WalkDir::new(source).into_iter().flatten();
    let kinds = Vec::from_iter(entries.map(|entry| entry.file_type()));
    kinds.iter().any(|kind| kind.is_file()) && !kinds.iter().any(|kind| kind.is_symlink())
}

impl Context<'_> {
    fn source_of(&self, file: &TaskFile, typed: &Path) -> PathBuf {
        let named = file
            .path
            .with_file_name("")
            .join(self.env.expand_or_keep(&typed.to_string_lossy()));
        named.canonicalize().unwrap_or(named)
    }

    /// The source paths of the held-out tests of the whole chain.
    pub fn held_out_sources(&self) -> Vec<PathBuf> {
        let tasks = self
            .request
            .chain
            .iter()
            .filter(|file| file.written_by.is_none())
            .filter_map(|file| Some((file, self.parse(file).ok()?)));
        let sources = tasks.flat_map(|(file, task)| {
            task.criteria
                .into_iter()
                .flat_map(|criterion| {
                    criterion
                        .command()
                        .map(|command| command.held_out.clone())
                        .unwrap_or_default()
                })
                .map(|(typed, _)| self.source_of(file, &typed))
        });
        sources.collect()
    }

    pub fn place_held_out(
        &self,
        task: &mut Task,
        file: &TaskFile,
        checkout: &Checkout,
    ) -> Result<()> {
        for (index, criterion) in task.criteria.iter_mut().enumerate() {
            let Test::Command(command) = &mut criterion.test else {
                continue;
            };
            for (source, _) in &mut command.held_out {
                *source = self.source_of(file, source);
                let (problem, hint) = if file.written_by.is_some() {
                    (
                        "is named by a task that a worker wrote",
                        "read the task; `alp gate resume --reload` then takes it as yours",
                    )
                } else if self.launcher.may_read(source).is_err() || !source.exists() {
                    (
                        "does not exist, or is out of reach",
                        "it is relative to the task file",
                    )
                } else if checkout.tracks(source) || checkout.top().starts_with(&*source) {
                    (
                        "is tracked by git, where the worker could read it",
                        "keep it outside the repository",
                    )
                } else if !has_only_files(source) {
                    (
                        "holds no file, or holds a link, so a test would be missing",
                        "put the files themselves there",
                    )
                } else if self.request.no_sandbox && self.request.against.is_none() {
                    (
                        "cannot be kept from the worker without a sandbox",
                        "drop --no-sandbox",
                    )
                } else {
                    continue;
                };
                return Err(task
                    .source
                    .fault(
                        &format!("acceptance_criteria[{index}].held_out"),
                        format!("{} {problem}", source.display()),
                    )
                    .hint(hint)
                    .into());
            }
        }
        Ok(())
    }

    /// All that no sandbox of the run may see.
    pub fn hidden(&self, checkout: &Checkout) -> Vec<PathBuf> {
        let (mut hidden, _) = self.task_files(checkout);
        hidden.extend(self.held_out_sources());
        hidden.extend(
            self.request
                .queued
                .iter()
                .flat_map(|queued| queued.hidden.clone()),
        );
        hidden.extend([self.runs.directory.clone(), self.runs.workspaces()]);
        hidden
    }

    /// The chain's task files in two lists: the untracked ones, which are hidden from workers, and the tracked ones,
    /// which cannot be.
    pub fn task_files(&self, checkout: &Checkout) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let on_disk = |file: &&TaskFile| {
            self.parse(file).is_ok()
                && file::read(self.env, &file.real_path).content == file.content
        };
        let paths = self
            .request
            .chain
            .iter()
            .filter(on_disk)
            .map(|file| file.real_path.clone());
        paths.partition(|path| !checkout.tracks(path))
    }
}
