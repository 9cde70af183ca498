//! No delegation touches `migrations/`. A write scope inside it is refused, and a wider one gets it
//! as an exclusion, which the sandbox then enforces.

use std::path::Path;

use alp_sdk::router::{Decision, RouteRequest, Router};
use alp_sdk::{Access, Result};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    protected: Vec<String>,
}

pub struct NoMigrations;

impl Router for NoMigrations {
    type Config = Config;

    fn route(
        config: Config,
        request: &RouteRequest,
        previous: Option<Decision>,
    ) -> Result<Decision> {
        let mut grant = match previous.ok_or("there is no answer to filter")? {
            Decision::Allow(grant) if grant.role.access == Access::Write => grant,
            other => return Ok(other),
        };
        for protected in config.protected {
            let mut roots = request.write_scope.iter();
            if let Some(root) = roots.find(|root| Path::new(root).starts_with(&protected)) {
                let message = format!("no agent may write {root}");
                let hint = "write the migration yourself, and delegate the rest";
                return Ok(Decision::refuse("MIGRATIONS_PROTECTED", message, hint));
            }
            grant.exclude_scope.push(protected);
        }
        Ok(Decision::Allow(grant))
    }
}

alp_sdk::export_router!(NoMigrations);
