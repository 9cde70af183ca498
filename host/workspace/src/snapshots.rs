//! The trees of one piece of work. New objects go to a store of alp's own, and unchanged ones are borrowed from the user.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use alp_model::ids::TreeId;
use anyhow::{Context, Result, ensure};
use git2::{ObjectType, Odb, Oid};

use crate::checkout::Checkout;
use crate::files::as_bytes;
use crate::followed;
use crate::git::{GitCall, quoted};
use crate::objects::{Objects, Store};
use crate::repository::parse_id;
use crate::tree::{Blob, Mode, encode};

#[derive(Clone)]
pub struct Snapshots {
    /// The user's checkout.
    pub checkout: Checkout,
    pub path: PathBuf,
    /// The store's own directory comes first.
    pub(crate) object_directories: Vec<PathBuf>,
    /// Where workers may have made commits.
    pub(crate) workspaces: Vec<PathBuf>,
}

pub struct NewFile {
    /// From the top of the repository.
    pub path: PathBuf,
    pub content: Option<Vec<u8>>,
    pub is_executable: bool,
}

pub(crate) fn oid(tree: &TreeId) -> Result<Oid> {
    parse_id(tree.0.as_bytes()).with_context(|| format!("`{tree}` is not a git object's id"))
}

pub(crate) fn tree_id(id: Oid) -> TreeId {
    TreeId(id.to_string())
}

impl Snapshots {
    /// `path` is a directory that no agent may write. `earlier` stores are read too.
    pub fn open(checkout: &Checkout, path: &Path, earlier: &[PathBuf]) -> Result<Self> {
        let repository = &checkout.repository;
        let store = Store::create(path, repository.format(), autocrlf(checkout));
        let path = store
            .with_context(|| format!("cannot write {}", path.display()))?
            .path;
        let stores = [&path]
            .into_iter()
            .chain(earlier)
            .map(|store| store.join("objects"));
        let submodules = repository.submodules().into_iter().map(|(_, inner)| inner);
        let lenders = submodules.filter(|inner| inner.format() == repository.format());
        let borrowed = lenders
            .chain([repository.clone()])
            .flat_map(|lender| lender.object_directories());
        Ok(Self {
            object_directories: stores.chain(borrowed).collect(),
            workspaces: Vec::new(),
            checkout: checkout.clone(),
            path,
        })
    }

    pub(crate) fn store(&self) -> Result<Store> {
        Ok(Store {
            path: self.path.clone(),
            format: self.checkout.repository.format(),
            repository: git2::Repository::open_bare(&self.path)?,
        })
    }

    pub(crate) fn objects(&self) -> Result<Objects> {
        Objects::open(self.checkout.repository.format(), &self.object_directories)
    }

    /// A confined call that keeps its objects in `objects`, inside the store, and borrows all others.
    pub(crate) fn git_on(&self, objects: &Path, arguments: &[&str]) -> GitCall {
        let lenders = self.object_directories.iter();
        let lenders: Vec<_> = lenders
            .filter(|lender| *lender != objects && lender.is_dir())
            .collect();
        let alternates: Vec<_> = lenders
            .iter()
            .map(|lender| match quoted(as_bytes(lender)) {
                plain if plain.contains(':') && !plain.starts_with('"') => format!("\"{plain}\""),
                named => named,
            })
            .collect();
        let mut call = GitCall::new(&self.checkout.repository, arguments)
            .variable("GIT_OBJECT_DIRECTORY", objects)
            .variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", alternates.join(":"))
            .writing(&self.path);
        let homes = lenders.iter().filter_map(|lender| lender.parent());
        call.readable
            .extend(homes.filter(|home| *home != self.path).map(Path::to_owned));
        call
    }

    pub fn tree_of_commit(&self, commit: &str) -> Result<TreeId> {
        Ok(tree_id(
            self.objects()?
                .commit(oid(&TreeId(commit.to_owned()))?)?
                .tree,
        ))
    }

    /// The files that differ, from the top of the repository.
    pub fn differences(&self, one: &TreeId, other: &TreeId) -> Result<Vec<PathBuf>> {
        let edits = self
            .objects()?
            .compare(Some(oid(one)?), Some(oid(other)?))?;
        Ok(edits.into_iter().map(|edit| edit.path).collect())
    }

    /// Every file of `tree`, with the id of its content.
    pub fn files(&self, tree: &TreeId) -> Result<BTreeMap<PathBuf, String>> {
        let all = self.objects()?.compare(None, Some(oid(tree)?))?;
        Ok(all
            .into_iter()
            .filter_map(|edit| Some((edit.path, edit.after?.id.to_string())))
            .collect())
    }

    /// The content of one file of `tree`, or the target of a link. None if it has no such file.
    pub fn read_file(&self, tree: &TreeId, path: &Path) -> Result<Option<Vec<u8>>> {
        let objects = self.objects()?;
        let found = objects.find(oid(tree)?, path)?;
        let found = found.filter(|blob| !matches!(blob.mode, Mode::Directory | Mode::Submodule));
        found.map(|blob| objects.read(blob.id)).transpose()
    }

