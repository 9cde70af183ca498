//! Letting one sandbox at a time reach the server that refreshes a login. The proxy never reads what is sent there.

use std::time::Duration;

use alp_model::network::HostPattern;
use anyhow::{Result, bail};

use crate::Target;

const INTERVAL: Duration = Duration::from_millis(20);

pub struct LoginServers {
    pub hosts: Vec<HostPattern>,
    pub ask_for_turn: Box<dyn Fn() -> Result<RefreshTurn> + Send + Sync>,
}

#[derive(Debug, PartialEq)]
pub enum RefreshTurn {
    Go,
    /// Someone else is refreshing the login.
    Wait,
    /// Someone else has just refreshed the login. The CLI must read it again, since its old token is used up.
    Spent,
}

impl LoginServers {
    pub(crate) async fn wait_for_turn(&self, target: &Target) -> Result<()> {
        if !self.hosts.iter().any(|host| target.is_in(host)) {
            return Ok(());
        }
        loop {
            match (self.ask_for_turn)()? {
                RefreshTurn::Go => return Ok(()),
                RefreshTurn::Wait => tokio::time::sleep(INTERVAL).await,
                RefreshTurn::Spent => {
                    bail!("another process has just refreshed the login, so try again")
                }
            }
        }
    }
}
