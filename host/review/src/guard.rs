//! Authenticating requests. Any sandbox with an open network can reach the server's port, and so can any site in the browser.
//!
//! Such a sandbox may also read the browser's history and storage. So the secret stays in the page's memory, and those
//! files only get a ticket, which can be exchanged for the secret once. A cookie would not do: it is also sent to every
//! other port.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use alp_model::text::sha256;
use anyhow::Result;
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HOST, HeaderName, ORIGIN};

/// How long a ticket that a closing page leaves for its reload stays valid.
const RELOAD_TIME: Duration = Duration::from_secs(5);

/// Compares digests instead of secrets, so that timing reveals nothing.
pub struct Guard {
    port: u16,
    secret: String,
    /// Each ticket's digest, and when it expires.
    tickets: Mutex<Vec<(String, Option<Instant>)>>,
}

fn only(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    let first = values.next()?.to_str().ok();
    first.filter(|_| values.next().is_none())
}

fn random() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}

impl Guard {
    /// Also returns the link that lets one browser in.
    pub fn new(port: u16) -> Result<(Self, String)> {
        let ticket = random()?;
        let guard = Self {
            port,
            secret: random()?,
            tickets: Mutex::new(vec![(sha256(&ticket), None)]),
        };
        Ok((guard, format!("http://127.0.0.1:{port}/#ticket={ticket}")))
    }

    /// Checks the `Host` header. Any other name would be a foreign site that resolves to this machine (DNS rebinding).
    pub fn is_own_host(&self, headers: &HeaderMap) -> bool {
        let port = format!(":{}", self.port);
        let name = only(headers, HOST).and_then(|host| host.strip_suffix(&port));
        matches!(name, Some("127.0.0.1" | "localhost"))
    }

    /// The digest of the request's bearer token, if the request comes from this server's own page.
    fn shown(&self, headers: &HeaderMap) -> Option<String> {
        let origin = only(headers, ORIGIN)?.strip_prefix("http://");
        let shown = only(headers, AUTHORIZATION)?.strip_prefix("Bearer ")?;
        (self.is_own_host(headers) && origin == only(headers, HOST)).then(|| sha256(shown))
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        self.shown(headers) == Some(sha256(&self.secret))
    }

    fn tickets(&self, now: Instant) -> MutexGuard<'_, Vec<(String, Option<Instant>)>> {
        let mut tickets = self.tickets.lock().unwrap_or_else(PoisonError::into_inner);
        tickets.retain(|(_, end)| end.is_none_or(|end| now < end));
        tickets
    }

    /// Takes the request's ticket, and gives the secret.
    pub fn redeem(&self, headers: &HeaderMap, now: Instant) -> Option<&str> {
        let shown = self.shown(headers)?;
        let mut tickets = self.tickets(now);
        let place = tickets.iter().position(|(digest, _)| *digest == shown)?;
        tickets.remove(place);
        Some(&self.secret)
    }

    /// Registers a short-lived ticket from a closing page, so that the reloaded page can get the secret.
    pub fn expect(&self, ticket: &[u8], now: Instant) {
        self.tickets(now)
            .push((sha256(ticket), Some(now + RELOAD_TIME)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: [&str; 2] = ["127.0.0.1:7000", "http://127.0.0.1:7000"];

    fn headers([host, origin]: [&str; 2], shown: &str) -> HeaderMap {
        let shown = format!("Bearer {shown}");
        let given = [(HOST, host), (ORIGIN, origin), (AUTHORIZATION, &*shown)];
        let given = given.into_iter().filter(|(_, value)| !value.is_empty());
        given
            .map(|(name, value)| (name, value.parse().unwrap()))
            .collect()
    }

    #[test]
    fn a_request_needs_the_host_the_origin_and_the_secret() {
        let (guard, link) = Guard::new(7000).unwrap();
        for from in [OWN, ["localhost:7000", "http://localhost:7000"]] {
            assert!(guard.admits(&headers(from, &guard.secret)));
        }
        let of_another_launch = Guard::new(7000).unwrap().0.secret;
        for shown in ["", &of_another_launch, link.split_once('=').unwrap().1] {
            assert!(!guard.admits(&headers(OWN, shown)), "{shown}");
        }
        for from in [
            [OWN[0], ""],
            [OWN[0], "null"],
            [OWN[0], "http://127.0.0.1:7001"],
            ["", ""],
            ["127.0.0.1:17000", "http://127.0.0.1:17000"],
            ["site.example:7000", "http://site.example:7000"],
        ] {
            assert!(!guard.admits(&headers(from, &guard.secret)), "{from:?}");
        }
    }

    #[test]
    fn a_ticket_works_once_and_that_of_a_reload_only_for_a_moment() {
        let (guard, link) = Guard::new(7000).unwrap();
        let now = Instant::now();
        let buys = |ticket, time| guard.redeem(&headers(OWN, ticket), time).is_some();
        let first = link.split_once('=').unwrap().1;
        let late = now + RELOAD_TIME;
        guard.expect(b"quick", now);
        guard.expect(b"slow", now);
        assert!(!buys("guessed", now) && buys("quick", now) && !buys("quick", now));
        assert!(!buys("slow", late) && buys(first, late) && !buys(first, late));
    }
}
