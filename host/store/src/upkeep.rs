//! What `alp doctor` asks of the database.

use anyhow::Result;
use serde::Serialize;

use crate::database::corrupt;
use crate::{Store, schema};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseHealth {
    pub schema_version: u32,
    pub executions: u32,
    pub live: usize,
}

impl Store {
    /// Reads every page, and tries a write. Any fault is the error that a command would meet.
    pub fn health(&self) -> Result<DatabaseHealth> {
        let (schema_version, executions) = self.read(|connection| {
            let verdict: String =
                connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            if verdict != "ok" {
                return Err(corrupt(&self.file, verdict).into());
            }
            let count =
                connection.query_row("SELECT count(*) FROM executions", [], |row| row.get(0))?;
            Ok((schema::version(connection)?, count))
        })?;
        self.write(|transaction| schema::migrate(transaction))?;
        Ok(DatabaseHealth {
            schema_version,
            executions,
            live: self.live()?.len(),
        })
    }
}
