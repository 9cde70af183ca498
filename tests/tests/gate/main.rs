//! The gate, through the binaries and the scripted agent.

mod background;
mod basics;
mod blame;
mod chains;
mod check;
mod delivery;
mod evaluators;
mod faults;
mod git;
mod interruptions;
mod isolation;
mod judge;
mod loading;
mod plan;
mod processes;
mod release;
mod reports;
mod resume;
mod review;
mod scopes;
mod stored;
mod support;
mod workers;
