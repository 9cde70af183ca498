//! Asking the routers.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use alp_model::criterion::CriterionResult;
use alp_model::run::Attempt;
use alp_model::session::{MAIN, WORKER};
use alp_model::stats::ExecutorStats;
use alp_model::text::{excerpt, path_to_text};
use alp_plugins::Routed;
use alp_plugins::contract::{self, Circumstances, CustomRole, RouteRequest, SettingsLayer};
use alp_settings::task::Task;
use alp_settings::{mode, roles};
use anyhow::Result;

use crate::Engine;

/// How far back a router sees. Models and projects change, so older work says little.
const HISTORY: Duration = Duration::from_hours(90 * 24);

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

    /// The request about a gate task's worker, which works in `directory`.
    pub fn worker_request(&self, task: &Task, directory: &Path) -> Result<RouteRequest> {
        let mode = mode::choose(None, &self.env, &self.home)?.map(|mode| mode.name);
        Ok(RouteRequest {
            caller: Some(MAIN.to_owned()),
            task: task.goal.clone(),
            workspace: path_to_text(directory),
            write_scope: task.allowed_paths.clone(),
            exclude_scope: task.forbidden_paths.clone(),
            ..self.route_request(WORKER, mode.as_deref())
        })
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

    /// Asks the routers about a first attempt.
    pub fn route(&self, request: RouteRequest) -> Result<Routed> {
        self.route_in(request, Self::circumstances_after(None, 1))
    }

    /// Asks the routers, adding the usable runtimes and the history to `known`. The history is read only if a router asks for it.
    pub fn route_in(&self, request: RouteRequest, mut known: Circumstances) -> Result<Routed> {
        if !self.plugins.own_routers()?.0.is_empty() {
            known.installed = self.usable_runtimes();
        }
        let history = self.history();
        self.plugins.route(
            request,
            Arc::new(move || Circumstances {
                stats: history(),
                ..known.clone()
            }),
        )
    }

    /// Returns a function that reads the statistics of recent work in this checkout.
    pub fn history(&self) -> impl Fn() -> Vec<contract::Figures> + use<> {
        let home = self.home.clone();
        let checkout = self.checkout_root().to_owned();
        let row = |row: ExecutorStats| contract::Figures {
            seconds: row.mean_seconds,
            cost_usd: row.mean_cost_usd.map(Into::into),
            executor: row.executor,
            model: row.model,
            attempts: row.attempts,
            passes: row.passes,
        };
        move || {
            let since = jiff::Timestamp::now()
                .checked_sub(HISTORY)
                .ok()
                .map(Into::into);
            let rows = alp_store::Store::open(&home)
                .and_then(|store| store.figures(since, Some(&checkout)));
            rows.unwrap_or_default().into_iter().map(row).collect()
        }
    }

    /// What a router learns of the attempt with this number, which follows `last`.
    pub fn circumstances_after(last: Option<&Attempt>, attempt: u32) -> Circumstances {
        let failure = |last: &Attempt| {
            let errors = last.worker.iter().flat_map(|worker| &worker.error);
            let errors = errors.map(|error| format!("{}: {}", error.code, error.message));
            let reasons = errors.chain(last.criteria.iter().flat_map(CriterionResult::reasons));
            excerpt(&Vec::from_iter(reasons).join("; "), 2000)
        };
        Circumstances {
            attempt,
            last_worker: last.and_then(Attempt::worker_name),
            last_failure: last.map(failure),
            ..Circumstances::default()
        }
    }
}
