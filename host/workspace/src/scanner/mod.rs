//! Keeps a snapshot of the workspace, and brings it up to date.

mod hashing;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use git2::{Config, ObjectType, Oid};
use rustix::fs::OFlags;

use crate::Repository;
use crate::attributes::Attributes;
use crate::files::{self, as_bytes};
use crate::git::GitRunner;
use crate::ignores::{Ignores, SavedRules};
use crate::index::Tracked;
use crate::objects::{Edit, Objects, Store};
use crate::repository::{object_format, user_file};
use crate::tree::{Directory, File, Mode, Stamp};
use crate::walk::{Found, MAX_DEPTH, Walk};

/// Below this many files, starting threads costs more than it saves.
const MANY_FILES: usize = 2000;

/// Paths are relative to the workspace.
pub struct Scanner {
    pub repository: Repository,
    pub workspace: PathBuf,
    /// From the working tree to the workspace.
    pub prefix: PathBuf,
    pub store: Store,
    pub git: GitRunner,
    pub tree: Directory,
    /// Our own first, then those of the repositories seen at launch.
    pub object_directories: Vec<PathBuf>,
    /// Submodules and other repositories inside the workspace, as of the last scan.
    pub nested: BTreeSet<PathBuf>,
    /// The commit that the launch-time index names for each submodule.
    pub submodules: BTreeMap<PathBuf, Oid>,
    /// Newly ignored build output, as of the last scan.
    pub build_output: BTreeSet<PathBuf>,
    launch_repositories: Vec<Repository>,
    ignores: Ignores,
    user_ignores: Vec<u8>,
    attributes: Attributes,
    trusts_file_mode: bool,
    tracked_files: usize,
    has_sparse_files: bool,
    launched: bool,
    /// The launch was an earlier process's.
    resumed: bool,
}

impl Scanner {
    pub fn new(
        repository: &Repository,
        workspace: &Path,
        store: &Path,
        git: GitRunner,
        launch_rules: Option<&SavedRules>,
    ) -> Result<Self> {
        let workspace = workspace.canonicalize()?;
        let prefix = workspace.strip_prefix(&repository.work_tree);
        let prefix = prefix
            .context("the workspace is outside its repository")?
            .to_owned();
        let config = repository.config()?;
        let autocrlf = autocrlf(&config);
        let store = Store::create(store, object_format(&config), autocrlf)
            .with_context(|| format!("cannot write {}", store.display()))?;
        let mut attributes = Attributes::new(&repository.common_dir, autocrlf != "false");
        let user_attributes = user_file(&config, "core.attributesFile", "attributes");
        attributes.add(Path::new(".gitattributes"), user_attributes);
        Ok(Self {
            repository: repository.clone(),
            workspace,
            prefix,
            object_directories: vec![store.path.join("objects")],
            store,
            git,
            tree: Directory::default(),
            nested: BTreeSet::new(),
            submodules: BTreeMap::new(),
            build_output: BTreeSet::new(),
            launch_repositories: Vec::new(),
            ignores: launch_rules.map(Ignores::restore).unwrap_or_default(),
            resumed: launch_rules.is_some(),
            user_ignores: user_file(&config, "core.excludesFile", "ignore"),
            attributes,
            trusts_file_mode: config.get_bool("core.fileMode").unwrap_or(true),
            tracked_files: 0,
            has_sparse_files: false,
            launched: false,
        })
    }

    pub fn objects(&self) -> Result<Objects> {
        Objects::open(self.store.format, &self.object_directories)
    }

    /// Small, and using nothing that libgit2 and git see differently.
    pub fn is_plain(&self) -> bool {
        self.launched
            && self.tracked_files < MANY_FILES
            && self.prefix.as_os_str().is_empty()
            && self.nested.is_empty()
            && self.submodules.is_empty()
            && !self.has_sparse_files
            && !self.attributes.names_filters
    }

    pub fn tree_id(&mut self) -> Result<Oid> {
        let format = self.store.format;
        let empty = Oid::hash_object_ext(ObjectType::Tree, b"", format)?;
        Ok(self.tree.id(format)?.unwrap_or(empty))
    }

    /// Makes the snapshot readable from the store.
    pub fn store_tree(&mut self) -> Result<Oid> {
        let id = self.tree_id()?;
        self.tree
            .store(&self.objects()?, &self.store.repository.odb()?)?;
        Ok(id)
    }

    pub fn has_scanned(&self) -> bool {
        self.launched
    }

    pub fn launch_rules(&self) -> SavedRules {
        self.ignores.save()
    }

