//! Keeps a snapshot of a working tree, and brings it up to date.

mod hashing;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use alp_fs::UntrustedDir;
use alp_model::ids::TreeId;
use alp_model::{Code, Error};
use anyhow::Result;
use git2::{ObjectType, Oid};

use crate::attributes::Attributes;
use crate::checkout::Checkout;
use crate::files::{MAX_FILE_BYTES, as_bytes};
use crate::ignores::{Ignores, SavedRules};
use crate::index::Tracked;
use crate::made_by_tools::can_be_remade;
use crate::objects::{Objects, Store};
use crate::repository::{Repository, parse_id};
use crate::snapshots::{Snapshots, oid, tree_id};
use crate::tree::{Directory, File, Mode, Stamp};
use crate::walk::{MAX_DEPTH, Walk, WalkedFiles};

/// Below this many files, starting threads costs more than it saves.
const MANY_FILES: usize = 2000;

/// Paths start at the top of the working tree.
pub struct Scanner {
    /// The scanner adds the object directories of nested repositories to it.
    pub snapshots: Snapshots,
    /// The working tree to scan.
    checkout: Checkout,
    files: UntrustedDir,
    store: Store,
    pub tree: Directory,
    /// Submodules and other repositories inside the working tree, as of the last scan.
    pub nested: BTreeSet<PathBuf>,
    /// Newly ignored build output, as of the last scan.
    pub build_output: BTreeSet<PathBuf>,
    /// The topmost ignored paths, as of the last scan.
    ignored: Vec<PathBuf>,
    /// The commit that is recorded for each submodule.
    submodules: BTreeMap<PathBuf, Oid>,
    launch_repositories: Vec<Repository>,
    pub ignores: Ignores,
    attributes: Attributes,
    /// The working tree will be deleted, so the snapshot borrows nothing from it and omits nothing.
    self_contained: bool,
    /// For a workspace: the files that it was made from. A partial clone lacks the content of some.
    base_files: BTreeSet<Oid>,
    /// Set if an earlier process did the first scan, at this time. An agent may have changed the index since.
    resumed: Option<u32>,
    tracked_files: usize,
    launched: bool,
}

/// An isolated workspace at one moment.
pub struct Snapshot {
    /// What `git add -A` would give there.
    pub tree: TreeId,
    /// The topmost paths that git ignores.
    pub ignored: Vec<PathBuf>,
}

impl Snapshot {
    /// The ignored paths under `top` that could be work. Leaves out tools' caches, and copies of files in the `user`'s checkout.
    pub fn made_and_ignored(&self, top: &Path, user: &Checkout) -> Vec<PathBuf> {
        let Ok(files) = UntrustedDir::open(top) else {
            return self.ignored.clone();
        };
        let could_be_work = |path: &&PathBuf| {
            !path
                .ancestors()
                .any(|above| above != "" && can_be_remade(&files, above))
                && !crate::is_copy_of(&files, path, &user.top().join(path))
        };
        let mut made: Vec<_> = self.ignored.iter().filter(could_be_work).cloned().collect();
        made.sort();
        made
    }
}

impl Snapshots {
    /// Takes a snapshot of the user's checkout.
    pub fn take(&mut self) -> Result<TreeId> {
        self.take_with_ignored().map(|now| now.tree)
    }

    pub fn take_with_ignored(&mut self) -> Result<Snapshot> {
        let mut scanner = Scanner::new(self, &self.checkout, None)?;
        let tree = tree_id(scanner.scan()?);
        *self = scanner.snapshots;
        Ok(Snapshot {
            tree,
            ignored: scanner.ignored,
        })
    }

    /// Takes a snapshot of a workspace that was made from `base`.
    pub fn take_of(&self, workspace: &Path, base: &TreeId) -> Result<Snapshot> {
        let mut checkout = self
            .checkout
            .beside(workspace)
            .map_err(|error| failure(workspace, &error))?;
        // A relative `core.excludesFile` may name a file that only the user's checkout has.
        checkout
            .user_ignores
            .clone_from(&self.checkout.user_ignores);
        let mut scanner = Scanner::new(self, &checkout, None)?;
        scanner.self_contained = true;
        scanner.learn_submodules(&self.objects()?, Path::new(""), oid(base)?)?;
        Ok(Snapshot {
            tree: tree_id(scanner.scan()?),
            ignored: scanner.ignored,
        })
    }
}

