//! What a run consumed.

use serde::{Deserialize, Serialize};

/// `None` means uncounted, never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub tool_calls: Option<u64>,
}

impl Usage {
    /// The input tokens, including those read from or written to the cache.
    pub fn all_input(&self) -> u64 {
        let parts = [
            self.input_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        ];
        parts.into_iter().flatten().fold(0, u64::saturating_add)
    }

    /// What has been added since `earlier`.
    #[must_use]
    pub fn less(self, earlier: Self) -> Self {
        let rise =
            |now: Option<u64>, then: Option<u64>| Some(now?.saturating_sub(then.unwrap_or(0)));
        Self {
            input_tokens: rise(self.input_tokens, earlier.input_tokens),
            output_tokens: rise(self.output_tokens, earlier.output_tokens),
            cache_read_tokens: rise(self.cache_read_tokens, earlier.cache_read_tokens),
            cache_write_tokens: rise(self.cache_write_tokens, earlier.cache_write_tokens),
            tool_calls: rise(self.tool_calls, earlier.tool_calls),
        }
    }

    #[must_use]
    pub fn plus(self, more: Self) -> Self {
        let sum =
            |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        Self {
            input_tokens: sum(self.input_tokens, more.input_tokens),
            output_tokens: sum(self.output_tokens, more.output_tokens),
            cache_read_tokens: sum(self.cache_read_tokens, more.cache_read_tokens),
            cache_write_tokens: sum(self.cache_write_tokens, more.cache_write_tokens),
            tool_calls: sum(self.tool_calls, more.tool_calls),
        }
    }
}
