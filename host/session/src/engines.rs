//! One engine for each project that a process works in, opened again when its settings change.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use alp_engine::Engine;
use alp_settings::{Project, Settings};
use anyhow::Result;

use crate::Service;

pub type Engines = Arc<Mutex<Vec<Arc<Engine>>>>;

impl Service {
    /// The engine of the project that holds `workspace`.
    pub fn engine(&self, workspace: &Path) -> Result<Arc<Engine>> {
        const KEPT: usize = 4;
        let project = Project::discover(workspace, &self.home);
        let settings = Settings::load(&self.env, &self.home, &project)?;
        let mut engines = self.engines.lock().unwrap_or_else(PoisonError::into_inner);
        let current =
            |engine: &&Arc<Engine>| engine.project == project && engine.settings == settings;
        if let Some(engine) = engines.iter().find(current) {
            return Ok(engine.clone());
        }
        let engine = Arc::new(Engine::open(&self.env, workspace)?);
        engines.insert(0, engine.clone());
        engines.truncate(KEPT);
        Ok(engine)
    }
}
