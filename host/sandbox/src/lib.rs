//! Confinement by the kernel: a plain [`SandboxPlan`], and bubblewrap applying it.
//! All of alp's Linux-only process handling is here.

mod bubblewrap;
mod cgroup;
pub mod credentials;
mod doors;
mod meter;
mod placeholder;
mod places;
mod plan;
mod process;
mod pump;
mod react;
mod services;
mod spawn;
mod stage;
mod stop;
pub mod terminal;
mod watchdog;

pub use doors::Doors;
pub use meter::machine_memory;
pub use placeholder::Placeholder;
pub use places::Places;
pub use plan::{Content, Mount, Overlay, SandboxPlan};
pub use process::{Launch, Sandbox, Streams};
pub use pump::{Ending, Listener, Next, Stream};
pub use react::react_during;
pub use services::Service;
pub use spawn::{allow_many_descriptors, spawn};
pub use stage::{can_stage, stage_if_asked, try_stage};
pub use stop::Stop;
