//! Connecting to an allowed host, directly or through the user's own proxy.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use alp_model::network::{HostPattern, is_public};
use anyhow::{Context, Result, ensure};
use http_body_util::Empty;
use hyper::Request;
use hyper::body::Bytes;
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

use crate::{Permit, Shared, Target};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

/// The user's own way out.
#[derive(Default)]
pub struct Upstream {
    proxies: Option<Matcher>,
    /// The authorities that the user trusts, as PEM.
    trusted: Vec<u8>,
    connector: OnceLock<TlsConnector>,
}

/// The rules do not allow it.
#[derive(Debug)]
pub struct Refused;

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

    pub(crate) async fn secure(&self, name: &str, stream: Stream) -> Result<Stream> {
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
        let is_loopback = HostPattern {
            name: target.name.clone(),
            port: None,
        }
        .is_loopback();
        self.proxies.as_ref().filter(|_| !is_loopback)?.intercept(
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

impl Shared {
    /// The name is resolved once, and only those addresses are used.
    async fn admit(&self, target: &Target, has_proxy: bool) -> Result<Vec<SocketAddr>> {
        let permit = self.rules.permit(target);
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
        ensure!(is_allowed, Refused);
        Ok(addresses)
    }

    /// A stream that ends at `target`.
    pub(crate) async fn tunnel(&self, target: &Target) -> Result<Stream> {
        let proxy = self.rules.upstream.proxy_for(target, "https");
        let addresses = self.admit(target, proxy.is_some()).await?;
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

    /// A stream for plain HTTP to `target`, and the user's proxy if that is where it ends.
    pub(crate) async fn plain(&self, target: &Target) -> Result<(Stream, Option<Intercept>)> {
        let proxy = self.rules.upstream.proxy_for(target, "http");
        let addresses = self.admit(target, proxy.is_some()).await?;
        Ok(match proxy {
            Some(proxy) => (self.rules.upstream.reach_proxy(&proxy).await?, Some(proxy)),
            None => (connect(addresses).await?, None),
        })
    }
}
