//! Taking the real keys out of a launch, and handing them to the proxy.

use alp_model::network::HostPattern;
use alp_model::text::sha256;
use alp_model::{Code, Error};
use alp_plugins::contract::{Endpoint, LaunchPlan, Secret, StateContent};
use alp_proxy::Credential;
use anyhow::Result;

use crate::network::{ModelAccess, broker_for};
use crate::variables::Variables;
use crate::{Engine, Runtime};

/// A shorter value, such as `ollama`, is a dummy key. Replacing it would also change unrelated text that has that word.
pub const SHORTEST_KEY: usize = 12;

/// Makes the placeholders that replace real keys. The salt is None on an open network, where the agent gets the real keys.
#[derive(Clone, Copy)]
pub struct Placeholders(Option<[u8; 16]>);

impl Placeholders {
    pub fn new(is_closed: bool) -> Result<Self> {
        let mut salt = [0; 16];
        getrandom::fill(&mut salt).map_err(anyhow::Error::msg)?;
        Ok(Self(is_closed.then_some(salt)))
    }

    pub fn of(self, key: &str) -> String {
        let Some(salt) = self.0.filter(|_| key.len() >= SHORTEST_KEY) else {
            return key.to_owned();
        };
        // A CLI may tell kinds of key apart by how they start.
        let kind = key
            .bytes()
            .take(13)
            .rposition(|byte| byte == b'-')
            .filter(|_| key.starts_with("sk-") && key.len() > 40)
            .map_or("", |end| &key[..=end]);
        format!(
            "{kind}alp-placeholder-{}",
            &sha256([&salt, key.as_bytes()].concat())[..24]
        )
    }
}

/// The hosts at which the CLI refreshes its login: those of OAuth's token endpoints.
pub fn login_servers(endpoints: &[Endpoint]) -> Vec<HostPattern> {
    let urls = endpoints.iter().map(|endpoint| &endpoint.url);
    urls.filter(|url| url.ends_with("/token"))
        .filter_map(|url| Some(HostPattern::of_url(url)?.0))
        .collect()
}

impl Engine {
    pub(super) fn value_of(&self, key: &Secret, plan: &LaunchPlan) -> Option<String> {
        match key {
            Secret::Text(key) => Some(key.clone()),
            Secret::Variable(name) => {
                let planned = plan.set_variables.iter().find(|set| set.name == *name);
                let planned = planned.map(|set| &*set.value);
                planned.or(self.env.get(name)).map(str::to_owned)
            }
        }
    }

    /// The adapter's endpoints, and those of the `agents` setting.
    fn model_hosts(
        &self,
        runtime: &Runtime,
        mut endpoints: Vec<Endpoint>,
    ) -> Result<(Vec<Endpoint>, Vec<HostPattern>), Error> {
        let own = self
            .settings
            .agents
            .get(&runtime.name)
            .cloned()
            .unwrap_or_default();
        let name = &runtime.name;
        if own.hosts.is_none() && endpoints.is_empty() && !runtime.description.runs_commands {
            let error = Error::new(
                Code::ModelHostUnknown,
                format!(
                    "the network is closed, and alp does not know which host `{name}` needs, so nothing was launched"
                ),
            );
            return Err(error.hint(format!(
                r#"add "agents": {{"{name}": {{"hosts": ["HOST"], "key": "VARIABLE"}}}} to {}"#,
                self.home.settings_file().display()
            )));
        }
        let mut others = Vec::new();
        for (index, host) in own.hosts.into_iter().flatten().enumerate() {
            let key = own.key.clone().filter(|_| index == 0).map(Secret::Variable);
            match host.parse::<HostPattern>() {
                Ok(pattern) if key.is_none() => others.push(pattern),
                parsed => endpoints.push(Endpoint {
                    url: parsed.map_or(host, |host| format!("https://{host}")),
                    key,
                    header: own.header.clone().unwrap_or_default(),
                }),
            }
        }
        Ok((endpoints, others))
    }

    /// Replaces the real keys in `plan` and `variables` with placeholders. Returns the hosts and real keys for the proxy.
    pub(super) fn take_keys(
        &self,
        runtime: &Runtime,
        endpoints: Vec<Endpoint>,
        placeholders: Placeholders,
        plan: &mut LaunchPlan,
        variables: &mut Variables,
    ) -> Result<ModelAccess> {
        let (endpoints, hosts) = self.model_hosts(runtime, endpoints)?;
        let mut access = ModelAccess {
            hosts,
            ..ModelAccess::default()
        };
        let mut swaps = Vec::new();
        for Endpoint { url, key, header } in endpoints {
            let Some((host, scheme)) = HostPattern::of_url(&url) else {
                let error = Error::new(
                    Code::ModelHostUnknown,
                    format!(
                        "`{}` is set up to use `{}`, which is no URL",
                        runtime.name,
                        alp_model::redact(&url)
                    ),
                );
                return Err(error.hint("mend it in that CLI's own settings").into());
            };
            if let Some(real) = key.as_ref().and_then(|key| self.value_of(key, plan)) {
                if let Some(Secret::Variable(name)) = key {
                    variables.insert(name.into(), (&real).into());
                }
                // Also pass on every other variable that holds this key, since the CLI may look for it under one of those names.
                variables.extend(
                    self.env
                        .variables
                        .clone()
                        .into_iter()
                        .filter(|(_, value)| *value == *real),
                );
                let placeholder = placeholders.of(&real);
                if placeholder != real {
                    broker_for(&mut access.brokers, host.clone(), scheme.ends_with('s'))
                        .credentials
                        .push(Credential::Key {
                            header,
                            placeholder: placeholder.clone(),
                            real: real.clone(),
                        });
                    swaps.push((real, placeholder));
                }
            }
            access.hosts.push(host);
        }
        let swapped = |text: &str| {
            swaps
                .iter()
                .fold(text.to_owned(), |text, (real, placeholder)| {
                    text.replace(real, placeholder)
                })
        };
        let files = plan
            .state_files
            .iter_mut()
            .filter_map(|file| match &mut file.content {
                StateContent::Text(text) => Some(text),
                _ => None,
            });
        for text in files
            .chain(&mut plan.arguments)
            .chain(plan.set_variables.iter_mut().map(|set| &mut set.value))
        {
            *text = swapped(text);
        }
        for value in variables.values_mut() {
            value
                .to_str()
                .map(swapped)
                .into_iter()
                .for_each(|text| *value = text.into());
        }
        Ok(access)
    }
}
