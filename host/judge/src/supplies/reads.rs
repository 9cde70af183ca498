//! Which tracked files an install was seen to read, and so which changes call for a new one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use alp_fs::{Kind, UntrustedDir};
use serde::{Deserialize, Serialize};

use super::needs::{Install, holds};

/// Each file of a tree, with the id of its content.
type Files = BTreeMap<PathBuf, String>;

/// Paths start at the top of the repository.
#[derive(Serialize, Deserialize)]
pub struct InstallInputs {
    #[serde(with = "alp_model::text::paths")]
    files: Vec<PathBuf>,
    /// A script may have found a file by a wildcard, so a new file in one of these directories also calls for a new install.
    #[serde(with = "alp_model::text::paths")]
    directories: Vec<PathBuf>,
}

impl InstallInputs {
    /// Calls `run` to install in `view`, and records which of `files` it opens. None if the kernel's record is incomplete.
    pub fn during<T>(
        view: &UntrustedDir,
        files: &Files,
        install: &Install,
        run: impl FnOnce() -> T,
    ) -> (T, Option<Self>) {
        let directories = files.keys().filter_map(|path| path.parent());
        let directories = BTreeSet::from_iter(directories).into_iter();
        // A sparse checkout leaves some directories out.
        let directories = directories.filter(|path| view.is_dir(path));
        let (outcome, opened) = view.files_opened(directories, run);
        let reads = opened.ok().map(|opened| {
            let mut reads = Self::of(opened, files, install);
            // The kernel names the file that was opened, and not the link that led to it.
            let is_link = |path: &&PathBuf| view.kind(path) == Some(Kind::Link);
            reads.files.extend(files.keys().filter(is_link).cloned());
            reads
        });
        (outcome, reads)
    }

    fn of(mut opened: BTreeSet<PathBuf>, files: &Files, install: &Install) -> Self {
        // Ignore reads of the inputs, which are already in the install's key, and of files that alp's own guard reads.
        let is_known = |path: &Path| {
            install
                .inputs
                .iter()
                .any(|(input, _)| *input == alp_model::text::path_to_text(path))
                || path.ends_with(".gitignore")
                || path.iter().any(|name| name == ".alp")
        };
        opened.retain(|path| files.contains_key(path) && !is_known(path));
        let mut directories = BTreeSet::new();
        for parent in opened.iter().filter_map(|path| path.parent()) {
            let above = parent.ancestors();
            directories.extend(above.take_while(|above| !install.directory.starts_with(above)));
            directories.insert(parent);
        }
        Self {
            directories: directories.into_iter().map(Path::to_owned).collect(),
            files: opened.into_iter().collect(),
        }
    }

    /// Whether the install's result could differ, now that the `changed` paths differ from the files in `before`.
    pub fn are_affected(&self, before: &Files, changed: &[PathBuf]) -> bool {
        let files = BTreeSet::from_iter(&self.files);
        changed.iter().any(|path| {
            let gets_a_new_name = path.ancestors().find(|above| holds(before, above));
            files.contains(path)
                || gets_a_new_name
                    .is_some_and(|above| self.directories.iter().any(|it| it == above))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_counts_if_it_was_read_or_is_new_beside_what_was() {
        let names = ["deps.lock", "db/1/up.sql", "db/1/notes", "src/main"];
        let files = Files::from_iter(names.map(|name| (name.into(), String::new())));
        let install = Install {
            inputs: vec![("deps.lock".into(), String::new())],
            ..Install::default()
        };
        let opened = ["deps.lock", "db/1/up.sql", "untracked"].map(PathBuf::from);
        let reads = InstallInputs::of(opened.into(), &files, &install);
        for (changed, counts) in [
            ("db/1/up.sql", true),
            ("db/1/more.sql", true),
            ("db/2/up.sql", true),
            ("db/1/notes", false),
            ("src/main", false),
            ("src/new", false),
            ("new", false),
        ] {
            let is_affected = reads.are_affected(&files, &[changed.into()]);
            assert_eq!(is_affected, counts, "{changed}");
        }
    }
}
