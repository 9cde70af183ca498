//! What a queue does next.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Item, Needs, Queue, Stage, State};
use crate::Time;
use crate::cost::Cost;

/// After this many waits an item lets others go first, in case the item itself causes the trouble.
const WAITS_FOR_A_TURN: u32 = 3;
/// Once other work has landed first and sent an item back this often, the item runs alone.
const RACES_BEFORE_IT_IS_ALONE: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Paused {
    Until(Time),
    LoggedOut,
}

pub struct Capacity<'a> {
    /// Whether a worker could start now. `has_money` says whether any money is free for it.
    pub has_slot: bool,
    pub has_money: bool,
    /// By runtime.
    pub paused: &'a BTreeMap<String, Paused>,
    pub now: Time,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Start(usize),
    /// Wait for a running item to end, but no later than this time.
    Wait(Option<Time>),
    /// The queue ends. Holds the reason if tasks are left that no failure blocks.
    End(Option<String>),
}

fn overlap(one: &Item, other: &Item) -> bool {
    one.areas.iter().any(|a| {
        other
            .areas
            .iter()
            .any(|b| a.starts_with(b) || b.starts_with(a))
    })
}

/// Whether `item` can start beside the `unmerged` items without making an item that lost a race to land lose another.
fn may_join(item: &Item, unmerged: &[&Item]) -> bool {
    unmerged.iter().all(|other| match item.lost_races {
        0 => other.lost_races < RACES_BEFORE_IT_IS_ALONE,
        RACES_BEFORE_IT_IS_ALONE.. => false,
        _ => other.lost_races == 0 && other.stage == Stage::Unfinished,
    })
}

impl Queue {
    pub fn is_out_of_money(&self, items: &[Item]) -> bool {
        let spent: Cost = items.iter().map(|item| item.cost).sum();
        self.max_usd.is_some_and(|limit| spent.at_most() >= limit)
    }

    /// Why nothing new may start.
    pub fn limit_reached(&self, items: &[Item], now: Time) -> Option<String> {
        match self.max_usd {
            _ if self.is_cancelled => Some("it was cancelled".to_owned()),
            _ if self.stopped.is_some() => self.stopped.clone(),
            _ if self.until.is_some_and(|until| until <= now) => {
                Some("its time (--until) is up".to_owned())
            }
            Some(limit) if self.is_out_of_money(items) => {
                let spent: Cost = items.iter().map(|item| item.cost).sum();
                let mut why = format!("it has spent {} of its {limit}", spent.at_most());
                if !spent.guessed.is_zero() {
                    why += &format!(
                        " ({} of that is a guess for work with no price; see `prices` in the settings)",
                        spent.guessed
                    );
                }
                Some(why + ", and needs a higher --max-usd")
            }
            _ => None,
        }
    }
}

