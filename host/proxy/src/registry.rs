//! Reading from a package registry, and nothing else.

use alp_model::network::host_name;
use anyhow::{Context, Result, bail, ensure};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, Response};
use tokio::sync::Mutex;
use url::Url;

use crate::dial::{Refused, Route};
use crate::{Permit, ProxyState, Target};

/// The requests that only read but are sent as POST: the end of the path, and the type of the body.
const QUERIES: [(&str, &str); 4] = [
    ("/-/npm/v1/security/advisories/bulk", "application/json"),
    ("/-/npm/v1/security/audits/quick", "application/json"),
    ("/-/npm/v1/security/audits", "application/json"),
    ("/git-upload-pack", "application/x-git-upload-pack-request"),
];
const QUERY_BYTES: usize = 8 << 20;
const MOST_REDIRECTS: usize = 10;
/// A host that a registry redirects to gets only these headers, and so none of the registry's credentials.
const FOLLOWING_HEADERS: [HeaderName; 7] = [
    header::ACCEPT,
    header::ACCEPT_ENCODING,
    header::IF_MODIFIED_SINCE,
    header::IF_NONE_MATCH,
    header::IF_RANGE,
    header::RANGE,
    header::USER_AGENT,
];

/// The request could change something at the registry.
#[derive(Debug)]
pub struct NotARead;

impl std::fmt::Display for NotARead {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("not a read")
    }
}

type Outside = (Route, SendRequest<Full<Bytes>>);

/// Serves the requests of one connection from the sandbox.
#[derive(Default)]
pub struct RegistryReader {
    /// An install makes thousands of requests, so the last connection to a registry is used again.
    last: Mutex<Option<(Target, bool, Outside)>>,
}

/// The size of the body that the request may have. None if it is not a read.
fn body_limit<B>(request: &Request<B>) -> Option<usize> {
    let headers = request.headers();
    // Some servers take the method from a header such as `X-HTTP-Method-Override`.
    let is_changed = |name: &HeaderName| name.as_str().contains("method");
    let path = request.uri().path_and_query()?.as_str();
    if headers.keys().any(is_changed) || path.contains("_method=") {
        return None;
    } else if matches!(*request.method(), Method::GET | Method::HEAD) {
        return Some(0);
    }
    // With `?`, `;` or an escape in it, a server could read the path as that of an upload.
    let is_plain = path
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"/-_.@~".contains(&byte));
    let mut types = headers.get_all(header::CONTENT_TYPE).iter();
    let kind = types.next()?.to_str().ok()?.split(';').next()?.trim();
    let is_query = QUERIES
        .iter()
        .any(|(end, wanted)| path.ends_with(end) && kind == *wanted);
    (request.method() == Method::POST && is_plain && is_query && types.next().is_none())
        .then_some(QUERY_BYTES)
}

impl RegistryReader {
    /// Forwards a request that only reads. The proxy itself follows a redirect to a host that is not allowed, so
    /// that the sandbox gets that one URL and no access to the host.
    pub(crate) async fn read(
        &self,
        shared: &ProxyState,
        request: Request<Incoming>,
        registry: &Target,
        is_tls: bool,
    ) -> Result<Response<Incoming>> {
        let limit = body_limit(&request);
        let (mut head, body) = request.into_parts();
        let body = match limit {
            Some(limit) => Limited::new(body, limit).collect().await.ok(),
            None => None,
        };
        let Some(body) = body else {
            shared.record(registry, false);
            bail!(NotARead);
        };
        // Drop the headers about the sandbox's own connection.
        // Cargo offers an upgrade, after which the proxy could not check requests.
        for name in [
            header::CONNECTION,
            header::UPGRADE,
            HeaderName::from_static("http2-settings"),
            header::CONTENT_LENGTH,
            header::EXPECT,
            header::TRANSFER_ENCODING,
        ] {
            head.headers.remove(name);
        }
        let request = Request::from_parts(head, Full::new(body.to_bytes()));
        let mut response = self.ask(shared, &request, registry, is_tls).await?;
        let scheme = if is_tls { "https" } else { "http" };
        let host = registry.pattern(true);
        let path = request.uri().path();
        let mut url = Url::parse(&format!("{scheme}://{host}{path}"))?;
        for followed in 0..MOST_REDIRECTS {
            let Some((next, target)) = redirect(&url, &response) else {
                return Ok(response);
            };
            if request.method() == Method::POST || shared.rules.permit(&target).is_some() {
                if followed > 0 {
                    let whole = HeaderValue::try_from(next.as_str())?;
                    response.headers_mut().insert(header::LOCATION, whole);
                }
                return Ok(response);
            }
            ensure!(
                next.scheme() == "https" || url.scheme() == "http",
                "it redirects from HTTPS to HTTP"
            );
            response = match follow(shared, &request, registry, &next, &target).await {
                Err(error) if !error.is::<Refused>() => {
                    return Err(error.context(format!("it redirects to {}", target.pattern(true))));
                }
                followed => followed?,
            };
            url = next;
        }
        bail!("it redirects more than {MOST_REDIRECTS} times")
    }

