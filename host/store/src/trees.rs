//! Loading a tree, and changing it in one transaction.

use alp_model::ids::{ExecutionId, ThreadId};
use alp_model::session::{Execution, Session, Status, Tree, check_overlap};
use alp_model::{Code, Error};
use anyhow::Result;
use rusqlite::{Connection, Transaction, params};

use crate::executions::{live, records};
use crate::{Lifeline, Store};

pub(crate) const MEMBERS: &str = "SELECT record FROM executions WHERE session = ? ORDER BY rowid";
pub(crate) const SESSION_OF: &str =
    "SELECT record FROM sessions WHERE id = (SELECT session FROM executions WHERE id = ?)";

fn fill(connection: &Connection, session: Session) -> Result<Tree> {
    let executions: Vec<_> = records(connection, MEMBERS, [session.id.as_str()])?;
    if executions.is_empty() {
        return Err(rusqlite::Error::QueryReturnedNoRows.into());
    }
    Ok(Tree {
        session,
        executions,
    })
}

/// The tree that holds `id`.
pub(crate) fn load(connection: &Connection, id: &ExecutionId) -> Result<Tree> {
    let session = records(connection, SESSION_OF, [id.as_str()])?.pop();
    fill(
        connection,
        session.ok_or_else(|| Tree::not_found(id.as_str()))?,
    )
}

fn save_session(connection: &Connection, session: &Session) -> Result<()> {
    let statement = "INSERT INTO sessions (id, thread, record) VALUES (?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET record = excluded.record";
    let thread = session.thread.as_ref().map(ThreadId::as_str);
    let values = params![session.id.as_str(), thread, serde_json::to_string(session)?];
    connection.prepare_cached(statement)?.execute(values)?;
    Ok(())
}

fn save_execution(connection: &Connection, execution: &Execution) -> Result<()> {
    let statement =
        "INSERT INTO executions (id, session, request, ended_at, record) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET ended_at = excluded.ended_at, record = excluded.record";
    connection.prepare_cached(statement)?.execute(params![
        execution.id.as_str(),
        execution.session.as_str(),
        execution.request_id.as_ref().map(|id| id.as_str()),
        execution.ended_at.map(|time| time.milliseconds()),
        serde_json::to_string(execution)?,
    ])?;
    Ok(())
}

fn check_thread_is_free(connection: &Connection, thread: &ThreadId) -> Result<()> {
    let query = "SELECT executions.record FROM sessions JOIN executions ON session = sessions.id
        WHERE thread = ? AND ended_at IS NULL";
    let Some(busy) = records::<Execution>(connection, query, [thread.as_str()])?.pop() else {
        return Ok(());
    };
    let session = busy.session;
    let error = Error::new(
        Code::ThreadBusy,
        format!("{thread} has a live session, {session}"),
    );
    Err(error
        .hint(format!(
            "wait for it, or run `alp delegation cancel {session}`"
        ))
        .into())
}

impl Store {
    /// The tree that holds `id`, after marking executions whose owner has died as interrupted.
    pub fn tree(&self, id: &ExecutionId) -> Result<Tree> {
        self.detect_dead()?;
        self.read(|connection| load(connection, id))
    }

    /// Oldest first.
    pub fn sessions_of(&self, thread: &ThreadId) -> Result<Vec<Tree>> {
        self.detect_dead()?;
        self.read(|connection| {
            let query = "SELECT record FROM sessions WHERE thread = ? ORDER BY rowid";
            let sessions = records(connection, query, [thread.as_str()])?;
            sessions
                .into_iter()
                .map(|session| fill(connection, session))
                .collect()
        })
    }

    /// Stores a new tree. The caller owns its root for as long as it holds the lifeline.
    pub fn open_session(&self, tree: &Tree) -> Result<Lifeline> {
        self.detect_dead()?;
        self.write(|transaction| {
            if let Some(thread) = &tree.session.thread {
                check_thread_is_free(transaction, thread)?;
            }
            check_overlap(&tree.root().scope, &live(transaction)?)?;
            save_session(transaction, &tree.session)?;
            for execution in &tree.executions {
                save_execution(transaction, execution)?;
            }
            self.hold(&tree.session.id)
        })
    }

    /// Checks the ceilings and every session's write scopes, and takes the slot, all at once.
    pub fn admit(
        &self,
        parent: &ExecutionId,
        mut child: Execution,
    ) -> Result<(Execution, Lifeline)> {
        self.detect_dead()?;
        self.update_with(parent, |tree, transaction| {
            child.created_at = crate::now();
            let child = tree.admit(parent, child, &live(transaction)?)?;
            let lifeline = self.hold(&child.id)?;
            Ok((child, lifeline))
        })
    }

    /// Changes the tree that holds `id`. `change` must not use the store.
    pub fn update<T>(
        &self,
        id: &ExecutionId,
        change: impl FnOnce(&mut Tree) -> Result<T>,
    ) -> Result<T> {
        self.update_with(id, |tree, _| change(tree))
    }

    /// Like [`Self::update`], with other rows written in the same transaction.
    pub(crate) fn update_with<T>(
        &self,
        id: &ExecutionId,
        change: impl FnOnce(&mut Tree, &Transaction) -> Result<T>,
    ) -> Result<T> {
        self.write(|transaction| {
            let before = load(transaction, id)?;
            let mut tree = before.clone();
            let value = change(&mut tree, transaction)?;
            if tree == before {
                return Ok(value);
            }
            tree.session.revision += 1;
            tree.session.updated_at = crate::now();
            save_session(transaction, &tree.session)?;
            for (index, node) in tree.executions.iter().enumerate() {
                if before.executions.get(index) == Some(node) {
                    continue;
                }
                save_execution(transaction, node)?;
                // Nudge before the commit, so that a crash cannot leave a cancellation that the owner never hears of.
                // The owner reads with `update`, which waits for this transaction.
                if node.status == Status::Cancelling {
                    self.nudge(&node.id)?;
                }
            }
            Ok(value)
        })
    }
}
