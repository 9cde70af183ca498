//! What agents cost. A price that is not known is never taken for nothing.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::usage::Usage;

/// In millionths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Dollars(u64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        let is_amount = dollars.is_finite() && dollars >= 0.0;
        is_amount
            .then(|| Self((dollars * 1e6).round() as u64))
            .ok_or("must be a number of dollars, such as 2.50")
    }
}

impl From<Dollars> for f64 {
    fn from(dollars: Dollars) -> Self {
        dollars.0 as f64 / 1e6
    }
}

impl std::str::FromStr for Dollars {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_start_matches('$')
            .parse()
            .unwrap_or(f64::NAN)
            .try_into()
    }
}

impl Dollars {
    pub const ZERO: Self = Self(0);

    #[must_use]
    pub fn plus(self, more: Self) -> Self {
        Self(self.0.saturating_add(more.0))
    }

    #[must_use]
    pub fn less(self, spent: Self) -> Self {
        Self(self.0.saturating_sub(spent.0))
    }
}

impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = if (1..100_000).contains(&self.0) { 4 } else { 2 };
        write!(f, "${:.places$}", f64::from(*self))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Vendor,
    Table,
    /// What a subscription's work would have cost with a key.
    Estimate,
    /// No model was used.
    Free,
}

/// A sum over agents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    pub known: Dollars,
    pub has_unknown: bool,
    pub is_estimate: bool,
}

impl Cost {
    /// For `cost_usd`.
    pub fn total(self) -> Option<Dollars> {
        (!self.has_unknown).then_some(self.known)
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| Self {
            known: sum.known.plus(cost.known),
            has_unknown: sum.has_unknown || cost.has_unknown,
            is_estimate: sum.is_estimate || cost.is_estimate,
        })
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self {
                has_unknown: true,
                known: Dollars::ZERO,
                ..
            } => f.write_str("unknown"),
            Self {
                has_unknown: true,
                known,
                ..
            } => write!(f, "{known} and an unknown part"),
            Self {
                is_estimate: true,
                known,
                ..
            } => write!(f, "about {known} (an estimate, on a subscription)"),
            Self { known, .. } => known.fmt(f),
        }
    }
}

/// Dollars for a million tokens: of input, of output, read from the cache, and written to it.
pub type Price = [f64; 4];

/// `own` are the user's prices. A provider's prefix and a date's suffix are no part of a model's name.
pub fn price(model: &str, own: &BTreeMap<String, Price>, now: Time) -> Option<Price> {
    let bare = model.rsplit('/').next()?.split('[').next()?;
    let undated = bare
        .rsplit_once('-')
        .filter(|(_, end)| end.len() == 8 && end.starts_with("20"))
        .map_or(bare, |(name, _)| name);
    let today = now.to_string();
    let listed = || {
        include_str!("prices.txt").lines().rev().find_map(|line| {
            let row = Vec::from_iter(line.split(' '));
            let holds = row[0] == undated && row.get(5).is_none_or(|from| **from <= *today);
            holds.then(|| std::array::from_fn(|kind| row[kind + 1].parse().unwrap_or_default()))
        })
    };
    [model, bare, undated]
        .iter()
        .find_map(|name| own.get(*name).copied())
        .or_else(listed)
}

/// None unless every model that was used has a price.
pub fn by_table(
    models: &BTreeMap<String, Usage>,
    own: &BTreeMap<String, Price>,
    now: Time,
) -> Option<Dollars> {
    let mut dollars = (!models.is_empty()).then_some(0.0)?;
    for (model, usage) in models {
        let counts = [
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_tokens,
            usage.cache_write_tokens,
        ];
        dollars += price(model, own, now)?
            .iter()
            .zip(counts)
            .map(|(price, count)| price * count.unwrap_or(0) as f64 / 1e6)
            .sum::<f64>();
    }
    dollars.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(day: &str) -> Time {
        format!("{day}T12:00:00Z")
            .parse::<jiff::Timestamp>()
            .unwrap()
            .into()
    }

    #[test]
    fn a_price_is_the_users_or_the_tables_for_the_day_and_never_a_neighbours() {
        let (none, today) = (BTreeMap::new(), on("2026-12-29"));
        assert_eq!(
            price("anthropic/claude-sonnet-5-20260101", &none, today),
            Some([2.0, 10.0, 0.2, 2.5])
        );
        assert_eq!(price("claude-sonnet-5-99", &none, today), None);
        assert_eq!(
            price(
                "claude-sonnet-5",
                &[("claude-sonnet-5".into(), [1.0; 4])].into(),
                today
            ),
            Some([1.0; 4])
        );
        assert_eq!(
            [today, on("2027-01-01")].map(|day| price("gemini-3.8-flash", &none, day).unwrap()[0]),
            [0.75, 1.5]
        );
    }

    #[test]
    fn an_unknown_part_is_never_nothing() {
        let known = Cost {
            known: "1.5".parse().unwrap(),
            ..Cost::default()
        };
        let unknown = Cost {
            has_unknown: true,
            ..Cost::default()
        };
        let sum: Cost = [known, unknown].into_iter().sum();
        assert_eq!(
            [known, unknown, sum].map(|cost| cost.to_string()),
            ["$1.50", "unknown", "$1.50 and an unknown part"]
        );
        assert_eq!(sum.total(), None);
    }
}
