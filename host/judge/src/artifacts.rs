//! Files that a check is expected to write. alp removes them before the check runs, so any found afterwards are the check's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use alp_fs::{Entry, Kind, RepoPath, UntrustedDir, is_absent};
use alp_globs::Pattern;
use alp_model::text::path_to_text;
use alp_model::{Code, Error};

use crate::location::CheckLocation;

const MOST_FILES: usize = 200;
const MOST_BYTES: u64 = 32 << 20;

/// A file of the workspace, and where the host finds it.
pub struct FoundArtifact {
    pub directory: Rc<UntrustedDir>,
    pub path: RepoPath,
    pub is_link: bool,
}

/// Finds the entries other than directories that match `globs`, keyed by their path in the workspace. Follows no links.
pub fn matches(
    location: &CheckLocation,
    globs: &[String],
) -> Result<BTreeMap<PathBuf, FoundArtifact>, Error> {
    let patterns = Vec::from_iter(globs.iter().map(|glob| Pattern::new(glob)));
    let mut found = BTreeMap::new();
    // What a check writes in a borrowed directory, such as `target`, lands in that directory's layer.
    let workspace = (PathBuf::new(), location.workspace.clone());
    for (place, lies_in) in [workspace].into_iter().chain(location.layers()) {
        // A check may have removed the workspace, or put a link on the way to it.
        let directory = match UntrustedDir::open_resolved(&lies_in) {
            Err(error) if is_absent(&error) => continue,
            opened => Rc::new(opened.map_err(|error| Error::of(&error))?),
        };
        for pattern in &patterns {
            let inside = pattern.base.strip_prefix(&place).ok();
            let Some(start) = inside.or(place.starts_with(&pattern.base).then_some(Path::new("")))
            else {
                continue;
            };
            let entries = directory.walk(start, |entry| !entry.path.ends_with(".git"));
            for Entry { path, kind } in entries.flatten() {
                // An overlay marks a deleted file with a device node, so only regular files count in a layer.
                let is_there =
                    kind == Kind::File || kind != Kind::Directory && lies_in == location.workspace;
                let in_workspace = place.join(&path);
                if is_there && pattern.covers(&in_workspace) {
                    let file = FoundArtifact {
                        directory: directory.clone(),
                        path,
                        is_link: kind == Kind::Link,
                    };
                    found.insert(in_workspace, file);
                }
            }
        }
    }
    Ok(found)
}

impl FoundArtifact {
    pub fn remove(&self) -> Result<(), Error> {
        match self.directory.remove_file(&self.path) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(Error::of(&error)),
            _ => Ok(()),
        }
    }
}

/// Removes the files that match `globs`. If any of them must not be removed, fails and removes none.
pub fn remove(location: &CheckLocation, globs: &[String]) -> Result<(), Error> {
    let found = matches(location, globs)?;
    let why_it_stays = |path| location.why_it_stays(&location.workspace.join(path));
    if let Some((path, why)) = found
        .keys()
        .find_map(|path| Some((path, why_it_stays(path)?)))
    {
        let error = Error::new(
            Code::TaskInvalid,
            format!("`artifacts` covers {}, which {why}", path.display()),
        );
        return Err(error.hint("name only files that the check writes"));
    }
    found.values().try_for_each(FoundArtifact::remove)
}

pub fn collect(
    location: &CheckLocation,
    globs: &[String],
) -> Result<BTreeMap<String, Vec<u8>>, Error> {
    let found = matches(location, globs)?;
    let mut room = MOST_BYTES;
    let files = found.iter().filter(|(_, file)| !file.is_link);
    let files = files.map(|(path, file)| {
        let content = file.directory.read(&file.path, room).ok()?;
        room -= content.len() as u64;
        Some((path_to_text(path), content))
    });
    files
        .collect::<Option<_>>()
        .filter(|_| found.len() <= MOST_FILES)
        .ok_or_else(|| {
            Error::new(
                Code::FileTooLarge,
                format!(
                    "its artifacts are over the limit of {MOST_FILES} files or {} MiB",
                    MOST_BYTES >> 20
                ),
            )
            .hint("name fewer")
        })
}
