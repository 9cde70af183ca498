//! The context in which a request is answered: alp's state, and who is asking.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use alp_engine::{Engine, Launcher};
use alp_model::ids::ExecutionId;
use alp_model::session::Tree;
use alp_model::{Code, Error};
use alp_settings::{Environment, Project, Settings, StateHome};
use alp_store::Store;
use anyhow::Result;

#[derive(Clone)]
pub struct Service {
    pub env: Environment,
    pub home: StateHome,
    pub store: Store,
    /// The execution whose socket the request came through. None on a plain terminal.
    pub caller: Option<ExecutionId>,
    /// Starts agents as that execution's children.
    pub(crate) launcher: Option<Arc<dyn Launcher + Send + Sync>>,
    /// The session's `main` execution, if it is interactive.
    pub(crate) on_screen: Option<ExecutionId>,
    /// Cached engines of recently used projects. A project gets a new one when its settings change.
    pub(crate) engines: Arc<Mutex<Vec<Arc<Engine>>>>,
}

impl Service {
    pub(crate) fn open(env: &Environment) -> Result<Self> {
        let home = StateHome::open(env)?;
        let store = Store::open(&home)?;
        Ok(Self {
            env: env.clone(),
            home,
            store,
            caller: None,
            launcher: None,
            on_screen: None,
            engines: Arc::default(),
        })
    }

    pub fn parent_required() -> Error {
        let message = "delegation requires an authenticated parent execution; run it from inside an ALP session";
        Error::new(Code::ParentExecutionRequired, message)
            .hint("open a session with `alp`, or give a task to `alp run -- <task>`")
    }

    /// The tree that holds `id`. A caller inside a session sees no other.
    pub fn tree_of(&self, id: &ExecutionId) -> Result<Tree> {
        let tree = self.store.tree(self.caller.as_ref().unwrap_or(id))?;
        tree.get(id)?;
        Ok(tree)
    }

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
