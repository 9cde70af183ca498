//! Which of the user's git settings a workspace or a view gets.

use crate::checkout::Checkout;
use crate::config_file::setting;

/// Prefixes of the keys that describe the user's own git directory and working tree. These are not copied.
const OWN_KEYS: [&str; 12] = [
    "core.bare",
    "core.fsmonitor",
    "core.repositoryformatversion",
    "core.sparsecheckout",
    "core.splitindex",
    "core.untrackedcache",
    "core.worktree",
    "extensions.",
    "include.",
    "includeif.",
    "index.sparse",
    "lfs.storage",
];

/// Suffixes of the keys whose values may be credentials. A helper can be a script that contains the token.
const SECRET_KEYS: [&str; 8] = [
    ".extraheader",
    ".helper",
    "apikey",
    "api-key",
    "password",
    "secret",
    "smtppass",
    "token",
];

/// The repository's own settings, as the text of a config file, with no credentials.
pub(super) fn shared_settings(user: &Checkout) -> String {
    let shared = user.settings.iter().filter(|one| {
        one.is_local
            && !OWN_KEYS.iter().any(|own| one.key.starts_with(own))
            && !SECRET_KEYS.iter().any(|end| one.key.ends_with(end))
            && one.key != "imap.pass"
    });
    shared
        .map(|one| {
            // The middle of a key can be a URL, as in `url.URL.insteadOf`.
            let (group, name) = one.key.rsplit_once('.').unwrap_or_default();
            let key = format!("{}.{name}", without_credentials(group));
            let value = match one.value.rsplit_once('@') {
                // A proxy's address needs no scheme.
                Some((_, host)) if name == "proxy" && !one.value.contains("://") => host.to_owned(),
                _ => without_credentials(&one.value),
            };
            setting(&key, &value)
        })
        .collect()
}

/// Removes the login and the query from each URL in `text`. Only ssh keeps its user name, since elsewhere that is often a token.
fn without_credentials(text: &str) -> String {
    let Some((before, rest)) = text.split_once("://") else {
        return text.to_owned();
    };
    let end = rest.find([' ', '\t', '\n', '"', '\'']);
    let (url, after) = rest.split_at(end.unwrap_or(rest.len()));
    let (authority, path) = url.split_at(url.find('/').unwrap_or(url.len()));
    let host = match authority.rsplit_once('@') {
        Some((login, host)) if before.ends_with("ssh") => {
            format!("{}@{host}", login.split(':').next().unwrap_or_default())
        }
        Some((_, host)) => host.to_owned(),
        None => authority.to_owned(),
    };
    let url = format!("{host}{path}");
    let url = url.split('?').next().unwrap_or_default();
    format!("{before}://{url}{}", without_credentials(after))
}