    /// Gives what changed since the last scan. After an error the snapshot is as it was.
    pub fn scan(&mut self) -> Result<Vec<Edit>> {
        let started = SystemTime::now();
        let found = match self.launched {
            true => self.walk(Path::new(""))?,
            false => self.walk_at_launch()?,
        };
        let mut updates: Vec<_> = found
            .missing
            .into_iter()
            .map(|path| (path, File::Gone))
            .collect();
        for (file, blob) in self.hash(found.unsure)? {
            let stamp = Some(file.stamp).filter(|stamp| is_settled(stamp, started));
            updates.push((
                file.path,
                blob.map_or(File::Gone, |blob| File::Present(blob, stamp)),
            ));
        }
        let mut edits = BTreeMap::new();
        for (path, file) in updates {
            let before = self.tree.set(&path, file);
            edits.entry(path).or_insert((before, None)).1 = file.blob();
        }
        (self.nested, self.build_output, self.launched) = (found.nested, found.build_output, true);
        let edits = edits
            .into_iter()
            .filter(|(_, (before, after))| before != after);
        Ok(edits
            .map(|(path, (before, after))| Edit {
                path,
                before,
                after,
            })
            .collect())
    }

    fn walk(&self, path: &Path) -> Result<Found> {
        let current_rules = (self.launched || self.resumed).then(|| self.current_rules());
        let walk = Walk {
            workspace: &self.workspace,
            store: &self.store.path,
            launch_rules: &self.ignores,
            current_rules: current_rules.as_ref(),
            at_launch: !self.launched,
            parallel: self.tracked_files >= MANY_FILES,
        };
        walk.run(path, self.tree.directory(path))
    }

    fn current_rules(&self) -> Ignores {
        let mut current_rules = Ignores::default();
        for repository in &self.launch_repositories {
            current_rules.add_repository(repository, &self.user_ignores);
        }
        current_rules
    }

    fn walk_at_launch(&mut self) -> Result<Found> {
        self.adopt(self.repository.clone())?;
        self.ignores.learn_upwards(&self.workspace);
        let mut found = self.walk(Path::new(""))?;
        let mut pending: Vec<_> = found.nested.iter().cloned().collect();
        while let Some(path) = pending.pop() {
            if let Some(repository) = Repository::at(&self.workspace.join(&path)) {
                self.adopt(repository)?;
            }
            if self.workspace.join(&path).is_dir() {
                let inside = self.walk(&path)?;
                pending.extend(inside.nested.iter().cloned());
                found.absorb(inside);
            }
        }
        let work_tree = &self.repository.work_tree;
        let above = self
            .prefix
            .ancestors()
            .skip(1)
            .map(|path| work_tree.join(path).join(".gitattributes"));
        for file in above.chain(found.attribute_files.drain(..)) {
            let text = files::open_regular(&file, OFlags::NOFOLLOW).and_then(files::read_bounded);
            self.attributes
                .add(file.strip_prefix(work_tree)?, text.unwrap_or_default());
        }
        Ok(found)
    }

    /// Takes in a repository's tracked files, ignore rules and objects.
    fn adopt(&mut self, repository: Repository) -> Result<()> {
        let is_outermost = repository == self.repository;
        let format = match is_outermost {
            true => self.store.format,
            false => object_format(&repository.config()?),
        };
        let tracked = Tracked::open(&repository, format).or_else(|_| {
            Tracked::open_with_git(&repository, format, &self.store.path, &self.git)
        })?;
        let inside = repository
            .work_tree
            .strip_prefix(&self.workspace)
            .unwrap_or(Path::new(""));
        let borrowable = format == self.store.format;
        let starts_at_workspace = repository.work_tree == self.workspace;
        tracked.for_each(|path, file| {
            let joined;
            let path = match (starts_at_workspace, is_outermost) {
                (true, _) => path,
                (false, true) => path.strip_prefix(&self.prefix).unwrap_or(Path::new("")),
                (false, false) => {
                    joined = inside.join(path);
                    &joined
                }
            };
            let bytes = as_bytes(path);
            if bytes.is_empty() || bytes.len() > MAX_DEPTH && path.iter().count() > MAX_DEPTH {
                return;
            }
            self.tracked_files += 1;
            self.has_sparse_files |= matches!(file, File::Sparse(_));
            match file.blob() {
                Some(blob) if blob.mode == Mode::Submodule => {
                    self.submodules.insert(path.to_owned(), blob.id);
                    // Makes it a known directory, which no ignore rule hides.
                    self.tree.set(&path.join(".git"), File::Gone)
                }
                _ => self
                    .tree
                    .set(path, if borrowable { file } else { File::Gone }),
            };
        });
        if borrowable {
            self.object_directories
                .push(repository.common_dir.join("objects"));
        }
        self.ignores.add_repository(&repository, &self.user_ignores);
        self.launch_repositories.push(repository);
        Ok(())
    }
}

fn autocrlf(config: &Config) -> &'static str {
    match config.get_str("core.autocrlf") {
        Ok("input") => "input",
        _ if config.get_bool("core.autocrlf").unwrap_or(false) => "true",
        _ => "false",
    }
}

/// Whether a write after `now` is sure to get a later time than the stamp's.
fn is_settled(stamp: &Stamp, now: SystemTime) -> bool {
    let (seconds, nanoseconds) = stamp.changed;
    // Some file systems count in whole seconds, and the others in kernel ticks.
    let tick = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 50 });
    UNIX_EPOCH + Duration::new(seconds.into(), nanoseconds) + tick < now
}
