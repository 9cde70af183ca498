//! What an adapter can ask of the host, and tell it. In a native test, [`FAKE`] answers.

use crate::bindings::adapter::alp::plugin::conversing;
pub use conversing::{Endpoint, Interruption, ModelUsage, Place, Report, Secret, Situation};
#[cfg(target_arch = "wasm32")]
pub use conversing::{current, entries, interrupted, nested, placeholder, read, rules, send};
#[cfg(not(target_arch = "wasm32"))]
pub use fake::*;

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Situation {
    fn default() -> Self {
        Self {
            conversation: None,
            cli_version: None,
            allows_asks: false,
            user_setup: false,
            trusted_setup: None,
        }
    }
}

#[cfg(not(target_arch = "wasm32"))]
mod fake {
    use std::cell::RefCell;
    use std::collections::{BTreeMap, BTreeSet};

    use super::{Interruption, Place, Report, Situation};

    #[derive(Default)]
    pub struct FakeHost {
        pub situation: Situation,
        /// The files that an adapter can read: the machine's by absolute path, and the project's by relative path.
        pub files: BTreeMap<String, String>,
        pub sent: Vec<Report>,
        pub interruption: Option<Interruption>,
    }

    thread_local!(pub static FAKE: RefCell<FakeHost> = RefCell::default());

    pub fn current() -> Situation {
        FAKE.with_borrow(|host| host.situation.clone())
    }

    pub fn read(_: Place, path: &str) -> Option<String> {
        FAKE.with_borrow(|host| host.files.get(path).cloned())
    }

    pub fn entries(_: Place, path: &str) -> Vec<String> {
        let name = |file: &String| {
            Some(
                file.strip_prefix(path)?
                    .strip_prefix('/')?
                    .split('/')
                    .next()?
                    .to_owned(),
            )
        };
        FAKE.with_borrow(|host| {
            Vec::from_iter(BTreeSet::from_iter(host.files.keys().filter_map(name)))
        })
    }

    pub fn rules(path: &str) -> Vec<String> {
        let inside = entries(Place::Project, path)
            .into_iter()
            .map(|name| format!("{path}/{name}"));
        inside
            .chain([path.to_owned()])
            .filter_map(|path| read(Place::Project, &path))
            .collect()
    }

    pub fn nested(_name: &str) -> Vec<String> {
        Vec::new()
    }

    pub fn placeholder(key: &str) -> String {
        key.to_owned()
    }

    pub fn interrupted(why: Interruption) {
        FAKE.with_borrow_mut(|host| host.interruption = host.interruption.or(Some(why)));
    }

    pub fn send(report: &Report) {
        FAKE.with_borrow_mut(|host| host.sent.push(report.clone()));
    }
}
