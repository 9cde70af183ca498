//! Stores judgements of trees, and the promises of landed work.

use std::path::Path;

use alp_model::ids::ExecutionId;
use alp_model::judgement::Judgement;
use alp_model::promise::Promise;
use anyhow::Result;

use crate::Store;
use crate::executions::records;

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// An attempt, identified by its directory.
    Attempt(&'a Path),
    Delegation(&'a ExecutionId),
    Commit(&'a str),
}

impl Subject<'_> {
    fn key(self) -> String {
        match self {
            Self::Attempt(directory) => crate::runs::key(directory),
            Self::Delegation(id) => id.to_string(),
            Self::Commit(id) => id.to_owned(),
        }
    }
}

impl Store {
    pub fn judgement(&self, subject: Subject) -> Result<Option<Judgement>> {
        let query = "SELECT record FROM judgements WHERE subject = ?";
        self.read(|connection| Ok(records(connection, query, [subject.key()])?.pop()))
    }

    /// Stores the judgement without the checks' output, which the subject's own record already has.
    pub fn put_judgement(&self, subject: Subject, judgement: &Judgement) -> Result<()> {
        let mut judgement = judgement.clone();
        for keyed in &mut judgement.results {
            keyed.result.stdout_tail.clear();
            keyed.result.stderr_tail.clear();
        }
        let values = [subject.key(), serde_json::to_string(&judgement)?];
        self.change("INSERT OR REPLACE INTO judgements VALUES (?, ?)", values)
    }

    /// All stored promises, oldest first. A promise applies to a branch only if the branch has its commits.
    pub fn promises(&self) -> Result<Vec<Promise>> {
        self.read(|connection| {
            records(connection, "SELECT record FROM promises ORDER BY rowid", [])
        })
    }

    /// Stores the promise, and syncs it to disk. A promise with no commits is not stored.
    pub fn put_promise(&self, promise: &Promise) -> Result<()> {
        let Some(last) = promise.commits.last() else {
            return Ok(());
        };
        let values = [&promise.run, &last.id, &serde_json::to_string(promise)?];
        self.change("INSERT OR REPLACE INTO promises VALUES (?, ?, ?)", values)?;
        self.flush()
    }
}
