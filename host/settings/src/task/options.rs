//! The keys of a task that settings can give a default.

use alp_model::gate::OnTamper;
use alp_model::proof::Grade;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reviewer::DefaultReviewer;
use super::values::{Host, Limits, Money, NetworkMode, Probes, Retry, Seconds, Service, Text};
use alp_model::network::Network;

/// Defaults for every task, `alp do` and verify command. Each is also a key of a task, which wins.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an object with task keys, such as `setup`"
)]
pub struct Options {
    /// A command that installs the dependencies of a workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// Files that git does not track and that a workspace gets from the checkout, such as `.env`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub include: Option<Vec<String>>,
    /// What happens when the worker weakens the checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["warn", "retry", "stop", null]), with = "Value")]
    pub on_tamper: Option<OnTamper>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probes: Option<Probes>,
    /// Paths or globs in which changes to tests are the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_change_tests: Option<Vec<String>>,
    /// `open` lifts the closed network, and with it the hiding of credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<NetworkMode>,
    /// More hosts that a closed network lets through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts: Option<Vec<Host>>,
    /// Ports of the machine's loopback that a closed network forwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ports: Option<Vec<std::num::NonZeroU16>>,
    /// Servers, such as a database, that each sandbox starts on its own loopback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub services: Option<Vec<Service>>,
    /// Variables to let in though they look like secrets; a final `*` matches any ending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<Vec<String>>,
    /// What the worker, and each check, may use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
    /// `continue` has a retry go on with the worker's conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    /// The most that one task may cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_usd: Option<Money>,
    /// The least grade that is accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require_proof: Option<Grade>,
    /// Who reviews where the task names no one. `false` has no one review a goal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<DefaultReviewer>,
    /// The agent CLI that works.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executor: Option<Text>,
    /// Its model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Text>,
    /// Retries after the first attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loop_budget: Option<u32>,
    /// For the worker and for each criterion; 0 is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_sec: Option<Seconds>,
    /// For the worker, in place of `timeout_sec`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_timeout_sec: Option<Seconds>,
    /// For each criterion, in place of `timeout_sec`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ac_timeout_sec: Option<Seconds>,
    /// How long an agent may print nothing; 0 is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silence_timeout_sec: Option<Seconds>,
}

fn both<T: PartialEq>(own: Option<Vec<T>>, usual: Option<Vec<T>>) -> Option<Vec<T>> {
    let Some(mut all) = own else { return usual };
    let more = Vec::from_iter(
        usual
            .into_iter()
            .flatten()
            .filter(|item| !all.contains(item)),
    );
    all.extend(more);
    Some(all)
}

impl Options {
    pub fn network(&self) -> Network {
        self.network.as_ref().map(|mode| mode.0).unwrap_or_default()
    }

    /// These options without those that widen a sandbox: an open network, hosts, ports, variables and limits.
    #[must_use]
    pub fn unwidened(self) -> Self {
        Self {
            network: self.network.filter(|mode| mode.0 == Network::Closed),
            hosts: None,
            ports: None,
            env: None,
            limits: None,
            ..self
        }
    }

    /// Takes `other`'s rules on tampering, probes, the network, cost and proof wherever they are stricter.
    #[must_use]
    pub fn tightened_by(self, other: &Self) -> Self {
        let other = other.clone();
        let on_tamper = match (self.on_tamper(), other.on_tamper) {
            (_, Some(OnTamper::Stop)) | (OnTamper::Warn, Some(OnTamper::Retry)) => other.on_tamper,
            _ => self.on_tamper,
        };
        let costs = self.max_usd.into_iter().chain(other.max_usd);
        Self {
            on_tamper,
            probes: self.probes.map(|own| own.and(other.probes)),
            network: other
                .network
                .filter(|mode| mode.0 == Network::Closed)
                .or(self.network),
            max_usd: costs.min_by_key(|cost| cost.0),
            require_proof: self.require_proof.max(other.require_proof),
            ..self
        }
    }

    /// Fills the unset options from `defaults`. The lists of hosts, ports and variables are joined.
    #[must_use]
    pub fn or(self, defaults: &Self) -> Self {
        let defaults = defaults.clone();
        let keeps_executor = self.executor.is_none() || self.executor == defaults.executor;
        let keeps_timeouts = self.timeout_sec.is_none();
        Self {
            setup: self.setup.or(defaults.setup),
            include: self.include.or(defaults.include),
            on_tamper: self.on_tamper.or(defaults.on_tamper),
            probes: self.probes.or(defaults.probes),
            may_change_tests: self.may_change_tests.or(defaults.may_change_tests),
            network: self.network.or(defaults.network),
            hosts: both(self.hosts, defaults.hosts),
            ports: both(self.ports, defaults.ports),
            services: self.services.or(defaults.services),
            env: both(self.env, defaults.env),
            limits: self
                .limits
                .map(|own| {
                    let usual = defaults.limits.unwrap_or_default();
                    Limits {
                        memory: own.memory.or(usual.memory),
                        processes: own.processes.or(usual.processes),
                        disk: own.disk.or(usual.disk),
                    }
                })
                .or(defaults.limits),
            retry: self.retry.or(defaults.retry),
            max_usd: self.max_usd.or(defaults.max_usd),
            require_proof: self.require_proof.or(defaults.require_proof),
            reviewer: self.reviewer.or(defaults.reviewer),
            executor: self.executor.or(defaults.executor),
            model: self.model.or(defaults.model.filter(|_| keeps_executor)),
            loop_budget: self.loop_budget.or(defaults.loop_budget),
            timeout_sec: self.timeout_sec.or(defaults.timeout_sec),
            worker_timeout_sec: self
                .worker_timeout_sec
                .or(defaults.worker_timeout_sec.filter(|_| keeps_timeouts)),
            ac_timeout_sec: self
                .ac_timeout_sec
                .or(defaults.ac_timeout_sec.filter(|_| keeps_timeouts)),
            silence_timeout_sec: self.silence_timeout_sec.or(defaults.silence_timeout_sec),
        }
    }

    /// Sets the executor to `name`, unless one is set already.
    #[must_use]
    pub fn or_executor(self, name: Option<String>) -> Self {
        Self {
            executor: self.executor.or(name.map(Text)),
            ..self
        }
    }

    /// Whether probes are turned off, so that no check runs more often than the verdict needs.
    pub fn has_no_probes(&self) -> bool {
        self.probes
            .clone()
            .is_some_and(|probes| Vec::from(probes).is_empty())
    }

    pub fn on_tamper(&self) -> OnTamper {
        self.on_tamper.unwrap_or_default()
    }
}
