//! Finding an adapter's CLI on this machine.

use alp_fs::own;
use alp_model::Code;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use alp_model::text::{excerpt, sha256};
use alp_plugins::contract::Description;
use anyhow::{Result, ensure};

use crate::Engine;
use crate::utility::UtilityCommand;

const VERSION_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a version is cached. Short, since a version manager's shim stays the same file when the version changes.
const VERSION_REMEMBERED: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug)]
pub struct Runtime {
    /// The adapter's name.
    pub name: String,
    pub description: Description,
    /// `None` if it is not installed.
    pub executable: Option<PathBuf>,
    /// A file of the right name is on `PATH`, but is not executable.
    unrunnable: bool,
}

impl Runtime {
    /// The exit code that a shell would give for the missing program, and a message that says how to fix it.
    pub(crate) fn absence(&self) -> (i32, String) {
        let Description {
            executable,
            install_hint,
            ..
        } = &self.description;
        if self.unrunnable {
            (
                126,
                format!("`{executable}` is not executable: chmod +x it\n"),
            )
        } else {
            (
                127,
                format!("`{executable}` is not on PATH: {install_hint}\n"),
            )
        }
    }
}

impl Engine {
    /// Launches nothing. An error means that there is no such adapter, or that it is broken.
    pub fn runtime(&self, name: &str) -> Result<Runtime> {
        let description = self.plugins.describe(name)?;
        let search_path = self.env.get_os("PATH").unwrap_or_default();
        let found = which::which_in(&description.executable, Some(search_path), &self.env.cwd).ok();
        // Resolve the program's directory, since it may be a link under /run, which no sandbox sees.
        let executable = found
            .and_then(|path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)));
        let mut candidates =
            std::env::split_paths(search_path).map(|entry| entry.join(&description.executable));
        let unrunnable = executable.is_none() && candidates.any(|path| path.is_file());
        Ok(Runtime {
            name: name.to_owned(),
            description,
            executable,
            unrunnable,
        })
    }

    /// The first line that the CLI prints about its version.
    pub fn version(&self, runtime: &Runtime, sandboxed: bool) -> Option<String> {
        let executable = runtime.executable.as_ref()?;
        let arguments = &runtime.description.version_arguments;
        let file = executable
            .metadata()
            .ok()
            .filter(|_| !arguments.is_empty())?;
        let identity = format!(
            "{:?}",
            (executable, file.ino(), file.ctime(), file.ctime_nsec())
        );
        let memo = self.home.cache().join("versions").join(sha256(identity));
        let age = memo
            .metadata()
            .and_then(|found| found.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        let remembered = age
            .filter(|age| *age < VERSION_REMEMBERED)
            .and_then(|_| own::read_to_string(&memo).ok());
        let version = remembered.or_else(|| {
            let mut argv = vec![OsString::from(executable)];
            argv.extend(arguments.iter().map(OsString::from));
            let mut utility =
                UtilityCommand::new(self, argv, Path::new("/tmp"), VERSION_TIMEOUT).ok()?;
            self.show_program(&mut utility.plan, executable);
            // Some CLIs create their directories even to print a version, so point them at `/tmp`.
            for kind in ["CONFIG", "DATA", "STATE", "CACHE"] {
                utility
                    .variables
                    .insert(format!("XDG_{kind}_HOME").into(), "/tmp".into());
            }
            let output = utility.run(&self.tools, sandboxed).ok()?;
            let printed = output.status.success().then_some(output.stdout)?;
            let line = excerpt(
                String::from_utf8_lossy(&printed)
                    .lines()
                    .next()
                    .unwrap_or_default(),
                200,
            );
            let _ = own::create_dir_all(memo.parent()?);
            let _ = alp_settings::files::write_atomically(&memo, line.as_bytes());
            Some(line)
        });
        version.filter(|line| !line.is_empty())
    }

    /// Runs a command in a sandbox, to see that one can be set up and that it denies a write.
    pub fn try_sandbox(&self) -> Result<()> {
        let script = "echo >/tmp/allowed && ! test -w \"$HOME\" && ! test -w /run";
        let argv = ["/bin/sh", "-c", script].map(OsString::from).into();
        let output = UtilityCommand::new(self, argv, Path::new("/"), VERSION_TIMEOUT)?
            .run(&self.tools, true)?;
        let message = "the sandbox started, but does not confine writes as it should";
        ensure!(
            output.status.success(),
            alp_model::Error::new(Code::SandboxUnavailable, message).hint("reinstall bubblewrap")
        );
        Ok(())
    }
}
