//! The throwaway copy of the work in which a reviewer runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use alp_engine::{Confinement, Scratch};
use alp_fs::{RepoPath, UntrustedDir};
use alp_model::review::answer::MAX_BYTES;
use alp_settings::task::Agent;
use alp_workspace::{PathRules, View};
use anyhow::Result;

use crate::comparison::ComparedTrees;
use crate::{Comparison, TargetView, ViewDependencies};

/// Names of instruction files that belong to no single agent CLI, such as `AGENTS.md`.
const SHARED_NAMES: [&str; 2] = ["agents", "context"];
/// How many levels of imports between instruction files are followed.
const IMPORT_DEPTH: usize = 5;

pub struct ReviewersView {
    pub confinement: Confinement,
    /// Instruction files that the work changed. The view has the base's versions of them.
    pub as_on_base: Vec<PathBuf>,
    /// The name of the patch file in the reviewer's working directory.
    pub patch_name: String,
    answer_name: String,
    files: UntrustedDir,
    /// The working directory, as the reviewer sees it.
    shown_at: PathBuf,
    _view_dependencies: ViewDependencies,
    _directory: Scratch,
}

impl ReviewersView {
    pub fn open(comparison: &Comparison, agent: &Agent, patch: &[u8]) -> Result<Self> {
        let sides = &comparison.sides;
        let mut judge = comparison.judge.clone();
        let snapshots = sides.snapshots;
        let prefix = judge.confinement.rules.prefix.clone();
        let as_on_base = changed_instructions(comparison, agent, &prefix)?;
        let tree = snapshots.with_paths_of(&sides.work, &sides.base, &as_on_base)?;
        let directory = Scratch::create(&judge.engine.home)?;
        let place = directory.path().join("view");
        let view = View::create(snapshots, &tree, &place, sides.clean_state())?;
        let files = view.checkout.files()?.create_dir_all(&prefix)?;
        // Share no caches, so that the reviewer's writes cannot reach the views on which its scripts run.
        judge.confinement.cache_layers = None;
        judge.confinement.rules = PathRules::new(&prefix);
        judge.confinement.quarantine = directory.path().join("planted");
        let room = TargetView {
            snapshots,
            tree: &sides.work,
            checkout: &view.checkout,
            layers: &directory.path().join("layers"),
            workers: sides.workers.map(|workers| &*workers.work_tree),
            warm: true,
        };
        // A job on a pool installs dependencies in its own copy.
        let view_dependencies = match judge.engine.pool {
            Some(_) => ViewDependencies::default(),
            None => judge.add_dependencies(room)?,
        };
        let user = &snapshots.checkout;
        let confinement =
            view_dependencies.mounted_copy(&judge.confinement, user, &view.checkout, None);
        // Use a file name that the worker cannot predict, so that the worker cannot plant an answer.
        let unique = directory.path().file_name().unwrap_or_default();
        let unique = unique.to_string_lossy().replace("scratch", "alp-review");
        let patch_name = format!("{unique}.patch");
        files.write(&patch_name, patch)?;
        Ok(Self {
            shown_at: match confinement.sandboxed {
                true => user.top().join(&prefix),
                false => confinement.workspace.clone(),
            },
            answer_name: format!("{unique}.json"),
            confinement,
            as_on_base,
            patch_name,
            files,
            _view_dependencies: view_dependencies,
            _directory: directory,
        })
    }

    pub fn answer_path(&self) -> String {
        let path = self.shown_at.join(&self.answer_name);
        path.to_string_lossy().into_owned()
    }

    pub fn leave_answer(&self, text: &str) -> Result<()> {
        Ok(self.files.write(&self.answer_name, text)?)
    }

