//! What a program needs in order to run: its links, its interpreter and the toolchain around it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Places, children, read_start};

const PROGRAM_DIRECTORIES: [&str; 4] = ["bin", "sbin", "shims", "condabin"];
/// The directories beside `bin` that programs load from. Other siblings may be a project, or a tool's login.
const PARTS: [&str; 6] = ["bin", "lib", "lib32", "lib64", "libexec", "include"];
/// More such siblings. They are skipped in `~` and `~/.local`, where `share` has the data of every program.
const OWN_PARTS: [&str; 3] = ["share", "pyvenv.cfg", "global"];
/// A directory with one of these holds only an installation, and is listed whole since `PARTS` is not enough for it.
const INSTALLATION_MARKS: [&str; 14] = [
    "shims",          // pyenv, rbenv, asdf, mise
    "conda-meta",     // conda
    "Cellar",         // Homebrew
    "tools/image",    // Volta
    "pkg/tool",       // Go
    "lib/modules",    // a JDK
    "jre/lib",        // an older JDK
    "bin/m2.conf",    // Maven
    "bin/internal",   // Flutter
    "lib/gcc",        // a cross compiler
    "specifications", // RubyGems
    "autoload.php",   // Composer
    ".opam-switch",   // opam
    "bin/gcloud",     // Google's SDK
];
/// Programs here need no inspection: these directories are listed whole, and their scripts use only the system's programs.
const SYSTEM_PROGRAMS: [&str; 6] = [
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/share",
    "/nix/store",
    "/gnu/store",
];
const SCRIPT_BYTES: u64 = 4096;

fn is_systems(path: &Path) -> bool {
    SYSTEM_PROGRAMS.iter().any(|root| path.starts_with(root))
}

pub(super) fn is_program(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// Guesses from the path alone, since WSL puts thousands of Windows files on `PATH` and opening each would take seconds.
fn may_be_script(path: &Path) -> bool {
    let is_a_scripts = |ending| ["sh", "py"].iter().any(|known| ending == *known);
    !is_systems(path) && path.extension().is_none_or(is_a_scripts)
}

impl Places {
    /// Lists a directory of `PATH`, and what its programs need.
    pub fn add_search_directory(&mut self, directory: &Path) {
        let Some(real) = self.follow(directory) else {
            return;
        };
        // `PATH` may name one directory by several paths.
        if !self.seen.insert(real.join("*")) {
            return;
        }
        let is_too_wide = self.is_too_wide(&real);
        self.add(&real);
        self.add_toolchain(&real);
        for entry in children(&real) {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            if is_too_wide || is_link || may_be_script(&entry.path()) {
                self.add_program(&entry.path());
            }
        }
    }

    /// Lists an executable file, and what it needs.
    pub fn add_program(&mut self, program: &Path) {
        if !self.seen.insert(program.to_owned()) || !is_program(program) {
            return;
        }
        let directory = program.parent().and_then(|parent| self.follow(parent));
        let Some((directory, name)) = directory.zip(program.file_name()) else {
            return;
        };
        let file = directory.join(name);
        self.add_toolchain(&directory);
        if let Ok(target) = file.read_link() {
            self.add_program(&directory.join(&target));
            self.links.insert(file, target);
        } else if !is_systems(&file) {
            for other in self.programs_started_by(&file) {
                self.add_program(&other);
            }
            self.shown.insert(file);
        }
    }

    /// Lists what a file needs that is run as a program, or by an interpreter as in `node server.js`.
    pub fn add_script(&mut self, script: &Path) {
        self.add_program(script);
        if let Some(directory) = self.follow(script).as_deref().and_then(Path::parent) {
            self.add_toolchain(directory);
        }
    }

    /// A script's interpreter, and the program that a wrapper hands over to.
    fn programs_started_by(&self, script: &Path) -> Vec<PathBuf> {
        let text = read_start(script, SCRIPT_BYTES);
        if !text.starts_with("#!") {
            return Vec::new();
        }
        let lines = text
            .lines()
            .filter(|line| line.starts_with("#!") || line.contains("exec"));
        let words = lines.flat_map(|line| line.trim_start_matches("#!").split([' ', '\t']));
        let path = |word: &str| {
            let word = word.replace(['"', '\''], "");
            let homes = ["~/", "$HOME/", "${HOME}/"];
            match homes.iter().find_map(|home| word.strip_prefix(home)) {
                Some(rest) => self.home.join(rest),
                None => word.into(),
            }
        };
        words.map(path).filter(|path| path.is_absolute()).collect()
    }

    /// Lists what the programs in `directory`, which is a real path, were installed with.
    fn add_toolchain(&mut self, directory: &Path) {
        if is_systems(directory) || !self.seen.insert(directory.to_owned()) {
            return;
        }
        let is_modules = |above: &&Path| above.ends_with("node_modules");
        if let Some(modules) = directory.ancestors().filter(is_modules).last() {
            self.add(modules);
        } else if PROGRAM_DIRECTORIES
            .iter()
            .any(|name| directory.ends_with(name))
        {
            self.add(directory);
            self.add_prefix(directory.parent().unwrap_or(directory));
        } else if self.is_application(directory) {
            self.add(directory);
        }
    }

    fn add_prefix(&mut self, prefix: &Path) {
        let is_shared = self.is_too_wide(prefix);
        let is_marked = |mark: &&str| prefix.join(mark).exists();
        if !is_shared && INSTALLATION_MARKS.iter().any(is_marked) {
            return self.add(prefix);
        }
        for part in PARTS.iter().chain(OWN_PARTS.iter().filter(|_| !is_shared)) {
            self.add(&prefix.join(part));
        }
    }

    /// Whether `directory` is under a place such as `/opt`, where installers unpack programs, and is not in a git repository.
    fn is_application(&self, directory: &Path) -> bool {
        let roots = ["/opt", ".local/share", ".local/opt"].map(|root| self.home.join(root));
        let mut below_root = directory
            .ancestors()
            .take_while(|above| roots.iter().all(|root| root != above));
        roots.iter().any(|root| directory.starts_with(root))
            && below_root.all(|above| !above.join(".git").exists())
    }
}
