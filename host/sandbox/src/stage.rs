//! What bubblewrap cannot do itself, or not in every version, is done just before it starts.
//!
//! A process with threads cannot enter a user namespace, so alp starts itself again, prepares
//! namespaces of its own, and becomes bubblewrap. None of it shows outside.

use std::convert::Infallible;
use std::ffi::{CString, OsString};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::mount::{MountFlags, mount};
use rustix::process::{getgid, getuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};
use serde::{Deserialize, Serialize};

use crate::plan::{Overlay, SandboxPlan};

const FLAG: &str = "--stage-a-sandbox";

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Stage {
    overlays: Vec<Overlay>,
}

/// The command that starts `bubblewrap` for `plan`. Its arguments follow.
pub fn command(bubblewrap: &Path, plan: &SandboxPlan) -> Result<Command> {
    let stage = Stage {
        overlays: plan.overlays.clone(),
    };
    if stage == Stage::default() {
        return Ok(Command::new(bubblewrap));
    }
    let mut command = Command::new("/proc/self/exe");
    command
        .arg(FLAG)
        .arg(serde_json::to_string(&stage)?)
        .arg(bubblewrap);
    Ok(command)
}

/// Call first in `main`. It returns only if this process is not a stage.
pub fn stage_if_asked() {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if let [flag, stage, program, rest @ ..] = &arguments[..]
        && flag == FLAG
    {
        let Err(error) = prepare_and_start(stage, program, rest);
        eprintln!("{error:#}");
        std::process::exit(1);
    }
}

fn prepare_and_start(
    stage: &OsString,
    program: &OsString,
    arguments: &[OsString],
) -> Result<Infallible> {
    let stage: Stage = serde_json::from_slice(stage.as_encoded_bytes())?;
    enter_namespaces().context("cannot make a user namespace")?;
    for overlay in &stage.overlays {
        mount_overlay(overlay)
            .with_context(|| format!("cannot mount an overlay of {}", overlay.lower.display()))?;
    }
    Err(Command::new(program).args(arguments).exec().into())
}

fn enter_namespaces() -> Result<()> {
    let (user, group) = (getuid().as_raw(), getgid().as_raw());
    #[expect(
        unsafe_code,
        reason = "only unsharing the table of descriptors is unsound"
    )]
    unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) }?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    Ok(fs::write(
        "/proc/self/gid_map",
        format!("{group} {group} 1"),
    )?)
}

fn mount_overlay(overlay: &Overlay) -> Result<()> {
    let [upper, work] = ["upper", "work"].map(|name| overlay.layer.join(name));
    // A volatile mount, which does not sync the whole disk when it ends, leaves a mark here.
    let _ = fs::remove_dir_all(&work);
    [&upper, &work]
        .into_iter()
        .try_for_each(fs::create_dir_all)?;
    // By descriptor, since the options have no way to quote a path.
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
