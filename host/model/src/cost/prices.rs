//! What a model's tokens cost, by the user's prices or the built-in table.

use std::collections::BTreeMap;

use super::Dollars;
use crate::Time;
use crate::usage::Usage;

/// The file's header explains its format.
const TABLE: &str = include_str!("../prices.txt");

/// Dollars for a million tokens: of input, of output, read from the cache, and written to it.
pub type Price = [f64; 4];

#[derive(Clone, Copy, Debug, PartialEq)]
struct PriceTiers {
    usual: Price,
    /// A threshold of input tokens, and the price for all tokens of a request that exceeds it.
    long: Option<(u64, Price)>,
}

impl PriceTiers {
    fn parse(text: &str) -> Option<Self> {
        let numbers = |text: &str| {
            text.split(' ')
                .map(str::parse)
                .collect::<Result<Vec<f64>, _>>()
                .ok()
        };
        let (usual, long) = match text.split_once(" above ") {
            Some((usual, long)) => {
                let (tokens, price) = long.split_once(' ')?;
                (
                    usual,
                    Some((tokens.parse().ok()?, numbers(price)?.try_into().ok()?)),
                )
            }
            None => (text, None),
        };
        Some(Self {
            usual: numbers(usual)?.try_into().ok()?,
            long,
        })
    }

    /// What one request costs beyond the usual price.
    fn surcharge(self, request: &Usage) -> f64 {
        self.long
            .filter(|(tokens, _)| request.all_input() > *tokens)
            .map_or(0.0, |(_, long)| {
                cost(long, request) - cost(self.usual, request)
            })
    }
}

fn cost(price: Price, usage: &Usage) -> f64 {
    let counts = [
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
    ];
    let parts = price.iter().zip(counts);
    parts
        .map(|(price, count)| price * count.unwrap_or(0) as f64 / 1e6)
        .sum()
}

fn fits(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|skipped| fits(rest, &name[skipped..])),
        ([b'#', rest @ ..], [digit, more @ ..]) => digit.is_ascii_digit() && fits(rest, more),
        ([wanted, rest @ ..], [found, more @ ..]) => wanted == found && fits(rest, more),
        _ => pattern.is_empty() && name.is_empty(),
    }
}

fn listed(model: &str, now: Time) -> Option<PriceTiers> {
    let model = model.to_ascii_lowercase();
    let today = now.to_string();
    let is_it = |name: &str| fits(name.as_bytes(), model.as_bytes());
    let mut lines = TABLE.lines().filter(|line| !line.starts_with('#'));
    lines.find(|line| {
        let mut left_out = line.split(' ').filter_map(|name| name.strip_prefix('!'));
        !line.starts_with(' ') && line.split(' ').any(is_it) && !left_out.any(is_it)
    })?;
    let in_force = lines
        .map_while(|line| line.strip_prefix("  "))
        .filter_map(|line| match line.strip_prefix("from ") {
            Some(dated) => dated
                .split_once(' ')
                .filter(|(day, _)| **day <= *today)
                .map(|(_, rest)| rest),
            None => Some(line),
        });
    PriceTiers::parse(in_force.last()?)
}

/// Looks up a model's prices, ignoring a provider prefix and a date suffix in its name.
fn tariff(model: &str, own: &BTreeMap<String, Price>, now: Time) -> Option<PriceTiers> {
    let bare = model.rsplit('/').next()?.split('[').next()?;
    let undated = bare
        .rsplit_once('-')
        .filter(|(_, end)| end.len() == 8 && end.starts_with("20"))
        .map_or(bare, |(name, _)| name);
    let users = [model, bare, undated]
        .iter()
        .find_map(|name| own.get(*name));
    users
        .map(|&usual| PriceTiers { usual, long: None })
        .or_else(|| listed(bare, now))
        .or_else(|| listed(undated, now))
}

