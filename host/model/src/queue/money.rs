//! Divides a queue's remaining money, so that the running tasks together cannot exceed its limit.

use std::collections::HashMap;

use super::{Item, Queue, Stage, State};
use crate::cost::Dollars;

/// For each item that has a worker: the most that it may have cost in total when it ends.
#[derive(Default)]
pub struct Ceilings(HashMap<usize, Dollars>);

impl Ceilings {
    /// How much the next item may spend, if `places` more items could start. Zero means wait, and None means no limit.
    pub fn next_share(&self, queue: &Queue, items: &[Item], places: usize) -> Option<Dollars> {
        let taken = items.iter().enumerate().map(|(index, item)| {
            let ceiling = self.0.get(&index).copied().unwrap_or_default();
            ceiling.max(item.cost.at_most())
        });
        let rest = taken.fold(queue.max_usd?, Dollars::less);
        // Less than a dollar buys little, so wait: the running items may not spend all of their shares.
        if rest.whole_dollars() == 0 && !self.0.is_empty() {
            return Some(Dollars::ZERO);
        }
        let waits = |item: &&Item| item.state == State::Pending && item.stage == Stage::Unfinished;
        let waiting = items.iter().filter(waits).count();
        Some(rest.part(places.min(waiting).min(rest.whole_dollars())))
    }

    pub fn grant(&mut self, index: usize, item: &Item, share: Dollars) {
        self.0.insert(index, item.cost.at_most().plus(share));
    }

    pub fn release(&mut self, index: usize) {
        self.0.remove(&index);
    }
}
