//! Sessions and delegation, through the binaries and the scripted agent.

mod builds;
mod ceilings;
mod commands;
mod database;
mod faults;
mod gate;
mod identity;
mod interactive;
mod lifecycle;
mod puppet;
mod refusals;
mod routing;
mod scopes;
