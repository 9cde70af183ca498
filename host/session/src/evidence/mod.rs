//! What alp saw of a delegation, and the verdict on it.

use alp_model::evidence::Report;
use alp_model::session::Execution;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::{Peer, Service};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {}

pub(crate) fn answer(_: &Service, request: Request, _: &Peer) -> Result<serde_json::Value> {
    match request {}
}

pub(crate) fn collect(_: &Service, _: &Execution, _: &Peer) -> Result<Report> {
    bail!("evidence is not built yet")
}
