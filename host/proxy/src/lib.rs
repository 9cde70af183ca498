//! The only way out of a closed network, and the holder of its keys.
//!
//! A sandbox has listening sockets on its own loopback, its doors, and this process serves them.

mod authority;
mod broker;
mod dial;
pub mod dns;
mod http;
mod login;
mod registry;
mod rules;
mod serve;

use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use alp_model::network::{HostPattern, Hosts, USUAL_PORTS};
use anyhow::Result;

pub use authority::java_trust_store;
pub use broker::{Broker, Credential};
pub use dial::Upstream;
pub use login::{LoginServers, RefreshTurn};
pub use rules::{ADDRESS, PROXY_PORT, Rules};
pub use serve::{RunningProxy, server_name};

/// Caps each list of recorded hosts, since a worker can ask for any number of names.
const MOST_RECORDED: usize = 200;

#[expect(
    deprecated,
    reason = "the other provider doubles the C code that a source build compiles"
)]
pub fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Clone)]
pub struct Proxy(Arc<ProxyState>);

struct ProxyState {
    rules: Rules,
    authority: Option<authority::Authority>,
    seen: Mutex<SeenTraffic>,
}

#[derive(Default)]
struct SeenTraffic {
    hosts: Hosts,
    /// The `Retry-After` of the model host's latest response, if that was a 429.
    retry_after: Option<Duration>,
}

/// Where a connection is to go. The name is as `host_name` gives it.
#[derive(Clone, Debug, PartialEq)]
struct Target {
    name: String,
    port: u16,
}

#[derive(Clone, Copy, PartialEq)]
enum Permit {
    /// The user named this very host, so it may have any address.
    Named,
    PublicOnly,
}

impl Target {
    fn is_in(&self, pattern: &HostPattern) -> bool {
        pattern.covers(&self.name, self.port)
    }

    fn is_loopback(&self) -> bool {
        let name = self.name.clone();
        HostPattern { name, port: None }.is_loopback()
    }

    fn pattern(&self, with_any_port: bool) -> String {
        let port = Some(self.port).filter(|port| with_any_port || !USUAL_PORTS.contains(port));
        HostPattern {
            name: self.name.clone(),
            port,
        }
        .to_string()
    }
}

impl ProxyState {
    fn seen(&self) -> MutexGuard<'_, SeenTraffic> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, target: &Target, is_allowed: bool) {
        let hosts = &mut self.seen().hosts;
        let list = if is_allowed {
            &mut hosts.reached
        } else {
            &mut hosts.refused
        };
        if list.len() < MOST_RECORDED {
            list.insert(target.pattern(false));
        }
    }
}

impl Proxy {
    pub fn new(rules: Rules) -> Result<Self> {
        let ends_tls =
            !rules.registries.is_empty() || rules.brokers.iter().any(|broker| broker.is_tls);
        let authority = ends_tls.then(authority::Authority::new).transpose()?;
        Ok(Self(Arc::new(ProxyState {
            rules,
            authority,
            seen: Mutex::default(),
        })))
    }

    pub fn rules(&self) -> &Rules {
        &self.0.rules
    }

    /// The proxy's own authority as PEM, if it has one. The sandbox must trust it.
    pub fn certificate(&self) -> Option<&str> {
        self.0
            .authority
            .as_ref()
            .map(|authority| authority.certificate.as_str())
    }

    /// Serves those of [`Rules::doors`] that could be opened, until the result is dropped.
    pub fn serve(&self, doors: Vec<OwnedFd>) -> Result<RunningProxy> {
        serve::start(self.0.clone(), doors, &self.0.rules.tcp_doors())
    }

    /// The hosts that were reached or refused since the last call.
    pub fn take_hosts(&self) -> Hosts {
        std::mem::take(&mut self.0.seen().hosts)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.0.seen().retry_after
    }
}
