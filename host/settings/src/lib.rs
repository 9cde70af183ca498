//! Where alp's files are, and what the layered settings say.

mod environment;
pub mod files;
mod format;
mod json;
pub mod mode;
mod nearest;
mod project;
pub mod roles;
mod settings;
mod state_home;
pub mod task;
#[cfg(test)]
mod tests;
pub mod trust;
mod unheeded;
mod verify;
pub mod yaml;

pub use environment::Environment;
pub use format::{AgentSettings, PoolSettings};
pub use nearest::nearest;
pub use project::Project;
pub use settings::{CommonSettings, Layer, Settings};
pub use state_home::StateHome;
pub use trust::verify_is_trusted;
pub use verify::{VerifyCommand, is_id};
