//! Queues and their tasks. A queue's lifeline is that of a run in its directory.

use std::path::Path;

use alp_model::queue::{Item, ItemTask, Queue};
use anyhow::{Context, Result};
use rusqlite::{Connection, params};
use serde_json::to_string;

use crate::Store;
use crate::executions::records;

fn queue(connection: &Connection, name: &str) -> Result<Queue> {
    records(
        connection,
        "SELECT record FROM queues WHERE name = ?",
        [name],
    )?
    .pop()
    .context("the queue is gone")
}

fn items(connection: &Connection, name: &str, from: usize) -> Result<Vec<Item>> {
    records(
        connection,
        "SELECT record FROM queue_items WHERE queue = ? AND position >= ? ORDER BY position",
        params![name, from as i64],
    )
}

fn put(connection: &Connection, queue: &Queue) -> Result<()> {
    let statement =
        "INSERT INTO queues VALUES (?, ?) ON CONFLICT DO UPDATE SET record = excluded.record";
    Ok(connection
        .execute(statement, [&queue.name, &to_string(queue)?])
        .map(drop)?)
}

fn append(
    connection: &Connection,
    name: &str,
    from: usize,
    tasks: &[(Item, ItemTask)],
) -> Result<()> {
    let mut statement = connection.prepare("INSERT INTO queue_items VALUES (?, ?, ?, ?)")?;
    tasks
        .iter()
        .zip(from as i64..)
        .try_for_each(|((item, item_task), position)| {
            Ok(statement
                .execute(params![
                    name,
                    position,
                    to_string(item)?,
                    to_string(item_task)?
                ])
                .map(drop)?)
        })
}

impl Store {
    /// Newest first.
    pub fn queues(&self) -> Result<Vec<Queue>> {
        self.read(|connection| {
            records(
                connection,
                "SELECT record FROM queues ORDER BY rowid DESC",
                [],
            )
        })
    }

    /// The queue, with its items from position `from` on.
    pub fn queue(&self, name: &str, from: usize) -> Result<(Queue, Vec<Item>)> {
        self.read(|connection| Ok((queue(connection, name)?, items(connection, name, from)?)))
    }

    pub fn item_task(&self, name: &str, position: usize) -> Result<ItemTask> {
        let query = "SELECT brief FROM queue_items WHERE queue = ? AND position = ?";
        self.read(|connection| {
            records(connection, query, params![name, position as i64])?
                .pop()
                .context("the task is gone")
        })
    }

    pub fn create_queue(&self, queue: &Queue, tasks: &[(Item, ItemTask)]) -> Result<()> {
        self.write(|transaction| {
            put(transaction, queue).and_then(|()| append(transaction, &queue.name, 0, tasks))
        })
    }

    /// Appends `tasks`, unless `admit` returns an error. `admit` gets the items that are already in the queue.
    pub fn add_to_queue(
        &self,
        name: &str,
        tasks: &[(Item, ItemTask)],
        admit: impl FnOnce(&mut Queue, Vec<Item>) -> Result<()>,
    ) -> Result<Queue> {
        self.write(|transaction| {
            let mut queue = queue(transaction, name)?;
            let known = items(transaction, name, 0)?;
            let count = known.len();
            admit(&mut queue, known)?;
            append(transaction, name, count, tasks)
                .and_then(|()| put(transaction, &queue))
                .map(|()| queue)
        })
    }

    /// `change` also gets the number of items.
    pub fn change_queue(
        &self,
        name: &str,
        change: impl FnOnce(&mut Queue, usize),
    ) -> Result<Queue> {
        self.write(|transaction| {
            let mut queue = queue(transaction, name)?;
            let count: i64 = transaction.query_row(
                "SELECT count(*) FROM queue_items WHERE queue = ?",
                [name],
                |row| row.get(0),
            )?;
            change(&mut queue, count as usize);
            put(transaction, &queue).map(|()| queue)
        })
    }

    /// Updates the queue's paths after its repository has moved to `top`.
    pub fn move_queue(&self, name: &str, top: &Path) -> Result<Queue> {
        self.write(|transaction| {
            let mut queue = queue(transaction, name)?;
            let query = "SELECT brief FROM queue_items WHERE queue = ? ORDER BY position";
            let item_tasks: Vec<ItemTask> = records(transaction, query, [name])?;
            for (mut item_task, position) in item_tasks.into_iter().zip(0i64..) {
                for path in [
                    &mut item_task.cwd,
                    &mut item_task.file.path,
                    &mut item_task.file.real_path,
                ] {
                    if let Ok(inside) = path.strip_prefix(&queue.top) {
                        *path = top.join(inside).components().collect();
                    }
                }
                transaction.execute(
                    "UPDATE queue_items SET brief = ? WHERE queue = ? AND position = ?",
                    params![to_string(&item_task)?, name, position],
                )?;
            }
            queue.top = top.to_owned();
            put(transaction, &queue).map(|()| queue)
        })
    }

    pub fn put_items<'a>(
        &self,
        name: &str,
        items: impl IntoIterator<Item = (usize, &'a Item)>,
    ) -> Result<()> {
        self.write(|transaction| {
            let mut statement = transaction.prepare_cached(
                "UPDATE queue_items SET record = ? WHERE queue = ? AND position = ?",
            )?;
            items.into_iter().try_for_each(|(position, item)| {
                Ok(statement
                    .execute(params![to_string(item)?, name, position as i64])
                    .map(drop)?)
            })
        })
    }
}
