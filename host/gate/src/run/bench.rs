//! Where one task is worked on and judged, and under which confinement.

use std::path::PathBuf;

use alp_engine::{Confinement, Engine, Toolchain};
use alp_model::scope::WriteScope;
use anyhow::Result;

use super::Context;
use crate::paths::PathRules;
use crate::request::Loaded;
use crate::task::Task;

pub struct Bench<'a> {
    pub engine: &'a Engine,
    pub task: &'a Task,
    pub workspace: PathBuf,
    pub rules: PathRules,
    toolchain: Toolchain,
}

impl<'a> Bench<'a> {
    pub fn new(context: &mut Context, loaded: &'a Loaded, workspace: PathBuf) -> Result<Self> {
        let Loaded {
            engine,
            task,
            directory,
            ..
        } = loaded;
        let rules = PathRules::new(context.env, task, directory, &workspace);
        let mut warnings: Vec<_> = task.warnings.iter().chain(&rules.warnings).collect();
        let toolchain = if context.launcher.in_session() {
            engine.toolchain()?
        } else {
            warnings.extend(&engine.settings.warnings);
            engine.gate_toolchain(&workspace)?
        };
        warnings
            .into_iter()
            .for_each(|warning| context.warn(warning));
        Ok(Self {
            engine,
            task,
            workspace,
            rules,
            toolchain,
        })
    }

    pub fn confinement(&self, context: &Context, scope: WriteScope) -> Confinement {
        Confinement {
            hidden: vec![context.runs.clone()],
            sandboxed: !context.request.no_sandbox,
            ..Confinement::new(&self.workspace, scope, self.toolchain.clone())
        }
    }
}
