//! A repository with the settings that git itself reports for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use alp_fs::UntrustedDir;
use alp_model::text::excerpt;
use alp_model::{Code, Error};
use anyhow::{Context, Result};

use crate::files::as_path;
use crate::followed;
use crate::git::{Git, GitCall};
use crate::ignores::Ignores;
use crate::index::Tracked;
use crate::repository::Repository;

#[derive(Clone)]
pub struct Checkout {
    pub repository: Repository,
    pub(crate) git: Git,
    /// In git's order, so the last for a key wins.
    pub(crate) settings: Vec<Setting>,
    /// Absolute, or relative to the working tree.
    pub(crate) hooks_path: Option<PathBuf>,
    /// The patterns of `core.excludesFile`.
    pub user_ignores: Vec<u8>,
    pub(crate) user_attributes: Vec<u8>,
}

#[derive(Clone)]
pub(crate) struct Setting {
    /// Whether the setting is the repository's own, and not the user's or the system's.
    pub is_local: bool,
    /// In lower case, except for a subsection.
    pub key: String,
    pub value: String,
}

impl Checkout {
    pub fn open(repository: Repository, git: Git) -> Result<Self> {
        let ask = |arguments: &[&str]| {
            let mut call = GitCall::new(&repository, &[]);
            // Leave out the `-c` options that other calls have, because git would list them as settings too.
            call.arguments = ["config", "-z"]
                .iter()
                .chain(arguments)
                .map(Into::into)
                .collect();
            call.confined = false;
            call.run(&git).with_context(|| {
                format!(
                    "cannot read git's settings for {}",
                    repository.work_tree.display()
                )
            })
        };
        let listing = String::from_utf8_lossy(&ask(&["--list", "--show-scope"])?).into_owned();
        let fields: Vec<_> = listing.split('\0').collect();
        let settings: Vec<_> = fields
            .chunks_exact(2)
            .map(|pair| {
                let (key, value) = pair[1].split_once('\n').unwrap_or((pair[1], "true"));
                Setting {
                    is_local: matches!(pair[0], "local" | "worktree"),
                    key: key.to_owned(),
                    value: value.to_owned(),
                }
            })
            .collect();
        let path =
            |key: &str| {
                let is_set = settings.iter().any(|setting| setting.key == key);
                let answer = is_set.then(|| ask(&["--type=path", key])).transpose()?;
                anyhow::Ok(answer.map(|answer| {
                    as_path(answer.strip_suffix(b"\0").unwrap_or(&answer)).to_owned()
                }))
            };
        let user_file = |key: &str, name: &str| {
            let file = path(key)?.unwrap_or(git.user_directory.join(name));
            anyhow::Ok(followed::read(&repository.work_tree.join(file)).unwrap_or_default())
        };
        Ok(Self {
            hooks_path: path("core.hookspath")?,
            user_ignores: user_file("core.excludesfile", "ignore")?,
            user_attributes: user_file("core.attributesfile", "attributes")?,
            settings,
            repository,
            git,
        })
    }

    /// Opens another repository with the same git runner.
    pub fn beside(&self, work_tree: &Path) -> Result<Self> {
        let repository = followed::resolve(work_tree)
            .ok()
            .and_then(|top| Repository::at(&top))
            .with_context(|| format!("{} is no longer a git checkout", work_tree.display()))?;
        Self::open(repository, self.git.clone())
    }

    pub fn top(&self) -> &Path {
        &self.repository.work_tree
    }

    /// The working tree, to read or change what is in it.
    pub fn files(&self) -> std::io::Result<UntrustedDir> {
        UntrustedDir::open(self.top())
    }

    pub(crate) fn setting(&self, key: &str) -> Option<&str> {
        Some(
            &self
                .settings
                .iter()
                .rfind(|setting| setting.key == key)?
                .value,
        )
    }

    /// None where HEAD is detached.
    pub fn branch_name(&self) -> Option<String> {
        // With reftable, the file HEAD does not name the branch, so ask libgit2.
        if self.repository.common_dir.join("reftable").is_dir() {
            let repository = git2::Repository::open(&self.repository.git_dir).ok()?;
            let head = repository.find_reference("HEAD").ok()?;
            let name = str::from_utf8(head.symbolic_target_bytes()?).ok()?;
            return name.strip_prefix("refs/heads/").map(str::to_owned);
        }
        let head = followed::read(&self.repository.git_dir.join("HEAD")).ok()?;
        str::from_utf8(&head)
            .ok()?
            .trim()
            .strip_prefix("ref: refs/heads/")
            .map(str::to_owned)
    }

