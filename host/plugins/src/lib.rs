//! Finds plugins, runs them within limits, and checks their answers. Only this crate knows Wasmtime.

mod adapter;
pub mod authoring;
mod backlog;
mod catalog;
mod content;
pub mod contract;
mod evaluator;
pub mod fixture;
mod installed;
mod manifest;
mod plugin;
mod repository;
mod router;
mod schema;
pub mod sharing;
mod toolchain;
mod wasm;

pub use adapter::Adapter;
pub use catalog::Plugins;
pub use contract::Facts;
pub use installed::{Health, Inspection};
pub use manifest::{Kind, Manifest};
pub use plugin::{Origin, Plugin, Provenance};
pub use repository::RepositoryPlugin;
pub use router::Routed;
pub use toolchain::NamedPreset;
