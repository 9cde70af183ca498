//! A working tree's git state (refs, index and settings), as a value that another machine can reproduce.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use alp_fs::UntrustedDir;
use alp_model::ids::TreeId;
use anyhow::{Context, Result};
use git2::{Index, IndexEntry, IndexEntryExtendedFlag};
use serde::{Deserialize, Serialize};

use super::config::shared_settings;
use super::git_directory::{basic_config, lay_out};
use super::references::{References, replace};
use crate::checkout::Checkout;
use crate::config_file::setting;
use crate::files::{MAX_FILE_BYTES, as_path};
use crate::followed;
use crate::index::{Tracked, entry};
use crate::repository::{Repository, parse_id};
use crate::snapshots::{Snapshots, oid};
use crate::tree::{Blob, Mode};

const EXCLUDE: &str = "info/exclude";
const STAGE: u16 = 0x3000;
/// Prefixes of the global settings that are sent along, because they affect commits or the content of files.
const PERSONAL_KEYS: [&str; 5] = [
    "core.autocrlf",
    "core.eol",
    "filter.",
    "user.email",
    "user.name",
];

#[derive(Clone, Serialize, Deserialize)]
struct Refs {
    head: Option<String>,
    listing: String,
}

/// A repository's refs and HEAD, and how its index differs from one tree.
#[derive(Clone, Serialize, Deserialize)]
pub struct GitRecord {
    refs: Refs,
    staged: Vec<StagedEntry>,
    excludes: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct StagedEntry {
    #[serde(with = "alp_model::text::path")]
    path: PathBuf,
    /// None where the index lacks the tree's file.
    blob: Option<Blob>,
    stage: u16,
    /// The entry was added by `git add -N`.
    is_intended: bool,
}

/// The user's repository without its objects and its credentials.
#[derive(Clone, Serialize, Deserialize)]
pub struct RepositoryDescription {
    /// The object format and the shallow boundary. Repositories for which these are equal can share their objects.
    pub shape: String,
    refs: Refs,
    /// The contents of files in the git directory, by name.
    files: BTreeMap<String, String>,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Refs {
    fn of(user: &Checkout, origin: &Repository) -> Result<Self> {
        Ok(Self {
            head: origin.head(),
            listing: text(&References::list(user, origin)?),
        })
    }

    fn tips(&self) -> BTreeSet<String> {
        let lines = self.listing.lines().map(|line| line.split(':').skip(1));
        let named = lines.filter_map(|mut fields| {
            let (id, name) = fields.next().zip(fields.next())?;
            (name != "refs/stash").then_some(id)
        });
        let ids = named.chain(self.head.as_deref());
        ids.filter_map(|id| Some(parse_id(id.as_bytes())?.to_string()))
            .collect()
    }

    fn write(&self, git_dir: &UntrustedDir) -> Result<()> {
        let references = References::parse(self.listing.as_bytes(), self.head.as_deref())?;
        references.write(git_dir)?;
        let head = references.branch.or(self.head.clone());
        let head = head.unwrap_or("ref: refs/heads/main".into()) + "\n";
        replace(git_dir, "HEAD".as_ref(), head.as_bytes())
    }
}

impl GitRecord {
    pub fn head(&self) -> Option<&str> {
        self.refs.head.as_deref()
    }

    /// The objects that it names.
    pub fn objects(&self) -> BTreeSet<String> {
        let staged = self.staged.iter().filter(|staged| !staged.is_intended);
        let blobs = staged.filter_map(|staged| staged.blob);
        let blobs = blobs.filter(|blob| blob.mode != Mode::Submodule);
        let mut ids = self.refs.tips();
        ids.extend(blobs.map(|blob| blob.id.to_string()));
        ids
    }
}

impl RepositoryDescription {
    pub fn head(&self) -> Option<&str> {
        self.refs.head.as_deref()
    }

    /// The objects that its refs name.
    pub fn tips(&self) -> BTreeSet<String> {
        self.refs.tips()
    }

    /// Makes `top` a repository with these settings, or brings them up to date. Others may be reading it.
    pub fn lay_out(&self, top: &Path) -> Result<()> {
        let git_dir = UntrustedDir::open(top)?.create_dir_all(".git")?;
        for directory in ["objects/pack", "refs/heads", "info"] {
            git_dir.create_dir_all(directory)?;
        }
        for (name, content) in &self.files {
            replace(&git_dir, name.as_ref(), content.as_bytes())?;
        }
        if git_dir.kind("HEAD").is_none() {
            git_dir.write("HEAD", "ref: refs/heads/main\n")?;
        }
        Ok(())
    }

    /// Call once the repository at `top` has the objects of its tips.
    pub fn set_refs(&self, top: &Path) -> Result<()> {
        let git_dir = UntrustedDir::open(top)?.open_dir(".git")?;
        self.refs.write(&git_dir)
    }
}

impl Checkout {
    pub fn description(&self) -> Result<RepositoryDescription> {
        let repository = &self.repository;
        let read = |name| followed::read(&repository.common_dir.join(name)).unwrap_or_default();
        let personal = self.settings.iter().filter(|one| {
            !one.is_local && PERSONAL_KEYS.iter().any(|key| one.key.starts_with(key))
        });
        let personal = String::from_iter(personal.map(|one| setting(&one.key, &one.value)));
        let files = [
            (
                "config",
                basic_config(repository) + &personal + &shared_settings(self),
            ),
            (
                EXCLUDE,
                text(&[&self.user_ignores[..], b"\n", &read(EXCLUDE)].concat()),
            ),
            ("info/attributes", text(&read("info/attributes"))),
            ("shallow", text(&read("shallow"))),
        ];
        // An empty `shallow` would make the repository a shallow one.
        let files = files
            .into_iter()
            .filter(|(name, content)| *name != "shallow" || !content.is_empty());
        Ok(RepositoryDescription {
            shape: basic_config(repository) + &text(&read("shallow")),
            refs: Refs::of(self, repository)?,
            files: files.map(|(name, text)| (name.to_owned(), text)).collect(),
        })
    }
}

impl Snapshots {
    /// The index entries that `tree` would give.
    fn index_of(&self, tree: &TreeId) -> Result<BTreeMap<PathBuf, Blob>> {
        let all = self.objects()?.compare(None, Some(oid(tree)?))?.into_iter();
        Ok(all
            .filter_map(|edit| Some((edit.path, edit.after?)))
            .collect())
    }

