//! An agent that does what the test tells it, when the test tells it, inside its real sandbox.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use alp_tests::{Output, World, eventually};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

/// A named pipe works on a read-only mount.
const SCRIPT: &str = r#"exec 8<"$STRINGS/orders" 9>"$STRINGS/replies"
while IFS= read -r -d '' order <&8; do
  case $order in exit*) eval "$order";; esac
  bash -ec "$order" >/tmp/out 2>/tmp/err 8<&- 9>&- </dev/null
  printf '%s\0%s\0%s\0' $? "$(cat /tmp/out)" "$(cat /tmp/err)" >&9
done"#;

/// Dropping it makes the agent exit.
pub struct Puppet {
    /// Empty until it is launched.
    pub id: String,
    directory: PathBuf,
    orders: File,
    replies: File,
}

pub fn quote(text: &str) -> String {
    shlex::try_quote(text).unwrap().into_owned()
}

/// A task that the scripted agent runs, quoted for a shell.
pub fn task(script: &str) -> String {
    quote(&format!("#!sh\n{script}"))
}

pub fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
        .to_owned()
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

impl Puppet {
    pub fn new(world: &World) -> Self {
        let directory = tempfile::tempdir_in(&world.root).unwrap().keep();
        let [orders, replies] = ["orders", "replies"].map(|name| {
            let path = directory.join(name);
            mkfifoat(CWD, &path, Mode::RWXU).unwrap();
            File::options().read(true).write(true).open(path).unwrap()
        });
        Self {
            id: String::new(),
            directory,
            orders,
            replies,
        }
    }

    pub fn script(&self) -> String {
        format!(
            "STRINGS={}\n{SCRIPT}",
            quote(self.directory.to_str().unwrap())
        )
    }

    /// Does not wait for the reply.
    pub fn order(&self, script: &str) {
        (&self.orders)
            .write_all(format!("{script}\0").as_bytes())
            .unwrap();
    }

    #[track_caller]
    pub fn reply(&self) -> Output {
        let mut bytes = Vec::new();
        while bytes.iter().filter(|byte| **byte == 0).count() < 3 {
            let patience = Timespec {
                tv_sec: 120,
                tv_nsec: 0,
            };
            let ready = poll(
                &mut [PollFd::new(&self.replies, PollFlags::IN)],
                Some(&patience),
            );
            assert_eq!(ready, Ok(1), "the agent never answered");
            let mut chunk = [0; 1 << 16];
            let count = (&self.replies).read(&mut chunk).unwrap();
            bytes.extend(&chunk[..count]);
        }
        let reply = String::from_utf8_lossy(&bytes);
        let parts: Vec<_> = reply.split('\0').collect();
        Output {
            code: parts[0].parse().ok(),
            stdout: parts[1].to_owned(),
            stderr: parts[2].to_owned(),
        }
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        self.order(script);
        self.reply()
    }

    /// Delegates `script` in the foreground. `arguments` begin with the role.
    #[track_caller]
    pub fn delegate(&self, arguments: &str, script: &str) -> Output {
        self.sh(&format!("alp delegate {arguments} -- {}", task(script)))
    }

    /// Delegates to another puppet in the background, and waits until it runs.
    #[track_caller]
    pub fn start(&self, world: &World, arguments: &str) -> Self {
        let mut child = Self::new(world);
        let result = self
            .delegate(&format!("{arguments} --background"), &child.script())
            .ok();
        child.id = text(&result.json()["executionId"]);
        child.await_running(world);
        child
    }

    #[track_caller]
    pub fn await_running(&self, world: &World) {
        self.sh("true").ok();
        eventually("the agent is shown running", || {
            self.status(world)["status"] == "running"
        });
    }

    /// Ends the agent, and gives its result.
    #[track_caller]
    pub fn exit(&self, world: &World, code: i32) -> Value {
        self.order(&format!("exit {code}"));
        self.wait(world)
    }

    #[track_caller]
    pub fn wait(&self, world: &World) -> Value {
        world.alp(&["delegation", "wait", &self.id]).json()
    }

    #[track_caller]
    pub fn status(&self, world: &World) -> Value {
        world.alp(&["delegation", "status", &self.id]).json()
    }

    #[track_caller]
    pub fn tree(&self, world: &World) -> Value {
        world
            .alp(&["delegation", "tree", &self.id, "--json"])
            .ok()
            .json()
    }
}

/// `alp run` with a puppet as its main. Dropping it cancels the session.
pub struct Session {
    pub main: Puppet,
    client: Option<Child>,
}

impl std::ops::Deref for Session {
    type Target = Puppet;

    fn deref(&self) -> &Puppet {
        &self.main
    }
}

impl Session {
    #[track_caller]
    pub fn open(world: &World) -> Self {
        let mut main = Puppet::new(world);
        let mut command = world.command("alp");
        command.args(["run", "--", &format!("#!sh\n{}", main.script())]);
        let mut client = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // With no buffer to speak of, so that the rest is still there for `end`.
        let mut stderr = BufReader::with_capacity(1, client.stderr.as_mut().unwrap());
        let mut first_line = String::new();
        stderr.read_line(&mut first_line).unwrap();
        main.id = first_line
            .split_once("session exec_")
            .map(|(_, id)| format!("exec_{}", id.trim_end()))
            .expect(&first_line);
        let session = Self {
            main,
            client: Some(client),
        };
        session.await_running(world);
        session
    }

    pub fn client_pid(&self) -> u32 {
        self.client.as_ref().unwrap().id()
    }

    pub fn supervisor_pid(&self) -> u32 {
        children(self.client_pid())[0]
    }

    /// Waits for `alp run` itself.
    pub fn end(&mut self) -> Output {
        self.client
            .take()
            .unwrap()
            .wait_with_output()
            .unwrap()
            .into()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(mut client) = self.client.take() {
            signal(client.id(), Signal::TERM);
            let _ = client.wait();
        }
    }
}

pub fn children(pid: u32) -> Vec<u32> {
    let is_child = |candidate: &u32| {
        let status =
            std::fs::read_to_string(format!("/proc/{candidate}/status")).unwrap_or_default();
        status.contains(&format!("\nPPid:\t{pid}\n"))
    };
    pids().filter(is_child).collect()
}

fn pids() -> impl Iterator<Item = u32> {
    std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .flat_map(|entry| entry.file_name().to_string_lossy().parse())
}

/// Every process that has this world's home, and so was started from it.
pub fn processes(world: &World) -> Vec<u32> {
    let mark = format!("HOME={}\0", world.home.display());
    let marked = |pid: &u32| {
        let variables = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        String::from_utf8_lossy(&variables).contains(&mark)
    };
    pids().filter(marked).collect()
}

/// A repository with `src/parser`, `src/lexer` and `docs`.
pub fn world() -> World {
    let world = World::new();
    for file in ["src/parser/a", "src/lexer/a", "docs/a"] {
        world.write(file, "old\n");
    }
    world.sh("git add -A && git commit -qm files").ok();
    world
}

/// Runs `script` as main, to its end.
#[track_caller]
pub fn run(world: &World, script: &str) -> Output {
    world.alp(&["run", "--", &format!("#!sh\nset -e\n{script}")])
}

#[track_caller]
pub fn list(world: &World) -> Vec<Value> {
    serde_json::from_value(world.alp(&["delegation", "list"]).ok().json()).unwrap()
}

#[track_caller]
pub fn refused(output: Output, code: &str) -> Output {
    assert_eq!(output.stdout, "", "{output}");
    output.exits(2).says(&format!("ERROR     {code}: "))
}