/// The total cost, or None if any model has no price. `requests` are single requests that `models` already counts, and `own` has
/// the user's prices.
pub fn by_table<'a>(
    models: &BTreeMap<String, Usage>,
    requests: impl Iterator<Item = &'a (String, Usage)> + Clone,
    own: &BTreeMap<String, Price>,
    now: Time,
) -> Option<Dollars> {
    let mut dollars = (!models.is_empty()).then_some(0.0)?;
    for (model, usage) in models {
        let tariff = tariff(model, own, now)?;
        let its_own = requests.clone().filter(|(name, _)| name == model);
        dollars += cost(tariff.usual, usage)
            + its_own
                .map(|(_, request)| tariff.surcharge(request))
                .sum::<f64>();
    }
    dollars.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(day: &str) -> Time {
        let noon: jiff::Timestamp = format!("{day}T12:00:00Z").parse().unwrap();
        noon.into()
    }

    #[test]
    fn a_name_finds_its_own_price_for_the_day_and_never_a_neighbours() {
        for (model, day, input) in [
            (
                "anthropic/claude-sonnet-5-20260101",
                "2026-12-29",
                Some(2.0),
            ),
            ("Claude-Sonnet-5@20260101", "2026-12-29", Some(2.0)),
            ("claude-sonnet-5[1m]", "2026-12-29", Some(2.0)),
            ("claude-sonnet-5-99", "2026-12-29", None),
            (
                "gemini-3.1-pro-preview-customtools",
                "2026-12-29",
                Some(2.0),
            ),
            ("gpt-5.6-sol-2026-07-09", "2026-12-29", Some(5.0)),
            ("gpt-5.6-sol-mine", "2026-12-29", None),
            ("gemini-2.5-pro-preview-tts", "2026-12-29", Some(1.0)),
            ("gemini-3.8-flash", "2026-12-31", Some(0.75)),
            ("gemini-3.8-flash", "2027-01-01", Some(1.5)),
            ("", "2027-01-01", None),
        ] {
            let found = tariff(model, &BTreeMap::new(), on(day));
            assert_eq!(found.map(|tariff| tariff.usual[0]), input, "{model} {day}");
        }
    }

    #[test]
    fn every_price_in_the_table_can_be_read() {
        for line in TABLE.lines().filter_map(|line| line.strip_prefix("  ")) {
            let undated = line
                .strip_prefix("from ")
                .map_or(line, |dated| &dated[11..]);
            assert!(PriceTiers::parse(undated).is_some(), "{line}");
        }
    }

    #[test]
    fn only_a_long_request_costs_more_and_only_at_the_tables_price() {
        let dollars = |requests: &[(u64, u64)], own: &[(String, Price)]| {
            let requests = Vec::from_iter(requests.iter().map(|&(input, cached)| {
                let usage = Usage {
                    input_tokens: Some(input),
                    cache_read_tokens: Some(cached),
                    ..Usage::default()
                };
                ("gpt-5.6-sol".to_owned(), usage)
            }));
            let total = requests
                .iter()
                .fold(Usage::default(), |sum, (_, more)| sum.plus(*more));
            let models = [("gpt-5.6-sol".to_owned(), total)].into();
            by_table(
                &models,
                requests.iter(),
                &own.iter().cloned().collect(),
                on("2026-12-29"),
            )
            .map(f64::from)
        };
        assert_eq!(dollars(&[(272_000, 0)], &[]), Some(1.36));
        assert_eq!(dollars(&[(300_000, 0)], &[]), Some(3.0));
        assert_eq!(dollars(&[(150_000, 0), (150_000, 0)], &[]), Some(1.5));
        assert_eq!(dollars(&[(100_000, 0), (100_000, 200_000)], &[]), Some(1.7));
        assert_eq!(
            dollars(&[(300_000, 0)], &[("gpt-5.6-sol".into(), [1.0; 4])]),
            Some(0.3)
        );
    }
}
