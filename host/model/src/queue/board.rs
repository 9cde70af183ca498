//! The state of a queue while it runs. Only the board changes an item, and its caller stores what changed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::schedule::{Next, Paused, Room, next};
use super::{Disorder, Item, MergeNews, Needs, Queue, Setback, Stage, State};
use crate::Time;
use crate::run::Obstacle;
use crate::text::excerpt;

/// Where the vendor does not say how long. It doubles each time, up to half an hour.
const FIRST_WAIT: Duration = Duration::from_secs(60);
/// Enough for all of a worker's question.
const MAX_REASON_CHARS: usize = 9000;
const MOST_WAITS: u32 = 30;

pub struct Board {
    pub queue: Queue,
    pub items: Vec<Item>,
    needs: Needs,
    paused: BTreeMap<String, Paused>,
    setbacks: HashMap<usize, Setback>,
    /// The items that are being worked on or judged, and those of them whose first worker has not ended.
    active: HashSet<usize>,
    working: HashSet<usize>,
    /// The accepted items whose budget allows another attempt.
    may_retry: HashSet<usize>,
    tip: String,
    /// Work has started since the merge queue was last asked to land all that it has.
    is_unsettled: bool,
    /// How many such requests it has not answered.
    settling: usize,
    changed: BTreeSet<usize>,
}

#[derive(Debug, PartialEq)]
pub enum Todo {
    /// Work on this item from that commit. The setback is why the merge queue sent it back.
    /// An item that is accepted already starts past the limits too, and so must get no worker.
    Start(usize, String, Option<Setback>),
    /// Ask the merge queue to land all that it has.
    Settle,
    Wait(Option<Time>),
    End(Option<String>),
}

/// How the work on an item ended.
pub enum Worked {
    Accepted {
        may_retry: bool,
    },
    /// It was cut off, or needs a worker that it could not be given.
    Unfinished,
    /// Its runtime could not work, and is paused for this reason.
    Paused(String),
    Failed(State, Vec<String>),
}

impl Board {
    /// Whatever was cut off waits to start again, and so does a failed item that is `mended`.
    /// Nothing starts before the board has heard what the branch has.
    pub fn new(
        queue: Queue,
        mut items: Vec<Item>,
        is_mended: impl Fn(&Item) -> bool,
    ) -> Result<Self, Disorder> {
        for item in items.iter_mut().filter(|item| item.state != State::Landed) {
            if !matches!(item.state, State::Escalated | State::HardStop) || is_mended(item) {
                item.state = State::Pending;
                item.reasons.clear();
                item.ended_at = None;
            }
        }
        Ok(Self {
            needs: Needs::new(&items)?,
            changed: (0..items.len()).collect(),
            tip: queue.start.clone(),
            queue,
            items,
            paused: BTreeMap::new(),
            setbacks: HashMap::new(),
            active: HashSet::new(),
            working: HashSet::new(),
            may_retry: HashSet::new(),
            is_unsettled: true,
            settling: 0,
        })
    }

    /// The items that have changed since this was last asked.
    pub fn take_changed(&mut self) -> BTreeSet<usize> {
        std::mem::take(&mut self.changed)
    }

    pub fn item_mut(&mut self, index: usize) -> &mut Item {
        self.changed.insert(index);
        &mut self.items[index]
    }

    pub fn add(&mut self, items: Vec<Item>) -> Result<(), Disorder> {
        self.items.extend(items);
        self.needs = Needs::new(&self.items)?;
        self.block();
        Ok(())
    }

    /// The runs of the items that this one needs.
    pub fn needed_runs(&self, index: usize) -> Vec<String> {
        let needed = self.needs.of[index].iter();
        needed
            .map(|need| self.items[*need].run_name().unwrap_or_default())
            .collect()
    }

    pub fn next(&mut self, now: Time) -> Todo {
        let workers: usize = self
            .working
            .iter()
            .map(|index| self.items[*index].rivals.max(1))
            .sum();
        // Work that waits to be merged grows stale, and holds a workspace.
        let is_unmerged =
            |item: &&Item| item.state == State::Running && item.stage != Stage::Merged;
        let unmerged = self.items.iter().filter(is_unmerged).count();
        let jobs = self.queue.jobs;
        let room = Room {
            has_slot: workers < jobs && self.active.len() < 2 * jobs && unmerged < 3 * jobs,
            paused: &self.paused,
            now,
        };
        match next(&self.queue, &self.items, &self.needs, &room) {
            Next::Start(index) => {
                self.set(index, State::Running, Vec::new(), now);
                self.active.insert(index);
                self.working.insert(index);
                self.is_unsettled = true;
                Todo::Start(index, self.tip.clone(), self.setbacks.remove(&index))
            }
            _ if self.is_unsettled && unmerged == 0 => {
                self.is_unsettled = false;
                self.settling += 1;
                Todo::Settle
            }
            Next::End(why) if self.settling == 0 => Todo::End(why),
            Next::End(_) => Todo::Wait(None),
            Next::Wait(until) => Todo::Wait(until),
        }
    }

    /// The item's workers have made their first attempt.
    pub fn free_slot(&mut self, index: usize) {
        self.working.remove(&index);
    }

