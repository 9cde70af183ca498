//! Files that a check is to write. They are removed before it runs, so that what is found afterwards is its own.

use std::collections::BTreeMap;
use std::path::Path;

use alp_fs::{Entry, Kind, UntrustedDir, is_absent};
use alp_globs::Pattern;
use alp_model::{Code, Error};

const MOST_FILES: usize = 200;
const MOST_BYTES: u64 = 32 << 20;

/// None if a check has removed the workspace, or put a link on the way to it.
fn open(workspace: &Path) -> Result<Option<UntrustedDir>, Error> {
    match UntrustedDir::open_resolved(workspace) {
        Err(error) if is_absent(&error) => Ok(None),
        opened => opened.map(Some).map_err(|error| Error::of(&error)),
    }
}

/// All but directories. No link is followed.
fn matches(workspace: &UntrustedDir, globs: &[String]) -> Vec<Entry> {
    let of = |glob: &String| {
        let pattern = Pattern::new(glob);
        let entries = workspace.walk(&pattern.base, |entry| !entry.path.ends_with(".git"));
        entries
            .flatten()
            .filter(move |entry| entry.kind != Kind::Directory && pattern.covers(&entry.path))
    };
    globs.iter().flat_map(of).collect()
}

/// Removes nothing if any of them must stay.
pub fn remove(
    workspace: &Path,
    globs: &[String],
    why_it_stays: impl Fn(&Path) -> Option<&'static str>,
) -> Result<(), Error> {
    let Some(files) = open(workspace)? else {
        return Ok(());
    };
    let found = matches(&files, globs);
    if let Some((path, why)) = found
        .iter()
        .find_map(|entry| Some((&entry.path, why_it_stays(&workspace.join(&entry.path))?)))
    {
        let error = Error::new(
            Code::TaskInvalid,
            format!("`artifacts` covers {}, which {why}", path.display()),
        );
        return Err(error.hint("name only files that the check writes"));
    }
    let mut removals = found.iter().map(|entry| files.remove_file(&entry.path));
    removals
        .find_map(|removal| {
            removal
                .err()
                .filter(|error| error.kind() != std::io::ErrorKind::NotFound)
        })
        .map_or(Ok(()), |error| Err(Error::of(&error)))
}

pub fn collect(workspace: &Path, globs: &[String]) -> Result<BTreeMap<String, Vec<u8>>, Error> {
    let Some(workspace) = open(workspace)? else {
        return Ok(BTreeMap::new());
    };
    let (found, mut room) = (matches(&workspace, globs), MOST_BYTES);
    let files = found.iter().filter(|entry| entry.kind != Kind::Link);
    let files = files.map(|entry| {
        let content = workspace.read(&entry.path, room).ok()?;
        room -= content.len() as u64;
        Some((alp_model::text::path_to_text(&entry.path), content))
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
