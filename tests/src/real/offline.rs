//! Running a test where the only network is loopback.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::RunExt;

/// Names the project's install of the CLIs, and marks the inner run.
const INSTALL: &str = "ALP_TEST_AGENT_CLIS";

/// Runs the calling test again in a network namespace of its own, and `test` only there.
///
/// A process with threads cannot enter a user namespace, and without one only root could do this.
pub fn offline(test: impl FnOnce()) {
    if std::env::var_os(INSTALL).is_some() {
        return test();
    }
    let closure = std::any::type_name_of_val(&test);
    let (_crate, name) = closure
        .trim_end_matches("::{{closure}}")
        .split_once("::")
        .unwrap();
    let inner = again_offline()
        .args(["--exact", name, "--include-ignored", "--nocapture"])
        .run()
        .ok()
        .prints(" 1 passed;");
    eprint!("{}", inner.stderr);
}

/// Goes on with this program in a network namespace of its own.
pub fn go_offline() {
    if std::env::var_os(INSTALL).is_none() {
        panic!(
            "cannot start bwrap: {}",
            again_offline().args(std::env::args_os().skip(1)).exec()
        );
    }
}

fn again_offline() -> Command {
    let mut command = Command::new("bwrap");
    command
        .args(["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"])
        .arg(std::env::current_exe().unwrap())
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env(INSTALL, install());
    command
}

/// Where `scripts/setup.d/50-agent-clis` puts them.
pub(super) fn install() -> PathBuf {
    std::env::var_os(INSTALL).map_or_else(
        || crate::development_directory().join("agent-clis"),
        PathBuf::from,
    )
}

pub(super) fn assert_offline() {
    // Some kernels put idle tunnel devices in every namespace, so look for routes.
    let routes = std::fs::read_to_string("/proc/self/net/route").unwrap();
    assert!(
        std::env::var_os(INSTALL).is_some() && routes.lines().count() <= 1,
        "a real CLI runs only inside `offline`"
    );
}