    /// Pauses the runtime that could not work on the item, and gives why. None if it has waited too often.
    pub fn pause(
        &mut self,
        index: usize,
        runtime: &str,
        obstacle: Obstacle,
        now: Time,
    ) -> Option<String> {
        let waits = self.items[index].waits;
        let (pause, why) = match obstacle {
            Obstacle::Login => {
                let why = format!(
                    "{runtime} is not logged in: log in, then `alp queue resume {}`",
                    self.queue.name
                );
                (Paused::LoggedOut, why)
            }
            Obstacle::RateLimit { ends } if waits < MOST_WAITS => {
                let until = ends.unwrap_or(now.after(FIRST_WAIT * 2u32.pow(waits.min(5)).min(30)));
                (
                    Paused::Until(until),
                    format!("{runtime} is rate-limited until {until}"),
                )
            }
            Obstacle::RateLimit { .. } => return None,
            Obstacle::Outage => {
                return self.pause(index, runtime, Obstacle::RateLimit { ends: None }, now);
            }
        };
        self.paused.insert(runtime.to_owned(), pause);
        self.item_mut(index).runtime = runtime.to_owned();
        Some(why)
    }

    pub fn worked(&mut self, index: usize, worked: Worked, now: Time) {
        self.active.remove(&index);
        self.working.remove(&index);
        let item = self.item_mut(index);
        item.stage = Stage::Unfinished;
        match worked {
            Worked::Accepted { may_retry } => {
                item.stage = Stage::Accepted;
                self.may_retry.remove(&index);
                self.may_retry.extend(may_retry.then_some(index));
            }
            Worked::Unfinished => self.set(index, State::Pending, Vec::new(), now),
            Worked::Paused(why) => {
                item.waits += 1;
                self.set(index, State::Pending, vec![why], now);
            }
            Worked::Failed(state, reasons) => self.set(index, state, reasons, now),
        }
    }

    pub fn hear(&mut self, news: MergeNews, now: Time) {
        match news {
            MergeNews::Read(landed) => self.follow_branch(&landed.into_iter().collect(), now),
            MergeNews::Tip(tip) => self.tip = tip,
            MergeNews::Merged(index) => self.items[index].stage = Stage::Merged,
            MergeNews::Unmerged(index) => self.items[index].stage = Stage::Accepted,
            MergeNews::Landed(index, commit) => self.land(index, commit, now),
            MergeNews::Returned(index, setback) => {
                let goes_back = !setback.is_unknown && self.may_retry.contains(&index);
                let state = if goes_back {
                    State::Pending
                } else {
                    State::Escalated
                };
                self.items[index].stage = Stage::Unfinished;
                self.set(index, state, setback.reasons.clone(), now);
                self.items[index].was_returned = true;
                self.setbacks.extend(goes_back.then_some((index, setback)));
            }
            MergeNews::Withdrawn(index) => self.wait_to_land(index, None, now),
            MergeNews::Held(held, why) => {
                self.queue.stopped = Some(why);
                for index in held {
                    self.wait_to_land(index, Some("it is accepted, and has not landed"), now);
                }
            }
            MergeNews::Settled => self.settling -= 1,
        }
    }

    fn follow_branch(&mut self, landed: &HashMap<String, String>, now: Time) {
        for index in 0..self.items.len() {
            let item = &self.items[index];
            match (item.state, item.run_name().and_then(|run| landed.get(&run))) {
                // The merge queue tells of it when its work arrives.
                (State::Running, _) => {}
                (State::Landed, Some(commit)) if item.commit.as_ref() == Some(commit) => {}
                (_, Some(commit)) => self.land(index, commit.clone(), now),
                (State::Landed, None) => self.wait_to_land(index, Some(Item::LOST), now),
                (_, None) => {}
            }
        }
        self.block();
    }

    fn land(&mut self, index: usize, commit: String, now: Time) {
        let item = &mut self.items[index];
        let earlier = item.ended_at.filter(|_| item.state == State::Landed);
        item.commit = Some(commit);
        self.setbacks.remove(&index);
        self.set(index, State::Landed, Vec::new(), now);
        self.items[index].ended_at = earlier.or(Some(now));
    }

    fn wait_to_land(&mut self, index: usize, reason: Option<&str>, now: Time) {
        self.items[index].stage = Stage::Accepted;
        self.set(
            index,
            State::Pending,
            Vec::from_iter(reason.map(str::to_owned)),
            now,
        );
    }

    fn set(&mut self, index: usize, state: State, reasons: Vec<String>, now: Time) {
        let item = self.item_mut(index);
        item.state = state;
        item.reasons = reasons
            .iter()
            .map(|reason| excerpt(reason, MAX_REASON_CHARS))
            .collect();
        item.was_returned = false;
        item.started_at = item.started_at.or(Some(now));
        item.ended_at = (!matches!(state, State::Pending | State::Running)).then_some(now);
        if state != State::Landed {
            item.commit = None;
        }
        if !matches!(state, State::Running | State::Landed) {
            self.block();
        }
    }

    fn block(&mut self) {
        self.changed.extend(self.needs.block(&mut self.items));
    }
}
