//! The host's own object store, which borrows unchanged objects from the user's repositories.

use std::path::{Path, PathBuf};

use alp_fs::{UntrustedDir, own};
use anyhow::{Context, Result, ensure};
use git2::{ObjectFormat, ObjectType, Odb, OdbLookupFlags, Oid};

use crate::files::{MAX_FILE_BYTES, as_bytes, as_path};
use crate::followed;
use crate::repository::parse_id;
use crate::tree::{Blob, Mode, OPAQUE_MARK};

/// Limits a walk, because a few forged trees can name more paths than fit in memory.
pub const MAX_PATHS: usize = 5_000_000;

/// A bare repository with no alternates. So every object that is written is really stored here, and no timestamp in the user's
/// repository is refreshed.
pub struct Store {
    pub path: PathBuf,
    pub format: ObjectFormat,
    pub repository: git2::Repository,
}

impl Store {
    pub fn create(path: &Path, format: ObjectFormat, autocrlf: &str) -> Result<Self> {
        own::create_dir_all(path.join("objects"))?;
        own::create_dir_all(path.join("refs"))?;
        own::write(path.join("HEAD"), "ref: refs/heads/none\n")?;
        let config = format!(
            "[core]\nrepositoryformatversion = 1\nbare = true\nsafecrlf = false\n\
             autocrlf = {autocrlf}\nattributesFile = /dev/null\n[extensions]\nobjectformat = {}\n",
            format.str()
        );
        own::write(path.join("config"), config)?;
        let path = followed::resolve(path)?;
        let repository = git2::Repository::open_bare(&path)?;
        Ok(Self {
            path,
            format,
            repository,
        })
    }
}

/// Reads from several object directories. libgit2 checks each object against its id, so one that
/// an agent forged is an error.
pub struct Objects {
    pub odb: Odb<'static>,
    format: ObjectFormat,
    held_open: Vec<UntrustedDir>,
}

pub struct Commit {
    pub tree: Oid,
    pub first_parent: Option<Oid>,
}

impl Objects {
    pub fn open(format: ObjectFormat, directories: &[PathBuf]) -> Result<Self> {
        let mut objects = Self {
            odb: Odb::new_ext(format)?,
            format,
            held_open: Vec::new(),
        };
        for directory in directories.iter().filter(|directory| directory.is_dir()) {
            match directory.to_str() {
                Some(text) => objects.odb.add_disk_alternate(text)?,
                None => {
                    // git2 accepts only UTF-8 here, so pass it an alias of the open directory.
                    let handle = UntrustedDir::open(directory)?;
                    objects.odb.add_disk_alternate(&handle.alias())?;
                    objects.held_open.push(handle);
                }
            }
        }
        Ok(objects)
    }

    pub fn has(&self, id: Oid) -> bool {
        self.odb.exists_ext(id, OdbLookupFlags::NO_REFRESH)
    }

    pub fn is_too_large(&self, id: Oid) -> bool {
        self.odb
            .read_header(id)
            .is_ok_and(|(size, _)| size as u64 > MAX_FILE_BYTES)
    }

    pub fn read(&self, id: Oid) -> Result<Vec<u8>> {
        ensure!(
            !self.is_too_large(id),
            "it is larger than {} MiB",
            MAX_FILE_BYTES >> 20
        );
        let object = self
            .odb
            .read(id)
            .with_context(|| format!("git object {id} is lost"))?;
        Ok(object.data().to_vec())
    }

    pub fn commit(&self, id: Oid) -> Result<Commit> {
        let text = self.read(id)?;
        let mut lines = text.split(|&byte| byte == b'\n');
        let mut field = |name: &[u8]| parse_id(lines.next()?.strip_prefix(name)?);
        Ok(Commit {
            tree: field(b"tree ").with_context(|| format!("{id} is not a commit"))?,
            first_parent: field(b"parent "),
        })
    }

