//! Token totals from records that repeat, and that arrive from two sources in any order.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use alp_sdk::adapter::host::{self, ModelUsage, Report};
use alp_sdk::adapter::{Event, Usage};

/// Input, output, cache reads and cache writes.
pub type Counts = [Option<u64>; 4];

/// The most ids to remember: far more than a real run has, yet small enough for a plugin's memory.
const REMEMBERED: usize = 50_000;

/// A value for each recent id.
#[derive(Default)]
pub struct ById<T>(BTreeMap<u64, T>);

impl<T: Default> ById<T> {
    pub fn entry(&mut self, id: &str) -> &mut T {
        if self.0.len() >= REMEMBERED {
            self.0.clear();
        }
        let mut hasher = DefaultHasher::new();
        id.hash(&mut hasher);
        self.0.entry(hasher.finish()).or_default()
    }
}

impl ById<bool> {
    /// True the first time only.
    pub fn is_new(&mut self, id: &str) -> bool {
        !std::mem::replace(self.entry(id), true)
    }
}

/// A run's token counts. They only rise, so an agent cannot lower them by editing its CLI's session file.
#[derive(Default)]
pub struct Ledger {
    by_id: ById<Counts>,
    sum: Counts,
    reported: Counts,
    /// The model that further tokens are attributed to.
    model: String,
    by_model: BTreeMap<String, Counts>,
}

fn usage([input, output, cache_read, cache_write]: Counts) -> Usage {
    Usage {
        input,
        output,
        cache_read,
        cache_write,
    }
}

impl Ledger {
    /// Attributes further tokens to the model `name`, if one is given.
    pub fn model(&mut self, name: Option<&str>) {
        if let Some(name) = name {
            name.clone_into(&mut self.model);
        }
    }

    /// The CLI's own total for one model.
    pub fn model_total(&mut self, model: &str, counts: Counts) {
        self.by_model.insert(model.to_owned(), counts);
        host::send(&Report::ModelUsage(ModelUsage {
            model: model.to_owned(),
            usage: usage(counts),
        }));
    }

    /// Adds the counts of `id`, such as one model response, only once however often they are seen. Counts with an empty id are
    /// always added.
    pub fn part(&mut self, id: &str, counts: Counts) -> Option<Event> {
        let mut unnamed = Counts::default();
        let known = if id.is_empty() {
            &mut unnamed
        } else {
            self.by_id.entry(id)
        };
        for ((sum, known), count) in self.sum.iter_mut().zip(known).zip(counts) {
            if count > *known {
                let rise = count.unwrap_or(0) - known.unwrap_or(0);
                *sum = Some(sum.unwrap_or(0).saturating_add(rise));
                *known = count;
            }
        }
        self.total(self.sum)
    }

    /// For output with no end marker: gives `Done` if some usage was read and the CLI exited with 0.
    pub fn done_at_exit(&self, exit_code: Option<i32>) -> Option<Event> {
        (exit_code == Some(0) && self.reported != Counts::default()).then_some(Event::Done)
    }

    /// Records the CLI's own total so far. Returns a usage event if any count rose.
    pub fn total(&mut self, counts: Counts) -> Option<Event> {
        let raised: Counts = std::array::from_fn(|kind| self.reported[kind].max(counts[kind]));
        let before = std::mem::replace(&mut self.reported, raised);
        if before == raised {
            return None;
        }
        let model = self.model.clone();
        let known = self.by_model.get(&self.model).copied().unwrap_or_default();
        if !model.is_empty() {
            self.model_total(
                &model,
                std::array::from_fn(|kind| sum([known[kind], less(raised[kind], before[kind])])),
            );
        }
        Some(Event::Usage(usage(raised)))
    }
}

/// `None` only if nothing was counted.
pub fn sum(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().flatten().reduce(u64::saturating_add)
}

pub fn less(whole: Option<u64>, part: Option<u64>) -> Option<u64> {
    Some(whole?.saturating_sub(part.unwrap_or(0)))
}
