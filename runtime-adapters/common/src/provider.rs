//! Telling the host which servers a CLI needs, and with which key.

use alp_sdk::adapter::host::{self, Endpoint, Report, Secret};

pub const BEARER: &str = "authorization";

pub fn endpoint(url: &str, header: &str, key: Option<Secret>) {
    host::send(&Report::Endpoint(Endpoint {
        url: url.to_owned(),
        key,
        header: header.to_owned(),
    }));
}

pub fn text(key: Option<&str>) -> Option<Secret> {
    key.filter(|key| !key.is_empty())
        .map(|key| Secret::Text(key.to_owned()))
}

pub fn variable(name: &str) -> Option<Secret> {
    Some(Secret::Variable(name.to_owned()))
}

/// Reports that the CLI is logged in to an account, and needs `hosts` to use and refresh that login.
pub fn account(hosts: &[&str]) {
    host::send(&Report::HoldsLogin(true));
    for name in hosts {
        endpoint(&format!("https://{name}"), BEARER, None);
    }
}