    /// Records the git state of `origin`. The index is stored as its difference from `tree`, which should be close to it.
    pub fn record(&self, origin: &Repository, tree: &TreeId) -> Result<GitRecord> {
        let mut files = self.index_of(tree)?;
        let mut staged = Vec::new();
        let index = Tracked::open_any(origin, &self.path, &self.checkout.git)?.index;
        for entry in index.iter() {
            let path = as_path(&entry.path);
            let blob = Blob::new(Mode::of(entry.mode), entry.id);
            let flags = IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended);
            let stage = entry.flags & STAGE;
            let is_intended = flags.is_intent_to_add();
            if files.remove(path) != Some(blob) || stage != 0 || is_intended {
                staged.push(StagedEntry {
                    path: path.to_owned(),
                    blob: Some(blob),
                    stage,
                    is_intended,
                });
            }
        }
        staged.extend(files.into_keys().map(|path| StagedEntry {
            path,
            blob: None,
            stage: 0,
            is_intended: false,
        }));
        let excludes =
            UntrustedDir::open_resolved(&origin.common_dir)?.read(EXCLUDE, MAX_FILE_BYTES);
        Ok(GitRecord {
            refs: Refs::of(&self.checkout, origin)?,
            staged,
            excludes: text(&excludes.unwrap_or_default()),
        })
    }

    /// Applies a record that was taken against `tree` to the workspace or view at `top`, and copies this store's packs there.
    pub fn impose(&self, record: &GitRecord, tree: &TreeId, top: &Path) -> Result<()> {
        let git_dir = UntrustedDir::open_resolved(top)?.open_dir(".git")?;
        let store = UntrustedDir::open(&self.path)?;
        git_dir.create_dir_all("objects/pack")?;
        // The entries are sorted by name, so each index is copied before its pack. Git ignores both until both exist.
        for pack in store.entries("objects/pack").unwrap_or_default() {
            store.copy_tree(&pack.path, &git_dir, &pack.path)?;
        }

        let mut files = self.index_of(tree)?;
        for staged in &record.staged {
            files.remove(&staged.path);
        }
        let file = top.join(".git/index");
        let mut index = Index::open_ext(&file, self.checkout.repository.format())?;
        // An entry that stays keeps its file's status, so nothing has to read that file again.
        let stays = |old: &IndexEntry, files: &BTreeMap<PathBuf, Blob>| {
            let flags = IndexEntryExtendedFlag::from_bits_truncate(old.flags_extended);
            let blob = Blob::new(Mode::of(old.mode), old.id);
            old.flags & STAGE == 0
                && !flags.is_intent_to_add()
                && files.get(as_path(&old.path)) == Some(&blob)
        };
        for old in Vec::from_iter(index.iter()) {
            let path = as_path(&old.path);
            match stays(&old, &files) {
                true => drop(files.remove(path)),
                false => index.remove(path, ((old.flags & STAGE) >> 12).into())?,
            }
        }
        let plain = files.iter().map(|(path, blob)| entry(path, *blob, None));
        let staged = record.staged.iter().filter_map(|staged| {
            let intended = IndexEntryExtendedFlag::INTENT_TO_ADD.bits();
            Some(IndexEntry {
                flags: staged.stage & STAGE,
                flags_extended: if staged.is_intended { intended } else { 0 },
                ..entry(&staged.path, staged.blob?, None)
            })
        });
        for entry in plain.chain(staged) {
            index.add(&entry)?;
        }
        index.write()?;

        // Without the directory `refs` itself, git would see no repository after a kill here.
        for old in git_dir.entries("refs").unwrap_or_default() {
            git_dir.remove_tree(&old.path)?;
        }
        git_dir.create_dir_all("refs/heads")?;
        git_dir.create_dir_all("info")?;
        // Keep the existing rules, because a record from another machine may not have all of them.
        let mut excludes = text(&git_dir.read(EXCLUDE, MAX_FILE_BYTES).unwrap_or_default());
        let known = BTreeSet::from_iter(excludes.lines());
        let new = record.excludes.lines().filter(|line| !known.contains(line));
        excludes += &String::from_iter(new.map(|line| format!("\n{line}")));
        git_dir.write(EXCLUDE, excludes)?;
        record.refs.write(&git_dir)
    }

    /// Creates a repository with the record's git state and no files in the empty directory `top`. Views copy their state from
    /// it.
    pub fn origin_with(&self, record: &GitRecord, tree: &TreeId, top: &Path) -> Result<Repository> {
        let top = followed::resolve(top)?;
        let user = &self.checkout;
        let head = "ref: refs/heads/main";
        lay_out(
            &UntrustedDir::open(&top)?,
            &top,
            &user.repository,
            head,
            &[],
        )?;
        user.lend_objects_to(&top, None)?;
        self.impose(record, tree, &top)?;
        Repository::at(&top).context("its HEAD is malformed")
    }
}
