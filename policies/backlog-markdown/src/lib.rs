//! The backlogs that people keep in Markdown.

mod backlog_md;
mod checklist;

use alp_sdk::Result;
use alp_sdk::backlog::{Backlog, Listing, Source, SourceFile};
use serde::de::IgnoredAny;

use crate::checklist::Checklist;

pub struct Markdown;

fn is_markdown(file: &SourceFile) -> bool {
    let name = file.name().to_lowercase();
    let ending = name.rsplit('.').next().unwrap_or_default();
    ["md", "markdown", "mdx", "txt", "todo"].contains(&ending)
}

impl Backlog for Markdown {
    type Config = IgnoredAny;

    const FORMATS: &[&str] = &[
        "a Markdown checklist (.md, .txt)",
        "Spec Kit's tasks.md",
        "Backlog.md's directory",
    ];

    fn list_tasks(source: &Source, _: IgnoredAny) -> Result<Option<Listing>> {
        if let Some(listing) = backlog_md::list(source)? {
            return Ok(Some(listing));
        }
        let of_spec_kit = |file: &&SourceFile| {
            let inside = file.path.strip_prefix(&source.path).unwrap_or_default();
            inside.trim_start_matches('/') == "tasks.md"
        };
        let file = source.file().filter(|file| is_markdown(file));
        file.or(source.files.iter().find(of_spec_kit))
            .map(|file| Checklist::read(file)?.listing())
            .transpose()
    }

    fn mark_done(file: &SourceFile, key: &str, _: &str, _: IgnoredAny) -> Result<Option<String>> {
        if backlog_md::is_task(file) {
            backlog_md::mark_done(file, key)
        } else {
            Ok(Checklist::read(file)?.ticked(key))
        }
    }
}

alp_sdk::export_backlog!(Markdown);
