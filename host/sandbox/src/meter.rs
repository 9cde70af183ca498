//! Holding a sandbox to its limits, by looking at it several times a second.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use alp_model::limits::{Limit, Limits};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use walkdir::WalkDir;

use crate::SandboxPlan;
use crate::cgroup::Cgroup;

const INTERVAL: Duration = Duration::from_millis(200);
/// The kernel's process limit is set this far above ours, so that the meter can see ours exceeded and report it.
const SPARE_PROCESSES: u64 = 32;

pub fn machine_memory() -> u64 {
    let machine = rustix::system::sysinfo();
    machine.totalram * u64::from(machine.mem_unit)
}

pub struct Meter {
    limits: Limits,
    /// The sandbox's own `/`.
    root: PathBuf,
    /// The host's directories that the sandbox writes to.
    written: Vec<PathBuf>,
    /// The sandbox's directories whose files take up memory.
    in_memory: Vec<PathBuf>,
    began: SystemTime,
    /// The files are measured only once their file systems' usage passes this many bytes, since measuring walks them all.
    measure_at: u64,
    cgroup: Option<Cgroup>,
    pub next_look: Instant,
}

fn used(directory: &Path) -> u64 {
    rustix::fs::statvfs(directory).map_or(0, |found| {
        found.f_blocks.saturating_sub(found.f_bfree) * found.f_frsize
    })
}

fn used_by_all(directories: &[PathBuf]) -> u64 {
    let by_device = BTreeMap::from_iter(
        directories
            .iter()
            .filter_map(|path| Some((path.metadata().ok()?.dev(), path))),
    );
    by_device.values().map(|path| used(path)).sum()
}

/// The numbers called `names` in the `status` or `smaps_rollup` file of a process.
fn figures(file: &Path, names: &[&str]) -> Vec<u64> {
    let text = fs::read_to_string(file).unwrap_or_default();
    let figure = |name: &&str| {
        text.lines().find_map(|line| {
            line.strip_prefix(name)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        })
    };
    names.iter().map(|name| figure(name).unwrap_or(0)).collect()
}

impl Meter {
    /// Call while the command is held back.
    pub fn start(init: Pid, limits: Limits, plan: &SandboxPlan) -> Self {
        let written = plan.written();
        let ceiling = Some(limits.processes.saturating_add(SPARE_PROCESSES));
        // Ignore a failure, which means that the user's own limit is already lower.
        let _ = prlimit(
            Some(init),
            Resource::Nproc,
            Rlimit {
                current: ceiling,
                maximum: ceiling,
            },
        );
        let pid = init.as_raw_nonzero().get();
        Self {
            root: format!("/proc/{pid}/root").into(),
            measure_at: used_by_all(&written).saturating_add(limits.disk),
            began: SystemTime::now() - Duration::from_millis(20),
            cgroup: Cgroup::enclose(pid, &limits),
            next_look: Instant::now() + INTERVAL,
            in_memory: plan.in_memory(),
            limits,
            written,
        }
    }

    pub fn look(&mut self) -> Option<Limit> {
        if Instant::now() < self.next_look {
            return None;
        }
        let reached = self.among_processes().or_else(|| self.at_end());
        self.next_look = Instant::now() + INTERVAL;
        reached
    }

    /// Checks the limits that need no live process: the cgroup's events and the disk.
    pub fn at_end(&mut self) -> Option<Limit> {
        self.cgroup
            .as_ref()
            .and_then(Cgroup::limit_reached)
            .or_else(|| self.on_disk())
    }

    /// The sandbox's `path` as seen from the host. None until bubblewrap has mounted it, since until then it is the host's own.
    fn own(&self, path: &Path) -> Option<PathBuf> {
        let name = path.strip_prefix("/").ok()?;
        let device = |root: &Path| root.join(name).metadata().ok().map(|found| found.dev());
        (device(&self.root)? != device(Path::new("/"))?).then(|| self.root.join(name))
    }

    fn among_processes(&self) -> Option<Limit> {
        let entries = fs::read_dir(self.own("/proc".as_ref())?).ok()?.flatten();
        let processes = Vec::from_iter(
            entries
                .filter(|entry| entry.file_name().as_encoded_bytes()[0].is_ascii_digit())
                .map(|entry| entry.path()),
        );
        let mut threads = 0;
        let mut kilobytes = 0;
        for process in &processes {
            let status = figures(
                &process.join("status"),
                &["Threads:", "RssAnon:", "RssShmem:", "VmSwap:"],
            );
            threads += status[0];
            kilobytes += status[1..].iter().sum::<u64>();
        }
        // The sum above counts a page once for each process that shares it. The exact figure is slow, so read it only to confirm.
        let exact = || {
            processes
                .iter()
                .flat_map(|process| {
                    figures(
                        &process.join("smaps_rollup"),
                        &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"],
                    )
                })
                .sum::<u64>()
        };
        let in_files: u64 = self
            .in_memory
            .iter()
            .filter_map(|name| self.own(name))
            .map(|path| used(&path))
            .sum();
        let is_over = |kilobytes: u64| kilobytes * 1024 + in_files > self.limits.memory;
        (threads > self.limits.processes)
            .then_some(Limit::Processes)
            .or_else(|| (is_over(kilobytes) && is_over(exact())).then_some(Limit::Memory))
    }

    fn on_disk(&mut self) -> Option<Limit> {
        let now = used_by_all(&self.written);
        // Lower the threshold when others free space, so that the sandbox cannot use that space unnoticed.
        self.measure_at = self.measure_at.min(now.saturating_add(self.limits.disk));
        if now <= self.measure_at {
            return None;
        }
        let files = self
            .written
            .iter()
            .flat_map(WalkDir::new)
            .flatten()
            .flat_map(|entry| entry.path().symlink_metadata());
        let since = self.began.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        let new = files
            .filter(|file| Duration::new(file.ctime() as u64, file.ctime_nsec() as u32) >= since);
        let bytes: u64 =
            BTreeMap::from_iter(new.map(|file| ((file.dev(), file.ino()), file.blocks() * 512)))
                .values()
                .sum();
        self.measure_at = now
            + self
                .limits
                .disk
                .saturating_sub(bytes)
                .max(self.limits.disk / 16);
        (bytes > self.limits.disk).then_some(Limit::Disk)
    }
}
