//! Evidence, verdicts, threads and memory, and the two other ways to reach them: MCP and watch.

mod changes;
mod faults;
mod mcp;
mod memory;
mod review;
mod session;
mod threads;
mod transcripts;
mod verdicts;
mod verify;
mod watch;
