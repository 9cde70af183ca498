//! What one sandbox may reach, and through which doors.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use alp_model::network::{HostPattern, USUAL_PORTS};

use crate::{Broker, LoginServers, Permit, Target, Upstream};

/// The address of the proxy and the name server on the sandbox's loopback. It leaves 127.0.0.1 to the sandbox's own servers.
pub const ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
pub const PROXY_PORT: u16 = 63128;
/// The doors are sent in one message, which holds at most 253 descriptors.
const MOST_DOORS: usize = 250;
const MOST_OWN_ADDRESSES: usize = 40;

#[derive(Default)]
pub struct Rules {
    pub hosts: Vec<HostPattern>,
    /// Like `hosts`, but reached only by HTTP and TLS.
    pub model_hosts: Vec<HostPattern>,
    /// These can only be read, unless another rule names them too.
    pub registries: Vec<HostPattern>,
    pub any_public: bool,
    /// Hosts that are refused even if another rule allows them.
    pub forbidden: Vec<HostPattern>,
    /// Ports on the host's loopback that the sandbox may reach.
    pub ports: Vec<u16>,
    pub brokers: Vec<Broker>,
    pub login: Option<LoginServers>,
    pub upstream: Upstream,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Door {
    Proxy,
    /// The client names the host, in a `Host` header or in its TLS greeting.
    Http,
    Tls,
    To(Target),
}

impl Rules {
    fn unrestricted(&self) -> impl Iterator<Item = &HostPattern> {
        self.hosts
            .iter()
            .chain(&self.model_hosts)
            .chain(self.brokers.iter().map(|broker| &broker.host))
    }

    /// Every host that a rule names.
    pub fn patterns(&self) -> impl Iterator<Item = &HostPattern> {
        self.unrestricted().chain(&self.registries)
    }

    fn is_forwarded(&self, target: &Target) -> bool {
        target.is_loopback() && self.ports.contains(&target.port)
    }

    pub(crate) fn forbids(&self, Target { name, port }: &Target) -> bool {
        self.forbidden
            .iter()
            .any(|pattern| pattern.names(name) && pattern.port.is_none_or(|own| own == *port))
    }

    pub(crate) fn permit(&self, target: &Target) -> Option<Permit> {
        let covering = || self.patterns().filter(|pattern| target.is_in(pattern));
        if self.forbids(target) {
            None
        } else if covering().any(HostPattern::is_exact) || self.is_forwarded(target) {
            Some(Permit::Named)
        } else {
            (self.any_public || covering().next().is_some()).then_some(Permit::PublicOnly)
        }
    }

    pub(crate) fn is_read_only(&self, target: &Target) -> bool {
        self.registries.iter().any(|pattern| target.is_in(pattern))
            && !self.unrestricted().any(|pattern| target.is_in(pattern))
            && !self.is_forwarded(target)
            && !self.forbids(target)
    }

    /// Whether the proxy must see each request, and so cannot pass a stream on unread.
    pub(crate) fn inspects(&self, target: &Target) -> bool {
        self.broker(target).is_some() || self.is_read_only(target)
    }

    pub(crate) fn broker(&self, target: &Target) -> Option<&Broker> {
        self.brokers
            .iter()
            .find(|broker| target.is_in(&broker.host))
    }

    /// Hosts that have an address of their own, so that a protocol which does not name its host can reach them.
    fn addressed(&self) -> Vec<(&str, Ipv4Addr)> {
        let others = self
            .patterns()
            .filter(|pattern| pattern.port.is_some_and(|port| ![80, 443].contains(&port)));
        let mut names = Vec::new();
        for pattern in self
            .hosts
            .iter()
            .chain(others)
            .filter(|pattern| pattern.is_exact() && !pattern.is_loopback())
        {
            if !names.contains(&&*pattern.name) && names.len() < MOST_OWN_ADDRESSES {
                names.push(&*pattern.name);
            }
        }
        names
            .into_iter()
            .zip((1..).map(|last| Ipv4Addr::new(127, 77, 1, last)))
            .collect()
    }

    /// The address that the sandbox's name server gives for `name`. None if the name is not allowed.
    pub(crate) fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        let mut ports = self
            .patterns()
            .filter_map(|pattern| pattern.port)
            .chain(USUAL_PORTS);
        ports.find_map(|port| {
            self.permit(&Target {
                name: name.to_owned(),
                port,
            })
        })?;
        Some(
            self.addressed()
                .into_iter()
                .find(|(known, _)| *known == name)
                .map_or(ADDRESS, |(_, address)| address),
        )
    }

    pub(crate) fn tcp_doors(&self) -> Vec<(SocketAddr, Door)> {
        let mut doors = Vec::from(
            [
                (PROXY_PORT, Door::Proxy),
                (80, Door::Http),
                (443, Door::Tls),
            ]
            .map(|(port, door)| ((ADDRESS, port).into(), door)),
        );
        let named = self
            .patterns()
            .filter(|pattern| pattern.is_loopback())
            .flat_map(|pattern| {
                pattern
                    .ports()
                    .into_iter()
                    .map(|port| (&*pattern.name, port))
            });
        let mut targets = Vec::new();
        for (name, port) in named.chain(self.ports.iter().map(|port| ("localhost", *port))) {
            let v4 = name.parse().unwrap_or(Ipv4Addr::LOCALHOST);
            targets.extend(
                [
                    SocketAddr::from((v4, port)),
                    (Ipv6Addr::LOCALHOST, port).into(),
                ]
                .map(|address| (address, name)),
            );
        }
        for (name, address) in self.addressed() {
            let ports = self
                .patterns()
                .filter(|pattern| pattern.names(name))
                .flat_map(HostPattern::ports);
            targets.extend(
                ports
                    .chain([80, 443])
                    .map(|port| ((address, port).into(), name)),
            );
        }
        for (address, name) in targets {
            if doors.len() < MOST_DOORS && doors.iter().all(|(known, _)| *known != address) {
                doors.push((
                    address,
                    Door::To(Target {
                        name: name.to_owned(),
                        port: address.port(),
                    }),
                ));
            }
        }
        doors
    }

    /// Where the sandbox must listen: by TCP, and by UDP.
    pub fn doors(&self) -> (Vec<SocketAddr>, Vec<SocketAddr>) {
        (
            self.tcp_doors()
                .into_iter()
                .map(|(address, _)| address)
                .collect(),
            vec![(ADDRESS, 53).into()],
        )
    }
}