    /// Those of `paths` whose content differs between `tree` and the user's checkout, ignoring line ends.
    pub fn unlike_checkout<'a>(
        &self,
        tree: &TreeId,
        paths: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Vec<&'a PathBuf>> {
        let objects = self.objects()?;
        let tree = oid(tree)?;
        let plain = |mut content: Vec<u8>| {
            content.retain(|byte| *byte != b'\r');
            content
        };
        let stored = |path: &Path| {
            objects
                .read(objects.find(tree, path).ok()??.id)
                .ok()
                .map(plain)
        };
        Ok(paths
            .filter(|path| {
                stored(path)
                    != followed::read(&self.checkout.top().join(path))
                        .ok()
                        .map(plain)
            })
            .collect())
    }

    /// A copy of `tree` in which `paths` have the content that they have in `other`.
    pub fn with_paths_of(
        &self,
        tree: &TreeId,
        other: &TreeId,
        paths: &[PathBuf],
    ) -> Result<TreeId> {
        let mut edits = self
            .objects()?
            .compare(Some(oid(tree)?), Some(oid(other)?))?;
        edits.retain(|edit| paths.contains(&edit.path));
        let edits: Vec<_> = edits
            .iter()
            .map(|edit| (edit.path.as_path(), edit.after))
            .collect();
        Ok(tree_id(self.edit(oid(tree)?, &edits)?))
    }

    /// A copy of `tree` with each of `files` written, or removed if it has no content. An executable file stays executable.
    pub fn with_files(&self, tree: &TreeId, files: &[NewFile]) -> Result<TreeId> {
        let objects = self.objects()?;
        let store = self.store()?;
        let mut edits = Vec::new();
        for NewFile {
            path,
            content,
            is_executable,
        } in files
        {
            let is_plain = path
                .components()
                .all(|step| matches!(step, Component::Normal(name) if name != ".git"));
            ensure!(
                is_plain && *path != Path::new(""),
                "{} is not a path in the tree",
                path.display()
            );
            let was_executable = objects
                .find(oid(tree)?, path)?
                .is_some_and(|blob| blob.mode == Mode::Executable);
            let mode = if *is_executable || was_executable {
                Mode::Executable
            } else {
                Mode::File
            };
            let id = content
                .as_ref()
                .map(|content| store.repository.odb()?.write(ObjectType::Blob, content))
                .transpose()?;
            edits.push((path.as_path(), id.map(|id| Blob::new(mode, id))));
        }
        Ok(tree_id(self.edit(oid(tree)?, &edits)?))
    }

    /// `tree` with each of these paths set, or removed.
    pub(crate) fn edit(&self, tree: Oid, edits: &[(&Path, Option<Blob>)]) -> Result<Oid> {
        if edits.is_empty() {
            return Ok(tree);
        }
        let store = self.store()?;
        let odb = store.repository.odb()?;
        let edited = rewrite(&self.objects()?, &odb, Some(tree), edits)?;
        Ok(edited.map_or_else(|| odb.write(ObjectType::Tree, b""), Ok)?)
    }
}

/// Applies `edits` to `tree`. Returns None if the result is empty.
fn rewrite(
    objects: &Objects,
    odb: &Odb,
    tree: Option<Oid>,
    edits: &[(&Path, Option<Blob>)],
) -> Result<Option<Oid>> {
    let entries = tree.map(|tree| objects.entries(tree)).transpose()?;
    let mut entries: BTreeMap<_, _> = entries.into_iter().flatten().collect();
    let mut deeper = BTreeMap::<&Path, Vec<_>>::new();
    for &(path, blob) in edits {
        let mut steps = path.iter();
        let name = Path::new(steps.next().context("an edit names no path")?);
        match (steps.as_path(), blob) {
            (rest, _) if rest != Path::new("") => {
                deeper.entry(name).or_default().push((rest, blob))
            }
            (_, Some(blob)) => drop(entries.insert(name.to_owned(), blob)),
            (_, None) => drop(entries.remove(name)),
        }
    }
    for (name, edits) in deeper {
        let inside = entries.get(name).and_then(|blob| objects.tree_of(*blob));
        match rewrite(objects, odb, inside, &edits)? {
            same if same == inside => {}
            Some(id) => drop(entries.insert(name.to_owned(), Blob::new(Mode::Directory, id))),
            None => drop(entries.remove(name)),
        }
    }
    let data = encode(
        entries
            .iter()
            .map(|(name, blob)| (as_bytes(name), *blob))
            .collect(),
    );
    Ok((!data.is_empty())
        .then(|| odb.write(ObjectType::Tree, &data))
        .transpose()?)
}

pub(crate) fn autocrlf(checkout: &Checkout) -> &'static str {
    match checkout.setting("core.autocrlf") {
        Some("input") => "input",
        _ if checkout.flag("core.autocrlf") == Some(true) => "true",
        _ => "false",
    }
}
