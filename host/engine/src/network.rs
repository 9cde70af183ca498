//! Closes a sandbox's network, and points its programs at the proxy.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use alp_fs::own;
use alp_model::network::HostPattern;
use alp_proxy::{
    ADDRESS, Broker, Credential, LoginServers, PROXY_PORT, Proxy, Rules, RunningProxy, Upstream,
};
use alp_sandbox::{Doors, Listener, Mount, Next, Stream};
use alp_workspace::Checkout;
use anyhow::Result;
use base64::Engine as _;

use crate::java::JAVA_OPTIONS;
use crate::logs::ServiceLog;
use crate::setup::SandboxSetup;
use crate::{Confinement, Engine, SANDBOX_DIRECTORY};

/// Each variable names a file of certificate authorities to trust.
pub const AUTHORITY_VARIABLES: [&str; 8] = [
    "SSL_CERT_FILE",
    NODE_AUTHORITIES,
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "npm_config_cafile",
];
const NODE_AUTHORITIES: &str = "NODE_EXTRA_CA_CERTS";
const SYSTEM_AUTHORITIES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const JAVA_AUTHORITIES: [&str; 3] = [
    "/etc/ssl/certs/java/cacerts",
    "/etc/pki/java/cacerts",
    "$JAVA_HOME/lib/security/cacerts",
];
/// All are set to alp's proxy. The tools' own variables are included, since a tool prefers its own setting to the usual ones.
const PROXY_VARIABLES: [&str; 9] = [
    "http_proxy",
    "https_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "npm_config_proxy",
    "npm_config_https_proxy",
    "PIP_PROXY",
    "CARGO_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
];

/// What an agent reaches besides its confinement's hosts.
#[derive(Default)]
pub struct ModelAccess {
    pub hosts: Vec<HostPattern>,
    pub brokers: Vec<Broker>,
    pub login: Option<LoginServers>,
}

impl Engine {
    /// The package registries that the enabled presets name.
    pub fn registries(&self, confinement: &Confinement) -> Vec<HostPattern> {
        let named = confinement
            .toolchain
            .needs
            .iter()
            .flat_map(|needs| &needs.hosts);
        let in_variable = |name: &str| {
            Vec::from_iter(
                self.env
                    .get(name)
                    .unwrap_or_default()
                    .split([',', '|', ' '])
                    .filter_map(HostPattern::of_url)
                    .map(|(host, _)| host),
            )
        };
        named
            .flat_map(|host| {
                host.strip_prefix('$')
                    .map_or_else(|| Vec::from_iter(host.parse()), in_variable)
            })
            .collect()
    }

    /// The certificate authorities that the user and the system trust, as PEM.
    fn trusted_authorities(&self) -> Vec<u8> {
        let system = SYSTEM_AUTHORITIES
            .iter()
            .map(PathBuf::from)
            .find(|path| path.exists());
        let files = BTreeSet::from_iter(
            AUTHORITY_VARIABLES
                .iter()
                .filter_map(|name| self.env.path(name))
                .chain(system),
        );
        Vec::from_iter(files.iter().flat_map(own::read)).join(&b'\n')
    }
}

/// Lets a writer reach the repository's remotes. Over HTTP or HTTPS, the proxy adds the login from git's credential helper.
fn add_remotes(checkout: &Checkout, rules: &mut Rules) {
    for url in checkout.remote_urls() {
        let as_ssh = url
            .split_once(':')
            .filter(|(host, path)| !host.contains('/') && !path.starts_with("//"))
            .map(|(host, _)| format!("ssh://{host}"));
        let Some((host, scheme)) = HostPattern::of_url(as_ssh.as_ref().unwrap_or(&url)) else {
            continue;
        };
        if !scheme.starts_with("http") {
            rules.hosts.push(host);
            continue;
        }
        let is_tls = scheme == "https";
        let path = format!(
            "/{}",
            url.splitn(4, '/')
                .nth(3)
                .unwrap_or_default()
                .trim_end_matches('/')
        );
        let checkout = checkout.clone();
        let ask: Box<dyn FnOnce() -> Option<String> + Send> = Box::new(move || {
            let (name, password) = checkout.credential(&url)?;
            Some(format!(
                "Basic {}",
                base64::engine::general_purpose::STANDARD.encode(format!("{name}:{password}"))
            ))
        });
        broker_for(&mut rules.brokers, host, is_tls)
            .credentials
            .push(Credential::Git {
                path,
                authorization: Arc::new(LazyLock::new(ask)),
            });
    }
}

pub fn broker_for(brokers: &mut Vec<Broker>, host: HostPattern, is_tls: bool) -> &mut Broker {
    let place = brokers
        .iter()
        .position(|broker| broker.host == host)
        .unwrap_or_else(|| {
            brokers.push(Broker {
                host,
                is_tls,
                credentials: Vec::new(),
                takes_other_keys: false,
            });
            brokers.len() - 1
        });
    &mut brokers[place]
}

