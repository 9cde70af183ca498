//! Where a task works, and which paths it may change.

use std::path::{Path, PathBuf};

use alp_model::Error;
use alp_settings::task::Task;
use alp_workspace::PathRules;

use crate::context::Context;

impl Context<'_> {
    /// `scope.cwd`, resolved.
    pub(super) fn directory_of(&self, task: &Task) -> Result<PathBuf, Error> {
        let directory = self.named_directory(task).canonicalize().ok();
        directory.filter(|path| path.is_dir()).ok_or_else(|| {
            self.unusable_directory(task, "is not a directory")
                .hint("it is relative to where the gate is started")
        })
    }

    pub(super) fn unusable_directory(&self, task: &Task, problem: &str) -> Error {
        let named = self.named_directory(task);
        task.source
            .fault("scope.cwd", format!("{} {problem}", named.display()))
    }

    fn named_directory(&self, task: &Task) -> PathBuf {
        let typed = self.env.expand_or_keep(&task.cwd);
        self.request.cwd.join(typed).components().collect()
    }

    /// Adds the task's allowed and forbidden paths to `rules`, and warns of those that lie outside `directory`.
    pub(super) fn narrow(&self, rules: &mut PathRules, task: &mut Task, directory: &Path) {
        let mut patterns = |key: &str, typed: &[String]| {
            let mut all = Vec::new();
            for typed in typed {
                let forms = PathRules::patterns(typed, &self.env.expand_or_keep(typed), directory);
                if forms.is_empty() {
                    let problem =
                        format!("`{typed}` is outside scope.cwd, so only the sandbox governs it");
                    task.warnings.push(task.source.fault(key, problem).message);
                }
                all.extend(forms);
            }
            all
        };
        if !task.allowed_paths.is_empty() {
            rules.allow_only(patterns("scope.allowed_paths", &task.allowed_paths));
        }
        rules.forbid(patterns("scope.forbidden_paths", &task.forbidden_paths));
    }
}
