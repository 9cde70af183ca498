//! The state of a queue while it runs. Only the board changes an item, and its caller stores what changed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::money::Ceilings;
use super::schedule::{Capacity, Next, Paused, next};
use super::{Item, MergeNews, Needs, OrderError, Queue, Setback, Stage, State};
use crate::Time;
use crate::cost::Dollars;
use crate::text::excerpt;
use crate::weather::{MOST_WAITS, Policy, Weather};

/// Long enough to hold a worker's whole question.
const MAX_REASON_CHARS: usize = 9000;
/// If this many tasks in a row fail with the same output, the cause is probably outside the tasks.
const SUSPICIOUS_STREAK: usize = 3;
/// How many lost races to land earn an item a free attempt. After two it works alone, so only the user can beat it.
const MOST_LOST_RACES: u32 = 3;

/// The most recent tasks in a row that failed with the same output.
#[derive(Default)]
struct Streak {
    words: String,
    items: Vec<usize>,
}

impl Streak {
    /// Adds a failure, and returns whether the streak is now long enough to be suspicious.
    fn add(&mut self, index: usize, words: String) -> bool {
        if words != self.words {
            self.words = words;
            self.items = Vec::new();
        }
        self.items.push(index);
        self.items.len() >= SUSPICIOUS_STREAK
    }
}

pub struct Board {
    pub queue: Queue,
    pub items: Vec<Item>,
    /// Formats a time for the user.
    pub clock: fn(Time) -> String,
    needs: Needs,
    /// The paused runtimes. `waits` counts how often each runtime has been waited for since it last worked.
    paused: BTreeMap<String, Paused>,
    waits: HashMap<String, u32>,
    ceilings: Ceilings,
    streak: Streak,
    /// A streak whose failure is to be tried on the tip, and whether [`Todo::TestTip`] has been issued for it.
    suspects: Option<(Streak, bool)>,
    setbacks: HashMap<usize, Setback>,
    /// The items that are being worked on or judged. `working` has those whose first worker has not ended.
    active: HashSet<usize>,
    working: HashSet<usize>,
    /// For each accepted item that can have a worker: whether its budget allows another attempt.
    may_retry: HashMap<usize, bool>,
    tip: String,
    /// Work has started since the merge queue was last asked to land all that it has.
    is_unsettled: bool,
    /// How many [`Todo::Settle`] requests the merge queue has not answered yet.
    settling: usize,
    changed: BTreeSet<usize>,
}

#[derive(Debug, PartialEq)]
pub enum Todo {
    /// Start an item. An item that is already accepted starts even past the queue's limits, so it must get no worker.
    Start {
        index: usize,
        /// The commit to work from.
        tip: String,
        /// Why the merge queue sent the item back, if it did.
        setback: Option<Setback>,
        /// What its workers may spend from now on.
        share: Option<Dollars>,
    },
    /// Run this item's checks on `tip`, and tell the board whether one fails with output that matches `words`.
    TestTip {
        index: usize,
        tip: String,
        words: String,
    },
    /// Ask the merge queue to land all that it has.
    Settle,
    Wait(Option<Time>),
    End(Option<String>),
}

/// How the work on an item ended.
pub enum WorkOutcome {
    Accepted {
        /// None for work that has no worker.
        may_retry: Option<bool>,
    },
    /// The work was interrupted, or it needs a worker and could not get one.
    Unfinished,
    Weather(Weather),
    Failed {
        state: State,
        reasons: Vec<String>,
        /// The letters of the failed check's output, for comparing it with other failures.
        words: Option<String>,
    },
}

