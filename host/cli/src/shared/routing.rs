//! Questions for the router that launch nothing.

use alp_engine::Engine;
use alp_model::Error;
use alp_model::session::MAIN;
use alp_plugins::contract::{Decision, Grant, Refusal, RouteRequest};
use anyhow::Result;

pub fn grant(engine: &Engine, request: RouteRequest) -> Result<Grant> {
    match engine.route(request)?.decision {
        Decision::Allow(grant) => Ok(grant),
        Decision::Refuse(Refusal {
            code,
            message,
            hint,
        }) => Err(Error {
            code: code.into(),
            message,
            hint,
        }
        .into()),
    }
}

pub struct Team {
    pub mode: String,
    pub modes: Vec<String>,
    /// `main`, and then each role that it may call.
    pub roles: Vec<(String, Result<Grant>)>,
}

pub fn team(engine: &Engine, mode: Option<&str>) -> Result<Team> {
    let ask = |role: &str| grant(engine, engine.route_request(role, mode));
    let main = ask(MAIN)?;
    let mut roles = vec![(MAIN.to_owned(), Ok(main.clone()))];
    roles.extend(
        main.role
            .may_call
            .iter()
            .map(|role| (role.clone(), ask(role))),
    );
    Ok(Team {
        mode: main.mode,
        modes: main.modes,
        roles,
    })
}
