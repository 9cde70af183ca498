//! A control group for one sandbox, where the user has been delegated one.

use std::fs;
use std::path::{Path, PathBuf};

use alp_model::limits::{Limit, Limits};

const PREFIX: &str = "alp-";

pub struct Cgroup(PathBuf);

/// Removes the groups that a killed alp left. This is safe, since the kernel refuses to remove a group that has processes.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let pid = name
            .to_str()
            .and_then(|name| name.strip_prefix(PREFIX)?.parse::<u32>().ok());
        if pid.is_some_and(|pid| !Path::new(&format!("/proc/{pid}")).exists()) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

/// Whether systemd has delegated `group`. One with an `init.scope` belongs to another systemd, so it does not count.
fn is_delegated(group: &Path) -> bool {
    let is_marked = |name: &str| {
        let mut value = [0];
        rustix::fs::getxattr(group, name, &mut value[..]).is_ok() && value == *b"1"
    };
    (is_marked("user.delegate") || is_marked("trusted.delegate"))
        && !group.join("init.scope").exists()
}

impl Cgroup {
    pub fn enclose(pid: i32, limits: &Limits) -> Option<Self> {
        let own = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = own.lines().find_map(|line| line.strip_prefix("0::/"))?;
        let own = Path::new("/sys/fs/cgroup").join(own);
        is_delegated(own.parent()?).then(|| Self::beside(&own, pid, limits))?
    }

    /// Creates the group as a sibling of alp's own, since a group with processes cannot have children with limits.
    fn beside(own: &Path, pid: i32, limits: &Limits) -> Option<Self> {
        let controllers = fs::read_to_string(own.with_file_name("cgroup.subtree_control")).ok()?;
        // Give up if alp's own group has a limit, since a sibling would escape it.
        let is_limited =
            |name| fs::read_to_string(own.join(name)).is_ok_and(|limit| !limit.starts_with("max"));
        if !["memory", "pids"]
            .iter()
            .all(|name| controllers.contains(name))
            || ["memory.max", "memory.high", "cpu.max"]
                .into_iter()
                .any(is_limited)
        {
            return None;
        }
        remove_abandoned(own.parent()?);
        let path = own.with_file_name(format!("{PREFIX}{pid}"));
        let group = fs::create_dir(&path).map(|()| Self(path)).ok()?;
        let settings = [
            ("memory.max", limits.memory),
            ("pids.max", limits.processes),
            ("memory.oom.group", 1),
            ("cgroup.procs", pid as u64),
        ];
        settings
            .iter()
            .try_for_each(|(name, value)| fs::write(group.0.join(name), value.to_string()))
            .ok()?;
        Some(group)
    }

    pub fn limit_reached(&self) -> Option<Limit> {
        let happened = |file: &str, event: &str| {
            let events = fs::read_to_string(self.0.join(file)).unwrap_or_default();
            events
                .lines()
                .any(|line| line.strip_prefix(event).is_some_and(|count| count != "0"))
        };
        happened("memory.events", "oom_kill ")
            .then_some(Limit::Memory)
            .or(happened("pids.events", "max ").then_some(Limit::Processes))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_made_only_beside_an_unlimited_one_and_tells_what_it_stopped() {
        let slice = tempfile::tempdir().unwrap();
        let own = slice.path().join("own");
        let limits = Limits::usual(400);
        fs::create_dir(&own).unwrap();
        for (file, text) in [
            ("../cgroup.subtree_control", "memory pids\n"),
            ("memory.high", "max\n"),
            ("memory.max", "1000\n"),
            ("cpu.max", "50000 100000\n"),
        ] {
            fs::write(own.join(file), text).unwrap();
        }
        for (file, unlimited) in [("memory.max", "max\n"), ("cpu.max", "max 100000\n")] {
            assert!(Cgroup::beside(&own, 7, &limits).is_none());
            fs::write(own.join(file), unlimited).unwrap();
        }
        let group = Cgroup::beside(&own, 7, &limits).unwrap();
        assert_eq!(
            ["memory.max", "cgroup.procs"]
                .map(|name| fs::read_to_string(group.0.join(name)).unwrap()),
            ["300", "7"]
        );
        assert_eq!(group.limit_reached(), None);
        fs::write(group.0.join("memory.events"), "max 4\noom_kill 1\n").unwrap();
        assert_eq!(group.limit_reached(), Some(Limit::Memory));
    }

    #[test]
    fn a_subtree_is_ours_only_if_it_is_marked_and_no_systemd_runs_in_it() {
        let unit = tempfile::tempdir_in("/var/tmp").unwrap();
        assert!(!is_delegated(unit.path()));
        let flags = rustix::fs::XattrFlags::empty();
        rustix::fs::setxattr(unit.path(), "user.delegate", b"1", flags).unwrap();
        assert!(is_delegated(unit.path()));
        fs::create_dir(unit.path().join("init.scope")).unwrap();
        assert!(!is_delegated(unit.path()));
    }

    #[test]
    fn only_the_group_of_a_sandbox_that_has_gone_is_removed() {
        let slice = tempfile::tempdir().unwrap();
        let names = ["alp-999999999", "alp-1", "alp-work.scope", "999999999"];
        let groups = names.map(|name| slice.path().join(name));
        groups.iter().try_for_each(fs::create_dir).unwrap();
        remove_abandoned(slice.path());
        assert_eq!(
            groups.map(|group| group.exists()),
            [false, true, true, true]
        );
    }
}
