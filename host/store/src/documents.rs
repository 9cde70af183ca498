//! Values too large to load with every tree, such as an execution's task and answer.

use alp_model::ids::ExecutionId;
use anyhow::Result;
use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Store;
use crate::executions::records;

pub(crate) fn put(
    connection: &Connection,
    id: &ExecutionId,
    name: &str,
    value: &impl Serialize,
) -> Result<()> {
    let statement = "INSERT OR REPLACE INTO documents (execution, name, content) VALUES (?, ?, ?)";
    let values = params![id.as_str(), name, serde_json::to_string(value)?];
    connection.prepare_cached(statement)?.execute(values)?;
    Ok(())
}

impl Store {
    pub fn put_document(&self, id: &ExecutionId, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(|transaction| put(transaction, id, name, value))
    }

    pub fn document<T: DeserializeOwned>(&self, id: &ExecutionId, name: &str) -> Result<Option<T>> {
        let query = "SELECT content FROM documents WHERE execution = ? AND name = ?";
        self.read(|connection| Ok(records(connection, query, [id.as_str(), name])?.pop()))
    }
}
