//! Other machines. Each has its own home and state, and sees none of the user's files.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use alp_tests::{binary, project_root};

use crate::support::*;

/// It ends with the test.
pub struct Daemon(Child);

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn script(world: &World, path: impl AsRef<Path>, text: &str) -> PathBuf {
    let _ = std::fs::remove_file(&path);
    let path = world.write(path, format!("#!/bin/bash\n{text}\n"));
    world.command("chmod").arg("+x").arg(&path).run().ok();
    path
}

pub fn far_machine() -> World {
    let far = World::empty();
    far.install_agent("claude");
    far.write("../flags/far", "");
    std::fs::remove_file(far.home.join(".gitconfig")).unwrap();
    far
}

/// The words that put a command on `far`. All its processes die with the first.
pub fn enter(far: &World, user: &World) -> Vec<String> {
    let text = |path: &Path| path.display().to_string();
    // Bubblewrap's own `--proc` covers parts of it, and then no sandbox could mount another.
    let root = if is_root() { "" } else { " --map-root-user" };
    let start = format!("unshare{root} --pid --fork --kill-child --mount-proc");
    let start = format!("{start} bwrap --dev-bind / / --tmpfs");
    let mut words = Vec::from_iter(start.split(' ').map(str::to_owned));
    words.extend([
        text(user.root.parent().unwrap()),
        "--chdir".into(),
        text(&far.home),
    ]);
    words
}

/// Gives `user` the pool `far`, with no engine between the two.
pub fn plain_pool(user: &World, far: &World) {
    let mut command = enter(far, user);
    // `far` keeps what the command was started with, as an engine may.
    let record = r#"env >>"$0"; exec env -i "$@""#;
    command.extend(["sh", "-c", record].map(str::to_owned));
    command.push(far.root.join("submitted").display().to_string());
    let variables = far.variables.iter();
    command.extend(variables.map(|(name, value)| format!("{name}={}", value.display())));
    user.machine_settings(json!({"pools": {"far": {"command": command, "slots": 3}}}));
}

/// Has `alp` on `far` run as `how`, in which `job` is the real one and `$number` counts its jobs from 1.
pub fn wrap_alp(far: &World, how: &str) {
    let alp = binary("alp");
    let jobs = far.root.join("jobs");
    let text = format!(
        "job() {{ {alp:?} job; }}\nmkdir -p {jobs:?}; number=1; until mkdir {jobs:?}/$number 2>&-; do ((number++)); done\n{how}"
    );
    script(far, far.bin.join("alp"), &text);
}

pub fn is_root() -> bool {
    rustix::process::getuid().is_root()
}

/// A network with nothing outside it.
pub struct Lan(Daemon);

impl Lan {
    pub fn new() -> Self {
        // With loopback alone, Slurm's name lookups find nothing.
        let setup = "hostname lan; ip link set lo up; ip link add here type veth peer name there
            ip address add 10.9.0.1/24 dev here; ip link set here up; ip link set there up; echo up; exec cat";
        let mut command = Command::new("unshare");
        command.args((!is_root()).then_some("--map-root-user"));
        command.args(["--net", "--uts", "sh", "-ec", setup]);
        let mut holder = Daemon::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let mut said = BufReader::new(holder.0.stdout.take().unwrap()).lines();
        assert_eq!(said.next().unwrap().unwrap(), "up");
        Self(holder)
    }

    fn words(&self) -> String {
        let user = if is_root() {
            ""
        } else {
            " --user --preserve-credentials"
        };
        format!("nsenter --target {} --net --uts{user}", self.0.0.id())
    }

    /// A server on `far`, where its user's login has that machine's home and variables.
    pub fn serve(
        &self,
        far: &World,
        user: &World,
        user_id: u32,
        server: &[&dyn AsRef<OsStr>],
    ) -> Daemon {
        let name = if user_id == 0 { "root" } else { "me" };
        let login = format!(
            "{name}:x:{user_id}:{user_id}::{}:/bin/bash\n",
            far.home.display()
        );
        let variables = far.variables.iter();
        let profile =
            String::from_iter(variables.map(|(name, value)| format!("export {name}={value:?}\n")));
        for file in [".bash_profile", ".bashrc"] {
            far.write(far.home.join(file), &profile);
        }
        let mut command = far.command("env");
        command.args(self.words().split(' ')).args(enter(far, user));
        command
            .arg("--ro-bind")
            .arg(far.write("../passwd", login))
            .arg("/etc/passwd");
        if user_id != 0 {
            let id = &user_id.to_string();
            command.args([
                "--unshare-user",
                "--uid",
                id,
                "--gid",
                id,
                "--cap-drop",
                "ALL",
            ]);
        }
        Daemon::start(command.args(server))
    }

    /// Puts the client `name` on the user's `PATH`, connected to this network.
    pub fn lend(&self, user: &World, name: &str, command: &str) {
        script(
            user,
            user.bin.join(name),
            &format!("exec {} {command} \"$@\"", self.words()),
        );
    }
}

pub fn recipe(name: &str) -> PathBuf {
    project_root().join("examples/pools").join(name)
}
