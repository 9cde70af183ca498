//! Shared by the `ccs-dispatch*` binaries. Each only execs the `alp` in its own directory, which keeps them tiny.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

pub fn become_alp(name: &str) -> ExitCode {
    let error = match std::env::current_exe() {
        Ok(this) => Command::new(this.with_file_name("alp"))
            .arg0(name)
            .args(std::env::args_os().skip(1))
            .exec(),
        Err(error) => error,
    };
    eprintln!("ERROR     ALP_NOT_FOUND: cannot start the `alp` beside {name}: {error}");
    eprintln!("hint: keep alp and the ccs-dispatch commands in one directory");
    ExitCode::from(2)
}