    /// The names in one tree.
    pub fn entries(&self, tree: Oid) -> Result<Vec<(PathBuf, Blob)>> {
        let id_bytes = tree.as_bytes().len();
        if tree == Oid::hash_object_ext(ObjectType::Tree, b"", self.format)? {
            return Ok(Vec::new());
        }
        let data = self.read(tree)?;
        let mut rest = data.as_slice();
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let mut next = || {
                let (label, tail) = rest.split_at(rest.iter().position(|&byte| byte == 0)?);
                let (mode, name) = label.split_at(label.iter().position(|&byte| byte == b' ')?);
                let (id, tail) = tail[1..].split_at_checked(id_bytes)?;
                rest = tail;
                let mode = Mode::of(u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?);
                let name = &name[1..];
                let is_one_step = !name.contains(&b'/') && !matches!(name, b"" | b"." | b"..");
                let blob = Blob::new(mode, Oid::from_bytes(id).ok()?);
                is_one_step.then(|| (as_path(name).to_owned(), blob))
            };
            entries.push(next().with_context(|| format!("git tree {tree} is malformed"))?);
        }
        Ok(entries)
    }

    /// What a directory or a submodule holds, if that is known.
    pub fn tree_of(&self, blob: Blob) -> Option<Oid> {
        match blob.mode {
            Mode::Directory => Some(blob.id),
            Mode::Submodule => Some(self.commit(blob.id).ok()?.tree),
            _ => None,
        }
    }

    /// Whether the blob only describes a file whose content was not kept.
    pub fn is_opaque(&self, blob: Blob) -> bool {
        let is_short = self
            .odb
            .read_header(blob.id)
            .is_ok_and(|(size, _)| size < 200);
        is_short
            && self
                .read(blob.id)
                .is_ok_and(|content| content.starts_with(OPAQUE_MARK.as_bytes()))
    }

    pub fn find(&self, tree: Oid, path: &Path) -> Result<Option<Blob>> {
        let mut found = Blob::new(Mode::Directory, tree);
        for step in path {
            let Some(tree) = self.tree_of(found) else {
                return Ok(None);
            };
            let mut entries = self.entries(tree)?.into_iter();
            match entries.find(|(name, _)| as_bytes(name) == step.as_encoded_bytes()) {
                Some((_, blob)) => found = blob,
                None => return Ok(None),
            }
        }
        Ok(Some(found))
    }

    /// Every file that differs between two trees, where None is an empty tree. A submodule that moved gives one edit for itself,
    /// and one for each changed file in it.
    pub fn compare(&self, before: Option<Oid>, after: Option<Oid>) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        let mut pending = vec![(PathBuf::new(), [before, after])];
        let mut steps = 0;
        while let Some((directory, trees)) = pending.pop() {
            let mut names = std::collections::BTreeMap::<_, [Option<Blob>; 2]>::new();
            for (side, tree) in trees.into_iter().enumerate() {
                for (name, blob) in tree
                    .map(|id| self.entries(id))
                    .transpose()?
                    .unwrap_or_default()
                {
                    names.entry(name).or_default()[side] = Some(blob);
                }
            }
            steps += names.len();
            ensure!(
                steps < MAX_PATHS,
                "a git tree holds more than {MAX_PATHS} paths"
            );
            for (name, sides) in names.into_iter().filter(|(_, [old, new])| old != new) {
                let path = directory.join(name);
                let is_tree = |blob: &Blob| blob.mode == Mode::Directory;
                let trees = sides.map(|side| self.tree_of(side?));
                let [before, after] = match sides.map(|side| side.map(|blob| blob.mode)) {
                    // A submodule with changes of its own is stored as a directory.
                    [Some(Mode::Submodule), Some(Mode::Directory)] if trees[0].is_some() => {
                        [None, None]
                    }
                    [Some(Mode::Directory), Some(Mode::Submodule)] => {
                        sides.map(|side| Some(Blob::new(Mode::Submodule, side?.id)))
                    }
                    _ => sides.map(|side| side.filter(|blob| !is_tree(blob))),
                };
                let is_submodule =
                    |side: &Option<Blob>| side.is_some_and(|blob| blob.mode == Mode::Submodule);
                let half_known = sides.iter().all(is_submodule) && trees.contains(&None);
                if trees[0] != trees[1] && !half_known {
                    pending.push((path.clone(), trees));
                }
                if before != after {
                    edits.push(Edit {
                        path,
                        before,
                        after,
                    });
                }
            }
        }
        edits.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(edits)
    }
}

/// One path's content at two moments.
#[derive(Clone, Debug)]
pub struct Edit {
    pub path: PathBuf,
    pub before: Option<Blob>,
    pub after: Option<Blob>,
}
