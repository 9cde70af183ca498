//! Which git settings run a program, or lead to settings that may.

use git2::Config;

/// A `*` stands for any text. Keys are compared in lower case.
const PROGRAM_KEYS: &[&str] = &[
    // Matched by their ending, which also covers other tools that keep their settings in git's config.
    "*cmd",
    "*command",
    "*program",
    "*helper",
    "*editor",
    "*pager",
    "*browser",
    "*hook",
    "*askpass",
    "*.driver",
    "*.textconv",
    "*.tool",
    "*.guitool",
    "*.viewer",
    "alias.*",
    "browser.*",
    "difftool.*.path",
    "filter.*.clean",
    "filter.*.process",
    "filter.*.smudge",
    "hook.*",
    "include.path",
    "includeif.*.path",
    "man.*.path",
    "mergetool.*.path",
    "pager.*",
    "protocol.*allow",
    "lfs.customtransfer.*",
    "lfs.extension.*",
    "core.fsmonitor",
    "core.gitproxy",
    "core.hookspath",
    "diff.external",
    "imap.tunnel",
    "init.templatedir",
    "instaweb.httpd",
    "instaweb.modulepath",
    "interactive.difffilter",
    "remote.*.receivepack",
    "remote.*.uploadpack",
    "remote.*.vcs",
    "sendemail.*smtpserver",
];

fn matches(pattern: &str, key: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => key
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => pattern == key,
    }
}

pub fn runs_code(key: &str, value: &str) -> bool {
    let key = key.to_ascii_lowercase();
    // These keys take either a command or a boolean, and a boolean runs nothing.
    if key == "core.fsmonitor" || key.starts_with("pager.") {
        return Config::parse_bool(value).is_err();
    }
    PROGRAM_KEYS.iter().any(|pattern| matches(pattern, &key))
        || matches("submodule.*.update", &key) && value.starts_with('!')
        || key.starts_with("url.ext::")
        || value.starts_with("ext::")
}

pub fn is_include(key: &str) -> bool {
    key == "include.path" || matches("includeif.*.path", key)
}