impl Board {
    /// Resets interrupted items to pending, and also failed items for which `is_mended` is true. Nothing starts until the board
    /// has been told what the branch contains.
    pub fn new(
        queue: Queue,
        mut items: Vec<Item>,
        is_mended: impl Fn(&Item) -> bool,
    ) -> Result<Self, OrderError> {
        for item in items.iter_mut().filter(|item| item.state != State::Landed) {
            if !matches!(item.state, State::Escalated | State::HardStop) || is_mended(item) {
                item.state = State::Pending;
                item.reasons.clear();
                item.ended_at = None;
                item.waits = 0;
            }
        }
        Ok(Self {
            needs: Needs::new(&items)?,
            changed: (0..items.len()).collect(),
            tip: queue.start.clone(),
            queue,
            items,
            clock: |time| time.to_string(),
            paused: BTreeMap::new(),
            waits: HashMap::new(),
            ceilings: Ceilings::default(),
            streak: Streak::default(),
            suspects: None,
            setbacks: HashMap::new(),
            active: HashSet::new(),
            working: HashSet::new(),
            may_retry: HashMap::new(),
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

    pub fn add(&mut self, items: Vec<Item>) -> Result<(), OrderError> {
        self.items.extend(items);
        self.needs = Needs::new(&self.items)?;
        self.block();
        Ok(())
    }

    /// Handles a person's change to the item's run. The run is read again, unless the item is running or has landed.
    pub fn revise(&mut self, index: usize, now: Time) {
        self.is_unsettled = true;
        if matches!(self.items[index].state, State::Landed | State::Running) {
            return;
        }
        for other in 0..self.items.len() {
            if self.items[other].state == State::Blocked {
                let item = self.item_mut(other);
                item.state = State::Pending;
                item.reasons = Vec::new();
            }
        }
        self.setbacks.remove(&index);
        self.wait_to_land(index, None, now);
    }

    /// Holds back every pending item that needs a worker, except those that the merge queue has sent back.
    pub fn hold_unstarted(&mut self) {
        for (index, item) in self.items.iter_mut().enumerate() {
            let is_open = item.state == State::Pending && item.stage == Stage::Unfinished;
            if is_open && !self.setbacks.contains_key(&index) {
                item.stage = Stage::Held;
            }
        }
    }

    /// Records whether the item's budget allows another attempt. None means that it cannot have a worker.
    pub fn allow_retry(&mut self, index: usize, may_retry: Option<bool>) {
        self.may_retry.remove(&index);
        self.may_retry.extend(may_retry.map(|may| (index, may)));
    }

    /// The runs of the items that this one needs.
    pub fn needed_runs(&self, index: usize) -> Vec<String> {
        let needed = self.needs.of[index].iter();
        needed
            .map(|need| self.items[*need].run_name().unwrap_or_default())
            .collect()
    }

    pub fn next(&mut self, now: Time) -> Todo {
        if let Some((streak, is_asked @ false)) = &mut self.suspects {
            *is_asked = true;
            return Todo::TestTip {
                index: streak.items[0],
                tip: self.tip.clone(),
                words: streak.words.clone(),
            };
        }
        let workers: usize = self
            .working
            .iter()
            .map(|index| self.items[*index].rivals.max(1))
            .sum();
        // Limit the work that waits to be merged, since it grows stale and occupies a workspace.
        let is_unmerged =
            |item: &&Item| item.state == State::Running && item.stage != Stage::Merged;
        let unmerged = self.items.iter().filter(is_unmerged).count();
        let jobs = self.queue.jobs;
        // With one job, each task starts from the last one's work.
        let (most_active, most_unmerged) = if jobs == 1 {
            (1, 1)
        } else {
            (2 * jobs, 3 * jobs)
        };
        let places = most_active - self.active.len().min(most_active);
        let share = self.ceilings.next_share(&self.queue, &self.items, places);
        let room = Capacity {
            has_slot: workers < jobs
                && places > 0
                && unmerged < most_unmerged
                && self.suspects.is_none(),
            has_money: share != Some(Dollars::ZERO),
            paused: &self.paused,
            now,
        };
        match next(&self.queue, &self.items, &self.needs, &room) {
            Next::Start(index) => {
                self.set(index, State::Running, Vec::new(), now);
                self.active.insert(index);
                self.working.insert(index);
                self.is_unsettled = true;
                let item = &self.items[index];
                if let Some(share) = share.filter(|_| item.stage != Stage::Accepted) {
                    self.ceilings.grant(index, item, share);
                }
                Todo::Start {
                    index,
                    tip: self.tip.clone(),
                    setback: self.setbacks.remove(&index),
                    share,
                }
            }
            _ if self.is_unsettled && unmerged == 0 => {
                self.is_unsettled = false;
                self.settling += 1;
                Todo::Settle
            }
            Next::End(why) if self.settling == 0 && self.suspects.is_none() => Todo::End(why),
            Next::End(_) => Todo::Wait(None),
            Next::Wait(until) => Todo::Wait(until),
        }
    }

    /// Frees the item's slot once its workers have made their first attempt.
    pub fn free_slot(&mut self, index: usize) {
        self.working.remove(&index);
    }

    /// Pauses the runtime or the queue if the weather that the item met calls for it. Returns the reason to show.
    pub fn heed(&mut self, index: usize, weather: &Weather, now: Time) -> String {
        let runtime = weather.runtime();
        let waits = runtime.and_then(|runtime| self.waits.get(runtime));
        let waits = waits.copied().unwrap_or_default();
        if let Some(runtime) = runtime {
            self.item_mut(index).runtime = runtime.to_owned();
        }
        match weather.policy(waits, now) {
            Policy::Wait(runtime, mut until) => {
                let is_vendors = matches!(weather, Weather::RateLimit { ends: Some(_), .. });
                match self.paused.get(runtime) {
                    Some(Paused::LoggedOut) => return weather.to_string(),
                    // All running items meet the same outage, so count it as one wait.
                    Some(Paused::Until(end)) if *end > now && !is_vendors => until = *end,
                    _ => drop(self.waits.insert(runtime.to_owned(), waits + 1)),
                }
                self.paused.insert(runtime.to_owned(), Paused::Until(until));
                format!("{weather} until {}", (self.clock)(until))
            }
            Policy::PauseRuntime(runtime) => {
                self.paused.insert(runtime.to_owned(), Paused::LoggedOut);
                let name = &self.queue.name;
                format!("{weather}: log in, then `alp queue resume {name}`")
            }
            Policy::PauseQueue => {
                self.queue.stopped.get_or_insert(weather.to_string());
                weather.to_string()
            }
            Policy::HoldTask | Policy::GoOn => weather.to_string(),
        }
    }

    pub fn worked(&mut self, index: usize, worked: WorkOutcome, now: Time) {
        self.active.remove(&index);
        self.working.remove(&index);
        self.ceilings.release(index);
        let item = self.item_mut(index);
        item.stage = Stage::Unfinished;
        let was_spared = item.is_spared;
        let runtime = item.runtime.clone();
        if matches!(
            worked,
            WorkOutcome::Accepted { .. } | WorkOutcome::Failed { .. }
        ) {
            item.is_spared = false;
            self.waits.remove(&runtime);
        }
        match worked {
            WorkOutcome::Accepted { may_retry } => {
                self.items[index].stage = Stage::Accepted;
                self.streak = Streak::default();
                self.allow_retry(index, may_retry);
            }
            WorkOutcome::Unfinished => self.set(index, State::Pending, Vec::new(), now),
            WorkOutcome::Weather(weather) => self.wait_out(index, &weather, now),
            WorkOutcome::Failed {
                state,
                reasons,
                words,
            } => {
                self.set(index, state, reasons, now);
                match words {
                    // The user was told of this failure and resumed anyway, so do not count it in a streak again.
                    _ if was_spared => {}
                    Some(words) if self.suspects.is_none() => {
                        if self.streak.add(index, words) {
                            self.suspects = Some((std::mem::take(&mut self.streak), false));
                        }
                    }
                    _ => self.streak = Streak::default(),
                }
            }
        }
    }

    fn wait_out(&mut self, index: usize, weather: &Weather, now: Time) {
        let mut why = self.heed(index, weather, now);
        let item = &mut self.items[index];
        match weather.policy(0, now) {
            Policy::Wait(..) => {
                item.waits += 1;
                if item.waits >= MOST_WAITS {
                    item.stage = Stage::Held;
                    why = format!("{weather}, and it has waited {MOST_WAITS} times");
                }
            }
            Policy::HoldTask => {
                item.stage = Stage::Held;
                let words = why.replace(|c: char| c.is_numeric(), "");
                if self.streak.add(index, words) {
                    self.queue.stopped.get_or_insert(why.clone());
                }
            }
            Policy::PauseRuntime(_) | Policy::PauseQueue | Policy::GoOn => {}
        }
        self.set(index, State::Pending, vec![why], now);
    }

    /// Takes the answer to [`Todo::TestTip`]. `failure` describes the tip's failure, if it matches that of the tasks.
    pub fn tip_tested(&mut self, failure: Option<String>, now: Time) {
        let Some(((streak, _), failure)) = self.suspects.take().zip(failure) else {
            return;
        };
        let why = format!(
            "{} tasks in a row failed in the same words, and so does the branch without their work{failure}",
            streak.items.len()
        );
        for index in streak.items {
            if self.items[index].state == State::Escalated {
                self.items[index].is_spared = true;
                self.set(index, State::Pending, vec![why.clone()], now);
            }
        }
        self.queue.stopped.get_or_insert(why);
    }

    pub fn hear(&mut self, mut news: MergeNews, now: Time) {
        // Ignore news about an active item: it concerns the item's earlier work, since the current work has not been submitted.
        if let MergeNews::Held(held, _) = &mut news {
            held.retain(|index| !self.active.contains(index));
        } else if news
            .task()
            .is_some_and(|index| self.active.contains(&index))
        {
            return;
        }
        match news {
            MergeNews::Reopened(index) => {
                self.items[index].stage = Stage::Accepted;
                self.setbacks.remove(&index);
                self.set(index, State::Running, Vec::new(), now);
                self.is_unsettled = true;
            }
            MergeNews::Read(landed) => self.follow_branch(&landed.into_iter().collect(), now),
            MergeNews::Tip(tip) => self.tip = tip,
            MergeNews::Merged(index) => self.items[index].stage = Stage::Merged,
            MergeNews::Unmerged(index) => self.items[index].stage = Stage::Accepted,
            MergeNews::Landed(index, commit) => self.land(index, commit, now),
            MergeNews::Returned(index, setback) => {
                let may_retry = self.may_retry.get(&index).filter(|_| !setback.is_unknown);
                let lost_races = &mut self.items[index].lost_races;
                let is_free =
                    setback.is_race && may_retry.is_some() && *lost_races < MOST_LOST_RACES;
                *lost_races += u32::from(is_free);
                let goes_back = is_free || may_retry == Some(&true);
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
            MergeNews::Flaky(index, flake) => self.item_mut(index).note_flake(flake),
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
                // The merge queue reports on a running item when its work arrives.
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