pub fn failure(work_tree: &Path, cause: &anyhow::Error) -> anyhow::Error {
    let message = format!(
        "cannot take a snapshot of {}: {cause:#}",
        work_tree.display()
    );
    let hint = "check that `git status` works there, and that alp's state directory has room";
    Error::new(Code::SnapshotFailed, message).hint(hint).into()
}

impl Scanner {
    /// `launch` has the rules and the time of an earlier process's first scan.
    pub fn new(
        snapshots: &Snapshots,
        checkout: &Checkout,
        launch: Option<(&SavedRules, u32)>,
    ) -> Result<Self> {
        Ok(Self {
            snapshots: snapshots.clone(),
            checkout: checkout.clone(),
            files: checkout.files()?,
            store: snapshots.store()?,
            tree: Directory::default(),
            nested: BTreeSet::new(),
            build_output: BTreeSet::new(),
            ignored: Vec::new(),
            submodules: BTreeMap::new(),
            launch_repositories: Vec::new(),
            ignores: launch
                .map(|(rules, _)| Ignores::restore(rules))
                .unwrap_or_default(),
            attributes: Attributes::of(checkout),
            self_contained: false,
            base_files: BTreeSet::new(),
            resumed: launch.map(|(_, time)| time),
            tracked_files: 0,
            launched: false,
        })
    }

    /// Stores the tree as it is now. After an error the snapshot is as it was.
    pub fn scan(&mut self) -> Result<Oid> {
        self.update()
            .map_err(|error| failure(self.checkout.top(), &error))
    }

    fn update(&mut self) -> Result<Oid> {
        let started = SystemTime::now();
        let found = match self.launched {
            true => self.walk(Path::new(""))?,
            false => self.walk_at_launch()?,
        };
        let hashed = self.hash(found.unsure)?;
        for path in found.missing {
            self.tree.set(&path, File::Gone);
        }
        for (file, blob) in hashed {
            let stamp = Some(file.stamp).filter(|stamp| is_settled(stamp, started));
            self.tree.set(
                &file.path,
                blob.map_or(File::Gone, |blob| File::Present(blob, stamp)),
            );
        }
        self.nested = found.nested;
        self.build_output = found.build_output;
        self.ignored = found.ignored;
        self.launched = true;
        self.link_submodules()?;
        let objects = self.snapshots.objects()?;
        let odb = self.store.repository.odb()?;
        let id = self.tree.id(self.store.format)?;
        self.tree.store(&|id| objects.has(id), &odb)?;
        Ok(id.map_or_else(|| odb.write(ObjectType::Tree, b""), Ok)?)
    }

    fn learn_submodules(&mut self, objects: &Objects, at: &Path, tree: Oid) -> Result<()> {
        for file in objects.compare(None, Some(tree))? {
            if self.self_contained {
                self.base_files.extend(file.after.map(|blob| blob.id));
            }
            if let Some(blob) = file.after.filter(|blob| blob.mode == Mode::Submodule) {
                self.submodules.entry(at.join(file.path)).or_insert(blob.id);
            }
        }
        Ok(())
    }

    fn link_submodules(&mut self) -> Result<()> {
        let mut last = PathBuf::new();
        // Look up the next entry each time, because a submodule that was checked out since the launch can add nested ones.
        while let Some((path, recorded)) = self.submodules.iter().find(|(path, _)| **path > last) {
            let path = path.clone();
            let recorded = *recorded;
            let place = self.checkout.top().join(&path);
            let is_directory = self.files.is_dir(&path);
            let link = match Repository::at(&place)
                .filter(|_| is_directory)
                .filter(|inner| inner.format() == self.store.format)
            {
                None => is_directory.then_some((recorded, None)),
                Some(inner) => {
                    let head = inner.head().and_then(|head| parse_id(head.as_bytes()));
                    let commit = head.filter(|_| !self.self_contained).unwrap_or(recorded);
                    // Open the submodule's objects, which a worker may have written, only if no other store has the commit.
                    let objects = match self.snapshots.objects()? {
                        known if self.self_contained && known.has(commit) => known,
                        _ => Objects::open(self.store.format, &inner.object_directories())?,
                    };
                    let tree = objects.commit(commit).ok().map(|commit| commit.tree);
                    if let Some(tree) = tree
                        && !self.launch_repositories.contains(&inner)
                    {
                        self.learn_submodules(&objects, &path, tree)?;
                        self.borrow_from(&inner);
                    }
                    Some((commit, tree))
                }
            };
            self.tree.link(&path, link);
            last = path;
        }
        Ok(())
    }

