//! What agents cost. An unknown price is never treated as zero.

mod prices;

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::prices::{Price, by_table};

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
    /// The assumed cost of an hour of an agent's work when the real cost is unknown. Most agents cost less.
    const GUESS_FOR_AN_HOUR: Self = Self::whole(30);

    pub const fn whole(dollars: u64) -> Self {
        Self(dollars * 1_000_000)
    }

    pub fn guess_for(work: Duration) -> Self {
        Self((Self::GUESS_FOR_AN_HOUR.0 as f64 * work.as_secs_f64() / 3600.0) as u64)
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::ZERO
    }

    /// Divides the amount into equal parts. Rounds up, so that a part is zero only if the amount is zero.
    #[must_use]
    pub fn part(self, parts: usize) -> Self {
        Self(self.0.div_ceil(parts.max(1) as u64))
    }

    pub fn whole_dollars(self) -> usize {
        (self.0 / Self::whole(1).0) as usize
    }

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
pub enum CostBasis {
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
    /// A guess at the unknown part, on the safe side. Only limits use it.
    #[serde(default, skip_serializing_if = "Dollars::is_zero")]
    pub guessed: Dollars,
}

impl Cost {
    /// What counts against a queue's limit.
    pub fn at_most(self) -> Dollars {
        self.known.plus(self.guessed)
    }

    /// The total for `cost_usd`. None if any part is unknown.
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
            guessed: sum.guessed.plus(cost.guessed),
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

#[cfg(test)]
mod tests {
    use super::*;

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
