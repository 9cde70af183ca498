//! The directories that the operating system and its packages are installed in.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Access, access};
use walkdir::WalkDir;

use super::{Places, children, read_start};

const DIRECTORIES: &str = "/usr /etc /sys /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /snap \
    /var/cache/fontconfig /var/lib/alternatives /var/lib/ca-certificates /var/lib/dpkg /var/lib/gems /var/lib/ghc \
    /var/lib/rpm /var/lib/sss/mc /var/lib/texmf";
/// Only the links on the way to these paths are listed. The sandbox has its own version of their targets.
const LINKS: [&str; 4] = [
    "/var/run",
    "/run/current-system",
    "/etc/resolv.conf",
    "/etc/hosts",
];
const READABLE_BY_ALL: u32 = 0o004;

impl Places {
    pub fn add_system(&mut self) {
        for directory in DIRECTORIES.split_whitespace() {
            self.add(directory.as_ref());
        }
        for link in LINKS {
            self.follow(link.as_ref());
        }
        for file in children(Path::new("/etc/ld.so.conf.d")) {
            for directory in read_start(&file.path(), 1 << 16).lines() {
                self.add(directory.trim().as_ref());
            }
        }
        self.withhold_private(Path::new("/etc"));
    }

    /// Hides the files that not everyone may read, so that a sandbox run by root cannot see the machine's keys and
    /// password hashes.
    pub(super) fn withhold_private(&mut self, directory: &Path) {
        let mut entries = WalkDir::new(directory).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            let Some(entry) = entry.ok().filter(|entry| !entry.file_type().is_symlink()) else {
                continue;
            };
            let is_private = entry.path().symlink_metadata().is_ok_and(|found| {
                found.mode() & READABLE_BY_ALL == 0 && (found.is_dir() || found.len() > 0)
            });
            let is_directory = entry.file_type().is_dir();
            let way_in = if is_directory {
                Access::EXEC_OK
            } else {
                Access::READ_OK
            };
            if is_private && access(entry.path(), way_in).is_ok() {
                self.withheld.insert(entry.into_path());
                if is_directory {
                    entries.skip_current_dir();
                }
            }
        }
    }
}
