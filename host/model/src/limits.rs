//! How much of the machine one sandbox may use.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Limit {
    Time,
    Silence,
    Money,
    Memory,
    Processes,
    Disk,
}

impl Limit {
    /// Words that complete a sentence about whatever was stopped, such as "timed out".
    pub fn reached(self) -> String {
        match self {
            Self::Time => "timed out".to_owned(),
            Self::Silence => "printed nothing for too long (silence_timeout_sec)".to_owned(),
            Self::Money => "was stopped by max_usd".to_owned(),
            _ => format!("was stopped by its {self} limit (execution_policy.limits.{self})"),
        }
    }

    pub fn is_of_the_machine(self) -> bool {
        !matches!(self, Self::Time | Self::Silence | Self::Money)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Limits {
    /// In bytes, for all its processes together.
    pub memory: u64,
    /// Threads count too.
    pub processes: u64,
    /// Bytes in the files that it has written.
    pub disk: u64,
}

impl Limits {
    pub fn usual(machine_memory: u64) -> Self {
        Self {
            memory: machine_memory / 4 * 3,
            processes: 8192,
            disk: 50 << 30,
        }
    }
}
