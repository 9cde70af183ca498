//! A live session whose `main` runs the shell commands that a test sends it.

use std::cell::Cell;
use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use alp_tests::{Output, World, eventually};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::fs::{CWD, Mode, OFlags};
use serde_json::{Value, json};

/// A pipe can be written on a read-only mount, which is all that `main` has.
const REMOTE_SHELL: &str = r#"
while read -r script <&3 && [ "$script" != end ]; do
  bash -e "$script" >/tmp/out 2>/tmp/err 3<&- </dev/null
  echo "$?,$(base64 -w0 /tmp/out),$(base64 -w0 /tmp/err)" >"$1/answers"
done 3<"$1/orders"
"#;

pub struct Session<'a> {
    world: &'a World,
    directory: PathBuf,
    client: Child,
    orders: File,
    answers: File,
    files: Cell<u32>,
}

impl<'a> Session<'a> {
    pub fn open(world: &'a World) -> Self {
        Self::open_with(world, &["run"])
    }

    pub fn open_with(world: &'a World, command: &[&str]) -> Self {
        let directory = tempfile::tempdir_in(&world.root).unwrap().keep();
        let [orders, answers] = ["orders", "answers"].map(|name| {
            let path = directory.join(name);
            rustix::fs::mkfifoat(CWD, &path, Mode::RWXU).unwrap();
            let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
            File::from(rustix::fs::open(&path, flags, Mode::empty()).unwrap())
        });
        let shell = world.write(directory.join("shell"), REMOTE_SHELL);
        let task = format!("#!sh bash {} {}", shell.display(), directory.display());
        let mut alp = world.command("alp");
        let client = alp
            .args(command)
            .args(["--", &task])
            .stdout(Stdio::null())
            .stderr(File::create(directory.join("stderr")).unwrap());
        let session = Self {
            world,
            client: client.spawn().unwrap(),
            directory,
            orders,
            answers,
            files: Cell::new(0),
        };
        session.sh("true").ok();
        session
    }

    /// The id of the client's only child.
    pub fn supervisor(&self) -> i32 {
        let client = self.client.id().to_string();
        self.world
            .sh(&format!(
                "grep -ls '^PPid:.{client}$' /proc/*/status | cut -d/ -f3"
            ))
            .stdout
            .trim()
            .parse()
            .unwrap()
    }

    fn file(&self, content: &str) -> String {
        let name = self.files.replace(self.files.get() + 1).to_string();
        self.world
            .write(self.directory.join(name), content)
            .display()
            .to_string()
    }

    /// Runs `script` as `main`.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        writeln!(&self.orders, "{}", self.file(script)).unwrap();
        let mut answer = String::new();
        eventually("main answers", || {
            let _ = (&self.answers).read_to_string(&mut answer);
            let said = self.world.read(self.directory.join("stderr"));
            assert!(!said.contains("ERROR "), "{said}");
            answer.ends_with('\n')
        });
        let parts: Vec<_> = answer.trim_end().split(',').collect();
        let text =
            |part| String::from_utf8_lossy(&BASE64_STANDARD.decode(part).unwrap()).into_owned();
        Output {
            code: parts[0].parse().ok(),
            stdout: text(parts[1]),
            stderr: text(parts[2]),
        }
    }

    /// A task that makes the scripted agent run `script`.
    pub fn task(&self, script: &str) -> String {
        format!("#!sh bash -e {}", self.file(script))
    }

    #[track_caller]
    pub fn try_delegate(&self, role_and_flags: &str, script: &str) -> Output {
        self.sh(&format!(
            "alp delegate {role_and_flags} -- '{}'",
            self.task(script)
        ))
    }

    #[track_caller]
    pub fn delegate(&self, role_and_flags: &str, script: &str) -> Delegated {
        let result = self.try_delegate(role_and_flags, script).ok().json();
        let id = |key: &str| result[key].as_str().unwrap().to_owned();
        Delegated {
            id: id("executionId"),
            request: id("requestId"),
            result,
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let _ = writeln!(&self.orders, "end");
        if std::thread::panicking() {
            let _ = self.client.kill();
        }
        let _ = self.client.wait();
    }
}

pub struct Delegated {
    pub id: String,
    pub request: String,
    pub result: Value,
}

impl Delegated {
    pub fn evaluation(&self) -> &str {
        self.result["evidence"]["evaluation"].as_str().unwrap()
    }

    /// As a plain terminal gets it.
    #[track_caller]
    pub fn evidence(&self, world: &World) -> Value {
        world
            .alp(&["delegation", "evidence", &self.id, "--json"])
            .ok()
            .json()
    }

    #[track_caller]
    pub fn item(&self, world: &World, kind: &str) -> Value {
        let evidence = self.evidence(world);
        let mut items = evidence["items"].as_array().unwrap().iter();
        items
            .find(|item| item["kind"] == kind)
            .unwrap_or_else(|| panic!("no {kind} in {evidence:#}"))
            .clone()
    }
}

/// Shell that goes on once the test has called [`release`].
pub fn hold(world: &World, name: &str) -> String {
    // Not in the world's root: a sandbox sees no new file beside a socket that is hidden from it.
    std::fs::create_dir_all(world.root.join("released")).unwrap();
    format!(
        "until [ -e {} ]; do sleep 0.05; done",
        world.root.join("released").join(name).display()
    )
}

pub fn release(world: &World, name: &str) {
    world.write(world.root.join("released").join(name), "");
}

/// Shell that prints these lines of Claude's stream.
pub fn stream(events: &[Value]) -> String {
    let lines: Vec<_> = events.iter().map(Value::to_string).collect();
    format!("cat <<'END'\n{}\nEND\n", lines.join("\n"))
}

/// A call that costs 100 tokens, and its result.
pub fn tool_use(id: &str, command: &str, output: &str, is_error: bool) -> [Value; 2] {
    let usage = json!({ "input_tokens": 40, "output_tokens": 30, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 10 });
    let call =
        json!({ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": command } });
    let result = json!({ "type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": output });
    [
        json!({ "type": "assistant", "message": { "id": id, "content": [call], "usage": usage } }),
        json!({ "type": "user", "message": { "content": [result] } }),
    ]
}

pub fn answer(text: &str) -> Value {
    json!({ "type": "result", "result": text, "is_error": false })
}

/// A world with `src/a`, `src/b` and `docs/guide` committed.
pub fn project() -> World {
    let world = World::new();
    world.sh(SEED).ok();
    world
}

pub const SEED: &str = "mkdir -p src docs; for f in src/a src/b docs/guide; do echo old >$f; done; git add -A; git commit -qm files";
