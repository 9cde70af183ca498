//! Finding the files that this process's output goes to, as with `> gate.log` or `| tee gate.log`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use alp_fs::own;
use rustix::process::{Pid, getsid};

/// Each open descriptor of a process: what it leads to, and whether it writes.
fn descriptors(process: &Path) -> Vec<(PathBuf, bool)> {
    let entries = own::read_dir(process.join("fd"))
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter_map(|entry| {
            Some((
                entry.path().read_link().ok()?,
                entry.metadata().ok()?.permissions().mode() & 0o200 != 0,
            ))
        })
        .collect()
}

pub fn own_output() -> Vec<PathBuf> {
    let mut targets: Vec<_> = ["1", "2"]
        .iter()
        .flat_map(|stream| Path::new("/proc/self/fd").join(stream).read_link())
        .collect();
    let is_pipe = |target: &Path| target.as_os_str().as_encoded_bytes().starts_with(b"pipe:");
    if targets.iter().any(|target| is_pipe(target)) {
        let session = getsid(None).ok();
        let is_near = |entry: &fs::DirEntry| {
            let pid = entry
                .file_name()
                .to_str()
                .and_then(|name| Pid::from_raw(name.parse().ok()?));
            pid.is_some_and(|pid| getsid(Some(pid)).ok() == session)
        };
        let processes = own::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter(is_near);
        let mut others: Vec<_> = processes.map(|entry| descriptors(&entry.path())).collect();
        while let Some(reader) = others.iter().position(|open| {
            open.iter()
                .any(|(target, writes)| !writes && is_pipe(target) && targets.contains(target))
        }) {
            targets.extend(
                others
                    .swap_remove(reader)
                    .into_iter()
                    .filter(|(_, writes)| *writes)
                    .map(|(target, _)| target),
            );
        }
    }
    targets.retain(|target| target.is_absolute() && target.is_file());
    targets
}