pub fn next(queue: &Queue, items: &[Item], needs: &Needs, room: &Capacity) -> Next {
    let running = Vec::from_iter(items.iter().filter(|item| item.state == State::Running));
    let is_ready = |index: &usize| {
        items[*index].state == State::Pending
            && needs.of[*index].iter().all(|need| {
                items[*need].state == State::Landed || items[*need].stage == Stage::Merged
            })
    };
    let pause = |index: &usize| {
        room.paused
            .get(&items[*index].runtime)
            .copied()
            .filter(|pause| !matches!(pause, Paused::Until(end) if *end <= room.now))
    };
    let ready = (0..items.len()).filter(is_ready);
    let limit = queue.limit_reached(items, room.now);
    let may_land = room.has_slot && !queue.is_cancelled && queue.stopped.is_none();
    let accepted = ready
        .clone()
        .find(|index| items[*index].stage == Stage::Accepted);
    if let Some(index) = accepted.filter(|_| may_land) {
        return Next::Start(index);
    }
    let open = ready
        .clone()
        .filter(|index| items[*index].stage != Stage::Held);
    if limit.is_none() && room.has_slot && room.has_money {
        let mut unmerged = running.clone();
        unmerged.retain(|other| other.stage != Stage::Merged);
        let is_alone = |index: &usize| items[*index].lost_races >= RACES_BEFORE_IT_IS_ALONE;
        let able = open.clone().filter(|index| pause(index).is_none());
        let must_drain = able.clone().any(|index| is_alone(&index));
        let best = able
            .filter(|index| is_alone(index) == must_drain && may_join(&items[*index], &unmerged))
            .min_by_key(|index| {
                let item = &items[*index];
                (
                    Reverse(item.lost_races),
                    item.waits / WAITS_FOR_A_TURN,
                    unmerged.iter().any(|other| overlap(item, other)),
                )
            });
        if let Some(index) = best {
            return Next::Start(index);
        }
    }
    let ends = open.filter_map(|index| match pause(&index)? {
        Paused::Until(end) => Some(queue.until.map_or(end, |until| until.min(end))),
        Paused::LoggedOut => None,
    });
    let wake = ends.min().filter(|_| limit.is_none());
    if !running.is_empty() || wake.is_some() {
        return Next::Wait(wake);
    }
    Next::End(ready.clone().next().map(|index| {
        let item = &items[index];
        let held = item.reasons.first().filter(|_| item.stage == Stage::Held);
        limit
            .or(held.map(|why| format!("{}: {why}", item.id)))
            .unwrap_or_else(|| format!("{} is not logged in", item.runtime))
    }))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::queue::OrderError;

    fn at(seconds: u64) -> Time {
        Time::from(jiff::Timestamp::UNIX_EPOCH).after(Duration::from_secs(seconds))
    }

    fn queue() -> Queue {
        let record = serde_json::json!({"name": "q", "dir": "", "top": "", "branch": "", "start": "", "jobs": 3, "checks": [], "no_sandbox": false, "hidden": [], "started_at": at(0), "is_cancelled": false});
        serde_json::from_value(record).unwrap()
    }

    fn item(id: usize, needs: &[usize]) -> Item {
        Item {
            id: id.to_string(),
            needs: needs.iter().map(usize::to_string).collect(),
            ..Item::default()
        }
    }

    fn first(queue: &Queue, items: &[Item], paused: &[(&str, Paused)]) -> Next {
        let paused = &paused
            .iter()
            .map(|(name, pause)| ((*name).to_owned(), *pause))
            .collect();
        next(
            queue,
            items,
            &Needs::new(items).unwrap(),
            &Capacity {
                has_slot: true,
                has_money: true,
                paused,
                now: at(10),
            },
        )
    }

    #[test]
    fn in_any_backlog_just_those_land_that_need_no_failure() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut items = Vec::from_iter(
                (0..random.usize(1..30))
                    .map(|id| item(id, &Vec::from_iter((0..id).filter(|_| random.u8(..8) == 0)))),
            );
            random.shuffle(&mut items);
            let fails = Vec::from_iter(items.iter().map(|_| random.u8(..6) == 0));
            let needs = Needs::new(&items).unwrap();
            let mut running = Vec::new();
            let mut starts = vec![0; items.len()];
            loop {
                match next(
                    &queue(),
                    &items,
                    &needs,
                    &Capacity {
                        has_slot: running.len() < 3,
                        has_money: true,
                        paused: &BTreeMap::new(),
                        now: at(0),
                    },
                ) {
                    Next::Start(index) => {
                        assert!(
                            needs.of[index]
                                .iter()
                                .all(|need| items[*need].state == State::Landed)
                                && running.len() < 3,
                            "{seed}"
                        );
                        items[index].state = State::Running;
                        starts[index] += 1;
                        running.push(index);
                    }
                    Next::Wait(_) => {
                        let ended = running.swap_remove(random.usize(..running.len()));
                        items[ended].state = if fails[ended] {
                            State::Escalated
                        } else {
                            State::Landed
                        };
                        needs.block(&mut items);
                    }
                    Next::End(why) => break assert_eq!(why, None, "{seed}"),
                }
            }
            for (index, item) in items.iter().enumerate() {
                let is_blocked = needs.of[index]
                    .iter()
                    .any(|need| items[*need].state != State::Landed);
                let expected = [
                    (State::Landed, 1),
                    (State::Escalated, 1),
                    (State::Blocked, 0),
                ][if is_blocked { 2 } else { fails[index].into() }];
                assert_eq!((item.state, starts[index]), expected, "{seed}");
            }
        }
    }

    #[test]
    fn tasks_that_overlap_are_kept_apart_only_while_other_work_is_ready() {
        let in_area = |id, area: &str, state| Item {
            areas: vec![area.into()],
            state,
            ..item(id, &[])
        };
        let items = [
            in_area(0, "src", State::Running),
            in_area(1, "src/a", State::Pending),
            in_area(2, "docs", State::Pending),
        ];
        assert_eq!(
            [3, 2].map(|count| first(&queue(), &items[..count], &[])),
            [Next::Start(2), Next::Start(1)]
        );
    }

    #[test]
    fn a_pause_or_a_limit_starts_nothing() {
        let items = [Item {
            cost: Cost {
                known: "2".parse().unwrap(),
                ..Cost::default()
            },
            ..item(0, &[])
        }];
        assert_eq!(
            first(&queue(), &items, &[("", Paused::Until(at(11)))]),
            Next::Wait(Some(at(11)))
        );
        assert_eq!(
            first(
                &queue(),
                &items,
                &[("", Paused::Until(at(10))), ("other", Paused::LoggedOut)]
            ),
            Next::Start(0)
        );
        assert!(matches!(
            first(&queue(), &items, &[("", Paused::LoggedOut)]),
            Next::End(Some(_))
        ));
        for (max_usd, until, starts) in [("2", 11, false), ("2.01", 10, false), ("2.01", 11, true)]
        {
            let queue = Queue {
                max_usd: max_usd.parse().ok(),
                until: Some(at(until)),
                ..queue()
            };
            assert_eq!(first(&queue, &items, &[]) == Next::Start(0), starts);
        }
    }

    #[test]
    fn a_cycle_is_named_without_what_only_hangs_on_it() {
        assert_eq!(
            Needs::new(&[item(0, &[1]), item(1, &[2]), item(2, &[1])]).unwrap_err(),
            OrderError::Cycle(vec![1, 2])
        );
        assert_eq!(
            Needs::new(&[item(0, &[7])]).unwrap_err(),
            OrderError::Unknown(0, "7".into())
        );
    }
}
