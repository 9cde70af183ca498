//! What the machine's settings let a task have: its network, its variables and its limits.

use alp_model::limits::Limits;
use alp_model::network::{HostPattern, Network};
use alp_model::{Code, Error};
use alp_settings::task::Options;

use crate::Engine;
use crate::secrets::names_variable;
use crate::slots::shared_ports;

impl Engine {
    /// Refuses options that the machine's settings forbid, and services unless the network is closed.
    pub fn permit(&self, options: &Options, sandboxed: bool) -> Result<(), Error> {
        let forbid = &self.settings.forbid;
        let is_forbidden = |host: &HostPattern| {
            forbid.hosts.iter().any(|no| {
                no.0.names(&host.name) && no.0.port.is_none_or(|port| host.ports().contains(&port))
            })
        };
        let hosts = || options.hosts.iter().flatten().map(|host| &host.0);
        let has_own_loopback = sandboxed && options.network() == Network::Closed;
        if !has_own_loopback && options.services.iter().flatten().next().is_some() {
            // Without a private loopback, tests would reach the machine's own server on that port, and might wipe its data.
            let message = "services need a loopback of their own, which only a sandbox with a closed network has";
            return Err(Error::new(Code::SandboxUnavailable, message).hint(
                "drop `--no-sandbox` or `network: open`; or set `services: []`, and start the servers yourself",
            ));
        }
        let mut ports = shared_ports(options).into_iter();
        let asked = (forbid.open && (options.network() == Network::Open || !sandboxed))
            .then(|| ("open", "an open network".to_owned()))
            .or_else(|| {
                hosts()
                    .find(|host| is_forbidden(host))
                    .map(|host| ("hosts", host.to_string()))
            })
            .or_else(|| {
                ports
                    .find(|port| forbid.ports.contains(port))
                    .map(|port| ("ports", format!("port {port}")))
            })
            .or_else(|| {
                options
                    .env
                    .iter()
                    .flatten()
                    .find(|name| forbid.env.iter().any(|no| names_variable(no, name)))
                    .map(|name| ("env", name.clone()))
            });
        asked.map_or(Ok(()), |(key, what)| {
            let error = Error::new(
                Code::SandboxForbidden,
                format!("this machine's settings forbid {what}"),
            );
            Err(error.hint(format!(
                "do without it, or change sandbox.forbid.{key} in {}",
                self.home.settings_file().display()
            )))
        })
    }

    pub fn limits(&self, options: &Options) -> Limits {
        let asked = options.limits.unwrap_or_default();
        let usual = Limits::usual(alp_sandbox::machine_memory());
        Limits {
            memory: asked.memory.map_or(usual.memory, |size| size.0),
            processes: asked.processes.map_or(usual.processes, Into::into),
            disk: asked.disk.map_or(usual.disk, |size| size.0),
        }
    }
}