    /// The addresses of its remotes, with `insteadOf` applied.
    pub fn remote_urls(&self) -> Vec<String> {
        let ending = |suffixes: &'static [&str], start: &'static str| {
            self.settings.iter().filter(move |setting| {
                setting.key.starts_with(start)
                    && suffixes.iter().any(|suffix| setting.key.ends_with(suffix))
            })
        };
        let rewritten = |url: &str| {
            Vec::from_iter(
                ending(&[".insteadof", ".pushinsteadof"], "url.").filter_map(|rule| {
                    Some(
                        rule.key["url.".len()..].rsplit_once('.')?.0.to_owned()
                            + url.strip_prefix(&rule.value)?,
                    )
                }),
            )
        };
        ending(&[".url", ".pushurl"], "remote.")
            .flat_map(|setting| {
                rewritten(&setting.value)
                    .into_iter()
                    .chain([setting.value.clone()])
            })
            .collect()
    }

    /// The user name and password that the user's credential helper has for `url`. It never prompts.
    pub fn credential(&self, url: &str) -> Option<(String, String)> {
        let mut call = GitCall::new(&self.repository, &[]);
        call.arguments = vec!["credential".into(), "fill".into()];
        call.confined = false;
        call.stdin = format!("url={url}\n\n").into();
        call.variables.extend([
            ("GIT_TERMINAL_PROMPT".into(), "0".into()),
            ("GCM_INTERACTIVE".into(), "never".into()),
        ]);
        let answer = String::from_utf8(call.run(&self.git).ok()?).ok()?;
        let field = |name: &str| {
            answer
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .map(str::to_owned)
        };
        field("username=").zip(field("password="))
    }

    pub(crate) fn flag(&self, key: &str) -> Option<bool> {
        git2::Config::parse_bool(self.setting(key)?).ok()
    }

    pub(crate) fn ignores(&self) -> Ignores {
        let mut ignores = Ignores::default();
        ignores.add_repository(&self.repository, &self.user_ignores);
        ignores
    }

    /// What must be read-only for a writer, whether or not it exists.
    pub fn protected_paths(&self) -> Vec<PathBuf> {
        let top = self.top();
        let mut paths = vec![top.join(".alp")];
        if !top.join(".git").is_dir() {
            paths.push(top.join(".git"));
        }
        for directory in self.repository.git_directories() {
            let parts = ["config", "config.worktree", "commondir", "hooks"];
            paths.extend(parts.map(|part| directory.join(part)));
        }
        let hooks = self.hooks_path.as_ref().map(|hooks| top.join(hooks));
        let hooks = hooks.map(|hooks| followed::resolve(&hooks).unwrap_or(hooks));
        // A hooks directory that contains the whole working tree cannot be read-only, so only the guard watches it.
        paths.extend(hooks.filter(|hooks| !top.starts_with(hooks)));
        paths.sort();
        paths.dedup();
        paths
    }

    /// Whether git ignores all of `directory`, which is absolute and need not exist.
    pub fn ignores_directory(&self, directory: &Path) -> bool {
        self.ignores().covers(self.top(), directory) && !self.tracks(directory)
    }

    /// Whether the index has `path` or anything under it. False for an index that only git can read, such as a split one.
    pub fn tracks(&self, path: &Path) -> bool {
        !self.tracked_under(path).is_empty()
    }

    /// The index's paths under `directory`, relative to it. Empty for an index that only git can read, such as a split one.
    pub fn tracked_under(&self, directory: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if let (Ok(prefix), Ok(tracked)) = (
            directory.strip_prefix(self.top()),
            Tracked::open(&self.repository),
        ) {
            tracked.for_each(|path, _| paths.extend(path.strip_prefix(prefix).map(Path::to_owned)));
        }
        paths
    }

    /// All paths in the index, relative to the top.
    pub fn tracked(&self, store: &Path) -> Result<BTreeSet<PathBuf>> {
        let mut paths = BTreeSet::new();
        Tracked::open_any(&self.repository, store, &self.git)?.for_each(|path, _| {
            paths.insert(path.to_owned());
        });
        Ok(paths)
    }

    /// The output of `git status --porcelain`. It is no evidence, because it trusts the repository, which an agent can write.
    pub fn status(&self, store: &Path) -> Result<Vec<u8>> {
        GitCall::new(&self.repository, &["status", "--porcelain"])
            .writing(store)
            .run(&self.git)
    }

    /// The newest commit that HEAD shares with `other`.
    pub fn merge_base(&self, other: &str) -> Result<String> {
        let found = GitCall::new(
            &self.repository,
            &["merge-base", "--end-of-options", "HEAD", other],
        )
        .run(&self.git);
        let found = found.map_err(|error| {
            let message = format!("HEAD shares no known commit with `{}`: {error:#}", excerpt(other, 100));
            Error::new(Code::BaseNotFound, message).hint("name a branch or commit that is here; in a shallow clone, run `git fetch --unshallow`")
        })?;
        Ok(String::from_utf8_lossy(found.trim_ascii()).into_owned())
    }
}
