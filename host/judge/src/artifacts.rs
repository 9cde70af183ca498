//! Files that a check is to write. They are removed before it runs, so that what is found afterwards is its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alp_globs::Pattern;
use alp_model::{Code, Error};
use walkdir::WalkDir;

use crate::trials::read_inside;

const MOST_FILES: usize = 200;
const MOST_BYTES: u64 = 32 << 20;

/// Relative to `workspace`. No link is followed.
fn matches(workspace: &Path, globs: &[String]) -> Vec<PathBuf> {
    let of = |glob: &String| {
        let pattern = Pattern::new(glob);
        let start = workspace
            .join(&pattern.base)
            .components()
            .collect::<PathBuf>();
        let is_direct = start == workspace
            || start
                .parent()
                .is_some_and(|parent| parent.canonicalize().is_ok_and(|real| real == parent));
        let entries = WalkDir::new(start)
            .follow_root_links(false)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(move |entry| is_direct && entry.file_name() != ".git");
        let files = entries
            .flatten()
            .filter(|entry| !entry.file_type().is_dir())
            .filter_map(|entry| Some(entry.path().strip_prefix(workspace).ok()?.to_owned()));
        files.filter(move |path| pattern.covers(path))
    };
    globs.iter().flat_map(of).collect()
}

/// Removes nothing if any of them must stay.
pub fn remove(
    workspace: &Path,
    globs: &[String],
    why_it_stays: impl Fn(&Path) -> Option<&'static str>,
) -> Result<(), Error> {
    let found = matches(workspace, globs);
    if let Some((path, why)) = found
        .iter()
        .find_map(|path| Some((path, why_it_stays(&workspace.join(path))?)))
    {
        let error = Error::new(
            Code::TaskInvalid,
            format!("`artifacts` covers {}, which {why}", path.display()),
        );
        return Err(error.hint("name only files that the check writes"));
    }
    let mut removals = found
        .iter()
        .map(|path| std::fs::remove_file(workspace.join(path)));
    removals
        .find_map(|removal| {
            removal
                .err()
                .filter(|error| error.kind() != std::io::ErrorKind::NotFound)
        })
        .map_or(Ok(()), |error| Err(Error::of(&error)))
}

pub fn collect(workspace: &Path, globs: &[String]) -> Result<BTreeMap<String, Vec<u8>>, Error> {
    let (found, mut room) = (matches(workspace, globs), MOST_BYTES);
    let files = found
        .iter()
        .filter(|path| !workspace.join(path).is_symlink())
        .map(|path| {
            Some((
                alp_model::text::path_to_text(path),
                read_inside(workspace, path, &mut room)?,
            ))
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
