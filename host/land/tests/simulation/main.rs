//! Whole queues in one thread: the real board and merge queue, with a fake executor, agent and
//! clock, and real git objects. `ALP_SEED=7` runs one history alone, and prints its steps.

mod backend;
mod checks;
mod costs;
mod git;
mod histories;
mod mornings;
mod process;
mod promises;
mod user;
mod weather;
mod world;
