//! What alp has found out about trees, and what landed work has promised.

use std::path::Path;

use alp_model::ids::ExecutionId;
use alp_model::judgement::Judgement;
use alp_model::promise::Promise;
use anyhow::Result;

use crate::Store;
use crate::executions::records;

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// By its directory.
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

    /// What the checks printed is left out: the subject's own record has that.
    pub fn put_judgement(&self, subject: Subject, judgement: &Judgement) -> Result<()> {
        let mut judgement = judgement.clone();
        for keyed in &mut judgement.results {
            keyed.result.stdout_tail.clear();
            keyed.result.stderr_tail.clear();
        }
        let values = [subject.key(), serde_json::to_string(&judgement)?];
        self.change("INSERT OR REPLACE INTO judgements VALUES (?, ?)", values)
    }

    /// Oldest first. Only those count whose commits a branch has.
    pub fn promises(&self) -> Result<Vec<Promise>> {
        self.read(|connection| {
            records(connection, "SELECT record FROM promises ORDER BY rowid", [])
        })
    }

    /// On the disk when this returns. Work that made no commit has nothing to hold a promise.
    pub fn put_promise(&self, promise: &Promise) -> Result<()> {
        let Some(last) = promise.commits.last() else {
            return Ok(());
        };
        let values = [&promise.run, &last.id, &serde_json::to_string(promise)?];
        self.change("INSERT OR REPLACE INTO promises VALUES (?, ?, ?)", values)?;
        self.flush()
    }
}
