//! Git's ignore rules, held in memory so that a later edit to them changes nothing.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{OnceLock, PoisonError, RwLock};

use alp_fs::UntrustedDir;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use crate::files::{ByPath, MAX_FILE_BYTES};
use crate::{Repository, followed};

/// Paths are absolute.
#[derive(Default)]
pub struct Ignores {
    /// By the directory of each `.gitignore`.
    files: RwLock<HashMap<PathBuf, Patterns>>,
    /// By working tree: the user's own patterns, then `info/exclude`.
    excludes: HashMap<PathBuf, Patterns>,
    /// The rules were saved by an earlier process. Read no more from disk, since an agent may have changed those files.
    restored: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedRules {
    files: ByPath<String>,
    excludes: ByPath<String>,
}

struct Patterns {
    text: String,
    /// Compiled on first use, so that a tree with no untracked files never pays for it.
    compiled: OnceLock<Gitignore>,
}

impl Ignores {
    pub fn save(&self) -> SavedRules {
        let texts = |lists: &HashMap<PathBuf, Patterns>| {
            ByPath(
                lists
                    .iter()
                    .map(|(path, list)| (path.clone(), list.text.clone()))
                    .collect(),
            )
        };
        SavedRules {
            files: texts(&self.files.read().unwrap_or_else(PoisonError::into_inner)),
            excludes: texts(&self.excludes),
        }
    }

    pub fn restore(saved: &SavedRules) -> Self {
        let lists = |texts: &ByPath<String>| -> HashMap<_, _> {
            texts
                .0
                .iter()
                .map(|(path, text)| (path.clone(), Patterns::new(text)))
                .collect()
        };
        Self {
            files: lists(&saved.files).into(),
            excludes: lists(&saved.excludes),
            restored: true,
        }
    }

    pub fn add_repository(&mut self, repository: &Repository, user_patterns: &[u8]) {
        if self.restored {
            return;
        }
        let exclude =
            followed::read(&repository.common_dir.join("info/exclude")).unwrap_or_default();
        let patterns = Patterns::new([user_patterns, b"\n", &exclude].concat());
        self.excludes.insert(repository.work_tree.clone(), patterns);
    }

    /// Reads the directory's `.gitignore`, once.
    pub fn learn(&self, directory: &Path) {
        if self.restored {
            return;
        }
        let mut known = self.files.write().unwrap_or_else(PoisonError::into_inner);
        known.entry(directory.to_owned()).or_insert_with(|| {
            let text = UntrustedDir::open_resolved(directory)
                .and_then(|directory| directory.read(".gitignore", MAX_FILE_BYTES));
            Patterns::new(text.unwrap_or_default())
        });
    }

    /// Reads every `.gitignore` from `directory` up to its working tree.
    pub fn learn_upwards(&self, directory: &Path) {
        for directory in directory.ancestors() {
            self.learn(directory);
            if self.excludes.contains_key(directory) {
                break;
            }
        }
    }

    /// Whether a rule names `directory`, or one above it in the working tree at `top`.
    pub fn covers(&self, top: &Path, directory: &Path) -> bool {
        self.learn_upwards(directory);
        let mut steps = directory
            .ancestors()
            .take_while(|step| *step != top && step.starts_with(top));
        steps.any(|step| self.ignores(step, true))
    }

    /// Whether a rule matches `path` itself. The caller must check its parent directories.
    pub fn ignores(&self, path: &Path, is_directory: bool) -> bool {
        let known = self.files.read().unwrap_or_else(PoisonError::into_inner);
        for directory in path.ancestors().skip(1) {
            let relative = path.strip_prefix(directory).unwrap_or(path);
            let excludes = self.excludes.get(directory);
            let mut lists = known.get(directory).into_iter().chain(excludes);
            if let Some(ignored) = lists.find_map(|list| list.decide(relative, is_directory)) {
                return ignored;
            }
            if excludes.is_some() {
                break;
            }
        }
        false
    }
}

impl Patterns {
    fn new(text: impl AsRef<[u8]>) -> Self {
        Self {
            text: String::from_utf8_lossy(text.as_ref()).into_owned(),
            compiled: OnceLock::new(),
        }
    }

    fn decide(&self, path: &Path, is_directory: bool) -> Option<bool> {
        if self.text.is_empty() {
            return None;
        }
        let found = self
            .compiled
            .get_or_init(|| self.compile())
            .matched(path, is_directory);
        (!found.is_none()).then(|| found.is_ignore())
    }

    /// A pattern that does not compile ignores nothing, so its files stay in the evidence.
    fn compile(&self) -> Gitignore {
        let mut builder = GitignoreBuilder::new(".");
        for line in self.text.lines() {
            // To git, braces are ordinary characters.
            let line = line
                .trim_start_matches('\u{feff}')
                .replace("\\{", "{")
                .replace("\\}", "}");
            let _ = builder.add_line(None, &line.replace('{', "\\{").replace('}', "\\}"));
        }
        builder.build().unwrap_or_else(|_| Gitignore::empty())
    }
}
