//! What bubblewrap cannot do itself, or not in every version, alp does just before or just after it.
//!
//! A process with threads cannot enter a user namespace, so alp starts itself again, prepares
//! namespaces of its own, and becomes bubblewrap. Where it may make none, it opens the doors from
//! inside the sandbox. There it also starts the services, and then becomes the command.

use std::convert::Infallible;
use std::ffi::{CString, OsString};
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::net::UdpSocket;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::process::{getgid, getuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};
use serde::{Deserialize, Serialize};

use crate::plan::Overlay;
use crate::spawn::in_memory;
use crate::{Doors, Service, services};

pub const FLAG: &str = "--stage-a-sandbox";

#[derive(Default, Serialize, Deserialize)]
pub struct Stage {
    pub has_namespaces: bool,
    pub has_own_network: bool,
    pub guest_of: Option<(u32, u32)>,
    pub overlays: Vec<Overlay>,
    /// The doors to open, and the descriptor over which their sockets go to alp.
    pub doors: Option<(Doors, RawFd)>,
    /// The services to start, and the descriptors of their log and their report.
    pub services: Option<(Vec<Service>, [RawFd; 2])>,
    /// The command's variables, if there are too many for bubblewrap's arguments.
    pub variables: Vec<(OsString, OsString)>,
    /// Descriptors to close, so that the next program does not inherit them.
    pub spent: Vec<RawFd>,
}

impl Stage {
    /// Writes the stage to a file in memory. Pass its descriptor's number after [`FLAG`], then the program and its arguments.
    pub fn to_file(&self) -> Result<File> {
        Ok(in_memory(&serde_json::to_vec(self)?)?)
    }
}

/// Whether alp may make namespaces here. Ubuntu's AppArmor rule lets only bubblewrap.
pub fn can_stage() -> bool {
    static PLAIN: OnceLock<bool> = OnceLock::new();
    *PLAIN.get_or_init(|| try_stage(&[]).is_ok())
}

/// An error says why the namespaces, or `overlays` in them, cannot be had.
pub fn try_stage(overlays: &[Overlay]) -> Result<()> {
    let stage = Stage {
        has_namespaces: true,
        overlays: overlays.to_vec(),
        ..Stage::default()
    };
    let file = stage.to_file()?;
    let mut command = Command::new("/proc/self/exe");
    command
        .args([FLAG, &file.as_raw_fd().to_string(), "/bin/sh", "-c", ":"])
        .env_clear()
        .stdin(Stdio::null())
        .stderr(Stdio::piped());
    let ended = crate::spawn(&mut command, &[file.as_fd()])?.wait_with_output()?;
    ensure!(
        ended.status.success(),
        "{}",
        String::from_utf8_lossy(ended.stderr.trim_ascii_end())
    );
    Ok(())
}

/// Call first in `main`. It returns only if this process is not a stage.
pub fn stage_if_asked() {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if let [flag, stage, program, rest @ ..] = &arguments[..]
        && flag == FLAG
    {
        let Err(error) = prepare_and_start(stage, program, rest);
        eprintln!("{error:#}");
        let is_missing = error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == ErrorKind::NotFound);
        std::process::exit(if is_missing { 127 } else { 126 });
    }
}

#[expect(
    unsafe_code,
    reason = "each number is a descriptor that alp passed, and is taken once"
)]
fn inherited(number: RawFd) -> File {
    unsafe { File::from_raw_fd(number) }
}

fn prepare_and_start(
    stage: &OsString,
    program: &OsString,
    arguments: &[OsString],
) -> Result<Infallible> {
    let mut text = Vec::new();
    inherited(stage.to_string_lossy().parse()?).read_to_end(&mut text)?;
    let stage: Stage = serde_json::from_slice(&text)?;
    stage
        .spent
        .iter()
        .for_each(|number| drop(inherited(*number)));
    if stage.has_namespaces {
        enter_namespaces(&stage).context("cannot make a user namespace")?;
    }
    for overlay in &stage.overlays {
        mount_overlay(overlay)
            .with_context(|| format!("cannot mount an overlay of {}", overlay.lower.display()))?;
    }
    if let Some((doors, channel)) = &stage.doors {
        doors.open_and_send(inherited(*channel))?;
    }
    if let Some((services, descriptors)) = &stage.services {
        // Swap each descriptor for a close-on-exec copy, so that no service or command can write the report.
        let [log, report] = descriptors.map(|number| inherited(number).try_clone());
        let bash = |script: &str| {
            let mut bash = Command::new("bash");
            bash.args(["-c", script]).stdin(Stdio::null());
            bash.envs(stage.variables.iter().cloned());
            bash
        };
        services::start_all(services, &bash, &log?, report?)?;
    }
    Err(Command::new(program)
        .args(arguments)
        .envs(stage.variables)
        .exec())
    .with_context(|| format!("cannot start {}", program.display()))
}

fn enter_namespaces(stage: &Stage) -> Result<()> {
    let user = getuid().as_raw();
    let group = getgid().as_raw();
    let map = |own: u32, other: u32| {
        std::collections::BTreeSet::from([own, other])
            .iter()
            .map(|id| format!("{id} {id} 1\n"))
            .collect::<String>()
    };
    // Only a process that stays outside may map a second user.
    let mapper = stage.guest_of.map(|(owner, owners_group)| {
        let script = r#"read -r go && printf %s "$1" >/proc/$PPID/uid_map && printf %s "$2" >/proc/$PPID/gid_map"#;
        Command::new("/bin/sh").args(["-c", script, "sh", &map(user, owner), &map(group, owners_group)]).stdin(Stdio::piped()).spawn()
    });
    let network = if stage.has_own_network {
        UnshareFlags::NEWNET
    } else {
        UnshareFlags::empty()
    };
    #[expect(
        unsafe_code,
        reason = "only unsharing the table of descriptors is unsound"
    )]
    unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS | network) }?;
    if let Some(mut mapper) = mapper.transpose()? {
        mapper
            .stdin
            .take()
            .context("the shell has no stdin")?
            .write_all(b"\n")?;
        ensure!(
            mapper.wait()?.success(),
            "the checkout's owner cannot be mapped"
        );
    } else {
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", map(user, user))?;
        fs::write("/proc/self/gid_map", map(group, group))?;
    }
    // What the host mounts later would otherwise show, writable, in a read-only place.
    mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )?;
    stage
        .has_own_network
        .then(raise_loopback)
        .transpose()
        .map(drop)
}

#[expect(
    unsafe_code,
    reason = "the request is plain data, and outlives the call"
)]
fn raise_loopback() -> Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    ensure!(
        unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) } == 0,
        std::io::Error::last_os_error()
    );
    Ok(())
}

fn mount_overlay(overlay: &Overlay) -> Result<()> {
    let [upper, work] = ["upper", "work"].map(|name| overlay.layer.join(name));
    // Remove the work directory first: an earlier volatile mount leaves a mark there that blocks the next mount.
    let _ = fs::remove_dir_all(&work);
    [&upper, &work]
        .into_iter()
        .try_for_each(fs::create_dir_all)?;
    // Name the directories by descriptor, since the mount options have no way to quote a path.
    let opened = [
        File::open(&overlay.lower)?,
        File::open(upper)?,
        File::open(work)?,
    ];
    let [lower, upper, work] = opened
        .each_ref()
        .map(|directory| format!("/proc/self/fd/{}", directory.as_raw_fd()));
    let options = CString::new(format!(
        "lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"
    ))?;
    Ok(mount(
        "overlay",
        &overlay.at,
        "overlay",
        MountFlags::NOSUID | MountFlags::NODEV,
        &*options,
    )?)
}
