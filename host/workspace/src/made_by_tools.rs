//! Telling the directories that tools make from those that may hold work.
//!
//! The presets name the usual build directories, in `Git::output_directories`. The shorter lists here decide what alp may
//! throw away, so no plugin can add to them.

use std::path::Path;

use alp_fs::UntrustedDir;

use crate::Checkout;

/// A directory with one of these files was made by a tool, whatever its name.
pub const BUILD_MARKERS: [&str; 3] = [CACHE_MARKER, VIRTUAL_ENVIRONMENT_MARKER, "CMakeCache.txt"];
const CACHE_MARKER: &str = "CACHEDIR.TAG";
const VIRTUAL_ENVIRONMENT_MARKER: &str = "pyvenv.cfg";

/// Python prefers these files to their source, if the source's size and time have not changed.
pub fn is_bytecode(path: &Path) -> bool {
    path.ends_with("__pycache__")
}

/// Whether a tool would make the directory at `path` again, so that it holds no work.
pub fn can_be_remade(files: &UntrustedDir, path: &Path) -> bool {
    let mut markers = BUILD_MARKERS.iter();
    is_bytecode(path)
        || path.ends_with("node_modules")
        || markers.any(|marker| files.is_file(path.join(marker)))
}

/// Whether `path` holds output that could be older than the source, and not dependencies.
pub fn is_build_cache(files: &UntrustedDir, path: &Path) -> bool {
    let has = |marker| files.is_file(path.join(marker));
    is_bytecode(path) || (has(CACHE_MARKER) && !has(VIRTUAL_ENVIRONMENT_MARKER))
}

impl Checkout {
    /// Whether a directory holds dependencies or build output, by its name or by a file that marks it.
    pub fn is_made_by_a_tool(&self, directory: &Path) -> bool {
        let mut names = self.git.output_directories.iter();
        names.any(|name| directory.ends_with(name))
            || BUILD_MARKERS
                .iter()
                .any(|marker| directory.join(marker).exists())
    }
}
