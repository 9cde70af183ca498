//! What the built-in runtime adapters share.

pub mod events;
pub mod failure;
pub mod json;
pub mod messages;
pub mod plan;
pub mod provider;
pub mod request;
pub mod rules;
pub mod setup;
pub mod talk;
pub mod testing;
pub mod usage;
pub mod user_files;
