//! The gate, through the binaries and the scripted agent.

mod background;
mod basics;
mod chains;
mod check;
mod evaluators;
mod faults;
mod isolation;
mod loading;
mod plan;
mod processes;
mod reports;
mod resume;
mod review;
mod scopes;
mod stored;
mod support;
mod workers;
