use std::process::ExitCode;

use alp_engine::{AgentSpec, Engine, Mount, SandboxPlan};
use alp_model::Error;
use alp_model::ids::ExecutionId;
use alp_model::limits::Limits;
use alp_model::network::Network;
use alp_model::session::{Execution, MAIN};
use alp_model::text::path_to_text;
use alp_plugins::contract::{Decision, Role};
use alp_session::Delegation;
use alp_session::policy::{self, Caller, DelegationPlan};
use alp_settings::trust::refuse_inside_sandbox;
use alp_settings::{Environment, mode};
use anyhow::Result;
use indicatif::HumanBytes;
use serde::Serialize;

use crate::commands::session::delegate::{Flags, read_task};
use crate::output;

/// Show what a delegation would get, and launch nothing
///
/// Prints who may call the role, which router decided, the runtime and model, and what would be
/// writable, read-only and hidden. Takes the flags of `alp delegate`. Exits 1 if it would be refused.
#[derive(clap::Args)]
pub struct Args {
    /// The role that would do the work
    #[arg(
        required_unless_present = "source",
        default_value = "",
        hide_default_value = true
    )]
    role: String,
    /// In place of a role: show which plugin reads this backlog, and every task that it finds
    #[arg(long, value_name = "SOURCE", conflicts_with = "role")]
    source: Option<std::path::PathBuf>,
    /// The role that would delegate [default: the first that may]
    #[arg(long, value_name = "ROLE")]
    caller: Option<String>,
    /// The session's mode [default: ALP_MODE, else the saved one]
    #[arg(long)]
    mode: Option<String>,
    #[command(flatten)]
    flags: Flags,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The task, for a router that reads it
    task: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    role: String,
    allowed: bool,
    refusal: Option<Error>,
    callers: Vec<String>,
    /// None for `main`, which the user starts.
    caller: Option<String>,
    plugin: Option<String>,
    mode: Option<String>,
    runtime: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    tools: Vec<String>,
    may_call: Vec<String>,
    writable: Vec<String>,
    read_only: Vec<String>,
    hidden: Vec<String>,
    temporary: Vec<String>,
    /// Caches, in which the run's writes go to a private copy.
    copy_on_write: Vec<String>,
    /// The reason that the router gave.
    reason: Option<String>,
    network: Option<Network>,
    /// True if the role can reach any public host, besides `hosts`.
    any_public_host: bool,
    hosts: Vec<String>,
    /// The proxy holds a credential for these.
    signed_hosts: Vec<String>,
    ports: Vec<String>,
    /// Environment variables that are passed in even if they look like secrets.
    env: Vec<String>,
    holds_login: bool,
    limits: Option<Limits>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    // A sandbox cannot see the machine's settings and plugins, so the answer would be wrong there.
    refuse_inside_sandbox()?;
    if let Some(source) = &args.source {
        return super::explain_source::run(source, args.json, env);
    }
    let engine = Engine::open(env, &env.cwd)?;
    let mode = mode::choose(args.mode.as_deref(), env, &engine.home)?.map(|choice| choice.name);
    let task = if args.task.is_empty() {
        "(no task)".to_owned()
    } else {
        read_task(&args.task)?
    };
    let delegation = args.flags.into_delegation(args.role.clone(), task, env);

    let roles = reachable_roles(&engine, mode.as_deref())?;
    let callers = roles
        .iter()
        .filter(|role| role.may_call.contains(&args.role));
    let callers: Vec<_> = callers.map(|role| role.name.clone()).collect();
    let usual =
        (args.role != MAIN).then(|| callers.first().map_or(MAIN, String::as_str).to_owned());
    let caller = args.caller.or(usual);
    let may_call = roles
        .iter()
        .find(|role| Some(&role.name) == caller.as_ref())
        .map_or(&[][..], |role| &role.may_call);
    let parent = caller.as_deref().map(|role| {
        Execution::new(
            ExecutionId::from_random([0; 10]),
            role,
            env.cwd.clone(),
            alp_store::now(),
        )
    });

    let mut explanation = Explanation {
        role: args.role,
        callers,
        caller,
        ..Explanation::default()
    };
    let caller = parent.as_ref().map(|execution| Caller {
        execution,
        may_call,
    });
    let outcome = explanation.fill(&engine, caller, mode.as_deref(), &delegation);
    explanation.allowed = outcome.is_ok();
    explanation.refusal = outcome.err().map(|error| Error::of(error.as_ref()));
    if args.json {
        output::json(&explanation)?;
    } else {
        explanation.print()?;
    }
    Ok(ExitCode::from(u8::from(!explanation.allowed)))
}

/// `main`, and every role that a chain of delegations can reach from it.
fn reachable_roles(engine: &Engine, mode: Option<&str>) -> Result<Vec<Role>> {
    let mut names = vec![MAIN.to_owned()];
    let mut roles = Vec::new();
    let mut next = 0;
    // Limit the search, since a router could keep returning new role names.
    while let Some(name) = names.get(next).filter(|_| next < 200) {
        next += 1;
        if let Decision::Allow(grant) = engine.route(engine.route_request(name, mode))?.decision {
            let new: Vec<_> = grant
                .role
                .may_call
                .iter()
                .filter(|name| !names.contains(name))
                .cloned()
                .collect();
            names.extend(new);
            roles.push(grant.role);
        }
    }
    Ok(roles)
}

