//! The default router: the built-in roles, who may call whom, and which model runs each.

mod custom;
mod models;
mod overrides;
mod roles;
#[cfg(test)]
mod tests;

use alp_sdk::router::{Decision, Grant, Refusal, RouteRequest, Router};
use serde::de::IgnoredAny;

use crate::custom::Custom;
use crate::models::{DEFAULT_MODE, MODES};
use crate::overrides::Override;
use crate::roles::{BUILTINS, Builtin, WORKER};

/// The roles that may reach public hosts, since their work is to read what others have published.
#[cfg(target_arch = "wasm32")]
const RESEARCHERS: [&str; 2] = ["librarian", "oracle"];

pub struct DefaultRouter;

impl Router for DefaultRouter {
    type Config = IgnoredAny;

    fn route(
        _: IgnoredAny,
        request: &RouteRequest,
        _: Option<Decision>,
    ) -> alp_sdk::Result<Decision> {
        #[cfg(target_arch = "wasm32")]
        alp_sdk::router::choosing::allow_public_hosts(RESEARCHERS.contains(&&*request.role));
        Ok(grant(request).map_or_else(Decision::Refuse, Decision::Allow))
    }
}

alp_sdk::export_router!(DefaultRouter);

fn refusal(code: &str, message: String, hint: impl Into<String>) -> Refusal {
    Refusal {
        code: code.to_owned(),
        message,
        hint: Some(hint.into()),
    }
}

fn grant(request: &RouteRequest) -> Result<Grant, Refusal> {
    let mode = request.mode.as_deref().unwrap_or(DEFAULT_MODE);
    if !MODES.contains(&mode) {
        let hint = format!("the modes are {}", MODES.join(", "));
        return Err(refusal(
            "UNKNOWN_MODE",
            format!("there is no mode `{mode}`"),
            hint,
        ));
    }
    let chosen = Override::read(request, mode, &request.role)?;
    let custom = request
        .custom_roles
        .iter()
        .find(|role| role.id == request.role);
    let (role, candidates) = match (Builtin::named(&request.role), custom) {
        (Some(_), Some(_)) => {
            return Err(refusal(
                "INVALID_AGENT",
                format!(
                    "the custom role `{}` has the name of a built-in one",
                    request.role
                ),
                "give it another id",
            ));
        }
        (Some(builtin), None) => {
            check_caller(request)?;
            (
                builtin.role(request),
                chosen.apply(builtin.seat(mode).candidates())?,
            )
        }
        (None, Some(custom)) => {
            check_caller(request)?;
            let custom = Custom::parse(custom)?;
            let worker = Override::read(request, mode, WORKER.name)?;
            let runtimes = worker.apply(WORKER.seat(mode).candidates())?;
            (custom.role()?, chosen.apply(custom.candidates(runtimes))?)
        }
        (None, None) => {
            let builtin = BUILTINS.iter().map(|role| role.name);
            let names: Vec<_> = builtin
                .chain(request.custom_roles.iter().map(|role| &*role.id))
                .collect();
            let message = format!("there is no role `{}`", request.role);
            return Err(refusal(
                "UNKNOWN_AGENT",
                message,
                format!("the roles are {}", names.join(", ")),
            ));
        }
    };
    Ok(Grant {
        role,
        candidates,
        mode: mode.to_owned(),
        modes: alp_sdk::strings(&MODES),
        exclude_scope: Vec::new(),
    })
}

fn check_caller(request: &RouteRequest) -> Result<(), Refusal> {
    let Some(caller) = &request.caller else {
        return Ok(());
    };
    let allowed = roles::callable_by(caller, request);
    if allowed.contains(&request.role) {
        return Ok(());
    }
    let hint = if allowed.is_empty() {
        format!("{caller} delegates to no one: do the work, or report what you need")
    } else {
        format!("{caller} may delegate to {}", allowed.join(", "))
    };
    let message = format!("{caller} may not delegate to {}", request.role);
    Err(refusal("DELEGATION_NOT_ALLOWED", message, hint))
}
