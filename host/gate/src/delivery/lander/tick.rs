//! Marking a task as done in the backlog file that it came from.
//!
//! The tick is made on the merged tree, each time that the work is merged. So it is judged with
//! the work, conflicts with no other tick, and goes when the work is taken out.

use std::path::{Path, PathBuf};

use alp_land::MergePart;
use alp_model::backlog::Origin;
use alp_model::ids::TreeId;
use alp_plugins::contract::SourceFile;
use alp_workspace::{NewFile, Snapshots, from_workspace};
use anyhow::{Context as _, Result};

use super::{Lander, LandingRun};
use crate::Event;

impl LandingRun {
    pub(super) fn origin(&self) -> Option<&Origin> {
        self.request.queued.as_ref()?.origin.as_ref()
    }
}

impl Lander<'_> {
    fn file_to_tick<'m>(&self, landing_run: &'m LandingRun) -> Option<(&'m Origin, &'m str)> {
        let origin = landing_run.origin().filter(|_| self.is_of_queue)?;
        let path = origin.file.as_deref()?;
        let rules = &landing_run.loaded.rules;
        // Tick only a file that the worker may not change, so that any change to it is certainly alp's own.
        rules.violation(&from_workspace(&rules.prefix, Path::new(path)))?;
        Some((origin, path))
    }

    /// Returns `merged` with the task ticked. If ticking fails the work still lands, since its commit marks the task as done.
    pub(super) fn tick(
        &self,
        landing_run: &LandingRun,
        snapshots: &Snapshots,
        merged: TreeId,
    ) -> Result<TreeId> {
        let Some((origin, path)) = self.file_to_tick(landing_run) else {
            return Ok(merged);
        };
        let Some(content) = snapshots.read_file(&merged, Path::new(path))? else {
            return Ok(merged);
        };
        let file = SourceFile {
            path: path.to_owned(),
            content,
        };
        // Use the run's start time, so that merging again gives the same tree.
        let time = landing_run.run.started_at.as_deref().unwrap_or_default();
        let plugins = &landing_run.loaded.engine.plugins;
        let marked = plugins
            .mark_done(&origin.plugin, file, &origin.key, time)
            .and_then(|marked| marked.context("the committed file does not have this item"));
        match marked {
            Ok(content) => {
                let file = NewFile {
                    path: path.into(),
                    content: Some(content),
                    is_executable: false,
                };
                snapshots.with_files(&merged, &[file])
            }
            Err(error) => {
                let id = &landing_run.loaded.task.id;
                (self.on_event)(Event::Warning(format!(
                    "{id} is not ticked in {path}: {error:#}"
                )));
                Ok(merged)
            }
        }
    }

    /// The part's tree without alp's tick.
    pub(super) fn unticked(
        &self,
        landing_run: &LandingRun,
        snapshots: &Snapshots,
        part: &MergePart,
    ) -> Result<TreeId> {
        match self.file_to_tick(landing_run) {
            Some((_, path)) => {
                snapshots.with_paths_of(&part.tree, &part.onto, &[PathBuf::from(path)])
            }
            None => Ok(part.tree.clone()),
        }
    }
}
