//! A worker that can reach the chain's task files could rewrite the criteria of a later hop.
//! They are compared by content, because git may well ignore them.

use std::fs;
use std::path::{Path, PathBuf};

use alp_model::evaluation::Finding;
use alp_model::text::{path_to_text, sha256};
use alp_settings::Environment;
use alp_settings::files::write_json;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Context;
use crate::evidence::{WATCHED_TASKS, read_json};
use crate::task::TaskFile;

pub struct TaskFiles {
    workspace: PathBuf,
    /// Outlives the hop only if it was cut off or a file was changed, so that resuming clears nothing.
    record: PathBuf,
    files: Vec<Watched>,
}

#[derive(Serialize, Deserialize)]
struct Watched {
    #[serde(with = "alp_model::text::path")]
    path: PathBuf,
    sha256: String,
}

impl TaskFiles {
    pub fn watch(context: &Context, task: &Path, workspace: &Path, hop: &Path) -> Result<Self> {
        let record = hop.join(WATCHED_TASKS);
        let files = read_json(&record)?.unwrap_or_else(|| reachable(context, task, workspace));
        if !files.is_empty() {
            write_json(&record, &files)?;
        }
        Ok(Self {
            workspace: workspace.to_owned(),
            record,
            files,
        })
    }

    pub fn findings(&self, env: &Environment) -> Vec<Finding> {
        let changed = |file: &&Watched| {
            !TaskFile::read(env, &file.path)
                .content
                .is_ok_and(|now| sha256(now) == file.sha256)
        };
        let finding = |file: &Watched| Finding {
            path: Some(path_to_text(
                file.path
                    .strip_prefix(&self.workspace)
                    .unwrap_or(&file.path),
            )),
            line: None,
            message: "a task file of this chain was changed".to_owned(),
        };
        self.files.iter().filter(changed).map(finding).collect()
    }

    /// When the hop ends. From then on a change is the user's.
    pub fn release(&self, env: &Environment) -> Result<()> {
        if !self.files.is_empty() && self.findings(env).is_empty() {
            fs::remove_file(&self.record)?;
        }
        Ok(())
    }
}

fn reachable(context: &Context, task: &Path, workspace: &Path) -> Vec<Watched> {
    // There the whole chain was read before any worker started.
    if context.launcher.in_session() {
        return Vec::new();
    }
    let chain = TaskFile::chain(
        context.env,
        TaskFile::read(context.env, task),
        context.request.defaults.max_depth,
    );
    let inside =
        |file: &TaskFile| file.real_path.starts_with(workspace) || file.path.starts_with(workspace);
    let watched = |file: TaskFile| {
        Some(Watched {
            sha256: sha256(file.content.ok()?),
            path: file.path,
        })
    };
    chain
        .into_iter()
        .filter(inside)
        .filter_map(watched)
        .collect()
}
