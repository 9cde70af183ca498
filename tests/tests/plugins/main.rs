//! Writing, installing and using plugins.

mod authoring;
mod examples;
mod explain;
mod fixtures;
mod frozen;
mod install;
mod misbehaving;
mod proving;
mod repository;
mod sharing;
mod support;
mod tutorial;
mod wat;
