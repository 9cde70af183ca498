//! One pass over the working tree that finds what may differ from the last snapshot.
//!
//! Another worker may be writing meanwhile, so whatever vanishes counts as absent, and directories
//! are opened through their parent so that a symlink swapped in cannot lead outside.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use alp_fs::UntrustedDir;
use anyhow::{Context, Result};
use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, FileType, OFlags, Stat};
use rustix::io::Errno;

use crate::Repository;
use crate::files::as_path;
use crate::ignores::Ignores;
use crate::made_by_tools::BUILD_MARKERS;
use crate::tree::{Directory, File, Mode, Stamp};

/// A directory deeper than this is recorded as unreadable.
pub const MAX_DEPTH: usize = 200;

/// A newly ignored directory with more files than this counts as build output, whatever its name.
const BUILD_OUTPUT_FILES: usize = 1000;

pub struct Walk<'a> {
    pub top: &'a Path,
    pub files: &'a UntrustedDir,
    pub store: &'a Path,
    pub output_directories: &'a [String],
    pub launch_rules: &'a Ignores,
    /// The ignore rules as they are now. None during the first walk, when they are the same as `launch_rules`.
    pub current_rules: Option<&'a Ignores>,
    /// This is the first walk, which learns the rules.
    pub at_launch: bool,
    pub parallel: bool,
}

/// Paths start at the top of the working tree.
#[derive(Default)]
pub struct WalkedFiles {
    /// New, or perhaps modified.
    pub unsure: Vec<FoundFile>,
    pub missing: Vec<PathBuf>,
    /// Directories with a `.git`. The first snapshot stops at each, to read its index.
    pub nested: BTreeSet<PathBuf>,
    pub attribute_files: Vec<PathBuf>,
    pub build_output: BTreeSet<PathBuf>,
    /// The topmost ignored paths.
    pub ignored: Vec<PathBuf>,
}

pub struct FoundFile {
    pub path: PathBuf,
    pub mode: Mode,
    pub size: u64,
    pub stamp: Stamp,
}

impl WalkedFiles {
    pub fn absorb(&mut self, other: Self) {
        self.unsure.extend(other.unsure);
        self.missing.extend(other.missing);
        self.nested.extend(other.nested);
        self.attribute_files.extend(other.attribute_files);
        self.ignored.extend(other.ignored);
        self.build_output.extend(other.build_output);
    }
}

impl FoundFile {
    fn new(path: PathBuf, stat: &Stat) -> Self {
        let mode = Mode::of(stat.st_mode);
        let size = stat.st_size as u64;
        Self {
            path,
            mode,
            size,
            stamp: stamp(stat),
        }
    }
}

fn stamp(stat: &Stat) -> Stamp {
    Stamp {
        changed: (stat.st_ctime as u32, stat.st_ctime_nsec as u32),
        modified: (stat.st_mtime as u32, stat.st_mtime_nsec as u32),
        inode: stat.st_ino as u32,
        size: stat.st_size as u32,
    }
}

/// A directory to look into.
struct Visit<'a> {
    path: PathBuf,
    known: Option<&'a Directory>,
    /// The directory is ignored, so only files that are already tracked count in it.
    ignored: bool,
}

const DIRECTORY: OFlags = OFlags::DIRECTORY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC);

