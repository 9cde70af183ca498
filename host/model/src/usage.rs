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
