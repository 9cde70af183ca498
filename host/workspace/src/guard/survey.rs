//! Listing everything in and around a working tree that git or alp would run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use alp_model::text::{excerpt, sha256};

use super::config;
use crate::config_file;
use crate::files::ByPath;
use crate::followed;
use crate::ignores::Ignores;
use crate::index::Tracked;
use crate::repository::{Repository, common_dir_of, git_dir_of, git_dirs_under};
use crate::tree::Mode;

/// For each file: a description of each thing in it that would run, with its content or a digest.
pub type Hazards = ByPath<BTreeMap<String, String>>;

/// Git follows includes this deep.
const MAX_INCLUDE_DEPTH: usize = 10;

pub struct Survey<'a> {
    repository: &'a Repository,
    hooks_path: &'a [PathBuf],
    ignores: &'a Ignores,
    /// None during the survey at launch.
    at_launch: Option<&'a Hazards>,
    hazards: Hazards,
    git_dirs: BTreeSet<PathBuf>,
    /// The config files that have been read, each with the working tree that it was read for.
    config_files: BTreeSet<(PathBuf, Option<PathBuf>)>,
}

impl<'a> Survey<'a> {
    pub fn take(
        repository: &'a Repository,
        hooks_path: &'a [PathBuf],
        ignores: &'a Ignores,
        at_launch: Option<&'a Hazards>,
    ) -> Hazards {
        let mut survey = Self {
            repository,
            hooks_path,
            ignores,
            at_launch,
            hazards: Hazards::default(),
            git_dirs: BTreeSet::new(),
            config_files: BTreeSet::new(),
        };
        survey.repository(&repository.git_dir, &repository.work_tree);
        survey.repository(&repository.common_dir, &repository.work_tree);
        survey.work_tree();
        survey.hazards
    }

    fn note(&mut self, path: &Path, what: impl Into<String>, content: &str) {
        self.hazards
            .0
            .entry(path.to_owned())
            .or_default()
            .insert(what.into(), content.to_owned());
    }

