//! Every check on a delegation that comes before a slot is taken. Nothing here probes a runtime's
//! process, launches one or writes a file, and the first failure wins.

mod paths;
mod prompt;
mod request;
mod runtimes;

use std::path::Path;

use alp_engine::{Confinement, Engine};
use alp_model::evidence::Requirement;
use alp_model::session::{Execution, MAIN, ScopeRequest, check_workspace};
use alp_model::text::path_to_text;
use alp_model::{Code, Error};
use alp_plugins::Routed;
use alp_plugins::contract::{Access, Decision, Grant, RouteRequest};
use alp_settings::{mode, roles};
use alp_workspace::Repository;
use anyhow::Result;

use self::paths::Paths;
use crate::{Delegation, threads};

pub(crate) use prompt::instructions;
pub use request::{check_task_size, is_blank};
pub use runtimes::{Choice, choose_runtime};

/// What policy allows a delegation.
#[derive(Clone, Debug)]
pub struct DelegationPlan {
    pub grant: Grant,
    /// The router that decided.
    pub plugin: String,
    /// What the routers were asked.
    pub route_request: RouteRequest,
    /// The agent works on a copy, so it reserves no write scope in the workspace.
    pub is_isolated: bool,
    /// Holds the resolved workspace and scope; `Engine::sandbox_plan` turns it into mounts.
    pub confinement: Confinement,
    pub requirements: Vec<Requirement>,
    pub prompt: String,
    pub warnings: Vec<String>,
}

/// The execution that delegates.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub execution: &'a Execution,
    /// The roles that it was granted at its launch.
    pub may_call: &'a [String],
}

/// The root of a session in the current directory. `task` is empty for an interactive one.
pub fn plan_main(engine: &Engine, mode_flag: Option<&str>, task: &str) -> Result<DelegationPlan> {
    let mode = mode::choose(mode_flag, &engine.env, &engine.home)?.map(|choice| choice.name);
    let role = MAIN.to_owned();
    let task = task.to_owned();
    let workspace = engine.env.cwd.clone();
    plan(
        engine,
        None,
        mode.as_deref(),
        &Delegation {
            role,
            task,
            workspace,
            ..Delegation::default()
        },
    )
}

/// Checks a delegation and decides what it gets. `engine` must be that of the session's project, so that no choice
/// of workspace escapes its policy. With no caller, this tells what the role would get, and the task may be empty.
pub fn plan(
    engine: &Engine,
    caller: Option<Caller>,
    mode: Option<&str>,
    delegation: &Delegation,
) -> Result<DelegationPlan> {
    let parent = caller.map(|caller| caller.execution);
    roles::require_trust(&engine.home, &engine.project, &delegation.role)?;
    request::check(delegation, caller.is_some())?;
    let mut requirements = request::check_requirements(engine, &delegation.required_evidence)?;

    let paths = Paths::resolve(delegation);
    let (route_request, routed) = route(engine, parent, mode, delegation, &paths)?;
    let grant = match routed.decision {
        Decision::Allow(grant) => grant,
        Decision::Refuse(refusal) => return Err(Error::from(refusal).into()),
    };
    if let Some(caller) = caller {
        check_edge(caller, &route_request)?;
    }
    let memory = threads::memory_grants(engine, &grant.role)?;

    paths.check_found()?;
    let toolchain = engine.toolchain(&paths.workspace)?;
    engine.ensure_toolchain_outside(&toolchain, &paths.workspace)?;
    check_granted(engine, &paths.workspace)?;

    let may_write = grant.role.access == Access::Write;
    let mut exclusions = paths.exclusions.clone();
    if may_write {
        exclusions.extend(paths.bearing_on_scope(&grant.exclude_scope));
    }
    let scope = ScopeRequest {
        role: &delegation.role,
        may_write,
        workspace: &paths.workspace,
        roots: &paths.roots,
        exclusions: &exclusions,
        protected: engine.home.root(),
        parent,
    }
    .grant()?;
    if let Some(parent) = parent {
        check_workspace(&paths.workspace, parent)?;
    }

    let choices = engine.choices().0;
    for name in choices
        .required_evaluators
        .into_iter()
        .filter(|_| may_write && parent.is_some())
    {
        engine.check_required_evaluator(&name)?;
        let requirement = Requirement::Plugin(name);
        requirements.extend((!requirements.contains(&requirement)).then_some(requirement));
    }
    let options = engine
        .settings
        .roles
        .get(&delegation.role)
        .cloned()
        .unwrap_or_default()
        .or(&choices.task_defaults);
    engine.permit(&options, true)?;
    let confinement = Confinement {
        options,
        researches: routed.reaches_public_hosts,
        pushes: Repository::discover(&paths.workspace)?.filter(|_| may_write),
        hide_workspace: grant.role.access == Access::Hidden,
        memory,
        ..Confinement::new(&paths.workspace, scope, toolchain)
    };
    let prompt = prompt::task(delegation, &confinement);
    let plugin = routed.plugin;
    let warnings = routed.warnings;
    Ok(DelegationPlan {
        is_isolated: false,
        grant,
        plugin,
        route_request,
        confinement,
        requirements,
        prompt,
        warnings,
    })
}

/// The request to the routers and their answer, even if that is a refusal.
pub fn routed(
    engine: &Engine,
    caller: Option<Caller>,
    mode: Option<&str>,
    delegation: &Delegation,
) -> Result<(RouteRequest, Routed)> {
    let parent = caller.map(|caller| caller.execution);
    route(
        engine,
        parent,
        mode,
        delegation,
        &Paths::resolve(delegation),
    )
}

fn route(
    engine: &Engine,
    parent: Option<&Execution>,
    mode: Option<&str>,
    delegation: &Delegation,
    paths: &Paths,
) -> Result<(RouteRequest, Routed)> {
    let route_request = RouteRequest {
        caller: parent.map(|parent| parent.role.clone()),
        task: delegation.task.clone(),
        objective: delegation.objective.clone(),
        verification: delegation.verification.clone(),
        workspace: path_to_text(&paths.workspace),
        write_scope: paths.relative(&paths.roots),
        exclude_scope: paths.relative(&paths.exclusions),
        required_evidence: delegation.required_evidence.clone(),
        ..engine.route_request(&delegation.role, mode)
    };
    let routed = engine.route(route_request.clone())?;
    Ok((route_request, routed))
}

/// Fails unless the caller may delegate to the role.
/// Custom roles are left to the router: one may have been trusted since the launch.
fn check_edge(caller: Caller, request: &RouteRequest) -> Result<(), Error> {
    let role = &request.role;
    let custom = request.custom_roles.iter().any(|custom| custom.id == *role);
    if role != MAIN && (custom || caller.may_call.contains(role)) {
        return Ok(());
    }
    let name = &caller.execution.role;
    let hint = match caller.may_call {
        [] => "do the work yourself, or report what you need".to_owned(),
        roles => format!("{name} may delegate to {}", roles.join(", ")),
    };
    Err(Error::new(
        Code::DelegationNotAllowed,
        format!("{name} may not delegate to {role}"),
    )
    .hint(hint))
}

/// Refuses a workspace inside a hidden directory, since a sandbox always shows its workspace.
pub(crate) fn check_granted(engine: &Engine, workspace: &Path) -> Result<(), Error> {
    if !engine.hides(workspace) {
        return Ok(());
    }
    let message = format!(
        "{} is in a directory that no agent may see",
        workspace.display()
    );
    Err(Error::new(Code::WorkspaceNotGranted, message).hint("work in a project's directory"))
}