impl SandboxSetup {
    /// Creates the proxy and points the sandbox's programs at it. Until this is called, a closed sandbox can reach nothing.
    pub fn open_doors(
        &mut self,
        engine: &Engine,
        confinement: &Confinement,
        model: ModelAccess,
    ) -> Result<()> {
        if !confinement.is_closed() {
            return Ok(());
        }
        let options = &confinement.options;
        let mut rules = Rules {
            hosts: options
                .hosts
                .iter()
                .flatten()
                .map(|host| host.0.clone())
                .collect(),
            model_hosts: model.hosts,
            registries: engine.registries(confinement),
            any_public: confinement.researches,
            forbidden: engine
                .settings
                .forbid
                .hosts
                .iter()
                .map(|host| host.0.clone())
                .collect(),
            ports: options
                .ports
                .iter()
                .flatten()
                .map(|port| port.get())
                .collect(),
            brokers: model.brokers,
            login: model.login,
            upstream: Upstream::default(),
        };
        self.checkout
            .iter()
            .filter(|checkout| Some(&checkout.repository) == confinement.pushes.as_ref())
            .for_each(|checkout| add_remotes(checkout, &mut rules));
        let trusted = engine.trusted_authorities();
        rules.upstream = Upstream::new(
            |name| {
                engine
                    .env
                    .get(name)
                    .or(engine.env.get(&name.to_uppercase()))
                    .unwrap_or_default()
                    .to_owned()
            },
            trusted.clone(),
        );
        let (tcp, udp) = rules.doors();
        self.plan.doors = Some(Doors { tcp, udp });
        let proxy = Proxy::new(rules)?;

        self.variables.retain(|name, _| {
            !name
                .to_string_lossy()
                .to_ascii_lowercase()
                .ends_with("_proxy")
        });
        PROXY_VARIABLES
            .iter()
            .for_each(|name| self.set(name, format!("http://{ADDRESS}:{PROXY_PORT}")));
        ["no_proxy", "NO_PROXY"]
            .iter()
            .for_each(|name| self.set(name, "localhost,127.0.0.1,::1,0.0.0.0,.localhost"));
        if !self.plan.is_staged {
            // Without a stage there is no name server, so Node's `fetch` and Java must be told to use the proxy.
            self.set("NODE_USE_ENV_PROXY", "1");
            self.send_java_to_proxy(engine)?;
        }
        let own_name = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        for (file, text) in [
            ("/etc/resolv.conf", format!("nameserver {ADDRESS}\n")),
            (
                "/etc/hosts",
                format!("127.0.0.1 localhost {own_name}\n::1 localhost\n"),
            ),
        ] {
            Path::new(file)
                .canonicalize()
                .iter()
                .try_for_each(|file| self.cover(file, text.as_bytes()))?;
        }
        if let Some(certificate) = proxy.certificate() {
            self.trust(engine, certificate, &trusted)?;
        } else {
            for file in AUTHORITY_VARIABLES
                .iter()
                .filter_map(|name| engine.env.path(name)?.canonicalize().ok())
            {
                if self.plan.mount_over(&file).1 == &Mount::Temporary {
                    self.plan.show(&file);
                }
            }
        }
        self.proxy = Some(proxy);
        Ok(())
    }

    /// Has the sandbox's programs trust the proxy's `certificate`, besides the user's own authorities.
    fn trust(&mut self, engine: &Engine, certificate: &str, trusted: &[u8]) -> Result<()> {
        let pem = [certificate.as_bytes(), trusted].concat();
        let java = alp_proxy::java_trust_store(&pem);
        let [pem_file, java_file, node_file] = ["authorities.pem", "authorities.jks", "extra.pem"]
            .map(|name| Path::new(SANDBOX_DIRECTORY).join(name));
        self.cover(&pem_file, &pem)?;
        self.cover(&java_file, &java)?;
        for name in AUTHORITY_VARIABLES {
            self.set(name, &pem_file);
        }
        // Node adds this file to its own list, and parses it at every start.
        let extra = engine.env.path(NODE_AUTHORITIES).map(own::read);
        let extra = extra.and_then(Result::ok).unwrap_or_default();
        self.cover(&node_file, &[certificate.as_bytes(), &extra].concat())?;
        self.set(NODE_AUTHORITIES, node_file);
        for name in JAVA_OPTIONS {
            let options = self.variables.entry(name.into()).or_default();
            options.push(format!(
                " -Djavax.net.ssl.trustStore={} ",
                java_file.display()
            ));
            options.push(
                "-Djavax.net.ssl.trustStoreType=JKS -Djavax.net.ssl.trustStorePassword=changeit",
            );
        }
        // Some programs, such as Dart or a JVM that a test starts, read only the system's own files.
        for (paths, content) in [(&SYSTEM_AUTHORITIES[..], pem), (&JAVA_AUTHORITIES, java)] {
            let files = paths
                .iter()
                .filter_map(|path| engine.env.expand(path)?.canonicalize().ok());
            for file in BTreeSet::from_iter(files) {
                if self.plan.is_visible(&file) {
                    self.cover(&file, &content)?;
                }
            }
        }
        Ok(())
    }

    /// Wraps `listener`, so that the proxy serves the sandbox's doors until the wrapper is dropped.
    pub fn attend<'a>(&'a self, listener: &'a mut dyn Listener) -> impl Listener + 'a {
        SandboxListener {
            listener,
            proxy: self.proxy.as_ref(),
            service_log: self.service_log.as_ref(),
            _serving: None,
        }
    }
}

struct SandboxListener<'a> {
    listener: &'a mut dyn Listener,
    proxy: Option<&'a Proxy>,
    service_log: Option<&'a ServiceLog>,
    _serving: Option<RunningProxy>,
}

impl Listener for SandboxListener<'_> {
    fn opened(&mut self, doors: Vec<OwnedFd>) -> Result<()> {
        self._serving = self.proxy.map(|proxy| proxy.serve(doors)).transpose()?;
        Ok(())
    }

    fn launched(&mut self) {
        self.listener.launched();
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.listener.output(stream, bytes);
    }

    fn service_output(&mut self, bytes: &[u8]) {
        self.service_log.iter().for_each(|log| log.push(bytes));
    }

    fn service_log(&self) -> String {
        self.service_log.map(ServiceLog::text).unwrap_or_default()
    }

    fn next(&mut self) -> Next {
        self.listener.next()
    }
}
