//! Who may call whom, and what runs each role.

use serde::de::DeserializeOwned;

use crate::Result;
/// The functions of `choosing` need the host. Call them only from `route`, and test the logic that uses them separately.
pub use crate::bindings::router::alp::plugin::choosing::{self, Circumstances, Figures};
pub use crate::bindings::router::alp::plugin::routing::*;

pub trait Router {
    type Config: DeserializeOwned;

    /// `previous` is the answer of the router before this one. Return it to change nothing.
    fn route(
        config: Self::Config,
        request: &RouteRequest,
        previous: Option<Decision>,
    ) -> Result<Decision>;
}

/// An empty request, to fill in for a test.
impl Default for RouteRequest {
    fn default() -> Self {
        Self {
            caller: None,
            role: String::new(),
            mode: None,
            task: String::new(),
            objective: None,
            verification: None,
            workspace: "/workspace".to_owned(),
            write_scope: Vec::new(),
            exclude_scope: Vec::new(),
            required_evidence: Vec::new(),
            settings: Vec::new(),
            custom_roles: Vec::new(),
            config: "{}".to_owned(),
        }
    }
}

impl Decision {
    pub fn refuse(code: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Refuse(Refusal {
            code: code.to_owned(),
            message: message.into(),
            hint: Some(hint.into()),
        })
    }
}

/// Makes a [`Router`] this component's export.
#[macro_export]
macro_rules! export_router {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            use $crate::router::{Decision, RouteRequest, Router};
            struct Export;
            impl $crate::bindings::router::Guest for Export {
                fn route(
                    request: RouteRequest,
                    previous: Option<Decision>,
                ) -> ::core::result::Result<Decision, String> {
                    $crate::parse_config(&request.config)
                        .and_then(|config| <$plugin as Router>::route(config, &request, previous))
                        .map_err(|error| error.to_string())
                }
            }
            $crate::bindings::router::raw_router!(Export);
        };
    };
}
