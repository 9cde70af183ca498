//! The exact values of the logins and keys that alp has come across.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use super::{read_json, tokens};
use crate::Engine;
use crate::agent::keys::SHORTEST_KEY;
use crate::secrets::names_variable;

/// Shared by the whole process: each workspace has its own engine, but all of them use the same user's logins.
static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn remember(secrets: impl IntoIterator<Item = String>) {
    let long_enough = |secret: &String| secret.len() >= SHORTEST_KEY;
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    seen.extend(secrets.into_iter().filter(long_enough));
}

impl Engine {
    /// The keys and tokens of every agent CLI: those in its variables and login files now, and all that
    /// a launch by this process has used. A refresh adds its tokens at once, and takes none away.
    pub fn login_secrets(&self) -> BTreeSet<String> {
        let agents = self.settings.agents.values();
        let mut patterns = Vec::from_iter(agents.filter_map(|agent| agent.key.clone()));
        for name in self.plugins.adapter_names() {
            // Skip an adapter that fails to load: it cannot launch an agent, so no sandbox gets its login.
            let Ok(description) = self.plugins.describe(&name) else {
                continue;
            };
            patterns.extend(description.secret_variables);
            for path in &description.login_paths {
                let file = self.env.expand(path).and_then(|path| read_json(&path));
                remember(file.iter().flat_map(tokens::all_in));
            }
        }
        remember(self.env.variables.iter().filter_map(|(name, value)| {
            let name = name.to_str()?;
            let value = value.to_str()?;
            let is_named = patterns.iter().any(|pattern| names_variable(pattern, name));
            is_named.then(|| value.to_owned())
        }));
        SEEN.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use alp_fs::UntrustedDir;
    use alp_settings::Environment;
    use serde_json::json;

    use super::super::copy::LoginCopy;
    use super::*;

    #[test]
    fn keys_and_tokens_are_known_from_before_and_after_a_refresh() {
        let [home, sandbox] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let variables = [
            ("HOME".into(), home.path().into()),
            ("CODEX_API_KEY".into(), "known-key-in-a-variable".into()),
            ("EDITOR".into(), "known-to-be-no-secret".into()),
        ];
        let variables = variables.into();
        let cwd = home.path().into();
        let engine = Engine::open(&Environment { variables, cwd }, home.path()).unwrap();
        let known = || {
            let all = engine.login_secrets().into_iter();
            Vec::from_iter(all.filter(|secret| secret.starts_with("known-")))
        };
        let log_in = |directory: &std::path::Path, number: u32| {
            let login = json!({"refresh_token": format!("known-token-{number}"), "expiry": number});
            fs::create_dir_all(directory).unwrap();
            fs::write(directory.join("auth.json"), login.to_string()).unwrap();
        };
        let directory = home.path().join(".codex");
        log_in(&directory, 1);
        assert_eq!(known(), ["known-key-in-a-variable", "known-token-1"]);

        let own = UntrustedDir::open(&sandbox).unwrap();
        let mut copy = LoginCopy::create(&directory, &["auth.json".into()], own).unwrap();
        log_in(sandbox.path(), 2);
        copy.finish().unwrap();
        fs::remove_dir_all(directory).unwrap();
        assert_eq!(known()[1..], ["known-token-1", "known-token-2"]);
    }
}
