//! Support for the end-to-end tests, which use alp only through its binaries.

pub mod mock;
mod output;
mod projects;
pub mod real;
mod world;

pub use output::{Output, RunExt};
pub use projects::development_directory;
pub use world::{World, binary, eventually, project_root, running};
