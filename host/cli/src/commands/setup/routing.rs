//! Questions for the router that launch nothing.

use alp_engine::Engine;
use alp_model::Error;
use alp_model::text::path_to_text;
use alp_plugins::contract::{self, Decision, Grant, RouteRequest, SettingsLayer};
use alp_settings::roles::{self, CustomRole};
use anyhow::Result;

/// What the router would grant `role`, when the project's custom roles are `custom`.
pub fn grant(
    engine: &Engine,
    role: &str,
    mode: Option<&str>,
    custom: &[CustomRole],
) -> Result<Grant> {
    let layers = engine.settings.layers.iter().map(|layer| SettingsLayer {
        file: path_to_text(&layer.file),
        content: layer.content.to_string(),
    });
    let custom = custom.iter().map(|role| contract::CustomRole {
        id: role.id.clone(),
        definition: role.definition_json().to_string(),
    });
    let request = RouteRequest {
        role: role.to_owned(),
        mode: mode.map(str::to_owned),
        workspace: path_to_text(&engine.project.root),
        settings: layers.collect(),
        custom_roles: custom.collect(),
        ..RouteRequest::default()
    };
    match engine.plugins.route(request)?.decision {
        Decision::Allow(grant) => Ok(grant),
        Decision::Refuse(contract::Refusal {
            code,
            message,
            hint,
        }) => Err(Error {
            code,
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
    let custom = roles::trusted(&engine.home, &engine.project);
    let main = grant(engine, "main", mode, &custom)?;
    let ask = |role: &String| (role.clone(), grant(engine, role, mode, &custom));
    let mut roles = vec![("main".to_owned(), Ok(main.clone()))];
    roles.extend(main.role.may_call.iter().map(ask));
    Ok(Team {
        mode: main.mode,
        modes: main.modes,
        roles,
    })
}
