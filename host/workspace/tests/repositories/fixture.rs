use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use alp_workspace::{
    Changes, Checkout, Git, GitCall, GitState, PathRules, Recorder, Repository, Snapshots, View,
    Writer,
};
use tempfile::TempDir;

/// Shell text that makes the usual repository, given the arguments of `git init`.
pub fn seeded(init: &str) -> String {
    format!(
        "git init -q {init}; mkdir src docs; echo one >src/a; echo two >src/b; echo text >docs/guide
         echo '*.log' >.gitignore; git add -A; git commit -qm first"
    )
}

pub struct Fixture {
    pub scratch: TempDir,
    pub workspace: PathBuf,
    /// Those that may run a program which the repository names.
    pub confined_git_calls: Arc<AtomicUsize>,
}

fn command(program: &str, home: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

impl Fixture {
    pub fn usual() -> Self {
        Self::new(&seeded(""))
    }

    /// The workspace is wherever `setup` ends up.
    pub fn new(setup: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let config = "[user]\nname = t\nemail = t@example.com\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n";
        std::fs::write(scratch.path().join(".gitconfig"), config).unwrap();
        let workspace = scratch.path().to_owned();
        let mut fixture = Self {
            scratch,
            workspace,
            confined_git_calls: Arc::default(),
        };
        let end = fixture
            .run(&format!("mkdir repo; cd repo; {{ {setup}\n}} >&2; pwd -P"))
            .stdout;
        fixture.workspace = std::ffi::OsStr::from_bytes(end.trim_ascii_end()).into();
        fixture
    }

    fn run(&self, script: &str) -> Output {
        let mut shell = command("bash", self.scratch.path());
        let output = shell
            .args(["-ec", script])
            .current_dir(&self.workspace)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{script}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        output
    }

    pub fn sh(&self, script: &str) -> String {
        String::from_utf8_lossy(&self.run(script).stdout).into_owned()
    }

    pub fn checkout(&self) -> Checkout {
        let home = self.scratch.path().to_owned();
        let calls = self.confined_git_calls.clone();
        let user_directory = home.join(".config/git");
        let runner = Arc::new(move |call: GitCall| {
            calls.fetch_add(call.confined.into(), Ordering::Relaxed);
            let input = tempfile::NamedTempFile::new()?;
            std::fs::write(&input, &call.stdin)?;
            let mut git = command("git", &home);
            git.args(call.arguments)
                .envs(call.variables)
                .current_dir(call.cwd);
            Ok(git.stdin(Stdio::from(input.reopen()?)).output()?)
        });
        let repository = Repository::discover(&self.workspace).unwrap().unwrap();
        Checkout::open(
            repository,
            Git {
                output_directories: [
                    "__pycache__",
                    ".cache",
                    ".venv",
                    "build",
                    "dist",
                    "node_modules",
                    "out",
                    "target",
                ]
                .map(String::from)
                .into(),
                runner,
                user_directory,
            },
        )
        .unwrap()
    }

    pub fn snapshots(&self) -> Snapshots {
        let store = tempfile::tempdir_in(&self.scratch).unwrap().keep();
        Snapshots::open(&self.checkout(), &store, &[]).unwrap()
    }

    /// The full id of what `name` names.
    pub fn id(&self, name: &str) -> String {
        self.sh(&format!("git rev-parse '{name}'"))
            .trim()
            .to_owned()
    }

    /// A view of HEAD, at `~/view`.
    pub fn view(&self, snapshots: &Snapshots) -> View {
        let head = self.id("HEAD");
        let place = self.scratch.path().join("view");
        let tree = snapshots.tree_of_commit(&head).unwrap();
        View::create(snapshots, &tree, &place, GitState::CleanAt(&head)).unwrap()
    }

    pub fn recorder(&self, store: &str) -> Recorder {
        let checkout = self.checkout();
        let rules = PathRules::new(self.workspace.strip_prefix(checkout.top()).unwrap());
        let snapshots = Snapshots::open(&checkout, &self.scratch.path().join(store), &[]).unwrap();
        Recorder::open(&snapshots, &rules).unwrap()
    }

    /// What `agent` is charged with.
    pub fn record(&self, agent: &str) -> Changes {
        let store = tempfile::tempdir_in(&self.scratch).unwrap().keep();
        self.span(&mut self.recorder(store.to_str().unwrap()), agent)
    }

    pub fn span(&self, recorder: &mut Recorder, agent: &str) -> Changes {
        self.write_as(Writer::Agent, recorder, agent)
    }

    pub fn write_as(&self, writer: Writer, recorder: &mut Recorder, script: &str) -> Changes {
        recorder.begin(writer).unwrap();
        self.sh(script);
        recorder.end(&|_| false).unwrap();
        recorder.changes().unwrap()
    }

    /// The paths under the workspace that git calls changed.
    pub fn git_paths(&self) -> Vec<PathBuf> {
        let prefix = self
            .run("git rev-parse --show-prefix")
            .stdout
            .trim_ascii_end()
            .len();
        let status = self
            .run("git status --porcelain -z -uall --no-renames .")
            .stdout;
        let entries = status
            .split(|&byte| byte == 0)
            .filter(|entry| !entry.is_empty());
        let mut paths: Vec<PathBuf> = entries
            .map(|entry| std::ffi::OsStr::from_bytes(&entry[3 + prefix..]).into())
            .collect();
        paths.sort();
        paths.dedup();
        paths
    }

    /// Every file's name, kind, execute bit and content, but for `.git`.
    pub fn state(&self) -> String {
        self.sh(
            "find . -name .git -prune -o -type l -printf '%p -> %l\\n' -o -type f \
             '(' -perm -100 -printf '%p +x\\n' -o -true ')' -exec sha256sum {} + | LC_ALL=C sort",
        )
    }

    pub fn apply(&self, changes: &Changes, flags: &str) {
        std::fs::write(self.scratch.path().join("patch"), changes.patch().unwrap()).unwrap();
        self.sh(&format!("git apply {flags} ~/patch"));
    }
}

pub fn summary(changes: &Changes) -> Vec<String> {
    changes
        .list()
        .iter()
        .map(|change| format!("{:?} {}", change.kind, change.path.display()))
        .collect()
}

pub fn status(recorder: &Recorder) -> String {
    let snapshots = recorder.snapshots();
    String::from_utf8(snapshots.checkout.status(&snapshots.path).unwrap()).unwrap()
}
