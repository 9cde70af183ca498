//! Usage against what the caller allowed.

use serde::{Deserialize, Serialize};

use crate::usage::Usage;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    /// Covers the sum of the four token counts.
    pub tokens: Option<u64>,
    pub tool_calls: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum BudgetStatus {
    Within,
    Exceeded,
    Unknown,
}

impl Usage {
    fn token_counts(&self) -> [Option<u64>; 4] {
        [
            self.input_tokens,
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        ]
    }

    /// The sum of the token counts that are known: the least that was used.
    pub fn counted_tokens(&self) -> Option<u64> {
        self.token_counts().into_iter().fold(None, add)
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let show = |count: Option<u64>| count.map_or_else(|| "?".to_owned(), |n| n.to_string());
        let [input, output, read, write] = self.token_counts().map(show);
        write!(
            f,
            "in {input} out {output} cache {read}/{write} tools {}",
            show(self.tool_calls)
        )
    }
}

fn add(sum: Option<u64>, count: Option<u64>) -> Option<u64> {
    sum.into_iter().chain(count).reduce(u64::saturating_add)
}

impl Budget {
    pub fn is_set(&self) -> bool {
        *self != Self::default()
    }

    /// Describes the limit that `usage` exceeds, if any.
    pub fn overrun(&self, usage: &Usage) -> Option<String> {
        let over = |used: Option<u64>, limit: Option<u64>, unit| {
            let (used, limit) = used.zip(limit).filter(|(used, limit)| used > limit)?;
            Some(format!("{used} {unit} used, over the budget of {limit}"))
        };
        over(usage.counted_tokens(), self.tokens, "tokens")
            .or_else(|| over(usage.tool_calls, self.tool_calls, "tool calls"))
    }

    pub fn status(&self, usage: &Usage) -> BudgetStatus {
        if self.overrun(usage).is_some() {
            BudgetStatus::Exceeded
        } else if (self.tokens.is_some() && usage.token_counts().contains(&None))
            || (self.tool_calls.is_some() && usage.tool_calls.is_none())
        {
            BudgetStatus::Unknown
        } else {
            BudgetStatus::Within
        }
    }
}

/// Sums the known counts, and says whether any count was unknown.
pub fn total_usage(usages: impl IntoIterator<Item = Option<Usage>>) -> (Usage, bool) {
    let mut total = Usage::default();
    let mut partial = false;
    for usage in usages.into_iter().map(Option::unwrap_or_default) {
        partial |= usage.token_counts().contains(&None) || usage.tool_calls.is_none();
        total = Usage {
            input_tokens: add(total.input_tokens, usage.input_tokens),
            output_tokens: add(total.output_tokens, usage.output_tokens),
            cache_read_tokens: add(total.cache_read_tokens, usage.cache_read_tokens),
            cache_write_tokens: add(total.cache_write_tokens, usage.cache_write_tokens),
            tool_calls: add(total.tool_calls, usage.tool_calls),
        };
    }
    (total, partial)
}

#[cfg(test)]
mod tests {
    use super::BudgetStatus::*;
    use super::*;

    const COUNTED: Usage = Usage {
        input_tokens: Some(1),
        output_tokens: Some(2),
        cache_read_tokens: Some(3),
        cache_write_tokens: Some(4),
        tool_calls: Some(5),
    };

    #[test]
    fn only_a_count_strictly_over_exceeds_and_a_missing_count_is_never_within() {
        let partly = Usage {
            cache_write_tokens: None,
            tool_calls: None,
            ..COUNTED
        };
        for (tokens, tool_calls, usage, expected) in [
            (None, None, Usage::default(), Within),
            (Some(10), Some(5), COUNTED, Within),
            (Some(9), None, COUNTED, Exceeded),
            (None, Some(4), COUNTED, Exceeded),
            (Some(6), None, partly, Unknown),
            (None, Some(9), partly, Unknown),
            (Some(5), Some(9), partly, Exceeded),
        ] {
            let budget = Budget { tokens, tool_calls };
            assert_eq!(budget.status(&usage), expected, "{budget:?} {usage:?}");
        }
    }

    #[test]
    fn a_total_says_when_it_lacks_a_part() {
        assert_eq!(total_usage([Some(COUNTED)]), (COUNTED, false));
        assert_eq!(total_usage([Some(COUNTED), None]), (COUNTED, true));
        let huge = Usage {
            input_tokens: Some(u64::MAX),
            ..COUNTED
        };
        let (total, _) = total_usage([Some(huge), Some(COUNTED)]);
        assert_eq!(
            (total.counted_tokens(), total.tool_calls),
            (Some(u64::MAX), Some(10))
        );
    }
}
