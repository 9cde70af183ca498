//! Writing tasks, and reading what a run left.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};

pub use alp_tests::{Output, RunExt, World, eventually, running};
use rustix::process::{Pid, Signal, kill_process};
pub use serde_json::{Value, json};

/// A task whose worker runs `script`, and whose one criterion, `done`, runs `command`.
pub fn task(script: &str, command: &str) -> Value {
    json!({
        "id": "t",
        "goal": format!("#!sh\n{script}\n#!end"),
        "acceptance_criteria": [{"id": "done", "verify": {"cmd": command}}],
    })
}

pub trait TaskExt {
    fn with(self, more: Value) -> Value;
    fn and(self, criterion: Value) -> Value;
    fn once(self) -> Value;
    fn isolated(self) -> Value;
}

impl TaskExt for Value {
    fn with(mut self, more: Value) -> Value {
        self.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        self
    }

    fn and(mut self, criterion: Value) -> Value {
        self["acceptance_criteria"]
            .as_array_mut()
            .unwrap()
            .push(criterion);
        self
    }

    fn isolated(mut self) -> Value {
        self["scope"]["isolation"] = "worktree".into();
        self
    }

    fn once(mut self) -> Value {
        self["execution_policy"]["loop_budget"] = 0.into();
        self
    }
}

pub trait Gate {
    /// Saves `<id>.yaml` outside the repository.
    fn save(&self, task: &Value) -> String;
    fn gate(&self, task: Value) -> Output;
    fn gate_with(&self, task: Value, flags: &[&str]) -> Output;
    fn start(&self, task: Value) -> Child;
    fn runs(&self) -> PathBuf;
    /// A path in the newest run; `1/2/x` is `x` in the first hop's second attempt.
    fn evidence(&self, path: &str) -> PathBuf;
    fn text(&self, path: &str) -> String;
    fn json(&self, path: &str) -> Value;
    fn commit(&self, files: &[(&str, &str)]);
    /// The newest run's.
    fn worktree(&self) -> PathBuf;
    /// Waits until a worker or a check has made `path`, in whichever copy of the checkout it has.
    fn await_file(&self, path: &str);
    fn status(&self) -> String;
    /// The checkout's files, as git would commit them.
    fn tree(&self) -> String;
}

impl Gate for World {
    fn save(&self, task: &Value) -> String {
        let file = self
            .root
            .join(format!("tasks/{}.yaml", task["id"].as_str().unwrap()));
        self.write(file, serde_json::to_string_pretty(task).unwrap())
            .display()
            .to_string()
    }

    fn gate(&self, task: Value) -> Output {
        self.gate_with(task, &[])
    }

    fn gate_with(&self, task: Value, flags: &[&str]) -> Output {
        self.command("ccs-dispatch-run")
            .arg(self.save(&task))
            .args(flags)
            .run()
    }

    fn start(&self, task: Value) -> Child {
        let mut command = self.command("ccs-dispatch-run");
        command
            .arg(self.save(&task))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    fn runs(&self) -> PathBuf {
        self.home.join(".local/share/ccs-dashboard/dispatch/runs")
    }

    fn evidence(&self, path: &str) -> PathBuf {
        let entries = |dir: &PathBuf| {
            fs::read_dir(dir)
                .unwrap()
                .map(|entry| entry.unwrap().path())
        };
        let mut found = entries(&self.runs())
            .max_by_key(|run| (run.metadata().unwrap().created().unwrap(), run.clone()))
            .unwrap();
        for (depth, part) in path.split('/').filter(|part| !part.is_empty()).enumerate() {
            found = match (depth, part.parse::<u32>()) {
                (0, Ok(hop)) => entries(&found)
                    .find(|dir| dir.to_string_lossy().contains(&format!("/hop-{hop:02}-")))
                    .unwrap(),
                (1, Ok(attempt)) => found.join(format!("attempt-{attempt:02}")),
                _ => found.join(part),
            };
        }
        found
    }

    #[track_caller]
    fn text(&self, path: &str) -> String {
        self.read(self.evidence(path))
    }

    #[track_caller]
    fn json(&self, path: &str) -> Value {
        self.read_json(self.evidence(path))
    }

    fn worktree(&self) -> PathBuf {
        self.json("run.json")["worktree"]["path"]
            .as_str()
            .unwrap()
            .into()
    }

    #[track_caller]
    fn await_file(&self, path: &str) {
        eventually(path, || self.has_anywhere(path));
    }

    fn status(&self) -> String {
        self.sh("git status --porcelain").stdout
    }

    fn tree(&self) -> String {
        self.sh("export GIT_INDEX_FILE=../index; rm -f ../index; git add -A; git write-tree")
            .ok()
            .stdout
            .trim()
            .to_owned()
    }

    fn commit(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            self.write(path, content);
        }
        self.sh("git add -A && git commit -q -m more").ok();
    }
}

/// The named fields, as a list.
pub fn fields(value: &Value, names: &str) -> Value {
    names.split(' ').map(|name| value[name].clone()).collect()
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

pub fn finish(child: Child) -> Output {
    child.wait_with_output().unwrap().into()
}

/// A command that never ends, and that `running` finds by this text alone.
pub fn endless() -> String {
    format!("sleep 9999.{}", fastrand::u64(1_000_000_000..))
}
