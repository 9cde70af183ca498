//! Connecting to an allowed host, directly or through the user's own proxy.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use alp_model::network::{HostPattern, is_public};
use anyhow::{Context, Result, ensure};
use http_body_util::Empty;
use hyper::Request;
use hyper::body::{Body, Bytes};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::{Permit, ProxyState, Target};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

/// How the user's machine reaches the network: its proxies and trusted authorities.
#[derive(Default)]
pub struct Upstream {
    proxies: Option<Matcher>,
    /// The authorities that the user trusts, as PEM.
    trusted: Vec<u8>,
    connector: OnceLock<TlsConnector>,
}

/// How requests are addressed on one HTTP connection.
pub struct Route {
    host: String,
    /// The user's own proxy, if that is where the connection ends.
    proxy: Option<Intercept>,
}

impl Route {
    pub fn address<B>(&self, request: &mut Request<B>) -> Result<()> {
        let Self { host, proxy } = self;
        let path = request.uri().path_and_query();
        let path = path.context("the request has no path")?;
        *request.uri_mut() = match proxy {
            Some(_) => format!("http://{host}{path}").parse()?,
            None => path.clone().into(),
        };
        let headers = request.headers_mut();
        // Overwrite `Host`, so that the sandbox cannot ask an allowed server for another site that it hosts.
        headers.insert(HOST, host.parse()?);
        headers.remove("proxy-connection");
        let authorization = proxy.as_ref().and_then(Intercept::basic_auth);
        headers.extend(authorization.map(|value| (PROXY_AUTHORIZATION, value.clone())));
        Ok(())
    }
}

/// The rules do not allow this host.
#[derive(Debug)]
pub struct Refused(pub String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("refused")
    }
}

impl Upstream {
    /// `variable` gives the user's `http_proxy` and the like, in whichever letter case they are set.
    pub fn new(variable: impl Fn(&str) -> String, trusted: Vec<u8>) -> Self {
        let proxies = Matcher::builder()
            .all(variable("all_proxy"))
            .http(variable("http_proxy"))
            .https(variable("https_proxy"))
            .no(variable("no_proxy"));
        Self {
            proxies: Some(proxies.build_lossy()),
            trusted,
            connector: OnceLock::new(),
        }
    }

    async fn secure(&self, name: &str, stream: Stream) -> Result<Stream> {
        let connector = self.connector.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            roots
                .add_parsable_certificates(CertificateDer::pem_slice_iter(&self.trusted).flatten());
            let builder = ClientConfig::builder_with_provider(Arc::new(crate::cryptography()))
                .with_safe_default_protocol_versions();
            Arc::new(
                builder
                    .expect("ring has the usual versions")
                    .with_root_certificates(roots)
                    .with_no_client_auth(),
            )
            .into()
        });
        Ok(Box::new(
            connector
                .connect(ServerName::try_from(name.to_owned())?, stream)
                .await?,
        ))
    }

    fn proxy_for(&self, target: &Target, scheme: &str) -> Option<Intercept> {
        self.proxies
            .as_ref()
            .filter(|_| !target.is_loopback())?
            .intercept(
                &format!("{scheme}://{}", target.pattern(true))
                    .parse()
                    .ok()?,
            )
    }

    async fn reach_proxy(&self, proxy: &Intercept) -> Result<Stream> {
        let url = proxy.uri().to_string();
        let (host, scheme) = HostPattern::of_url(&url)
            .context("only an HTTP or HTTPS proxy of the user's can be used")?;
        let stream = connect(lookup_host(host.to_string()).await?.collect())
            .await
            .context("the user's proxy")?;
        if scheme == "https" {
            self.secure(&host.name, stream).await
        } else {
            Ok(stream)
        }
    }
}

async fn connect(addresses: Vec<SocketAddr>) -> Result<Stream> {
    let mut failure = anyhow::anyhow!("its name has no address");
    for address in addresses {
        match timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => return Ok(stream.set_nodelay(true).map(|()| Box::new(stream))?),
            Ok(Err(error)) => failure = error.into(),
            Err(error) => failure = error.into(),
        }
    }
    Err(failure)
}

impl ProxyState {
    /// Applies the rules to `target`, and returns the addresses to use.
    /// The name is resolved once, so it cannot change after the check.
    async fn admit(
        &self,
        target: &Target,
        permit: Option<Permit>,
        has_proxy: bool,
    ) -> Result<Vec<SocketAddr>> {
        let mut addresses = Vec::new();
        if permit.is_some_and(|permit| !has_proxy || permit == Permit::PublicOnly) {
            addresses.extend(
                lookup_host((&*target.name, target.port))
                    .await
                    .into_iter()
                    .flatten(),
            );
        }
        let is_allowed = permit.is_some_and(|permit| {
            permit == Permit::Named || addresses.iter().all(|address| is_public(address.ip()))
        });
        self.record(target, is_allowed);
        ensure!(is_allowed, Refused(target.pattern(false)));
        if let Some(login) = &self.rules.login {
            login.wait_for_turn(target).await?;
        }
        Ok(addresses)
    }

    /// A stream that ends at `target`.
    pub(crate) async fn tunnel(&self, target: &Target, permit: Option<Permit>) -> Result<Stream> {
        let proxy = self.rules.upstream.proxy_for(target, "https");
        let addresses = self.admit(target, permit, proxy.is_some()).await?;
        let Some(proxy) = proxy else {
            return connect(addresses).await;
        };
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(
            self.rules.upstream.reach_proxy(&proxy).await?,
        ))
        .await?;
        tokio::spawn(connection.with_upgrades());
        let mut request = Request::connect(target.pattern(true))
            .header(HOST, target.pattern(true))
            .body(Empty::<Bytes>::new())?;
        request.headers_mut().extend(
            proxy
                .basic_auth()
                .map(|value| (PROXY_AUTHORIZATION, value.clone())),
        );
        let response = timeout(3 * CONNECT_TIMEOUT, sender.send_request(request)).await??;
        ensure!(
            response.status().is_success(),
            "the user's proxy answered {}",
            response.status()
        );
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)))
    }

    /// An HTTP connection to `target`.
    pub(crate) async fn connect<B>(
        &self,
        target: &Target,
        permit: Option<Permit>,
        is_tls: bool,
    ) -> Result<(Route, SendRequest<B>)>
    where
        B: Body<Data: Send, Error: std::error::Error + Send + Sync> + Send + 'static,
    {
        let upstream = &self.rules.upstream;
        let proxy = upstream.proxy_for(target, "http").filter(|_| !is_tls);
        let stream = if is_tls {
            let tunnel = self.tunnel(target, permit).await?;
            upstream.secure(&target.name, tunnel).await?
        } else {
            let addresses = self.admit(target, permit, proxy.is_some()).await?;
            match &proxy {
                Some(proxy) => upstream.reach_proxy(proxy).await?,
                None => connect(addresses).await?,
            }
        };
        let (sender, connection) = hyper::client::conn::http1::Builder::new()
            .preserve_header_case(true)
            .handshake(TokioIo::new(stream))
            .await?;
        tokio::spawn(connection.with_upgrades());
        let host = target.pattern(target.port != if is_tls { 443 } else { 80 });
        Ok((Route { host, proxy }, sender))
    }
}
