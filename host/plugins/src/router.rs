//! Asking the routers in turn, and refusing an answer that no router may give.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::contract::{Access, Circumstances, Decision, Grant, RouteRequest};
use crate::plugin::stays_inside;
use crate::wasm::Guest;
use crate::{Kind, Origin, Plugin, Plugins};

const DEFAULT: &str = "default";

#[derive(Clone, Debug, PartialEq)]
pub struct Routed {
    pub decision: Decision,
    /// The last router that changed the answer.
    pub plugin: String,
    /// That router's reason for the change.
    pub reason: Option<String>,
    /// The role may reach any public host.
    pub reaches_public_hosts: bool,
    /// Routers of the repository that were not asked, and why.
    pub warnings: Vec<String>,
}

impl Plugins {
    /// Asks the default router, then the one in `plugins.router`, then the repository's by name.
    pub fn route(
        &self,
        request: RouteRequest,
        circumstances: Arc<dyn Fn() -> Circumstances + Send + Sync>,
    ) -> Result<Routed> {
        let (routers, warnings) = self.own_routers()?;
        let mut routed = Routed {
            warnings,
            ..self.default_route(&request)?
        };
        for router in routers {
            let mut guest = self.loader.start(&router, None)?;
            guest.inform(circumstances.clone());
            let decision = route(
                &mut guest,
                &request,
                Some(routed.decision.clone()),
                &Value::Null,
            )?;
            let printed = guest.printed();
            routed
                .warnings
                .extend((!printed.trim().is_empty()).then(|| {
                    format!(
                        "`{}` printed: {}",
                        router.name(),
                        alp_model::text::excerpt(&printed, 2000)
                    )
                }));
            routed.reaches_public_hosts = public_hosts_after(
                routed.reaches_public_hosts,
                guest.public_hosts,
                router.origin,
                &decision,
            );
            if decision != routed.decision || guest.reason.is_some() {
                routed.reason = guest.reason.take();
                routed.decision = decision;
                routed.plugin = router.manifest.name;
                // Stop here. Only the default router's refusal can be overruled, so a repository cannot undo the user's policy.
                if let Decision::Refuse(refusal) = &mut routed.decision {
                    refusal.message += &format!(" (plugin `{}`)", routed.plugin);
                    break;
                }
            }
        }
        Ok(routed)
    }

    /// The routers other than the default, with a warning for each of the repository's that is not trusted.
    pub fn own_routers(&self) -> Result<(Vec<Plugin>, Vec<String>)> {
        let mut routers = Vec::new();
        if let Some(name) = self.router.as_deref().filter(|name| *name != DEFAULT) {
            routers.push(self.find(Kind::Router, name)?);
        }
        let (shipped, warnings) = self.repository_plugins(Kind::Router)?;
        routers.extend(
            shipped
                .into_iter()
                .filter(|router| Some(router.name()) != self.router.as_deref()),
        );

        Ok((routers, warnings))
    }

    pub(crate) fn default_route(&self, request: &RouteRequest) -> Result<Routed> {
        let mut guest = self
            .loader
            .start(&self.find(Kind::Router, DEFAULT)?, None)?;
        let mut decision = route(&mut guest, request, None, &Value::Null)?;
        // Sort the default router's candidates by the machine's `runtimes` setting. Later routers keep their own order.
        if let (Decision::Allow(Grant { candidates, .. }), Some(order)) =
            (&mut decision, &self.runtimes)
        {
            candidates.truncate(
                candidates
                    .iter()
                    .position(|candidate| candidate.pinned)
                    .map_or(usize::MAX, |pinned| pinned + 1),
            );
            candidates.sort_by_key(|candidate| {
                order
                    .iter()
                    .position(|name| *name == candidate.runtime)
                    .unwrap_or(usize::MAX)
            });
        }
        Ok(Routed {
            reaches_public_hosts: public_hosts_after(
                false,
                guest.public_hosts,
                Origin::BuiltIn,
                &decision,
            ),
            decision,
            plugin: DEFAULT.to_owned(),
            reason: None,
            warnings: Vec::new(),
        })
    }
}

/// Whether the role may reach public hosts after a router's answer, `said`. A role that writes never may, and a repository's
/// router can take the access away but not grant it.
fn public_hosts_after(
    before: bool,
    said: Option<bool>,
    origin: Origin,
    decision: &Decision,
) -> bool {
    let only_reads =
        matches!(decision, Decision::Allow(grant) if grant.role.access != Access::Write);
    only_reads && said.unwrap_or(before) && (before || origin != Origin::Repository)
}

pub(crate) fn route(
    guest: &mut Guest,
    request: &RouteRequest,
    previous: Option<Decision>,
    config: &Value,
) -> Result<Decision> {
    let asked = RouteRequest {
        config: guest.plugin.config(config),
        ..request.clone()
    };
    let answer: Result<Decision, String> = guest.call("route", (asked, previous))?;
    let decision = answer.map_err(|message| guest.plugin.failed(&message))?;
    let problem = match &decision {
        Decision::Allow(grant) => problem_with(grant, &request.role),
        Decision::Refuse(refusal) => {
            let allowed = |c: char| matches!(c, 'A'..='Z' | '0'..='9' | '_');
            let code = &refusal.code;
            (code.is_empty() || !code.chars().all(allowed)).then(|| {
                format!("refused with the code `{code}`, which is not in upper snake case")
            })
        }
    };
    problem.map_or(Ok(decision), |problem| {
        Err(guest.plugin.bad_answer(problem))
    })
}

fn problem_with(grant: &Grant, asked: &str) -> Option<String> {
    let role = &grant.role;
    if role.name != asked {
        return Some(format!(
            "answered with the role `{}` when asked for `{asked}`",
            role.name
        ));
    }
    if role.access == Access::Write && asked != "worker" {
        return Some(format!(
            "made `{asked}` writable, and only `worker` may write"
        ));
    }
    if grant.candidates.is_empty() {
        return Some(format!("named no runtime for `{asked}`"));
    }
    if let Some(path) = grant.exclude_scope.iter().find(|path| !stays_inside(path)) {
        return Some(format!(
            "excluded `{path}`, which is not inside the workspace"
        ));
    }
    let memory = role
        .memory
        .iter()
        .find(|grant| !stays_inside(&grant.path))?;
    Some(format!(
        "granted `{}`, which is not inside the memory root",
        memory.path
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn public_hosts_go_only_to_a_reader_and_never_from_a_repository() {
        for (before, said, origin, access, after) in [
            (false, Some(true), Origin::Installed, "read", true),
            (false, Some(true), Origin::Installed, "write", false),
            (false, Some(true), Origin::Repository, "read", false),
            (false, None, Origin::Installed, "read", false),
            (true, None, Origin::Repository, "read", true),
            (true, Some(false), Origin::Repository, "read", false),
        ] {
            let role = serde_json::json!({"name": "", "purpose": "", "instructions": "", "access": access});
            let grant = serde_json::json!({"allow": {"role": role, "mode": ""}});
            let decision = serde_json::from_value(grant).unwrap();
            assert_eq!(
                public_hosts_after(before, said, origin, &decision),
                after,
                "{before} {said:?} {origin} {access}"
            );
        }
    }
}
