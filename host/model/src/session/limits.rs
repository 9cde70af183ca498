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
/// Only shown in reports. The process that reserves a slot also uses it, so no reservation ever expires.
pub const RESERVATION_TTL: Duration = Duration::from_secs(2 * 60);

/// The limit for a task's text, including its objective and verification.
pub const MAX_TASK_BYTES: usize = 1 << 20;
/// The limit for each list in one delegation: write scopes, exclusions and requirements.
pub const MAX_LIST_ITEMS: usize = 256;
