//! One test's own machine: an empty environment, a scratch home and a git repository.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::{Output, RunExt};

/// The system's own programs. `PATH` gets links to them, less any agent CLI among them.
const SYSTEM_PROGRAMS: &str = "/usr/bin";
const AGENT_CLIS: [&str; 5] = ["claude", "codex", "gemini", "opencode", "grok"];

pub fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A binary of this workspace, from the build that the running test belongs to.
pub fn binary(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let path = test.ancestors().nth(2).unwrap().join(name);
    assert!(
        path.exists(),
        "{} is not built: run scripts/test",
        path.display()
    );
    path
}

/// Waits for something that happens in another process.
#[track_caller]
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(120);
    while !happened() {
        assert!(Instant::now() < give_up, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether any process has `marker` in its command line.
pub fn running(marker: &str) -> bool {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let mut commands = processes.flat_map(|entry| fs::read(entry.path().join("cmdline")));
    commands.any(|command| {
        String::from_utf8_lossy(&command)
            .replace('\0', " ")
            .contains(marker)
    })
}

/// Kept beside the binaries, for every test of one build.
fn shared(name: &str) -> PathBuf {
    binary("alp").with_file_name("test-shared").join(name)
}

fn system_programs() -> PathBuf {
    let links = shared("system-programs");
    let source = Path::new(SYSTEM_PROGRAMS);
    if !AGENT_CLIS.iter().any(|cli| source.join(cli).exists()) {
        return source.to_owned();
    }
    fs::create_dir_all(&links).unwrap();
    for program in fs::read_dir(source).unwrap().flatten() {
        if !AGENT_CLIS.iter().any(|cli| program.file_name() == *cli) {
            let _ = symlink(program.path(), links.join(program.file_name()));
        }
    }
    links
}

pub struct World {
    _directory: TempDir,
    /// Holds the repository and a test's own files. It is on `PATH`, so sandboxes can read it.
    pub root: PathBuf,
    pub home: PathBuf,
    /// Outside both, as another project in `/srv` would be.
    pub outside: PathBuf,
    /// Commands start here.
    pub repo: PathBuf,
    /// First on `PATH`.
    pub bin: PathBuf,
    pub variables: BTreeMap<String, OsString>,
}

impl World {
    /// A repository with one commit, and the scripted agent installed as `claude`.
    #[expect(clippy::new_without_default)]
    pub fn new() -> Self {
        let world = Self::empty();
        world.install_agent("claude");
        world.write("README.md", "example\n");
        world
            .sh("git init -q -b main && git add -A && git commit -q -m start")
            .ok();
        world
    }

    /// No repository and no agent CLI.
    pub fn empty() -> Self {
        // Not under /tmp, which a sandbox replaces: a denial there would prove nothing.
        let directory = tempfile::Builder::new()
            .prefix("alp-")
            .tempdir_in("/var/tmp")
            .unwrap();
        let top = directory.path().canonicalize().unwrap();
        let [root, home, outside] = ["root", "home", "outside"].map(|name| top.join(name));
        let [repo, bin] = ["repo", "bin"].map(|name| root.join(name));
        for path in [&home.join(".alp"), &outside, &repo, &bin] {
            fs::create_dir_all(path).unwrap();
        }
        for name in [
            "alp",
            "ccs-dispatch-run",
            "ccs-dispatch-plan",
            "ccs-dispatch",
        ] {
            symlink(binary(name), bin.join(name)).unwrap();
        }
        // Compiling the built-in plugins anew would be most of a test's time.
        fs::create_dir_all(shared("cache")).unwrap();
        symlink(shared("cache"), home.join(".alp/cache")).unwrap();
        let identity = "[user]\nname = Test\nemail = test@example.com\n";
        fs::write(home.join(".gitconfig"), identity).unwrap();
        let search_path = [
            bin.clone(),
            system_programs(),
            // These three are there so that sandboxes can read them.
            root.clone(),
            project_root().join("tests"),
            crate::development_directory().join("mcp-sdk"),
        ];
        let variables = [
            ("HOME", home.clone().into()),
            ("PATH", std::env::join_paths(search_path).unwrap()),
            ("LANG", "C.UTF-8".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        let variables = variables
            .map(|(name, value)| (name.to_owned(), value))
            .into();
        Self {
            _directory: directory,
            root,
            home,
            outside,
            repo,
            bin,
            variables,
        }
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.variables
            .insert(name.to_owned(), value.as_ref().to_owned());
    }

    /// Puts the scripted agent on `PATH` under a CLI's name.
    pub fn install_agent(&self, name: &str) {
        symlink(
            project_root().join("tests/agents/scripted-agent"),
            self.bin.join(name),
        )
        .unwrap();
    }

    /// Makes every scripted agent run `script`, whatever its prompt.
    pub fn agent_does(&mut self, script: &str) {
        let path = self.write(self.root.join("agent-script"), script);
        self.set("AGENT_SCRIPT", path);
    }

    /// Lends the tests' own copy of a tool, such as `cargo` or `node`, to this world.
    #[track_caller]
    pub fn lend(&self, tool: &str) {
        assert!(
            !AGENT_CLIS.contains(&tool),
            "agent CLIs come only from the project's install"
        );
        let path = which::which(tool).unwrap_or_else(|_| panic!("this test needs `{tool}`"));
        symlink(path, self.bin.join(tool)).unwrap();
    }

    /// Gives this world a plugin cache that no other test shares.
    pub fn own_cache(&self) {
        fs::remove_file(self.home.join(".alp/cache")).unwrap();
    }

    /// A relative `path` is in the repository.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.repo.join(path);
        match fs::read(&path) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => panic!("{}: {error}", path.display()),
        }
    }

    #[track_caller]
    pub fn read_json(&self, path: impl AsRef<Path>) -> serde_json::Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.repo.join(path).symlink_metadata().is_ok()
    }

    /// In the checkout, or in a copy of it that a worker or a check has.
    pub fn has_anywhere(&self, path: &str) -> bool {
        let entries = [&self.home, &self.repo]
            .into_iter()
            .flat_map(walkdir::WalkDir::new);
        entries.flatten().any(|entry| entry.path().ends_with(path))
    }

    pub fn machine_settings(&self, settings: serde_json::Value) {
        self.write(self.home.join(".alp/settings.json"), settings.to_string());
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.variables)
            .current_dir(&self.repo)
            .stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn alp(&self, arguments: &[&str]) -> Output {
        self.command("alp").args(arguments).run()
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        self.command("bash").args(["-ec", script]).run()
    }

    /// Runs `script` on a terminal of its own, and types `keys` there.
    #[track_caller]
    pub fn on_terminal(&self, script: &str, keys: &str) -> Output {
        let typed = self.write(self.root.join("keys"), keys);
        let mut command = self.command("script");
        command
            .args(["-qec", script, "/dev/null"])
            .env("TERM", "xterm");
        command.stdin(fs::File::open(typed).unwrap()).run()
    }
}
