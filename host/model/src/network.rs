//! Which hosts a sandbox may reach, and which it did.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// What a host with no port stands for: SSH, HTTP and HTTPS.
pub const USUAL_PORTS: [u16; 3] = [22, 80, 443];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Network {
    #[default]
    Closed,
    Open,
}

/// A name or an address, or `*.` and a domain; with a port or without.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    pub name: String,
    pub port: Option<u16>,
}

/// Normalises a host to lower case, with no final dot or brackets. None unless it is a name or an address.
pub fn host_name(text: &str) -> Option<String> {
    if let Ok(address) = text.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Some(address.to_canonical().to_string());
    }
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    (name.len() < 254 && name.split('.').all(is_label)).then_some(name)
}

impl std::str::FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Refuse a wildcard before an IP address or part of one, since addresses have no subdomains.
        let is_domain = |name: &String| {
            let last = name.rsplit('.').next().unwrap_or_default();
            !name.contains(':') && !last.bytes().all(|byte| byte.is_ascii_digit())
        };
        let read = || {
            let (host, port) = match text
                .rsplit_once(':')
                .filter(|(host, _)| !host.contains(':') || host.ends_with(']'))
            {
                Some((host, port)) => (host, Some(port.parse().ok().filter(|port| *port > 0)?)),
                None => (text, None),
            };
            let name = host.strip_prefix("*.").map_or_else(
                || host_name(host),
                |domain| Some(format!("*.{}", host_name(domain).filter(is_domain)?)),
            )?;
            Some(Self { name, port })
        };
        read().ok_or_else(|| match Self::of_url(text) {
            Some((meant, _)) => format!("takes a host, not a URL; did you mean `{}`?", meant.name),
            None => "must be a host such as `example.com`, `*.example.com` or `example.com:8443`"
                .to_owned(),
        })
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.trim().parse()
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) if self.name.contains(':') => write!(f, "[{}]:{port}", self.name),
            Some(port) => write!(f, "{}:{port}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

impl HostPattern {
    /// The URL's host and port, and its scheme.
    pub fn of_url(url: &str) -> Option<(Self, &str)> {
        let (scheme, rest) = url.split_once("://")?;
        let mut host: Self = rest
            .split(['/', '?', '#'])
            .next()?
            .rsplit('@')
            .next()?
            .parse()
            .ok()?;
        let usual = match scheme.rsplit('+').next()? {
            "http" | "ws" => 80,
            "https" | "wss" => 443,
            "ssh" => 22,
            "git" => 9418,
            _ => return None,
        };
        host.port.get_or_insert(usual);
        Some((host, scheme))
    }

    pub fn is_exact(&self) -> bool {
        !self.name.starts_with('*')
    }

    pub fn is_loopback(&self) -> bool {
        self.name == "localhost"
            || self
                .name
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback())
    }

    /// Whether the pattern matches `name`, which [`host_name`] must have normalised.
    pub fn names(&self, name: &str) -> bool {
        self.name
            .strip_prefix('*')
            .map_or(self.name == name, |ending| name.ends_with(ending))
    }

    pub fn ports(&self) -> Vec<u16> {
        self.port.map_or(USUAL_PORTS.into(), |port| vec![port])
    }

    pub fn covers(&self, name: &str, port: u16) -> bool {
        self.names(name) && self.ports().contains(&port)
    }
}

/// Whether the address is outside the user's own machine and private network.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [first, second, ..] = v4.octets();
            let is_shared = first == 100 && second & 0xc0 == 64;
            !(v4.is_private()
                || v4.is_loopback()
                || v4.is_link_local()
                || is_shared
                || first == 0
                || first >= 224)
        }
        IpAddr::V6(v6) => v6.segments()[0] & 0xe000 == 0x2000,
    }
}

/// The hosts that a sandbox reached and was refused, each written as in `scope.hosts`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hosts {
    pub reached: BTreeSet<String>,
    pub refused: BTreeSet<String>,
}

impl Hosts {
    pub fn is_empty(&self) -> bool {
        self.reached.is_empty() && self.refused.is_empty()
    }

    pub fn add(&mut self, more: &Self) {
        self.reached.extend(more.reached.iter().cloned());
        self.refused.extend(more.refused.iter().cloned());
    }

    /// A message about the refused hosts, with the setting that would allow them.
    pub fn refusal(&self) -> Option<String> {
        let shown = Vec::from_iter(self.refused.iter().take(10).map(String::as_str)).join(", ");
        (!shown.is_empty()).then(|| format!("the closed network refused {shown}; to allow that, give the task or taskDefaults `hosts: [{shown}]` (in a task, under `scope`)"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_its_hosts_and_no_look_alike() {
        for (pattern, host, port, covered) in [
            ("Example.com.", "example.com", 443, true),
            ("example.com", "example.com", 25, false),
            ("example.com:25", "example.com", 25, true),
            ("example.com", "a.example.com", 443, false),
            ("*.example.com", "a.b.example.com", 443, true),
            ("*.example.com", "badexample.com", 443, false),
            ("*.example.com", "example.com", 443, false),
            ("[::1]:8080", "::1", 8080, true),
        ] {
            assert_eq!(
                pattern.parse::<HostPattern>().unwrap().covers(host, port),
                covered,
                "{pattern} {host}:{port}"
            );
        }
        for bad in [
            "",
            "*",
            "a b",
            "a.com:0",
            "a.*.com",
            "https://a.com/x",
            "*.[::1]:80",
            "*.0.0.1",
        ] {
            assert!(bad.parse::<HostPattern>().is_err(), "{bad}");
        }
    }

    #[test]
    fn only_addresses_of_the_internet_are_public() {
        let is = |text: &str| is_public(text.parse().unwrap());
        assert!(["203.0.113.7", "2001:db8::1"].into_iter().all(is));
        assert!(
            ![
                "127.0.0.2",
                "10.0.0.1",
                "169.254.1.1",
                "100.64.0.1",
                "0.0.0.0",
                "::1",
                "::ffff:192.168.0.1",
                "fd00::1",
                "fe80::1"
            ]
            .into_iter()
            .any(is)
        );
    }
}