impl Explanation {
    /// Fills in the explanation by planning the delegation without launching it. An error means that it would be refused.
    fn fill(
        &mut self,
        engine: &Engine,
        caller: Option<Caller>,
        mode: Option<&str>,
        delegation: &Delegation,
    ) -> Result<()> {
        let routed = policy::routed(engine, caller, mode, delegation);
        (self.plugin, self.reason) = routed
            .map(|(_, routed)| (Some(routed.plugin), routed.reason))
            .unwrap_or_default();
        let DelegationPlan {
            grant,
            confinement,
            prompt,
            warnings,
            ..
        } = policy::plan(engine, caller, mode, delegation)?;
        warnings.iter().for_each(output::warning);
        self.mode = Some(grant.mode.clone());
        self.may_call = grant.role.may_call.clone();
        self.tools = serde_json::from_value(serde_json::to_value(&grant.role.tools)?)?;
        let options = &confinement.options;
        self.network = Some(options.network());
        self.any_public_host = confinement.researches;
        self.limits = Some(engine.limits(options));
        self.ports = options
            .ports
            .iter()
            .flatten()
            .map(ToString::to_string)
            .collect();
        self.env = options.env.clone().unwrap_or_default();
        self.copy_on_write = confinement.toolchain.shielded().map(path_to_text).collect();
        self.take_mounts(&engine.sandbox_plan(&confinement)?, None);

        let choice = policy::choose_runtime(engine, &grant, &[])?;
        self.runtime = Some(choice.runtime.name.clone());
        self.model = choice.model.clone();
        self.effort = choice.effort.clone();
        let directory = tempfile::tempdir_in(engine.home.root())?;
        let spec = AgentSpec {
            model: choice.model,
            effort: choice.effort,
            tools: grant.role.tools,
            ..AgentSpec::new(
                choice.runtime,
                confinement,
                directory.path().to_owned(),
                prompt,
            )
        };
        let rehearsal = engine.rehearse(&spec)?;
        rehearsal.warnings.iter().for_each(output::warning);
        self.take_mounts(&rehearsal.plan, Some(&engine.home.executions()));
        self.hosts = rehearsal.hosts;
        self.signed_hosts = rehearsal.signed_hosts;
        self.holds_login = rehearsal.holds_login;
        Ok(())
    }

    /// Lists the plan's mounts. Those under `own` are left out, since their names change with every run.
    fn take_mounts(&mut self, plan: &SandboxPlan, own: Option<&std::path::Path>) {
        let listed = |wanted: Mount| {
            let mounts = plan.mounts().filter(|(path, mount)| {
                let repeats_parent = path
                    .parent()
                    .is_some_and(|parent| plan.mount_over(parent).1 == *mount);
                **mount == wanted && !repeats_parent && own.is_none_or(|own| !path.starts_with(own))
            });
            mounts.map(|(path, _)| path_to_text(path)).collect()
        };
        self.writable = listed(Mount::Writable);
        self.writable
            .retain(|path| !self.copy_on_write.contains(path));
        self.read_only = listed(Mount::ReadOnly);
        self.hidden = listed(Mount::Hidden);
        self.temporary = listed(Mount::Temporary);
    }

    fn print(&self) -> Result<()> {
        let joined = |items: &[String], none: &str| {
            if items.is_empty() {
                none.to_owned()
            } else {
                items.join(", ")
            }
        };
        let row = |label: &str, value: &str| output::line(format!("{label:<12}{value}"));
        row("role", &self.role)?;
        row(
            "called by",
            &joined(
                &self.callers,
                if self.role == MAIN {
                    "the user"
                } else {
                    "no role"
                },
            ),
        )?;
        let asker = self
            .caller
            .as_deref()
            .map(|caller| format!(" for {caller}"))
            .unwrap_or_default();
        match &self.refusal {
            None => row("decision", &format!("allowed{asker}"))?,
            Some(refusal) => {
                row("decision", &format!("refused{asker}: {refusal}"))?;
                refusal.hint.iter().try_for_each(|hint| row("hint", hint))?;
            }
        }
        for (label, value) in [
            ("router", &self.plugin),
            ("reason", &self.reason),
            ("mode", &self.mode),
            ("runtime", &self.runtime),
            ("model", &self.model),
            ("effort", &self.effort),
        ] {
            value.iter().try_for_each(|value| row(label, value))?;
        }
        if self.read_only.is_empty() {
            return Ok(());
        }
        row("tools", &joined(&self.tools, "none"))?;
        row("may call", &joined(&self.may_call, "no role"))?;
        row("network", &self.network.unwrap_or_default().to_string())?;
        if self.network == Some(Network::Closed) {
            row(
                "hosts",
                &format!(
                    "{}{}",
                    if self.any_public_host {
                        "any public one, and "
                    } else {
                        ""
                    },
                    joined(&self.hosts, "none")
                ),
            )?;
            row("ports", &joined(&self.ports, "none of this machine's"))?;
            row(
                "keys",
                &if self.holds_login {
                    "the CLI reads its login itself".to_owned()
                } else {
                    format!(
                        "the proxy signs requests to {}",
                        joined(&self.signed_hosts, "no host")
                    )
                },
            )?;
            row(
                "variables",
                &format!(
                    "those that look like secrets are left out, but for {}",
                    joined(&self.env, "none")
                ),
            )?;
        }
        for Limits {
            memory,
            processes,
            disk,
        } in self.limits.iter().copied()
        {
            row(
                "limits",
                &format!(
                    "memory {}, {processes} processes, disk {}",
                    HumanBytes(memory),
                    HumanBytes(disk)
                ),
            )?;
        }
        output::line(
            "\nThe deepest entry above a path decides, and a path with none is hidden. The run also gets a state directory of its own.",
        )?;
        for (label, paths) in [
            ("writable", &self.writable),
            ("own copy", &self.copy_on_write),
            ("read-only", &self.read_only),
            ("hidden", &self.hidden),
            ("temporary", &self.temporary),
        ] {
            paths
                .iter()
                .try_for_each(|path| row(label, &path.replace('\n', "\\n")))?;
        }
        Ok(())
    }
}
