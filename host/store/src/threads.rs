//! A thread is the sessions that carry its id; it has no record of its own.

use alp_model::session::Session;
use anyhow::Result;

use crate::Store;
use crate::executions::records;

impl Store {
    /// The latest session of each thread, newest first.
    pub fn thread_heads(&self) -> Result<Vec<Session>> {
        let query = "SELECT record FROM sessions WHERE rowid IN
            (SELECT max(rowid) FROM sessions WHERE thread IS NOT NULL GROUP BY thread) ORDER BY rowid DESC";
        self.read(|connection| records(connection, query, []))
    }
}
