//! Reading a run from its files alone, such as a run of an earlier alp, of ccs-dashboard, or of another machine.

use std::fs;
use std::path::{Path, PathBuf};

use alp_model::criterion::CriterionResult;
use alp_model::run::{Attempt, Hop, Run, TaskFile};
use alp_model::{Code, Error};
use alp_settings::yaml::{self, Node};
use serde::de::DeserializeOwned;

use super::*;

/// Also returns an error for each unreadable file. Such a file counts as missing, so work that depends on it is not accepted.
pub fn import(dir: &Path) -> Result<(Run, Vec<Error>), Error> {
    let mut reader = DirectoryReader::default();
    let mut run = Run::new(dir.to_owned());
    let version = DirectoryReader::default()
        .json::<serde_json::Value>(&dir.join(RUN))
        .and_then(|record| record["version"].as_u64());
    if version > Some(FORMAT_VERSION.into()) {
        return Err(Error::new(
            Code::RunTooNew,
            format!("{} was made by a newer alp", run.chain_id),
        )
        .hint("upgrade alp"));
    }
    run.hops = numbered(dir, "hop-")
        .into_iter()
        .map(|(number, task_id, dir)| reader.hop(Hop::new(number as usize, task_id, dir)))
        .collect();
    if let Some(chain) = reader.json::<ChainFile>(&dir.join(CHAIN)) {
        run.outcome = chain.outcome;
        run.stop_reason = Some(chain.stop_reason);
        run.stop_detail = chain.stop_detail;
        run.error = chain.error;
    }
    if let Some(RunFile {
        started_at,
        sandbox,
        worktree,
        tasks,
        mut setup,
        ..
    }) = reader.json(&dir.join(RUN))
    {
        if setup.chain.is_empty() {
            let frozen = |(index, path): (usize, PathBuf)| {
                let copy = run
                    .hops
                    .get(index)
                    .and_then(|hop| fs::read_to_string(hop.dir.join(TASK)).ok());
                let content = copy.ok_or_else(|| {
                    Error::new(
                        Code::TaskNotFound,
                        format!("the run kept no copy of {}", path.display()),
                    )
                });
                TaskFile {
                    real_path: path.canonicalize().unwrap_or(path.clone()),
                    path,
                    content,
                    written_by: None,
                }
            };
            setup.chain = tasks.into_iter().enumerate().map(frozen).collect();
        }
        run.started_at = started_at;
        run.sandbox = sandbox;
        run.worktree = worktree;
        run.setup = Some(setup);
    }
    Ok((run, reader.damaged))
}

/// The directories named `<prefix>NN` or `<prefix>NN-<rest>`, by number.
fn numbered(parent: &Path, prefix: &str) -> Vec<(u32, String, PathBuf)> {
    let parse = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let name = name.strip_prefix(prefix)?;
        let (number, rest) = name.split_once('-').unwrap_or((name, ""));
        Some((number.parse().ok()?, rest.to_owned(), entry.path()))
    };
    let mut found: Vec<_> = fs::read_dir(parent)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(parse)
        .collect();
    found.sort();
    found
}

#[derive(Default)]
struct DirectoryReader {
    damaged: Vec<Error>,
}

impl DirectoryReader {
    fn json<T: DeserializeOwned>(&mut self, path: &Path) -> Option<T> {
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
        let damaged = |error: anyhow::Error| {
            let error = Error::new(
                Code::RunDamaged,
                format!("cannot read {}: {error}", path.display()),
            );
            self.damaged
                .push(error.hint("restore the file, or start a new run"));
        };
        path.exists().then(read)?.map_err(damaged).ok()
    }

    fn hop(&mut self, mut hop: Hop) -> Hop {
        let frozen = hop.dir.join(TASK);
        let task = fs::read(&frozen)
            .ok()
            .and_then(|bytes| yaml::parse(&frozen, &bytes).ok());
        let field = |key: &str| task.as_ref()?.get(key);
        let criteria = field("acceptance_criteria")
            .and_then(Node::as_list)
            .unwrap_or_default();
        let order: Vec<_> = criteria
            .iter()
            .filter_map(|criterion| criterion.get("id")?.as_text())
            .collect();
        field("goal")
            .and_then(Node::as_text)
            .unwrap_or_default()
            .trim_end()
            .clone_into(&mut hop.goal);
        hop.next = field("next").and_then(Node::as_text).map(str::to_owned);
        hop.before = self.criteria(&hop.dir.join(BEFORE), &order);
        for (attempt, _, dir) in numbered(&hop.dir, "attempt-") {
            hop.attempts.push(Attempt {
                attempt,
                repro: self.json(&dir.join(REPRO)),
                worker: self.json(&dir.join(WORKER)),
                criteria: self.criteria(&dir.join(CRITERIA), &order),
                verdict: self.json(&dir.join(CRITERIA).join(VERDICT)),
                review: self.json(&dir.join(REVIEW).join(REVIEW_RECORD)),
                dir,
            });
        }
        if let Some(FinalFile {
            outcome,
            stage2,
            escalation,
            decision,
            written_by,
            ..
        }) = self.json(&hop.dir.join(FINAL))
        {
            hop = Hop {
                outcome,
                stage2,
                escalation,
                decision,
                written_by,
                ..hop
            };
        }
        hop
    }

    fn criteria(&mut self, directory: &Path, order: &[&str]) -> Vec<CriterionResult> {
        let files = fs::read_dir(directory)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let files = files.filter(|file| {
            !file.ends_with(VERDICT) && file.as_os_str().as_encoded_bytes().ends_with(b".json")
        });
        let mut results: Vec<CriterionResult> = files.filter_map(|file| self.json(&file)).collect();
        results.sort_by_cached_key(|result| {
            (
                order
                    .iter()
                    .position(|id| *id == result.ac_id)
                    .unwrap_or(usize::MAX),
                result.ac_id.clone(),
            )
        });
        results
    }
}
