//! Turns a plan into bubblewrap's options, and explains why bubblewrap could not start.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use alp_model::text::excerpt;
use alp_model::{Code, Error};
use anyhow::{Result, ensure};

use crate::spawn::in_memory;
use crate::{Mount, SandboxPlan};

const ISOLATION: &str =
    "--unshare-pid --unshare-ipc --die-with-parent --new-session --cap-drop ALL";
const KERNEL: &str = "--dev /dev --proc /proc --ro-bind /proc/sys /proc/sys";

#[derive(Default)]
struct Options(Vec<u8>);

impl Options {
    fn add(&mut self, flag: &str, values: &[&dyn AsRef<OsStr>]) -> Result<()> {
        for word in std::iter::once(OsStr::new(flag)).chain(values.iter().map(|v| v.as_ref())) {
            // NUL separates the options, so the text after one would be read as another option.
            ensure!(
                !word.as_bytes().contains(&0),
                "{word:?} holds a NUL character"
            );
            self.0.extend(word.as_bytes());
            self.0.push(0);
        }
        Ok(())
    }
}

/// Fails if `path` leads through a link. Before 0.12, bubblewrap follows it, and can create a mount point outside the sandbox.
fn refuse_links(path: &Path) -> Result<(), Error> {
    match path.ancestors().find(|above| above.is_symlink()) {
        Some(link) => Err(Error::new(
            Code::SandboxUnavailable,
            format!(
                "{} has become a symbolic link, so nothing was launched",
                link.display()
            ),
        )
        .hint("look at where it leads, then try again")),
        None => Ok(()),
    }
}

/// The options, for `--args`. Variables go here too, so that none acts on bubblewrap itself.
/// `pass` hands a descriptor to bubblewrap, and gives its number there.
pub fn options(
    plan: &SandboxPlan,
    cwd: &Path,
    variables: &BTreeMap<OsString, OsString>,
    pass: &mut dyn FnMut(OwnedFd) -> RawFd,
) -> Result<Vec<u8>> {
    let mut options = Options::default();
    for word in ISOLATION.split_whitespace() {
        options.add(word, &[])?;
    }
    if plan.guest_of.is_some() {
        // In the stage's namespace, these capabilities apply only to the files of root and of the `guest_of` user.
        ["CAP_DAC_OVERRIDE", "CAP_FOWNER"]
            .iter()
            .try_for_each(|capability| options.add("--cap-add", &[capability]))?;
    } else {
        options.add("--unshare-user", &[])?;
    }
    if plan.doors.is_some() && !plan.is_staged {
        options.add("--unshare-net", &[])?;
    }
    let root = Path::new("/");
    // The directories to make read-only at the end. They include `/` if that is bubblewrap's own empty root.
    let mut sealed = Vec::new();
    if plan.is_visible(root) {
        options.add("--ro-bind", &[&root, &root])?;
    } else {
        sealed.push(root);
    }
    for word in KERNEL.split_whitespace() {
        options.add(word, &[])?;
    }
    add_pins(&mut options, plan)?;
    let placed = plan.placed();
    for (path, (host, mount)) in placed.iter().skip(1) {
        let mut above = path.ancestors().skip(1);
        let around = above.find_map(|above| placed.get(above));
        let is_in_throwaway = around.is_some_and(|(host, _)| plan.is_throwaway(host));
        let around = around.map_or(&Mount::Unlisted, |(_, mount)| mount);
        let is_hosts = |mount: &Mount| matches!(mount, Mount::ReadOnly | Mount::Writable);
        // The link already exists in the host's directory that is mounted here.
        if is_hosts(around) && matches!(mount, Mount::Link(_)) {
            continue;
        }
        if is_hosts(around) || is_hosts(mount) {
            refuse_links(host)?;
        }
        match mount {
            // Use `-try`, since the path may vanish first, as a lock file in a login directory does.
            Mount::ReadOnly => options.add("--ro-bind-try", &[host, path])?,
            Mount::Writable => options.add("--bind", &[host, path])?,
            Mount::Temporary => options.add("--tmpfs", &[path])?,
            Mount::From(source) => options.add("--ro-bind", &[source, path])?,
            Mount::Private(source) => options.add("--bind", &[source, path])?,
            Mount::Link(target) => options.add("--symlink", &[target, path])?,
            Mount::File(content) => {
                let number = pass(in_memory(&content.0)?.into()).to_string();
                // In one of the sandbox's own empty directories, write a plain file, since each mount costs time.
                let flag = if around.is_empty() {
                    "--file"
                } else {
                    "--ro-bind-data"
                };
                options.add(flag, &[&number, path])?;
            }
            Mount::Unlisted if plan.is_throwaway(host) => options.add("--tmpfs", &[path])?,
            Mount::Unlisted | Mount::Hidden => match (around.is_empty(), host.is_dir()) {
                (true, true) if !is_in_throwaway => options.add("--dir", &[path])?,
                (true, false) => {}
                (_, true) => {
                    options.add("--tmpfs", &[path])?;
                    sealed.push(path);
                }
                // The path vanished after the plan was made, as a socket does when its server exits. There is nothing to hide.
                (false, false) if matches!(host.try_exists(), Ok(false)) => {}
                (false, false) => options.add("--dev-bind", &[&"/dev/null", path])?,
            },
        }
    }
    // Make these read-only last, since the mount points inside them had to be created first.
    for path in sealed {
        options.add("--remount-ro", &[&path])?;
    }
    options.add("--chdir", &[&plan.inside(cwd)])?;
    for (name, value) in variables {
        options.add("--setenv", &[name, value])?;
    }
    Ok(options.0)
}

