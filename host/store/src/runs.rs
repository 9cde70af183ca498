//! Gate runs, and the landings that are under way.

use std::path::Path;

use alp_model::run::Run;
use alp_model::text::{head, path_to_text, sha256};
use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::executions::records;
use crate::{Lifeline, Store};

pub(crate) fn key(directory: &Path) -> String {
    path_to_text(&directory.canonicalize().unwrap_or(directory.into()))
}

impl Store {
    /// The name of the lifeline of the run in `directory`. A nudge on it cancels the run.
    pub fn run_lifeline(directory: &Path) -> String {
        format!("run_{}", head(&sha256(key(directory)), 20))
    }

    /// Takes ownership of the run. None if another process owns it.
    pub fn own_run(&self, directory: &Path) -> Result<Option<Lifeline>> {
        let name = Self::run_lifeline(directory);
        // Hold a write transaction, so that no other process takes the run between the check and `hold`.
        self.write(|_| {
            if self.reach(&name)?.is_some() {
                return Ok(None);
            }
            let _ = std::fs::remove_file(self.lifelines.join(&name));
            self.hold(&name).map(Some)
        })
    }

    pub fn run_is_live(&self, directory: &Path) -> Result<bool> {
        Ok(self.reach(Self::run_lifeline(directory))?.is_some())
    }

    pub fn run(&self, directory: &Path) -> Result<Option<Run>> {
        let query = "SELECT record FROM runs WHERE directory = ?";
        self.read(|connection| Ok(records(connection, query, [key(directory)])?.pop()))
    }

    pub fn put_run(&self, run: &Run) -> Result<()> {
        let values = [key(&run.dir), serde_json::to_string(run)?];
        self.change("INSERT OR REPLACE INTO runs VALUES (?, ?)", values)
    }

    pub fn forget_run(&self, directory: &Path) -> Result<()> {
        self.change("DELETE FROM runs WHERE directory = ?", [key(directory)])
    }

    pub fn landings<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.read(|connection| records(connection, "SELECT record FROM landings", []))
    }

    /// Records that a landing has begun, and syncs that to disk before returning.
    pub fn begin_landing(&self, checkout: &Path, landing: &impl Serialize) -> Result<()> {
        let values = [path_to_text(checkout), serde_json::to_string(landing)?];
        self.change("INSERT OR REPLACE INTO landings VALUES (?, ?)", values)?;
        self.flush()
    }

    pub fn end_landing(&self, checkout: &Path) -> Result<()> {
        self.change(
            "DELETE FROM landings WHERE checkout = ?",
            [path_to_text(checkout)],
        )
    }

    pub(crate) fn change(&self, statement: &str, values: impl rusqlite::Params) -> Result<()> {
        self.write(|transaction| Ok(transaction.execute(statement, values).map(drop)?))
    }
}