    /// Looks for `.git`, `.alp` and bare repositories wherever git would look for files.
    fn work_tree(&mut self) {
        let repository = self.repository;
        let ignores = self.ignores;
        let mut tracked = None;
        let mut pending = vec![repository.work_tree.clone()];
        while let Some(directory) = pending.pop() {
            let entries = match followed::list(&directory) {
                Ok(entries) => entries,
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    continue;
                }
                Err(_) => {
                    self.note(
                        &directory,
                        "directory that cannot be searched for git config",
                        "",
                    );
                    continue;
                }
            };
            let mut below = Vec::new();
            for entry in entries.flatten() {
                match entry.file_name().as_encoded_bytes() {
                    b".git" => {
                        if let Some(git_dir) = git_dir_of(&directory) {
                            self.repository(&git_dir, &directory);
                        }
                    }
                    b".alp" => self.alp_directory(&entry.path()),
                    b".gitignore" => ignores.learn(&directory),
                    b"HEAD"
                        if directory.join("refs").is_dir()
                            || directory.join("commondir").exists() =>
                    {
                        self.repository(&directory, &directory);
                    }
                    _ if entry.file_type().is_ok_and(|kind| kind.is_dir()) => {
                        below.push(entry.path())
                    }
                    _ => {}
                }
            }
            for path in below {
                if !ignores.ignores(&path, true)
                    || tracked
                        .get_or_insert_with(|| tracked_directories(repository))
                        .contains(&path)
                {
                    pending.push(path);
                }
            }
        }
    }

    fn alp_directory(&mut self, directory: &Path) {
        self.note(
            directory,
            "alp project directory, whose settings later runs would load",
            "",
        );
        let is_settings = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"settings"))
        };
        let mut pending: Vec<_> = followed::children(directory).filter(is_settings).collect();
        pending.extend(["agents", "plugins"].map(|name| directory.join(name)));
        while let Some(path) = pending.pop() {
            match path.symlink_metadata() {
                Ok(metadata) if metadata.is_dir() => pending.extend(followed::children(&path)),
                Ok(_) => self.note(&path, "alp project file", &content_digest(&path)),
                Err(_) => {}
            }
        }
    }

    /// `work_tree` is where a relative `core.hooksPath` starts.
    fn repository(&mut self, git_dir: &Path, work_tree: &Path) {
        let common_dir = common_dir_of(git_dir);
        for hooks in self.hooks_path {
            self.hooks(&work_tree.join(hooks));
        }
        for directory in [git_dir, &common_dir] {
            for name in ["config", "config.worktree"] {
                self.config(&directory.join(name), Some(work_tree), 0);
            }
        }
        let mut pending = vec![git_dir.to_owned()];
        while let Some(top) = pending.pop() {
            if self.git_dirs.contains(&top) {
                continue;
            }
            for directory in git_dirs_under(&top) {
                if self.git_dirs.insert(directory.clone()) {
                    pending.push(common_dir_of(&directory));
                    self.git_dir(&directory);
                }
            }
        }
    }

    fn git_dir(&mut self, directory: &Path) {
        self.hooks(&directory.join("hooks"));
        for name in ["config", "config.worktree"] {
            self.config(&directory.join(name), None, 0);
        }
        let todo = directory.join("rebase-merge/git-rebase-todo");
        for line in String::from_utf8_lossy(&followed::read(&todo).unwrap_or_default()).lines() {
            if matches!(line.split_whitespace().next(), Some("exec" | "x")) {
                self.note(
                    &todo,
                    format!("command for `git rebase --continue`: {}", excerpt(line, 80)),
                    "",
                );
            }
        }
    }

    fn hooks(&mut self, directory: &Path) {
        if followed::list(directory).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
        {
            self.note(directory, "hooks directory that cannot be listed", "");
        }
        if let Ok(target) = followed::link_target(directory) {
            self.note(
                directory,
                "link to a hooks directory",
                &target.to_string_lossy(),
            );
        }
        // No hook's name has a dot, which leaves out git's samples.
        for hook in followed::children(directory).filter(|hook| hook.extension().is_none()) {
            if !hook.is_dir() {
                let hook = followed::resolve(directory)
                    .unwrap_or_default()
                    .join(hook.file_name().unwrap_or_default());
                self.hook(&hook);
            }
        }
    }

    /// If a hook is a link that the user made, also records its target, since a writer could change that file.
    fn hook(&mut self, hook: &Path) {
        let Ok(target) = followed::link_target(hook) else {
            return self.note(hook, "git hook", &content_digest(hook));
        };
        self.note(hook, "git hook", &target.to_string_lossy());
        if self
            .at_launch
            .is_none_or(|known| known.0.contains_key(hook))
            && let Ok(real) = followed::resolve(hook)
        {
            self.note(&real, "git hook", &content_digest(&real));
        }
    }

    /// Given a `work_tree`, it also follows `core.hooksPath`.
    fn config(&mut self, file: &Path, work_tree: Option<&Path>, depth: usize) {
        if depth > MAX_INCLUDE_DEPTH
            || !file.exists()
            || !self
                .config_files
                .insert((file.to_owned(), work_tree.map(Path::to_owned)))
        {
            return;
        }
        // Record the file even if it is harmless now, so that its content can be restored later.
        self.hazards.0.entry(file.to_owned()).or_default();
        let entries = followed::read(file)
            .map_err(Into::into)
            .and_then(|text| config_file::entries(&text));
        let Ok(entries) = entries else {
            return self.note(
                file,
                "git config that cannot be read",
                &content_digest(file),
            );
        };
        let directory = file.parent().unwrap_or(file);
        let mut values = BTreeMap::<_, String>::new();
        let mut includes = BTreeSet::new();
        for (key, value) in entries {
            if config::is_include(&key) {
                includes.extend(followed::resolve(
                    &directory.join(config_file::expand(&value)),
                ));
            }
            if let Some(work_tree) = work_tree.filter(|_| key == "core.hookspath") {
                self.hooks(&work_tree.join(config_file::expand(&value)));
            }
            if config::runs_code(&key, &value)
                || key == "core.worktree" && self.leaves_work_tree(&directory.join(&value))
            {
                values
                    .entry(key)
                    .or_default()
                    .push_str(&format!("{value}\0"));
            }
        }
        for (key, values) in values {
            let what = format!(
                "git setting `{}`, which can run a program",
                excerpt(&key, 80)
            );
            self.note(file, what, &values);
        }
        for included in includes {
            self.config(&included, work_tree, depth + 1);
        }
    }

    /// Whether a `core.worktree` points out of the working tree or into git's directory, where a checkout could then write. A
    /// submodule's usual value does not.
    fn leaves_work_tree(&self, target: &Path) -> bool {
        let repository = self.repository;
        followed::resolve(target).is_ok_and(|target| {
            !target.starts_with(&repository.work_tree) || target.starts_with(&repository.common_dir)
        })
    }
}

/// Directories that git enters although a rule ignores them.
fn tracked_directories(repository: &Repository) -> HashSet<PathBuf> {
    let mut relative = HashSet::new();
    if let Ok(tracked) = Tracked::open(repository) {
        tracked.for_each(|path, file| {
            let is_submodule = file.blob().is_some_and(|blob| blob.mode == Mode::Submodule);
            for directory in path.ancestors().skip(usize::from(!is_submodule)) {
                if relative.contains(directory) {
                    break;
                }
                relative.insert(directory.to_owned());
            }
        });
    }
    relative
        .iter()
        .map(|path| repository.work_tree.join(path))
        .collect()
}

/// Follows a symlink, since the target is what would run.
fn content_digest(path: &Path) -> String {
    let metadata = path.metadata().ok();
    let executable = metadata
        .as_ref()
        .map(|metadata| metadata.mode() & 0o111 != 0);
    match followed::read(path) {
        Ok(content) => format!("{executable:?} {}", sha256(content)),
        Err(_) => format!(
            "{:?} {:?}",
            followed::link_target(path).ok(),
            metadata.map(|it| (it.ctime(), it.ctime_nsec()))
        ),
    }
}