/// Stops the sandbox from renaming the directories in `plan.pins()`, by making each a mount point in a hidden copy of its tree.
/// The kernel then refuses the rename by any path, while files can still move in and out.
fn add_pins(options: &mut Options, plan: &SandboxPlan) -> Result<()> {
    let mut copies = BTreeMap::new();
    for pin in plan.pins() {
        refuse_links(pin)?;
        let tree = plan.mount_over(pin).0;
        if !copies.contains_key(tree) {
            if copies.is_empty() {
                options.add("--tmpfs", &[&"/tmp"])?;
            }
            let copy = Path::new("/tmp").join(copies.len().to_string());
            options.add("--ro-bind", &[&tree, &copy])?;
            copies.insert(tree, copy);
        }
        let place = copies[tree].join(pin.strip_prefix(tree)?);
        options.add("--ro-bind", &[&pin, &place])?;
    }
    Ok(())
}

pub fn missing() -> Error {
    Error::new(
        Code::SandboxUnavailable,
        "bubblewrap (`bwrap`) is not on PATH, so nothing was launched",
    )
    .hint("install it: `sudo apt install bubblewrap`, or `sudo dnf install bubblewrap`")
}

/// Whether bubblewrap gave up since something that it was to mount, or to mount on, had gone.
pub fn lost_a_path(stderr: &str) -> bool {
    ["No such file", "Can't find source", "Read-only file system"]
        .iter()
        .any(|sign| stderr.contains(sign))
}

/// Turns bubblewrap's stderr into an error, with a hint for the likely cause.
pub fn failure(stderr: &str) -> Error {
    let said = excerpt(stderr, 400);
    let apparmor = std::fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    let cure = if said.contains("No space left")
        && rustix::fs::statvfs("/").is_ok_and(|disk| disk.f_bavail == 0)
    {
        "the disk is full: free some space"
    } else if lost_a_path(&said) {
        "a path changed while the sandbox was being set up; try again"
    } else if apparmor.is_ok_and(|setting| setting.starts_with(b"1")) {
        "AppArmor restricts user namespaces here, as on Ubuntu 24.04: `sudo apt install \
         apparmor-profiles && sudo ln -s /usr/share/apparmor/extra-profiles/bwrap-userns-restrict \
         /etc/apparmor.d/ && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"
    } else {
        "bubblewrap needs unprivileged user namespaces (`sysctl user.max_user_namespaces`). In \
         Docker, add `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
         --security-opt systempaths=unconfined`; in a throwaway CI container the gate also takes \
         `--no-sandbox`"
    };
    let message = format!("the sandbox could not be set up, so nothing was launched: {said}");
    Error::new(Code::SandboxUnavailable, message).hint(cure)
}
