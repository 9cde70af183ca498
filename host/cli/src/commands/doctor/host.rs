//! What this machine can enforce, and whether its kernel and tools are new enough.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use alp_engine::Engine;
use indicatif::HumanBytes;

use super::report::{Report, Status};
use super::runtimes::numbers;

/// Each minimum version, with the feature that requires it.
const OLDEST_KERNEL: (&str, &str) = ("5.6", "openat2 and pidfds");
const OLDEST_GIT: (&str, &str) = (
    "2.31",
    "`config --show-scope` and its settings from variables",
);
const OLDEST_BUBBLEWRAP: (&str, &str) = ("0.4", "--json-status-fd");
/// As `statfs` names them: NFS, SMB, CIFS, SMB2, 9p, Ceph, AFS and FUSE.
const NETWORK_FILE_SYSTEMS: [u32; 8] = [
    0x6969,
    0x517b,
    0xff53_4d42,
    0xfe53_4d42,
    0x0102_1997,
    0x00c3_6400,
    0x5346_414f,
    0x6573_5546,
];

pub fn check(engine: &Engine, report: &mut Report) {
    let printed = |program: &str| {
        let path = which::which_in(program, engine.env.get_os("PATH"), &engine.env.cwd).ok()?;
        String::from_utf8(Command::new(path).arg("--version").output().ok()?.stdout).ok()
    };
    let kernel = rustix::system::uname()
        .release()
        .to_string_lossy()
        .into_owned();
    for (name, version, (oldest, need)) in [
        ("Linux", Some(kernel), OLDEST_KERNEL),
        ("git", printed("git"), OLDEST_GIT),
        ("bubblewrap", printed("bwrap"), OLDEST_BUBBLEWRAP),
    ] {
        if let Some(version) =
            version.filter(|version| !version.is_empty() && numbers(version) < numbers(oldest))
        {
            report.add(
                Status::Finding,
                "versions",
                format!("`{}` is too old: alp needs {need}", version.trim()),
                format!("install {name} {oldest} or later"),
            );
        }
    }
    if rustix::fs::statfs(engine.home.root())
        .is_ok_and(|found| NETWORK_FILE_SYSTEMS.contains(&(found.f_type as u32)))
    {
        let message = format!(
            "{} is on a network or FUSE file system, where SQLite's log is not safe",
            engine.home.root().display()
        );
        report.add(
            Status::Finding,
            "database",
            message,
            "set ALP_STATE_HOME to a directory on a local disk",
        );
    }
}

pub fn check_sandbox(engine: &Engine, report: &mut Report) {
    let limits = engine.limits(&engine.choices().0.task_defaults);
    report.ok(
        "limits",
        format!(
            "memory {}, {} processes and disk {} for each sandbox",
            HumanBytes(limits.memory),
            limits.processes,
            HumanBytes(limits.disk)
        ),
    );
    let is_root = rustix::process::getuid().is_root();
    if is_root && !std::path::Path::new("/sys/fs/cgroup/cgroup.controllers").exists() {
        report.add(
            Status::Note,
            "limits",
            "for root with no cgroup v2 they are only measured, five times a second",
            "work as an ordinary user, for whom the kernel also caps processes",
        );
    }
    if engine.can_stage() {
        return report.ok(
            "network",
            "a closed sandbox has a proxy and a name server of its own",
        );
    }
    let cure = "allow user namespaces for alp itself; docs/install.md has the AppArmor profile";
    report.add(Status::Note, "network", "alp may make no namespace of its own, so only programs that honour proxy variables get out (not ssh), caches start empty, and a file system that is mounted during a run shows in it", cure);
    if is_root
        && engine
            .project
            .root
            .metadata()
            .is_ok_and(|found| found.uid() != 0)
    {
        report.add(
            Status::Finding,
            "sandbox",
            format!(
                "{} is another user's, so no worker of root's can write there",
                engine.project.root.display()
            ),
            format!("run alp as that user, or {cure}"),
        );
    }
}
