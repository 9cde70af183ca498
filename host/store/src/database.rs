//! The connection, its transactions, and what its failures mean to a user.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use alp_model::{Code, Error};
use alp_settings::StateHome;
use anyhow::Result;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use rustix::fs::{FallocateFlags, fallocate};

use crate::schema;

const LOCK_TIMEOUT: Duration = Duration::from_secs(20);

/// A little more than the write-ahead log grows to between two checkpoints.
const LOG_BYTES: u64 = 5 << 18;

/// Clones share one connection, and any thread may use it.
#[derive(Clone)]
pub struct Store {
    connection: Arc<Mutex<Connection>>,
    pub(crate) file: PathBuf,
    pub(crate) lifelines: PathBuf,
}

impl Store {
    /// Creates the database if it is missing. One that is damaged or newer is left as it is.
    pub fn open(home: &StateHome) -> Result<Self> {
        let file = home.database();
        let connection = connect(home).map_err(|error| explain(error, &file))?;
        let connection = Arc::new(Mutex::new(connection));
        let store = Self {
            connection,
            file,
            lifelines: home.root().join("live"),
        };
        // Reserve disk space for the log, so that running work can record its end even if it fills the disk.
        let _ = store
            .log()
            .map(|log| fallocate(log, FallocateFlags::KEEP_SIZE, 0, LOG_BYTES));
        Ok(store)
    }

    /// Every query in `work` sees the same moment.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Deferred, work)
    }

    /// Nothing is written unless `work` succeeds.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Immediate, work)
    }

    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        // A panic rolls its transaction back, so the connection is still good.
        let mut connection = self
            .connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let run = || {
            let transaction = connection.transaction_with_behavior(behavior)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        run().map_err(|error| explain(error, &self.file))
    }

    /// Closes the connection, which merges the log into the database file unless another process has it open.
    /// Dropping the last clone does the same, but a thread that is never joined may hold one.
    pub fn close(&self) {
        if let Ok(nothing) = Connection::open_in_memory() {
            let mut connection = self
                .connection
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            // Checkpoint explicitly: if two processes close at once, each may leave the last checkpoint to the other.
            let _ = connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
            *connection = nothing;
        }
    }

    /// Syncs the log to disk, so that earlier commits survive a power cut and not only a crash of the process.
    pub fn flush(&self) -> Result<()> {
        Ok(self.log()?.sync_data()?)
    }

    /// Opens the write-ahead log. SQLite holds no lock on this file, so closing our descriptor releases none.
    fn log(&self) -> std::io::Result<File> {
        let mut log = self.file.clone().into_os_string();
        log.push("-wal");
        File::options().write(true).open(log)
    }
}

fn connect(home: &StateHome) -> Result<Connection> {
    let mut connection = Connection::open(home.database())?;
    connection.busy_timeout(LOCK_TIMEOUT)?;
    // Check the journal mode too, since a backup made with `VACUUM INTO` is not in WAL mode.
    let journal: String = connection.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
    let current = schema::version(&connection)? == schema::VERSION && journal == "wal";
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 256")?;
    if !current {
        // Take turns through a file lock, since SQLite's busy timeout does not cover a change of journal mode.
        let turn = File::open(home.root())?;
        turn.lock()?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        schema::migrate(&transaction)?;
        transaction.commit()?;
    }
    Ok(connection)
}

pub(crate) fn corrupt(file: &std::path::Path, cause: impl std::fmt::Display) -> Error {
    let message = format!("{} is damaged: {cause}", file.display());
    Error::new(Code::ExecutionGraphCorrupt, message).hint(
        "end every alp, and move it and its -wal and -shm files aside; then restore it from a backup, or start with no history",
    )
}

fn explain(error: anyhow::Error, file: &std::path::Path) -> anyhow::Error {
    let Some(cause) = error.downcast_ref::<rusqlite::Error>() else {
        return error;
    };
    let failure = |code, what: &str, hint: &str| {
        Error::new(code, format!("{} {what}: {cause}", file.display())).hint(hint)
    };
    match cause.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => failure(
            Code::ExecutionGraphLockTimeout,
            "stayed locked",
            "another program is holding it, or a stopped alp: end or resume that, and try again",
        ),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => failure(
            Code::StateHomeFull,
            "cannot be written, so its disk is full or failing",
            "free some space; `alp gc` removes old logs",
        ),
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => failure(
            Code::StateHomeUnusable,
            "cannot be opened for writing",
            "make its directory writable, or set ALP_STATE_HOME to one that is",
        ),
        _ => corrupt(file, cause),
    }
    .into()
}
