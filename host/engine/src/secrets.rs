//! What a closed sandbox is kept from reading, and what no log keeps.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use alp_model::redact;
use alp_sandbox::{Mount, SandboxPlan};
use anyhow::Result;

use crate::Engine;
use crate::confinement::{hide, show};

const CREDENTIALS: &str = "~/.ssh ~/.aws ~/.azure ~/.oci ~/.kube ~/.docker ~/.gnupg ~/.pki ~/.password-store ~/.netrc ~/.git-credentials \
    ~/.pgpass ~/.my.cnf ~/.pypirc ~/.vault-token ~/.terraformrc ~/.terraform.d/credentials.tfrc.json ~/.gem/credentials ~/.env \
    ~/.cargo/credentials ~/.cargo/credentials.toml ~/.cache/huggingface/token ~/.local/share/keyrings ~/.mozilla ~/.thunderbird \
    ~/snap/firefox ~/snap/chromium ~/.var/app ~/Library/Keychains ~/.bash_history ~/.zsh_history ~/.local/share/fish/fish_history \
    $CARGO_HOME/credentials.toml $GNUPGHOME $KUBECONFIG $DOCKER_CONFIG $GH_CONFIG_DIR $NETRC $AWS_SHARED_CREDENTIALS_FILE \
    $GOOGLE_APPLICATION_CREDENTIALS";
/// In the user's configuration directory.
const IN_CONFIG: &str = "gh glab-cli hub git/credentials gcloud op rclone containers/auth.json pypoetry/auth.toml github-copilot \
    google-chrome chromium BraveSoftware microsoft-edge vivaldi mozilla";
/// These say where packages come from, and are hidden only if they hold a credential too.
const REGISTRY_SETTINGS: &str = "~/.npmrc ~/.yarnrc.yml ~/.config/pip/pip.conf ~/.pip/pip.conf ~/.config/uv/uv.toml ~/.m2/settings.xml ~/.gradle/gradle.properties";
const SECRET_WORDS: [&str; 13] = [
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASS",
    "PASSPHRASE",
    "KEY",
    "APIKEY",
    "CREDENTIALS",
    "AUTH",
    "PAT",
    "COOKIE",
];
const SHORTEST_SECRET: usize = 8;

/// A final `*` in `pattern` matches any ending.
pub fn names_variable(pattern: &str, name: &str) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(name == pattern, |prefix| name.starts_with(prefix))
}

pub fn looks_secret(name: &str, value: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    let is_named = upper
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| {
            SECRET_WORDS.contains(&word)
                || ["TOKEN", "PASSWORD", "SECRET"]
                    .iter()
                    .any(|end| word.ends_with(end))
        });
    let is_switch = matches!(value, "" | "0" | "1" | "true" | "false");
    (is_named && !is_switch && !upper.starts_with("GIT_CONFIG_KEY_")) || redact(value) != value
}

/// The values of the user's secret variables, which no pattern need recognise.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn redact(&self, text: &str) -> String {
        redact(&self.0.iter().fold(text.to_owned(), |text, secret| {
            text.replace(secret, "[REDACTED]")
        }))
        .into_owned()
    }
}

impl Engine {
    pub(crate) fn secrets(&self) -> Secrets {
        let variables = self
            .env
            .variables
            .iter()
            .filter_map(|(name, value)| name.to_str().zip(value.to_str()));
        let secret = variables.filter(|(name, value)| {
            value.len() >= SHORTEST_SECRET && !value.starts_with('/') && looks_secret(name, value)
        });
        Secrets(secret.map(|(_, value)| value.to_owned()).collect())
    }