    /// None if there is no file.
    pub fn read_answer(&self) -> Option<Result<String, String>> {
        self.files.kind(&self.answer_name)?;
        let bytes = self.files.read(&self.answer_name, MAX_BYTES);
        let unreadable = |_| format!("it is no plain file of at most {} KiB", MAX_BYTES >> 10);
        let text = |bytes| String::from_utf8(bytes).map_err(|_| "it is not UTF-8".to_owned());
        Some(bytes.map_err(unreadable).and_then(text))
    }
}

/// The changed files through which the worker could instruct the reviewer or run code as it. Paths start at the top.
fn changed_instructions(
    comparison: &Comparison,
    agent: &Agent,
    prefix: &Path,
) -> Result<Vec<PathBuf>> {
    let ComparedTrees {
        snapshots,
        base,
        work,
        ..
    } = &comparison.sides;
    let plugins = &comparison.judge.engine.plugins;
    let mut names = plugins.adapter_names();
    let mut setup = Vec::new();
    for name in &names {
        setup.extend(plugins.project_setup(name)?);
    }
    names.extend(SHARED_NAMES.map(str::to_owned));
    let is_own_file =
        |path: &Path| instructs(path, &names) || setup.iter().any(|place| path.starts_with(place));

    // Also find the files that the base's instruction files import with `@path` or link to.
    let mut named = BTreeSet::new();
    let mut open = Vec::from_iter(snapshots.files(base)?.into_keys());
    open.retain(|path| is_own_file(path));
    for _ in 0..IMPORT_DEPTH {
        let mut found = Vec::new();
        for path in open {
            let content = snapshots.read_file(base, &path)?.unwrap_or_default();
            let text = String::from_utf8_lossy(&content);
            let imports = text
                .split_whitespace()
                .filter_map(|it| it.strip_prefix('@'));
            let targets = imports.chain(text.lines().next().filter(|line| **line == *text));
            found.extend(targets.filter_map(|target| resolved(&path.with_file_name(target))));
        }
        found.retain(|path| named.insert(path.clone()));
        open = found;
    }
    let words = agent.command.iter().flat_map(|command| {
        command.split(|letter: char| letter.is_whitespace() || "\"';|&<>()=".contains(letter))
    });
    let top = snapshots.checkout.top();
    named.extend(words.filter_map(|word| {
        let word = Path::new(word);
        resolved(word.strip_prefix(top).unwrap_or(&prefix.join(word)))
    }));

    let mut changed = snapshots.differences(base, work)?;
    changed.retain(|path| is_own_file(path) || named.contains(path));
    Ok(changed)
}

/// Whether `path` instructs one of the CLIs in `names`, as `CLAUDE.md`, `docs/AGENTS.override.md` and `.gemini/*` do.
fn instructs(path: &Path, names: &[String]) -> bool {
    let is_name = |text: &str| names.iter().any(|name| name.eq_ignore_ascii_case(text));
    let mut parts = path.iter().map(|part| part.to_string_lossy());
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = file.split('.').next().unwrap_or_default();
    let is_capitals = !stem.contains(char::is_lowercase);
    (file.ends_with(".md") && is_capitals && is_name(stem))
        || parts.any(|part| part.strip_prefix('.').is_some_and(is_name))
}

/// Resolves `.` and `..` in `path`. Returns None if the path leaves the repository.
fn resolved(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.iter().filter(|part| *part != ".") {
        match part == ".." {
            true => plain.pop().then_some(())?,
            false => plain.push(part),
        }
    }
    RepoPath::new(&plain).ok().map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instruction_files_are_known_by_their_clis_names() {
        let names = ["claude", "agents"].map(str::to_owned);
        for (paths, expected) in [
            (
                "CLAUDE.md a/CLAUDE.local.md AGENTS.override.md .claude/rules/x.md a/.agents/s",
                true,
            ),
            (
                "README.md docs/claude.md src/claude/lib.rs CLAUDE.rs",
                false,
            ),
        ] {
            for path in paths.split(' ') {
                assert_eq!(instructs(path.as_ref(), &names), expected, "{path}");
            }
        }
    }
}
