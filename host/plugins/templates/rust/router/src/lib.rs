//! Refuses a delegation that should have a write scope and has none.

use alp_sdk::Result;
use alp_sdk::router::{Decision, RouteRequest, Router};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    needs_scope: Vec<String>,
}

pub struct Plugin;

impl Router for Plugin {
    type Config = Config;

    fn route(
        config: Config,
        request: &RouteRequest,
        previous: Option<Decision>,
    ) -> Result<Decision> {
        // With no caller, alp is opening a session or only asking about the role.
        let delegated = request.caller.is_some();
        if delegated && config.needs_scope.contains(&request.role) && request.write_scope.is_empty()
        {
            let message = format!("`{}` needs a write scope", request.role);
            let hint = "add --write-scope <path>";
            return Ok(Decision::refuse("WRITE_SCOPE_REQUIRED", message, hint));
        }
        Ok(previous.ok_or("there is no answer to filter")?)
    }
}

alp_sdk::export_router!(Plugin);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unscoped_worker_is_refused() {
        let needs_scope = vec!["worker".into()];
        let request = RouteRequest {
            caller: Some("main".into()),
            role: "worker".into(),
            ..RouteRequest::default()
        };
        let decision = Plugin::route(Config { needs_scope }, &request, None).unwrap();
        assert!(matches!(decision, Decision::Refuse(_)));
    }
}
