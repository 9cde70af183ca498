//! Look-ups of executions across sessions. Each uses an index, so history does not slow it.

use alp_model::Time;
use alp_model::ids::{ExecutionId, RequestId};
use alp_model::session::Execution;
use anyhow::Result;
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::de::DeserializeOwned;

use crate::Store;

pub(crate) const LIVE_IDS: &str = "SELECT id FROM executions WHERE ended_at IS NULL";
pub(crate) const LIVE: &str = "SELECT record FROM executions WHERE ended_at IS NULL";
pub(crate) const NEWEST: &str = "SELECT record FROM executions ORDER BY rowid DESC LIMIT ?";
pub(crate) const ENDED_SINCE: &str =
    "SELECT record FROM executions WHERE ended_at IS NULL OR ended_at >= ?";

/// Parses the row's first column as JSON. A failure is reported as a database error.
pub(crate) fn record<T: DeserializeOwned>(row: &Row) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(0)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}

pub(crate) fn records<T: DeserializeOwned>(
    connection: &Connection,
    query: &str,
    parameters: impl Params,
) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(query)?;
    Ok(statement
        .query_map(parameters, record)?
        .collect::<Result<_, _>>()?)
}

pub(crate) fn live(connection: &Connection) -> Result<Vec<Execution>> {
    records(connection, LIVE, [])
}

impl Store {
    /// Marks every execution whose owner is gone as interrupted.
    pub fn detect_dead(&self) -> Result<()> {
        let ids = self.read(|connection| {
            let mut statement = connection.prepare_cached(LIVE_IDS)?;
            let ids =
                statement.query_map([], |row| row.get::<_, String>(0).map(ExecutionId::from))?;
            Ok(ids.collect::<Result<Vec<_>, _>>()?)
        })?;
        for id in ids {
            if self.reach(&id)?.is_some() {
                continue;
            }
            // An owner records the end before it closes its pipe, so an execution that ended normally is not marked.
            self.update(&id, |tree| {
                for node in tree.executions.clone().iter().rev() {
                    if node.is_live() && self.reach(&node.id)?.is_none() {
                        tree.interrupt(&node.id, crate::now())?;
                    }
                }
                Ok(())
            })?;
            let _ = std::fs::remove_file(self.lifelines.join(id.as_str()));
        }
        Ok(())
    }

    /// The live executions of every session.
    pub fn live(&self) -> Result<Vec<Execution>> {
        self.detect_dead()?;
        self.read(|connection| live(connection))
    }

    /// Oldest first; with a limit, only the newest so many.
    pub fn all(&self, limit: Option<u32>) -> Result<Vec<Execution>> {
        self.detect_dead()?;
        let mut all =
            self.read(|connection| records(connection, NEWEST, [limit.map_or(-1, i64::from)]))?;
        all.reverse();
        Ok(all)
    }

    pub fn execution_of(&self, request: &RequestId) -> Result<Option<ExecutionId>> {
        let query = "SELECT id FROM executions WHERE request = ?";
        self.read(|connection| {
            let id = connection.query_row(query, [request.as_str()], |row| row.get::<_, String>(0));
            Ok(id.optional()?.map(ExecutionId::from))
        })
    }

    /// The other writers, of any session, that were live at some moment while `execution` was.
    pub fn overlapping_in_time(&self, execution: &Execution) -> Result<Vec<Execution>> {
        let since = [execution.created_at.milliseconds()];
        let mut others: Vec<Execution> =
            self.read(|connection| records(connection, ENDED_SINCE, since))?;
        others.retain(|other| {
            let in_time = execution.ended_at.is_none_or(|end| other.created_at <= end);
            other.id != execution.id && other.scope.is_writer() && in_time
        });
        Ok(others)
    }

    pub fn ended_before(&self, moment: Time) -> Result<Vec<Execution>> {
        self.detect_dead()?;
        let query = "SELECT record FROM executions WHERE ended_at < ? ORDER BY ended_at";
        self.read(|connection| records(connection, query, [moment.milliseconds()]))
    }
}