    /// Every agent CLI's, existing or not.
    pub(crate) fn login_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for name in self.plugins.adapter_names() {
            paths.extend(
                self.plugins
                    .describe(&name)?
                    .login_paths
                    .iter()
                    .filter_map(|path| self.env.expand(path)),
            );
        }
        Ok(paths)
    }

    fn is_exposed(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| {
            self.settings
                .expose
                .iter()
                .any(|exposed| real.starts_with(exposed))
        })
    }

    pub(crate) fn hide_credentials(&self, plan: &mut SandboxPlan) -> Result<()> {
        let in_config = IN_CONFIG.split_whitespace().flat_map(|name| {
            ["~/.config", "$XDG_CONFIG_HOME"].map(|directory| format!("{directory}/{name}"))
        });
        let mut paths = Vec::from_iter(
            CREDENTIALS
                .split_whitespace()
                .map(str::to_owned)
                .chain(in_config)
                .filter_map(|path| self.env.expand(&path)),
        );
        let has_credential = |path: &PathBuf| {
            std::fs::read_to_string(path).is_ok_and(|text| {
                redact(&text) != text
                    || ["_auth", "authtoken", "authident", "password"]
                        .iter()
                        .any(|word| text.to_ascii_lowercase().contains(word))
            })
        };
        paths.extend(
            REGISTRY_SETTINGS
                .split_whitespace()
                .filter_map(|path| self.env.expand(path))
                .filter(has_credential),
        );
        paths.extend(self.login_paths()?);
        let home = self.env.home()?;
        for path in paths
            .iter()
            .flat_map(|path| path.canonicalize())
            .filter(|path| {
                !self.is_exposed(path) && !home.starts_with(path) && !path.starts_with("/dev")
            })
        {
            if plan.is_visible(&path) {
                hide(plan, &path);
            }
        }
        // With these, ssh knows its hosts and which of the agent's keys to offer.
        let ssh = home
            .join(".ssh")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let is_public = |path: &PathBuf| {
            ["config", "known_hosts"]
                .iter()
                .any(|name| path.ends_with(name))
                || path.extension().is_some_and(|ending| ending == "pub")
        };
        for path in ssh
            .filter(is_public)
            .filter(|path| {
                !self
                    .settings
                    .hide
                    .iter()
                    .any(|hidden| path.starts_with(hidden))
            })
            .chain(self.settings.expose.iter().cloned())
        {
            show(plan, &path);
        }
        Ok(())
    }

    /// Neither a network of its own nor a read-only mount keeps a sandbox from a socket that has a path.
    pub(crate) fn hide_sockets(&self, plan: &mut SandboxPlan) {
        let table = String::from_utf8_lossy(&std::fs::read("/proc/net/unix").unwrap_or_default())
            .into_owned();
        let bound = std::collections::BTreeSet::from_iter(
            table
                .lines()
                .filter_map(|line| Some(&line[line.find(" /")? + 1..])),
        );
        for path in bound
            .into_iter()
            .filter(|path| !path.starts_with("/proc/"))
            .flat_map(|path| Path::new(path).canonicalize())
        {
            if plan.is_visible(&path)
                && path
                    .metadata()
                    .is_ok_and(|found| found.file_type().is_socket())
                && !self.is_exposed(&path)
            {
                plan.mount(path, Mount::Hidden);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_secret_is_known_by_its_name_or_its_value() {
        for (name, value, is_secret) in [
            ("DEPLOY_TOKEN", "abc", true),
            ("PGPASSWORD", "abc", true),
            ("AWS_ACCESS_KEY_ID", "abc", true),
            ("npm_config__authToken", "abc", true),
            ("DATABASE_URL", "postgres://me:hunter22@db/x", true),
            ("DATABASE_URL", "postgres://db/x", false),
            ("MAX_THINKING_TOKENS", "4000", false),
            ("GIT_AUTHOR_NAME", "A", false),
            ("GIT_CONFIG_KEY_0", "user.name", false),
            ("SKIP_AUTH", "1", false),
        ] {
            assert_eq!(
                super::looks_secret(name, value),
                is_secret,
                "{name}={value}"
            );
        }
    }
}
