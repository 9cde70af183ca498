//! The flags that say how long, and how often, a goal's worker may try.

use jiff::SignedDuration;
use serde_json::Value;

#[derive(Default, PartialEq, clap::Args)]
pub struct TimeLimits {
    /// How long the worker may take for one attempt, such as 90m [default: 2h]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<u64>,
    /// How long the worker may print nothing [default: 30m, unless it is given a time limit]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    silence_timeout: Option<u64>,
    /// How long each check may take [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    check_timeout: Option<u64>,
    /// Retries after the first attempt
    #[arg(long, value_name = "N")]
    loop_budget: Option<u32>,
}

impl TimeLimits {
    /// Sets them in a task's `execution_policy`.
    pub fn put_in(&self, policy: &mut Value) {
        for (key, value) in [
            ("worker_timeout_sec", self.timeout),
            ("silence_timeout_sec", self.silence_timeout),
            ("ac_timeout_sec", self.check_timeout),
            ("loop_budget", self.loop_budget.map(u64::from)),
        ] {
            if let Some(value) = value {
                policy[key] = value.into();
            }
        }
    }
}

fn seconds(text: &str) -> Result<u64, &'static str> {
    let length = || {
        text.parse::<SignedDuration>()
            .ok()?
            .as_secs()
            .try_into()
            .ok()
    };
    let seconds = text.parse().ok().or_else(length);
    seconds
        .filter(|seconds| *seconds > 0)
        .ok_or("write a length of at least a second, such as 45s, 90m or 2h")
}
