//! Confinement by the kernel: a plain [`SandboxPlan`], and bubblewrap applying it.
//! All of alp's Linux-only process handling is here.

mod bubblewrap;
mod placeholder;
mod plan;
mod process;
mod pump;
mod spawn;
mod stop;
mod warden;

pub use placeholder::Placeholder;
pub use plan::{Mount, SandboxPlan};
pub use process::{Launch, Sandbox, Staged, Streams};
pub use pump::{Ending, Listener, Next, Stream};
pub use stop::Stop;
pub use warden::Warden;
