//! What a project needs from outside its checkout: packages that it names by path, and its Python.
//!
//! An agent may have written what is read here, so a path counts only if it leads to a package or
//! an interpreter.

use std::path::{Path, PathBuf};

use super::programs::is_program;
use super::{Places, children, read_start};

const MANIFESTS: [&str; 15] = [
    "Cargo.toml",
    "package.json",
    "pnpm-workspace.yaml",
    "pyproject.toml",
    "setup.py",
    "Pipfile",
    "go.mod",
    "go.work",
    "pubspec.yaml",
    "pom.xml",
    "settings.gradle",
    "settings.gradle.kts",
    "Gemfile",
    "composer.json",
    "mix.exs",
];
const ARCHIVES: [&str; 3] = ["whl", "tgz", "jar"];
const ENVIRONMENTS: [&str; 3] = [".venv", "venv", "env"];
const MANIFEST_BYTES: u64 = 1 << 20;

fn is_manifest(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    MANIFESTS.contains(&&*name) || (name.starts_with("requirements") && name.ends_with(".txt"))
}

fn manifests_in(directory: &Path) -> Vec<PathBuf> {
    let files = children(directory).map(|entry| entry.path());
    files.filter(|path| is_manifest(path)).collect()
}

/// The words in a manifest that may be outside paths, whatever its format: `path = "../lib"`, `"file:../lib"`, `=> ../lib`.
fn outside_paths(manifest: &str) -> impl Iterator<Item = &str> {
    let words = manifest.split(|c: char| c.is_whitespace() || "\"'<>=,()[]#".contains(c));
    let schemes = ["file://", "file:", "link:", "portal:"];
    let paths = words.map(move |word| {
        let path = schemes.iter().find_map(|scheme| word.strip_prefix(scheme));
        path.unwrap_or(word).trim_end_matches("/*")
    });
    paths.filter(|path| {
        path.starts_with(['/', '.']) && (path.starts_with('/') || path.contains(".."))
    })
}

/// Joins `path` to `directory` and resolves its leading `..`s, so that the result does not pass through the checkout.
fn joined(directory: &Path, path: &Path) -> PathBuf {
    let path = path.strip_prefix(".").unwrap_or(path);
    match (path.strip_prefix(".."), directory.parent()) {
        (Ok(rest), Some(parent)) => joined(parent, rest),
        _ => directory.join(path),
    }
}

impl Places {
    /// Lists the outside packages and virtualenvs of the project at `root`. `files` are its files, relative to `root`.
    pub fn add_needs_of(&mut self, root: &Path, files: &[PathBuf]) {
        let below = files.iter().filter(|path| is_manifest(path));
        let mut manifests = manifests_in(root);
        manifests.extend(below.map(|path| root.join(path)));
        let mut directories = Vec::from_iter(manifests.iter().filter_map(|path| path.parent()));
        directories.push(root);
        directories.sort();
        directories.dedup();
        for directory in directories {
            for name in ENVIRONMENTS {
                self.add_environment(&directory.join(name));
            }
        }
        for manifest in manifests {
            self.add_packages_named_by(&manifest, root);
        }
    }

    fn add_packages_named_by(&mut self, manifest: &Path, root: &Path) {
        if !self.seen.insert(manifest.to_owned()) {
            return;
        }
        let directory = manifest.parent().unwrap_or(manifest);
        for path in outside_paths(&read_start(manifest, MANIFEST_BYTES)) {
            let Some(real) = self.follow(&joined(directory, path.as_ref())) else {
                continue;
            };
            let is_archive = real
                .extension()
                .is_some_and(|ending| ARCHIVES.iter().any(|known| ending == *known));
            if real.is_file() && (is_archive || is_manifest(&real)) {
                self.add(&real);
            } else {
                self.add_package(&real, root);
            }
        }
    }

    /// A member of a workspace needs the workspace's settings and dependencies too.
    fn add_package(&mut self, package: &Path, root: &Path) {
        let mut found = Vec::new();
        for above in package.ancestors() {
            if self.is_too_wide(above) || root.starts_with(above) {
                break;
            }
            let manifests = manifests_in(above);
            if !manifests.is_empty() {
                found.push((above, manifests));
            }
            if found.is_empty() || above.join(".git").exists() {
                break;
            }
        }
        let Some((top, _)) = found.last() else { return };
        // Skip dotfiles and links: `.env` and `.git` are not part of the package.
        for entry in children(top) {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            if !entry.file_name().as_encoded_bytes().starts_with(b".") && !is_link {
                self.add(&entry.path());
            }
        }
        for manifest in found.iter().flat_map(|(_, manifests)| manifests) {
            self.add_packages_named_by(manifest, root);
        }
    }

    /// Lists a virtualenv, if it lies outside the checkout, and the interpreter behind it.
    pub fn add_environment(&mut self, environment: &Path) {
        let settings = read_start(&environment.join("pyvenv.cfg"), MANIFEST_BYTES);
        let mut values = settings.lines().filter_map(|line| line.split_once('='));
        let Some((_, home)) = values.find(|(key, _)| key.trim() == "home") else {
            return;
        };
        let Ok(real) = environment.canonicalize() else {
            return;
        };
        let python = real.join("bin/python");
        if let Ok(target) = environment.read_link() {
            self.follow(&joined(
                environment.parent().unwrap_or(environment),
                &target,
            ));
        }
        self.add_program(&python);
        let linked = ["python", "python3"].map(|name| real.join("bin").join(name).read_link());
        let based_on = ["python", "python3"].map(|name| Path::new(home.trim()).join(name));
        for interpreter in linked.into_iter().flatten().chain(based_on) {
            if is_interpreter(&interpreter) {
                self.add_program(&interpreter);
            }
        }
    }
}

fn is_interpreter(path: &Path) -> bool {
    let is_named = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("python") || name.starts_with("pypy")
    };
    is_program(path) && path.canonicalize().is_ok_and(|real| is_named(&real))
}