impl Walk<'_> {
    /// Walks `path`, which is the workspace or a repository in it.
    pub fn run(&self, path: &Path, known: Option<&Directory>) -> Result<WalkedFiles> {
        let absolute = self.top.join(path);
        let visit = Visit {
            path: path.to_owned(),
            known,
            ignored: false,
        };
        let list = |start: UntrustedDir| {
            let handle = rustix::fs::openat(start, ".", DIRECTORY, rustix::fs::Mode::empty())?;
            Ok(self.list(Dir::new(handle)?, &visit, true)?)
        };
        self.files
            .open_dir(path)
            .and_then(list)
            .with_context(|| format!("cannot read {}", absolute.display()))
    }

    fn enter(&self, parent: BorrowedFd, visit: &Visit) -> Result<WalkedFiles, Errno> {
        let name = visit.path.file_name().unwrap_or_default();
        let listed = match visit.path.iter().count() > MAX_DEPTH {
            true => Err(Errno::ACCESS),
            false => rustix::fs::openat(parent, name, DIRECTORY, rustix::fs::Mode::empty())
                .and_then(Dir::new)
                .and_then(|directory| self.list(directory, visit, false)),
        };
        let mut found = WalkedFiles::default();
        match listed {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => {}
            Err(Errno::ACCESS | Errno::PERM) => {
                let stat = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW);
                found
                    .unsure
                    .extend(stat.map(|stat| FoundFile::new(visit.path.clone(), &stat)));
            }
            other => return other,
        }
        if let Some(known) = visit.known {
            known.present_files(&visit.path, &mut found.missing);
        }
        Ok(found)
    }

    fn list(
        &self,
        mut directory: Dir,
        visit: &Visit,
        is_start: bool,
    ) -> Result<WalkedFiles, Errno> {
        let mut entries = directory.by_ref().collect::<Result<Vec<_>, _>>()?;
        entries.sort_unstable_by(|a, b| a.file_name().cmp(b.file_name()));
        let has = |name: &[u8]| {
            entries
                .binary_search_by(|entry| entry.file_name().to_bytes().cmp(name))
                .is_ok()
        };
        let absolute = self.top.join(&visit.path);
        let at_launch = self.at_launch;
        let mut found = WalkedFiles::default();
        if !is_start && has(b".git") && Repository::at(&absolute).is_some() {
            found.nested.insert(visit.path.clone());
            if at_launch {
                return Ok(found);
            }
        }
        if at_launch && has(b".gitignore") {
            self.launch_rules.learn(&absolute);
        }
        if at_launch && has(b".gitattributes") {
            found
                .attribute_files
                .push(visit.path.join(".gitattributes"));
        }

        let empty = Directory::default();
        let known = visit.known.unwrap_or(&empty);
        let handle = directory.fd()?;
        // A repository's own rules start afresh, even under a name that its parent ignores.
        let inside_ignored = visit.ignored && found.nested.is_empty();
        let mut below = Vec::new();
        for entry in &entries {
            let name = entry.file_name().to_bytes();
            if matches!(name, b"." | b".." | b".git") {
                continue;
            }
            let path = || visit.path.join(as_path(name));
            let ignored = |is_directory| {
                inside_ignored
                    || self
                        .launch_rules
                        .ignores(&absolute.join(as_path(name)), is_directory)
            };
            let stat = match entry.file_type() {
                FileType::Directory => None,
                _ => match rustix::fs::statat(handle, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW)
                {
                    Err(Errno::NOENT) => None,
                    stat => Some(stat?),
                },
            };
            let kind = match &stat {
                Some(stat) => FileType::from_raw_mode(stat.st_mode),
                None if entry.file_type() == FileType::Directory => FileType::Directory,
                None => FileType::Unknown,
            };
            let file = known.files.get(name);
            let subdirectory = known.directories.get(name);
            if let Some(stat) =
                stat.filter(|_| matches!(kind, FileType::RegularFile | FileType::Symlink))
            {
                let unsure = match file {
                    Some(File::Present(_, last)) => *last != Some(stamp(&stat)),
                    Some(_) => true,
                    None if ignored(false) => {
                        found.ignored.push(path());
                        false
                    }
                    None => true,
                };
                found
                    .unsure
                    .extend(unsure.then(|| FoundFile::new(path(), &stat)));
            } else if let Some(File::Present(..)) = file {
                found.missing.push(path());
            }
            if kind == FileType::Directory {
                let visit = Visit {
                    path: path(),
                    known: subdirectory,
                    ignored: ignored(true),
                };
                if subdirectory.is_some() {
                    below.push(visit);
                } else if visit.ignored {
                    found.ignored.push(visit.path);
                } else if absolute.join(as_path(name)) != self.store {
                    match self.is_new_build_output(&visit.path) {
                        true => drop(found.build_output.insert(visit.path)),
                        false => below.push(visit),
                    }
                }
            } else if let Some(subdirectory) = subdirectory {
                subdirectory.present_files(&path(), &mut found.missing);
            }
        }
        for (name, file) in &known.files {
            if matches!(file, File::Present(..)) && !has(name) {
                found.missing.push(visit.path.join(as_path(name)));
            }
        }
        for (name, subdirectory) in known.directories.iter().filter(|(name, _)| !has(name)) {
            subdirectory.present_files(&visit.path.join(as_path(name)), &mut found.missing);
        }

        let enter = |visit| self.enter(handle.as_fd(), visit);
        let results: Vec<_> = match self.parallel {
            true => below.par_iter().map(enter).collect(),
            false => below.iter().map(enter).collect(),
        };
        for result in results {
            found.absorb(result?);
        }
        Ok(found)
    }

    /// Whether a directory is newly ignored and looks like build output. Ignoring alone is also how an agent would hide a file.
    fn is_new_build_output(&self, path: &Path) -> bool {
        let Some(rules) = self.current_rules else {
            return false;
        };
        let place = self.top.join(path);
        rules.learn_upwards(&place);
        // Caches such as pytest's ignore themselves from inside.
        if !rules.ignores(&place, true) && !rules.ignores(&place.join("*"), false) {
            return false;
        }
        self.output_directories
            .iter()
            .any(|name| path.ends_with(name))
            || path
                .extension()
                .is_some_and(|extension| extension == "egg-info")
            || BUILD_MARKERS
                .iter()
                .any(|marker| self.files.is_file(path.join(marker)))
            || self
                .files
                .walk(path, |_| true)
                .nth(BUILD_OUTPUT_FILES + 1)
                .is_some()
    }
}
