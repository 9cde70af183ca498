//! The tables. A released migration is never edited: a change is a new one at the end.

use alp_model::{Code, Error};
use anyhow::Result;
use rusqlite::Connection;

/// Columns exist for look-ups; `record` holds the whole value as JSON.
const SESSIONS: &str = "
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    thread TEXT,
    record TEXT NOT NULL
);
CREATE INDEX sessions_by_thread ON sessions (thread) WHERE thread IS NOT NULL;

CREATE TABLE executions (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions,
    request TEXT UNIQUE,
    ended_at INTEGER,
    record TEXT NOT NULL
);
CREATE INDEX executions_by_session ON executions (session);
CREATE INDEX executions_by_end ON executions (ended_at);

CREATE TABLE documents (
    execution TEXT NOT NULL REFERENCES executions,
    name TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (execution, name)
);
";

/// A run is known by its directory. A landing is here only while it changes a checkout.
const RUNS: &str = "
CREATE TABLE runs (
    directory TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

CREATE TABLE landings (
    checkout TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
";

const QUEUES: &str = "
CREATE TABLE queues (
    name TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
CREATE TABLE queue_items (
    queue TEXT NOT NULL REFERENCES queues,
    position INTEGER NOT NULL,
    record TEXT NOT NULL,
    brief TEXT NOT NULL,
    PRIMARY KEY (queue, position)
);
";

/// A judgement's subject is an attempt's directory, an execution or a commit. A promise is known by its last commit.
const JUDGEMENTS: &str = "
CREATE TABLE judgements (
    subject TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
CREATE TABLE promises (
    run TEXT NOT NULL,
    last_commit TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run, last_commit)
);
";

const MIGRATIONS: &[&str] = &[SESSIONS, RUNS, QUEUES, JUDGEMENTS];

pub(crate) const VERSION: u32 = MIGRATIONS.len() as u32;

/// The stored version, if this alp understands it.
pub(crate) fn version(connection: &Connection) -> Result<u32> {
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > VERSION {
        let file = connection.path().unwrap_or_default();
        let message =
            format!("{file} has schema {version}, from a newer alp; this one knows {VERSION}");
        let error = Error::new(Code::DatabaseTooNew, message);
        return Err(error
            .hint("upgrade alp, or set ALP_STATE_HOME to another directory")
            .into());
    }
    Ok(version)
}

pub(crate) fn migrate(transaction: &Connection) -> Result<()> {
    for migration in &MIGRATIONS[version(transaction)? as usize..] {
        transaction.execute_batch(migration)?;
    }
    Ok(transaction.pragma_update(None, "user_version", VERSION)?)
}