    async fn ask(
        &self,
        shared: &ProxyState,
        request: &Request<Full<Bytes>>,
        registry: &Target,
        is_tls: bool,
    ) -> Result<Response<Incoming>> {
        let mut last = self.last.lock().await;
        // Try the last connection first. If the registry has closed it, sending again is safe, since the request only reads.
        if let Some((known, was_tls, outside)) = &mut *last
            && (&*known, *was_tls) == (registry, is_tls)
            && let Ok(response) = send(outside, request.clone()).await
        {
            return Ok(response);
        }
        let permit = shared.rules.permit(registry);
        let outside = shared.connect(registry, permit, is_tls).await?;
        let (.., outside) = last.insert((registry.clone(), is_tls, outside));
        send(outside, request.clone()).await
    }
}

async fn send(
    (route, sender): &mut Outside,
    mut request: Request<Full<Bytes>>,
) -> Result<Response<Incoming>> {
    route.address(&mut request)?;
    sender.ready().await?;
    Ok(sender.send_request(request).await?)
}

fn redirect<B>(from: &Url, response: &Response<B>) -> Option<(Url, Target)> {
    let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    let url = from.join(location).ok()?;
    let target = Target {
        name: host_name(url.host_str()?)?,
        port: url.port_or_known_default()?,
    };
    (is_redirect && matches!(url.scheme(), "http" | "https")).then_some((url, target))
}

async fn follow(
    shared: &ProxyState,
    asked: &Request<Full<Bytes>>,
    registry: &Target,
    url: &Url,
    target: &Target,
) -> Result<Response<Incoming>> {
    let mut request = Request::builder()
        .method(asked.method())
        .uri(&url[url::Position::BeforePath..url::Position::AfterQuery])
        .body(Full::default())
        .context("its URL is not valid")?;
    for name in FOLLOWING_HEADERS {
        let value = asked.headers().get(&name).cloned();
        request
            .headers_mut()
            .extend(value.map(|value| (name, value)));
    }
    // A registry may lead to another port of its own, but not to the rest of the user's network.
    let permit = if shared.rules.forbids(target) {
        None
    } else if target.name == registry.name {
        shared.rules.permit(registry)
    } else {
        Some(Permit::PublicOnly)
    };
    let is_tls = url.scheme() == "https";
    send(&mut shared.connect(target, permit, is_tls).await?, request).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_downloads_and_audits_are_reads() {
        const AUDIT: &str = "/-/npm/v1/security/advisories/bulk";
        let json = ("content-type", "application/json; charset=utf-8");
        let form = ("content-type", "multipart/form-data; boundary=a");
        let git = ("content-type", "application/x-git-upload-pack-request");
        for (method, path, headers, is_read) in [
            ("GET", "/a/-/a-1.0.0.tgz?b=c", &[][..], true),
            ("HEAD", "/a.pom", &[], true),
            ("POST", AUDIT, &[json], true),
            ("POST", &format!("/repository/npm{AUDIT}"), &[json], true),
            ("POST", "/index.git/git-upload-pack", &[git], true),
            ("PUT", "/a", &[json], false),
            ("PUT", AUDIT, &[json], false),
            ("DELETE", "/a/-rev/1", &[], false),
            ("PATCH", "/a", &[json], false),
            ("TRACE", "/", &[], false),
            ("get", "/", &[], false),
            ("POST", "/legacy/", &[form], false),
            ("POST", "/-/v1/login", &[json], false),
            ("POST", "/index.git/git-receive-pack", &[git], false),
            ("POST", AUDIT, &[form], false),
            ("POST", AUDIT, &[json, form], false),
            ("POST", &format!("/upload?{AUDIT}"), &[json], false),
            ("POST", &format!("/upload;{AUDIT}"), &[json], false),
            ("GET", "/a", &[("x-http-method-override", "PUT")], false),
            ("GET", "/a?_method=DELETE", &[], false),
        ] {
            let mut request = Request::builder().method(method).uri(path);
            for (name, value) in headers {
                request = request.header(*name, *value);
            }
            let limit = body_limit(&request.body(()).unwrap());
            assert_eq!(limit.is_some(), is_read, "{method} {path} {headers:?}");
        }
    }
}