    fn borrow_from(&mut self, repository: &Repository) {
        let known = &mut self.snapshots.object_directories;
        let objects = repository.common_dir.join("objects");
        if !self.self_contained
            && repository.format() == self.store.format
            && !known.contains(&objects)
        {
            known.push(objects);
        }
    }

    fn walk(&self, path: &Path) -> Result<WalkedFiles> {
        let current_rules = (self.launched || self.resumed.is_some()).then(|| {
            let mut rules = Ignores::default();
            for repository in &self.launch_repositories {
                rules.add_repository(repository, &self.checkout.user_ignores);
            }
            rules
        });
        let walk = Walk {
            top: self.checkout.top(),
            files: &self.files,
            store: &self.store.path,
            output_directories: &self.checkout.git.output_directories,
            launch_rules: &self.ignores,
            current_rules: current_rules.as_ref(),
            at_launch: !self.launched,
            parallel: self.tracked_files >= MANY_FILES,
        };
        walk.run(path, self.tree.directory(path))
    }

    fn walk_at_launch(&mut self) -> Result<WalkedFiles> {
        let top = self.checkout.top().to_owned();
        let mut found = WalkedFiles::default();
        let mut pending = vec![PathBuf::new()];
        while let Some(path) = pending.pop() {
            let inner = (path != Path::new("")).then(|| Repository::at(&top.join(&path)));
            if let Some(repository) = inner.unwrap_or(Some(self.checkout.repository.clone())) {
                self.adopt(&path, repository)?;
                let inside = self.walk(&path)?;
                pending.extend(inside.nested.iter().cloned());
                found.absorb(inside);
            }
        }
        for file in found.attribute_files.drain(..) {
            let text = self.files.read(&file, MAX_FILE_BYTES);
            self.attributes.add(&file, text.unwrap_or_default());
        }
        Ok(found)
    }

    /// Takes in the tracked files, ignore rules and objects of the repository at `at`.
    fn adopt(&mut self, at: &Path, repository: Repository) -> Result<()> {
        self.borrow_from(&repository);
        let objects = self.snapshots.objects()?;
        let borrowable = repository.format() == self.store.format;
        Tracked::open_any(&repository, &self.store.path, &self.checkout.git)?.for_each(
            |path, file| {
                let path = at.join(path);
                if as_bytes(&path).len() > MAX_DEPTH && path.iter().count() > MAX_DEPTH {
                    return;
                }
                self.tracked_files += 1;
                let file = match (file, file.blob()) {
                    (_, Some(blob)) if blob.mode == Mode::Submodule => {
                        if !self.self_contained {
                            self.submodules.insert(path.clone(), blob.id);
                        }
                        // Record the submodule as a known directory, so that no ignore rule hides it.
                        return self.tree.link(&path, None);
                    }
                    (File::Sparse(blob), _) if self.base_files.contains(&blob.id) => file,
                    (_, Some(blob))
                        if !borrowable || (self.self_contained && !objects.has(blob.id)) =>
                    {
                        File::Gone
                    }
                    (File::Present(blob, Some(stamp)), _)
                        if self.resumed.is_some_and(|launch| stamp.changed.0 >= launch) =>
                    {
                        File::Present(blob, None)
                    }
                    (file, _) => file,
                };
                self.tree.set(&path, file);
            },
        );
        self.ignores
            .add_repository(&repository, &self.checkout.user_ignores);
        self.launch_repositories.push(repository);
        Ok(())
    }
}

/// Whether a write after `now` is sure to get a later time than the stamp's.
fn is_settled(stamp: &Stamp, now: SystemTime) -> bool {
    let (seconds, nanoseconds) = stamp.changed;
    // Some file systems store times in whole seconds, and the others in kernel ticks.
    let tick = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 50 });
    UNIX_EPOCH + Duration::new(seconds.into(), nanoseconds) + tick < now
}
