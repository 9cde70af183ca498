//! What an adapter reports besides its events, and the messages that go the other way.

use std::collections::BTreeMap;
use std::io::{PipeReader, Write, pipe};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use alp_model::Time;
use alp_model::cost::{CostBasis, Dollars, by_table};
use alp_model::text::excerpt;
use alp_model::usage::Usage;
use alp_plugins::contract::{self, Endpoint, Report};
use anyhow::Result;

const MOST_MODELS: usize = 50;
const MOST_REQUESTS: usize = 20_000;

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

pub fn usage(totals: &contract::Usage) -> Usage {
    Usage {
        input_tokens: totals.input,
        output_tokens: totals.output,
        cache_read_tokens: totals.cache_read,
        cache_write_tokens: totals.cache_write,
        tool_calls: None,
    }
}

#[derive(Default)]
pub struct AdapterReports {
    pub endpoints: Vec<Endpoint>,
    /// Set if the CLI holds a login, and true if that login is a subscription.
    pub login: Option<bool>,
    pub kept: Vec<String>,
    pub left_out_of_user: Vec<String>,
    pub left_out_of_project: Vec<String>,
    pub conversation: Option<String>,
    pub models: BTreeMap<String, Usage>,
    pub conversation_cost: Option<Dollars>,
    /// What `conversation_cost` was before this launch, if that is known.
    pub earlier_cost: Option<Dollars>,
    pub limit_ends: Option<Time>,
    /// The model and tokens of each request, as the rises in `models` show them.
    requests: Vec<(String, Usage)>,
    cost: Option<Dollars>,
    /// Text for the CLI's stdin, held until the CLI starts.
    unwritten: Vec<String>,
    stdin: Option<Sender<String>>,
}

impl AdapterReports {
    pub fn add(&mut self, reports: Vec<Report>) {
        let named = |list: &mut Vec<String>, what: String| {
            list.extend((!list.contains(&what)).then(|| excerpt(&what, 100)))
        };
        for report in reports {
            match report {
                Report::Endpoint(endpoint) => self.endpoints.push(endpoint),
                Report::HoldsLogin(is_subscription) => {
                    self.login = self.login.max(Some(is_subscription))
                }
                Report::Keep(glob) => self.kept.push(glob),
                Report::LeftOutOfUser(what) => named(&mut self.left_out_of_user, what),
                Report::LeftOutOfProject(what) => named(&mut self.left_out_of_project, what),
                Report::Write(text) => match &self.stdin {
                    Some(stdin) => drop(stdin.send(text)),
                    None => self.unwritten.push(text),
                },
                Report::Close => self.stdin = None,
                Report::Conversation(id) => self.conversation = Some(excerpt(&id, 300)),
                Report::ModelUsage(used) if self.models.len() < MOST_MODELS => {
                    self.count(excerpt(&used.model, 100), usage(&used.usage));
                }
                Report::ModelUsage(_) => {}
                Report::Cost(dollars) => self.cost = dollars.try_into().ok(),
                Report::ConversationCost(dollars) => {
                    self.conversation_cost = dollars.try_into().ok()
                }
                Report::LimitEndsAt(seconds) => {
                    self.limit_ends = i64::try_from(seconds)
                        .ok()
                        .and_then(|seconds| jiff::Timestamp::from_second(seconds).ok())
                        .map(Into::into)
                }
                Report::LimitEndsIn(seconds) => {
                    self.limit_ends = Some(now().after(Duration::from_secs(seconds)))
                }
            }
        }
    }

    /// Records a model's new totals. More input tokens mean a new request; more output tokens alone belong to the previous one.
    fn count(&mut self, model: String, totals: Usage) {
        let before = self.models.insert(model.clone(), totals);
        let rise = totals.less(before.unwrap_or_default());
        let has_room = self.requests.len() < MOST_REQUESTS;
        match self.requests.last_mut() {
            Some((last, request)) if *last == model && rise.all_input() == 0 => {
                *request = request.plus(rise)
            }
            _ if has_room => self.requests.push((model, rise)),
            _ => {}
        }
    }

    /// A pipe for the CLI's stdin, if the adapter has text for it. A thread does the writing, since the CLI may not be reading.
    pub fn open_stdin(&mut self) -> Result<Option<PipeReader>> {
        if self.unwritten.is_empty() {
            return Ok(None);
        }
        let (reader, mut writer) = pipe()?;
        let (sender, texts) = mpsc::channel::<String>();
        self.unwritten
            .drain(..)
            .try_for_each(|text| sender.send(text))?;
        std::thread::Builder::new().spawn(move || {
            texts
                .into_iter()
                .try_for_each(|text| writer.write_all(text.as_bytes()))
        })?;
        self.stdin = Some(sender);
        Ok(Some(reader))
    }

    pub fn vendors_cost(&self) -> Option<Dollars> {
        self.cost
    }

    /// The vendor's cost, or else one from the price table.
    /// A vendor's 0 is ignored, since it means an unknown price. `model` is the one that was asked for.
    pub fn cost(
        &self,
        total: Usage,
        model: Option<&str>,
        prices: &BTreeMap<String, alp_model::cost::Price>,
    ) -> Option<(Dollars, CostBasis)> {
        let this_launch = self
            .conversation_cost
            .zip(self.earlier_cost)
            .map(|(total, earlier)| total.less(earlier));
        let vendors = self
            .cost
            .or(this_launch)
            .filter(|cost| *cost > Dollars::ZERO)
            .map(|cost| (cost, CostBasis::Vendor));
        let assumed = BTreeMap::from_iter(
            model
                .filter(|_| total.input_tokens.is_some())
                .map(|model| (model.to_owned(), total)),
        );
        // A run that called a tool made several requests. If usage was reported only once, the size of each is unknown.
        let knows_sizes = self.requests.len() > 1 || total.tool_calls.unwrap_or(0) == 0;
        let (cost, basis) = vendors.or_else(|| {
            Some((
                by_table(
                    if self.models.is_empty() {
                        &assumed
                    } else {
                        &self.models
                    },
                    self.requests.iter().filter(|_| knows_sizes),
                    prices,
                    now(),
                )?,
                CostBasis::Table,
            ))
        })?;
        Some((
            cost,
            if self.login == Some(true) {
                CostBasis::Estimate
            } else {
                basis
            },
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_request_is_told_from_many_short_ones() {
        let dollars = |totals: &[u64], tool_calls| {
            let mut reported = AdapterReports::default();
            for &input in totals {
                let totals = Usage {
                    input_tokens: Some(input),
                    ..Usage::default()
                };
                reported.count("gemini-3.1-pro-preview".to_owned(), totals);
            }
            let total = Usage {
                tool_calls: Some(tool_calls),
                ..Usage::default()
            };
            let cost = reported.cost(total, None, &BTreeMap::new());
            cost.map(|(dollars, _)| f64::from(dollars))
        };
        assert_eq!(dollars(&[300_000], 0), Some(1.2));
        assert_eq!(dollars(&[150_000, 300_000], 1), Some(0.6));
        assert_eq!(dollars(&[50_000, 300_000], 1), Some(1.1));
        assert_eq!(dollars(&[300_000], 5), Some(0.6));
    }
}
