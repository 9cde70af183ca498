//! The backlogs that tools keep or print as JSON.

mod beads;
mod document;
mod github;
mod plain;
mod task_master;

use alp_sdk::Result;
use alp_sdk::backlog::{Backlog, Listing, Source, SourceFile};

use crate::document::Document;

#[derive(Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The Task Master tag to read.
    pub tag: Option<String>,
}

pub struct Json;

/// The source itself if it is a JSON file, or else the file that Task Master or beads keeps in that directory.
fn file_of(source: &Source) -> Option<&SourceFile> {
    let is_json = |file: &&SourceFile| {
        let name = file.name().to_lowercase();
        [".json", ".jsonl", ".ndjson"]
            .iter()
            .any(|ending| name.ends_with(ending))
    };
    let ends_with = |place: &str| {
        source
            .files
            .iter()
            .find(|file| format!("/{}", file.path).ends_with(place))
    };
    let kept = [
        "/tasks/tasks.json",
        "/.beads/issues.jsonl",
        "/.beads/beads.jsonl",
    ];
    source
        .file()
        .filter(is_json)
        .or_else(|| kept.into_iter().find_map(ends_with))
}

impl Backlog for Json {
    type Config = Config;

    const FORMATS: &[&str] = &[
        "Task Master's tasks.json",
        "beads' issues.jsonl",
        "GitHub issues (github:12,15 or github:label=NAME)",
        "a list of tasks in JSON (a file, or --from CMD)",
    ];

    fn list_tasks(source: &Source, config: Config) -> Result<Option<Listing>> {
        let Some(file) = file_of(source) else {
            return Ok(None);
        };
        let document = Document::read(file)?;
        if let Some(issues) = github::issues(&document) {
            github::list(&document, issues).map(Some)
        } else if let Some(tags) = task_master::tags(&document) {
            task_master::list(
                &document,
                &tags,
                config.tag.or_else(|| task_master::current_tag(source)),
            )
            .map(Some)
        } else if beads::has_written(&document) {
            beads::list(&document).map(Some)
        } else {
            plain::list(&document)
        }
    }

    fn mark_done(file: &SourceFile, key: &str, time: &str, _: Config) -> Result<Option<String>> {
        let document = Document::read(file)?;
        if let Some(tags) = task_master::tags(&document) {
            task_master::mark_done(&tags, key)
        } else if beads::has_written(&document) {
            beads::mark_done(&document, key, time)
        } else {
            plain::mark_done(&document, key)
        }
    }
}

alp_sdk::export_backlog!(Json);
