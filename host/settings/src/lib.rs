//! Where alp's files are, and what the layered settings say.

mod environment;
mod state_home;
pub mod yaml;

pub use environment::Environment;
pub use state_home::StateHome;
