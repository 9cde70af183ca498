//! Skills, commands, hooks, variables and MCP servers: the user's if settings say so, and the project's once trusted.

use alp_sdk::adapter::host::{self, Place, Report, Situation};
use alp_sdk::adapter::{LaunchPlan, LaunchRequest};
use alp_sdk::{Access, Result};
use serde_json::Value;

use crate::json::{Fields, merge};
use crate::plan::Plan;
use crate::user_files::parse;

/// Variables that choose the model's server or change how the CLI runs. A repository may not set them.
const PROVIDER_PREFIXES: [&str; 17] = [
    "ANTHROPIC_",
    "CLAUDE_",
    "CLOUD_ML_",
    "VERTEX_",
    "AWS_",
    "AZURE_",
    "GOOGLE_",
    "GEMINI_",
    "OPENAI_",
    "CODEX_",
    "OPENCODE_",
    "XAI_",
    "GROK_",
    "NODE_OPTIONS",
    "NODE_EXTRA_",
    "NODE_TLS_",
    "SSL_CERT_",
];

pub fn is_proxy_variable(name: &str) -> bool {
    name.to_ascii_uppercase().ends_with("_PROXY")
}

pub fn is_provider_variable(name: &str) -> bool {
    PROVIDER_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(|object| object.is_empty())
}

pub struct Setup {
    pub situation: Situation,
    /// False for an agent that cannot see the workspace, which gets no setup at all.
    is_wanted: bool,
    /// The CLI's directory in a project, such as `.claude`.
    directory: &'static str,
}

impl Setup {
    pub fn new(request: &LaunchRequest, directory: &'static str) -> Self {
        Self {
            situation: host::current(),
            is_wanted: request.access != Access::Hidden,
            directory,
        }
    }

    fn of_user(&self, what: &str, exists: bool) -> bool {
        if exists && self.is_wanted && !self.situation.user_setup {
            host::send(&Report::LeftOutOfUser(what.to_owned()));
        }
        exists && self.is_wanted && self.situation.user_setup
    }

    fn trusted(&self, what: &str, exists: impl FnOnce() -> bool) -> Option<&str> {
        if self.is_wanted && self.situation.trusted_setup.is_none() && exists() {
            host::send(&Report::LeftOutOfProject(what.to_owned()));
        }
        self.situation
            .trusted_setup
            .as_deref()
            .filter(|_| self.is_wanted)
    }

    /// The user's `own` value, merged with the value at the JSON `pointer` in each of the project's trusted `files`. Lists are
    /// joined. Returns null if nothing is loaded.
    pub fn value(&self, what: &str, own: &Value, files: &[&str], pointer: &str) -> Result<Value> {
        let mut value = if self.of_user(what, !is_empty(own)) {
            own.clone()
        } else {
            Value::Null
        };
        for file in files {
            let at = |place| -> Result<Value> {
                let settings = parse(file, &host::read(place, file).unwrap_or_default())?;
                Ok(settings.pointer(pointer).cloned().unwrap_or_default())
            };
            if let Some(copy) = self.trusted(what, || {
                at(Place::Project).is_ok_and(|value| !is_empty(&value))
            }) {
                let mut project = at(Place::Trusted)?;
                self.point_at_copy(&mut project, copy);
                join(&mut value, project);
            }
        }
        Ok(value)
    }

    /// Like [`Self::value`] for environment variables, but drops provider and proxy variables.
    pub fn variables(&self, own: &Value, files: &[&str], pointer: &str) -> Result<Value> {
        let harmless = |mut variables: Value| {
            if let Some(variables) = variables.as_object_mut() {
                variables.retain(|name, _| !is_provider_variable(name) && !is_proxy_variable(name));
            }
            variables
        };
        Ok(harmless(self.value(
            "env",
            &harmless(own.clone()),
            files,
            pointer,
        )?))
    }

    /// Links each entry of the user's directory `own`, and of the project's `directories`, into `place`. Returns whether it
    /// linked any.
    pub fn link(
        &self,
        plan: &mut LaunchPlan,
        what: &str,
        place: &str,
        own: &str,
        directories: &[&str],
    ) -> bool {
        let visible = |place, path: &str| {
            Vec::from_iter(
                host::entries(place, path)
                    .into_iter()
                    .filter(|name| !name.starts_with('.')),
            )
        };
        let mut targets = std::collections::BTreeMap::new();
        let names = visible(Place::Machine, own);
        if self.of_user(what, !names.is_empty()) {
            targets.extend(names.into_iter().map(|name| (name, own.to_owned())));
        }
        for directory in directories {
            if let Some(copy) =
                self.trusted(what, || !visible(Place::Project, directory).is_empty())
            {
                targets.extend(
                    visible(Place::Trusted, directory)
                        .into_iter()
                        .map(|name| (name, format!("{copy}/{directory}"))),
                );
            }
        }
        for (name, directory) in &targets {
            plan.link(&format!("{place}/{name}"), format!("{directory}/{name}"));
        }
        !targets.is_empty()
    }

    /// Rewrites paths into the CLI's project directory to point at the trusted `copy`. Otherwise a hook would run the workspace's
    /// script, which a worker may have edited.
    fn point_at_copy(&self, value: &mut Value, copy: &str) {
        match value {
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.point_at_copy(item, copy)),
            Value::Object(object) => object
                .values_mut()
                .for_each(|item| self.point_at_copy(item, copy)),
            Value::String(text) => {
                let directory = format!("{}/", self.directory);
                let moved = |word: &str| {
                    let (before, after) = word.split_once(&directory)?;
                    let start = before.trim_matches(['"', '\'', '/', '}']);
                    let is_the_projects = matches!(start, "" | ".")
                        || start.ends_with("_PROJECT_DIR")
                        || start.ends_with("_WORKSPACE_ROOT");
                    let quote = ["\"", "'"]
                        .into_iter()
                        .find(|quote| before.matches(quote).count() % 2 == 1)
                        .unwrap_or_default();
                    is_the_projects.then(|| format!("{quote}{copy}/{directory}{after}"))
                };
                *text = Vec::from_iter(
                    text.split(' ')
                        .map(|word| moved(word).unwrap_or(word.to_owned())),
                )
                .join(" ");
            }
            _ => {}
        }
    }
}

fn join(base: &mut Value, top: Value) {
    let Value::Object(top) = top else { return };
    for (key, value) in top {
        match (&mut base[key], value) {
            (known @ Value::Array(_), Value::Array(more)) => {
                *known = [known.items(), &more].concat().into()
            }
            (known, value) => merge(known, value),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_hook_runs_the_trusted_copy_of_its_script_and_the_users_own_as_it_is() {
        let setup = Setup::new(&crate::testing::request(), ".claude");
        for (typed, run) in [
            (
                r#""$CLAUDE_PROJECT_DIR"/.claude/x.sh"#,
                "/copy/.claude/x.sh",
            ),
            (
                r#"sh "${CLAUDE_PROJECT_DIR}/.claude/x.sh""#,
                r#"sh "/copy/.claude/x.sh""#,
            ),
            (
                "node ./.claude/x.js .claude/y",
                "node /copy/.claude/x.js /copy/.claude/y",
            ),
            ("~/.claude/x.sh", "~/.claude/x.sh"),
        ] {
            let mut value = json!([typed]);
            setup.point_at_copy(&mut value, "/copy");
            assert_eq!(value, json!([run]));
        }
    }
}
