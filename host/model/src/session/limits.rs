//! The ceilings. No setting, flag, variable or plugin can change one.

use std::time::Duration;

/// `main` is at depth 0.
pub const MAX_DEPTH: usize = 2;
/// Finished children and failed launches count.
pub const MAX_CHILDREN: usize = 4;
pub const MAX_LIVE_CHILDREN: usize = 2;
/// `main` counts.
pub const MAX_LIVE_EXECUTIONS: usize = 6;
pub const MAX_DELEGATIONS: usize = 8;
pub const WALL_CLOCK: Duration = Duration::from_secs(2 * 60 * 60);
/// How long an admitted execution may take to get a process.
pub const MAX_QUEUED: Duration = Duration::from_secs(30);
/// Only reported: a slot is taken and used by one process, so none is ever left to expire.
pub const RESERVATION_TTL: Duration = Duration::from_secs(2 * 60);

/// A task, with its objective and verification.
pub const MAX_TASK_BYTES: usize = 1 << 20;
/// Write scopes, exclusions and requirements of one delegation, each.
pub const MAX_LIST_ITEMS: usize = 256;
