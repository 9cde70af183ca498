//! A process's environment variables, and those that mean nothing in a sandbox.

use std::collections::BTreeMap;
use std::ffi::OsString;

pub type Variables = BTreeMap<OsString, OsString>;

/// These variables name sockets and directories that a sandbox does not have.
const OUTSIDE_VARIABLES: [&str; 7] = [
    "SSH_AUTH_SOCK",
    "TMUX",
    "TMUX_PANE",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "TMPDIR",
    "OLDPWD",
];

/// Whether a variable only describes the user's terminal or session, so that a command does not miss it.
pub fn describes_the_terminal(name: &str) -> bool {
    let prefixes = [
        "LC_", "LANG", "TERM", "XDG_", "SSH_", "LS_", "SHELL", "SHLVL", "PWD", "USER", "LOGNAME",
        "DISPLAY", "COLOR", "LESS",
    ];
    OUTSIDE_VARIABLES.contains(&name)
        || name == "_"
        || prefixes.iter().any(|prefix| name.starts_with(prefix))
        || name.to_ascii_lowercase().ends_with("_proxy")
}

pub fn drop_outside_variables(variables: &mut Variables) {
    for name in OUTSIDE_VARIABLES {
        variables.remove(&OsString::from(name));
    }
}
