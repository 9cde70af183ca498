//! Putting real credentials into requests to the one host that each is for.

use std::sync::{Arc, LazyLock};

use alp_model::network::HostPattern;
use hyper::header::{AUTHORIZATION, HeaderValue};
use hyper::{Method, Request};

const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];
const GIT_SERVICES: [&str; 4] = [
    "/info/refs",
    "/git-upload-pack",
    "/git-receive-pack",
    "/info/lfs/objects/batch",
];

pub struct Broker {
    /// An exact host name with a port.
    pub host: HostPattern,
    pub is_tls: bool,
    pub credentials: Vec<Credential>,
    /// The sandbox has a login of its own for this host, so other keys may pass.
    pub takes_other_keys: bool,
}

type Ask = Box<dyn FnOnce() -> Option<String> + Send>;

#[derive(Clone)]
pub enum Credential {
    Key {
        header: String,
        placeholder: String,
        real: String,
    },
    /// An `Authorization` for git's requests about the repository at `path`. It is asked for when first needed.
    Git {
        path: String,
        authorization: Arc<LazyLock<Option<String>, Ask>>,
    },
}

impl Broker {
    pub(crate) fn has_keys(&self) -> bool {
        self.credentials
            .iter()
            .any(|credential| matches!(credential, Credential::Key { .. }))
    }

    /// Adds the real credentials to the request.
    /// Returns false to refuse it: someone else's key could send data to their account, and a TRACE would echo the real key.
    pub(crate) async fn sign<B>(&self, request: &mut Request<B>) -> bool {
        if request.method() == Method::TRACE {
            return false;
        }
        let mut headers = Vec::from(KEY_HEADERS);
        let mut swaps = Vec::new();
        for credential in &self.credentials {
            match credential {
                Credential::Key {
                    header,
                    placeholder,
                    real,
                } => {
                    headers.push(header);
                    swaps.push((placeholder, real));
                }
                Credential::Git {
                    path,
                    authorization,
                } => {
                    let service = request
                        .uri()
                        .path()
                        .strip_prefix(path.trim_end_matches(".git"))
                        .map(|rest| rest.trim_start_matches(".git"));
                    if service.is_some_and(|service| GIT_SERVICES.contains(&service)) {
                        let authorization = authorization.clone();
                        let given = tokio::task::spawn_blocking(move || {
                            HeaderValue::try_from((**authorization).as_ref()?).ok()
                        })
                        .await;
                        request
                            .headers_mut()
                            .extend(given.ok().flatten().map(|value| (AUTHORIZATION, value)));
                    }
                }
            }
        }
        let mut has_other_key = request
            .uri()
            .query()
            .is_some_and(|query| query.split('&').any(|pair| pair.starts_with("key=")));
        for (_, value) in request.headers_mut().iter_mut().filter(|(name, _)| {
            headers
                .iter()
                .any(|header| name.as_str().eq_ignore_ascii_case(header))
        }) {
            let text = String::from_utf8_lossy(value.as_bytes()).into_owned();
            let (scheme, key) = text.split_at(text.rfind(' ').map_or(0, |space| space + 1));
            let swap = swaps.iter().find(|(placeholder, _)| {
                *placeholder == key
                    && scheme
                        .trim_end()
                        .bytes()
                        .all(|byte| byte.is_ascii_alphabetic())
            });
            match swap.and_then(|(_, real)| HeaderValue::try_from(format!("{scheme}{real}")).ok()) {
                Some(real) => *value = real,
                None => has_other_key |= !key.is_empty(),
            }
        }
        !has_other_key || self.takes_other_keys || swaps.is_empty()
    }
}
