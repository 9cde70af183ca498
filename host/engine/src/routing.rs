//! Asking the routers.

use std::sync::Arc;

use alp_model::stats::Figures;
use alp_model::text::path_to_text;
use alp_plugins::Routed;
use alp_plugins::contract::{self, Circumstances, CustomRole, RouteRequest, SettingsLayer};
use alp_settings::roles;
use anyhow::Result;

use crate::Engine;

impl Engine {
    /// A request about `role` in this project, with no caller and no task.
    pub fn route_request(&self, role: &str, mode: Option<&str>) -> RouteRequest {
        let layers = self.settings.layers.iter();
        let custom = roles::trusted(&self.home, &self.project).into_iter();
        RouteRequest {
            role: role.to_owned(),
            mode: mode.map(str::to_owned),
            workspace: path_to_text(&self.project.root),
            settings: layers
                .map(|layer| SettingsLayer {
                    file: path_to_text(&layer.file),
                    content: layer.content.to_string(),
                })
                .collect(),
            custom_roles: custom
                .map(|role| CustomRole {
                    definition: role.definition_json().to_string(),
                    id: role.id,
                })
                .collect(),
            ..RouteRequest::default()
        }
    }

    /// The agent CLIs that are installed, and that the machine allows.
    pub fn usable_runtimes(&self) -> Vec<String> {
        let names = self
            .settings
            .runtimes
            .clone()
            .unwrap_or_else(|| self.plugins.adapter_names());
        let is_usable = |name: &String| {
            self.runtime(name).is_ok_and(|runtime| {
                runtime.executable.is_some() && !runtime.description.runs_commands
            })
        };
        names.into_iter().filter(is_usable).collect()
    }

    /// For a first attempt.
    pub fn route(&self, request: RouteRequest) -> Result<Routed> {
        self.route_in(
            request,
            Circumstances {
                attempt: 1,
                ..Circumstances::default()
            },
        )
    }

    /// The runtimes and the user's history are added to `known`, the latter only for a router that asks.
    pub fn route_in(&self, request: RouteRequest, mut known: Circumstances) -> Result<Routed> {
        if !self.plugins.own_routers()?.0.is_empty() {
            known.installed = self.usable_runtimes();
        }
        let home = self.home.clone();
        let row = |row: Figures| contract::Figures {
            seconds: row.mean_seconds,
            cost_usd: row.mean_cost_usd.map(Into::into),
            executor: row.executor,
            model: row.model,
            attempts: row.attempts,
            passes: row.passes,
        };
        let history = move || {
            alp_store::Store::open(&home)
                .and_then(|store| store.figures(None))
                .unwrap_or_default()
        };
        self.plugins.route(
            request,
            Arc::new(move || Circumstances {
                stats: history().into_iter().map(row).collect(),
                ..known.clone()
            }),
        )
    }
}
