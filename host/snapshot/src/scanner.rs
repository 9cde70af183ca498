//! Keeps a snapshot of the workspace, and brings it up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use git2::{Config, ObjectType, Oid};
use rustix::fs::OFlags;

use crate::Repository;
use crate::attributes::Attributes;
use crate::files::{self, as_bytes};
use crate::git::{GitCall, GitRunner, quoted};
use crate::ignores::Ignores;
use crate::index::Tracked;
use crate::objects::{Edit, Objects, Store};
use crate::repository::{object_format, parse_id, user_file};
use crate::tree::{Blob, Directory, File, Mode, OPAQUE_MARK, Stamp};
use crate::walk::{Found, MAX_DEPTH, Sighting, Walk};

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
}

impl Scanner {
    pub fn new(
        repository: &Repository,
        workspace: &Path,
        store: &Path,
        git: GitRunner,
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
            ignores: Ignores::default(),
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

    /// Gives what changed since the last scan. After an error the snapshot is as it was.
    pub fn scan(&mut self) -> Result<Vec<Edit>> {
        let started = SystemTime::now();
        let found = match self.launched {
            true => self.walk_again()?,
            false => self.walk_at_launch()?,
        };
        let mut updates: Vec<_> = found
            .missing
            .into_iter()
            .map(|path| (path, File::Gone))
            .collect();
        for (sighting, blob) in self.hash(found.unsure)? {
            let stamp = Some(sighting.stamp).filter(|stamp| is_settled(stamp, started));
            updates.push((
                sighting.path,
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

    fn walk(&self, path: &Path, current_rules: Option<&Ignores>) -> Result<Found> {
        let walk = Walk {
            workspace: &self.workspace,
            store: &self.store.path,
            launch_rules: &self.ignores,
            current_rules,
            parallel: self.tracked_files >= MANY_FILES,
        };
        walk.run(path, self.tree.directory(path))
    }

    fn walk_again(&self) -> Result<Found> {
        let mut current_rules = Ignores::default();
        for repository in &self.launch_repositories {
            current_rules.add_repository(repository, &self.user_ignores);
        }
        self.walk(Path::new(""), Some(&current_rules))
    }

    fn walk_at_launch(&mut self) -> Result<Found> {
        self.adopt(self.repository.clone())?;
        self.ignores.learn_upwards(&self.workspace);
        let mut found = self.walk(Path::new(""), None)?;
        let mut pending: Vec<_> = found.nested.iter().cloned().collect();
        while let Some(path) = pending.pop() {
            if let Some(repository) = Repository::at(&self.workspace.join(&path)) {
                self.adopt(repository)?;
            }
            if self.workspace.join(&path).is_dir() {
                let inside = self.walk(&path, None)?;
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

    /// Stores the content of each file; none for one that has vanished.
    fn hash(&mut self, sightings: Vec<Sighting>) -> Result<Vec<(Sighting, Option<Blob>)>> {
        let mut hashed = Vec::new();
        let mut for_git = BTreeMap::<usize, Vec<Sighting>>::new();
        let mut objects = None;
        for mut sighting in sightings {
            let previous = self.tree.blob(&sighting.path);
            let is_file = matches!(sighting.mode, Mode::File | Mode::Executable);
            if is_file && !self.trusts_file_mode {
                let was_executable = previous.is_some_and(|blob| blob.mode == Mode::Executable);
                sighting.mode = if was_executable {
                    Mode::Executable
                } else {
                    Mode::File
                };
            }
            let path = self.prefix.join(&sighting.path);
            if is_file && self.attributes.needs_git(&mut self.store, &path)? {
                let absolute = self.workspace.join(&sighting.path);
                let mut repositories = self.launch_repositories.iter();
                let owner = repositories.rposition(|inner| absolute.starts_with(&inner.work_tree));
                for_git
                    .entry(owner.unwrap_or(0))
                    .or_default()
                    .push(sighting);
                continue;
            }
            let blob = match self.read(&sighting) {
                Ok(content) if is_file && self.attributes.may_convert(&content) => {
                    let objects = match &mut objects {
                        Some(objects) => objects,
                        None => objects.insert(self.objects()?),
                    };
                    let previous =
                        previous.and_then(|blob| Some((blob, objects.read(blob.id).ok()?)));
                    let id = self
                        .attributes
                        .convert(&mut self.store, &path, &content, previous)?;
                    Some(Blob::new(sighting.mode, id))
                }
                Ok(content) => Some(self.keep(sighting.mode, &content, previous)?),
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                    ) =>
                {
                    None
                }
                Err(_) => Some(self.keep_opaque(&sighting)?),
            };
            hashed.push((sighting, blob));
        }
        for (owner, sightings) in for_git {
            let blobs = self.hash_with_git(&self.launch_repositories[owner], &sightings)?;
            hashed.extend(sightings.into_iter().zip(blobs));
        }
        Ok(hashed)
    }

    fn read(&self, sighting: &Sighting) -> io::Result<Vec<u8>> {
        let path = self.workspace.join(&sighting.path);
        if sighting.mode == Mode::Symlink {
            return Ok(path.read_link()?.into_os_string().into_vec());
        }
        let file = files::open_regular(&path, OFlags::NOFOLLOW)?;
        // Either it was saved by rename just now, or a parent became a link to somewhere else.
        if file.metadata()?.ino() as u32 != sighting.stamp.inode {
            return Err(io::Error::other("replaced during the snapshot"));
        }
        files::read_bounded(file)
    }

    fn keep(&self, mode: Mode, content: &[u8], previous: Option<Blob>) -> Result<Blob> {
        if let Some(previous) = previous
            && previous.id == Oid::hash_object_ext(ObjectType::Blob, content, self.store.format)?
        {
            return Ok(Blob::new(mode, previous.id));
        }
        Ok(Blob::new(
            mode,
            self.store
                .repository
                .odb()?
                .write(ObjectType::Blob, content)?,
        ))
    }

    fn keep_opaque(&self, sighting: &Sighting) -> Result<Blob> {
        let (size, (seconds, nanoseconds)) = (sighting.size, sighting.stamp.changed);
        let description =
            format!("{OPAQUE_MARK}{size} bytes, changed at {seconds}.{nanoseconds:09}\n");
        self.keep(Mode::Opaque, description.as_bytes(), None)
    }

    fn hash_with_git(
        &self,
        owner: &Repository,
        sightings: &[Sighting],
    ) -> Result<Vec<Option<Blob>>> {
        let mut call = GitCall::new(
            owner,
            &[
                "-c",
                "core.safecrlf=false",
                "hash-object",
                "-w",
                "--stdin-paths",
            ],
        )
        .variable("GIT_OBJECT_DIRECTORY", self.store.path.join("objects"))
        .writing(&self.store.path);
        for sighting in sightings {
            let absolute = self.workspace.join(&sighting.path);
            call.stdin
                .extend(quoted(as_bytes(absolute.strip_prefix(&owner.work_tree)?)).bytes());
            call.stdin.push(b'\n');
        }
        let listing = match (call.run(&self.git), sightings) {
            (Ok(listing), _) => listing,
            (Err(error), [only]) => {
                return match self.read(only) {
                    Ok(_) => Err(error.context(format!("cannot filter {}", only.path.display()))),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(vec![None]),
                    Err(_) => Ok(vec![Some(self.keep_opaque(only)?)]),
                };
            }
            // Git gives up at the first file that another worker has removed meanwhile.
            (Err(_), _) => {
                let (left, right) = sightings.split_at(sightings.len() / 2);
                return Ok([
                    self.hash_with_git(owner, left)?,
                    self.hash_with_git(owner, right)?,
                ]
                .concat());
            }
        };
        let ids = listing.split(|&byte| byte == b'\n').filter_map(parse_id);
        let ids: Vec<_> = ids
            .filter(|id| id.object_format() == self.store.format)
            .collect();
        ensure!(
            ids.len() == sightings.len(),
            "git gave no usable id for a filtered file"
        );
        Ok(sightings
            .iter()
            .zip(ids)
            .map(|(seen, id)| Some(Blob::new(seen.mode, id)))
            .collect())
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
