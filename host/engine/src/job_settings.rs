//! The settings and variables that this machine sends with a job to a pool.

use std::collections::BTreeMap;

use alp_model::cost::Price;
use alp_model::network::HostPattern;
use alp_settings::task::{Host, Options};
use alp_settings::{AgentSettings, Environment, Settings};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::secrets::names_variable;
use crate::{Engine, Runtime};

/// A variable with one of these in its name holds an account's login.
const LOGIN_WORDS: [&str; 3] = ["OAUTH", "_ACCESS_TOKEN", "_AUTH_CONTENT"];
/// Never sent with a job, since their values make sense only on this machine.
const OWN_VARIABLES: [&str; 5] = ["HOME", "PATH", "XDG_*", "SSH_*", "ALP_STATE_HOME"];
const IDENTITY: [&str; 2] = ["GIT_AUTHOR_*", "GIT_COMMITTER_*"];

/// The settings sent with a job. They include keys, so they are never written to a file.
#[derive(Serialize, Deserialize)]
pub struct JobSettings {
    variables: BTreeMap<String, String>,
    presets: Option<Vec<String>>,
    added_presets: Vec<String>,
    plugin_config: BTreeMap<String, Map<String, Value>>,
    agents: BTreeMap<String, AgentSettings>,
    prices: BTreeMap<String, Price>,
    allows_asks: bool,
    forbidden_hosts: Vec<HostPattern>,
    forbidden_ports: Vec<u16>,
}

fn is_among<T: AsRef<str>>(patterns: &[T], name: &str) -> bool {
    let mut patterns = patterns.iter();
    patterns.any(|pattern| names_variable(pattern.as_ref(), name))
}

impl JobSettings {
    /// Applies the job's settings to those of the pool's machine. That machine's own restrictions stay.
    fn lay_over(self, settings: &mut Settings) {
        settings.presets = self.presets;
        settings.machine.added_presets = self.added_presets;
        settings.machine.plugin_config.extend(self.plugin_config);
        settings.agents.extend(self.agents);
        settings.prices.extend(self.prices);
        settings.agent_setup.allow_asks = self.allows_asks;
        let hosts = self.forbidden_hosts.into_iter().map(Host);
        settings.forbid.hosts.extend(hosts);
        settings.forbid.ports.extend(self.forbidden_ports);
    }
}

impl Engine {
    /// The settings to send for a check with these options, or for an agent of `runtime`.
    pub fn job_settings(&self, options: &Options, runtime: Option<&Runtime>) -> JobSettings {
        let settings = &self.settings;
        let mut agents = settings.agents.clone();
        agents.retain(|name, _| runtime.is_some_and(|runtime| runtime.name == *name));
        let mut of_agent = Vec::new();
        for description in runtime.map(|runtime| &runtime.description).iter() {
            of_agent.extend(
                description
                    .variables
                    .iter()
                    .chain(&description.secret_variables),
            );
        }
        let own = Vec::from_iter(
            agents
                .values()
                .flat_map(|own| own.key.iter().chain(&own.env)),
        );
        let let_in = options.env.as_deref().unwrap_or_default();
        let travels = |name: &str, value: &str| {
            let is_login = LOGIN_WORDS.iter().any(|word| name.contains(word));
            let is_agents = is_among(&of_agent, name) && !is_login && !value.starts_with('/');
            let is_named = is_among(let_in, name) && !is_among(&settings.forbid.env, name);
            (is_agents || is_named || is_among(&own, name) || is_among(&IDENTITY, name))
                && !is_among(&OWN_VARIABLES, name)
        };
        let variables = self.env.variables.iter().filter_map(|(name, value)| {
            let (name, value) = name.to_str().zip(value.to_str())?;
            travels(name, value).then(|| (name.to_owned(), value.to_owned()))
        });
        let choices = self.choices().0;
        JobSettings {
            variables: variables.collect(),
            presets: settings.presets.clone(),
            added_presets: choices.added_presets,
            plugin_config: choices.plugin_config,
            prices: settings.prices.clone(),
            allows_asks: settings.agent_setup.allow_asks,
            forbidden_hosts: Vec::from_iter(settings.forbid.hosts.iter().map(|it| it.0.clone())),
            forbidden_ports: settings.forbid.ports.clone(),
            agents,
        }
    }

    /// The variables that a pool's command does not get: those in `job_settings`, and every agent's keys and logins.
    pub fn withheld_from_pool(&self, job_settings: &JobSettings) -> Result<Vec<String>> {
        let mut names = Vec::from_iter(job_settings.variables.keys().cloned());
        for name in self.plugins.adapter_names() {
            names.extend(self.plugins.describe(&name)?.secret_variables);
        }
        names.extend(
            self.settings
                .agents
                .values()
                .filter_map(|own| own.key.clone()),
        );
        Ok(names)
    }

    /// The error that made alp give up on the pool, if any. Failures since then say nothing about the work.
    pub fn pool_trouble(&self) -> Option<alp_model::Error> {
        self.pool.as_ref()?.trouble()
    }

    /// Opens an engine on the pool's machine, in `env.cwd`, with the job's settings applied.
    pub fn open_with(mut env: Environment, mut job_settings: JobSettings) -> Result<Self> {
        let variables = std::mem::take(&mut job_settings.variables).into_iter();
        env.variables
            .extend(variables.map(|(name, value)| (name.into(), value.into())));
        Self::open_changed(&env, &env.cwd, |settings| job_settings.lay_over(settings))
    }
}
