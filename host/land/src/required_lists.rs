//! Which lists a tree must pass, and which of their steps count.

use std::collections::{BTreeSet, HashMap, HashSet};

use alp_model::action::{CheckList, StepKey};

/// One list that a line must pass.
#[derive(Clone)]
pub struct RequiredList<'a> {
    pub task: &'a str,
    pub list: &'a CheckList,
    /// The steps whose results count, in order. Other steps before the last of these still run, since they may build what it tests.
    pub counted: Vec<usize>,
    /// The first place in the line at which it must hold: 0 is the base, and 1 the first work.
    pub since: usize,
    /// True if the list is excused when the base itself fails it.
    pub is_excusable: bool,
}

/// The checks that later work must keep passing for one task, which has landed or is in the line.
pub struct TaskPromise<'a> {
    pub run: &'a str,
    pub task: &'a str,
    pub lists: &'a [CheckList],
    pub waives: Vec<&'a str>,
    pub since: usize,
    pub is_excusable: bool,
}

impl RequiredList<'_> {
    pub fn keys(&self) -> impl Iterator<Item = &StepKey> {
        self.counted.iter().map(|step| &self.list.keys()[*step])
    }

    /// The list without the steps that follow the last one that counts.
    pub fn to_run(&self) -> CheckList {
        self.list
            .first(self.counted.last().map_or(0, |last| last + 1))
    }
}

/// The task's own lists, which its work must pass to land. Steps that a person has waived do not count.
pub fn own<'a>(
    task: &'a str,
    lists: &'a [CheckList],
    waived: &BTreeSet<String>,
    since: usize,
) -> Vec<RequiredList<'a>> {
    let required_list = |list: &'a CheckList| RequiredList {
        task,
        list,
        counted: (0..list.keys().len())
            .filter(|step| !waived.contains(&list.keys()[*step].0))
            .collect(),
        since,
        is_excusable: false,
    };
    lists
        .iter()
        .map(required_list)
        .filter(|required_list| !required_list.counted.is_empty())
        .collect()
}

/// The lists that `claims` (oldest first) still require. Equal lists appear once, under the oldest task.
pub fn promised<'a>(
    promises: Vec<TaskPromise<'a>>,
    excused: &HashSet<StepKey>,
) -> Vec<RequiredList<'a>> {
    let mut waived = HashSet::new();
    let mut runs = HashSet::new();
    let mut required = Vec::new();
    for promise in promises.into_iter().rev() {
        waived.extend(promise.waives);
        // Later work of the same run takes the place of its earlier work.
        if !runs.insert(promise.run) {
            continue;
        }
        for list in promise.lists.iter().rev() {
            let counts = |step: &usize| {
                let key = &list.keys()[*step];
                let is_excused = promise.is_excusable && excused.contains(key);
                !(list.steps()[*step].may_lapse || waived.contains(&*key.0) || is_excused)
            };
            required.push(RequiredList {
                task: promise.task,
                list,
                counted: (0..list.keys().len()).filter(counts).collect(),
                since: promise.since,
                is_excusable: promise.is_excusable,
            });
        }
    }
    distinct(
        required
            .into_iter()
            .rev()
            .filter(|required_list| !required_list.counted.is_empty()),
    )
}

/// Removes duplicates: of the lists whose counted steps are the same, keeps the first.
pub fn distinct<'a>(required: impl Iterator<Item = RequiredList<'a>>) -> Vec<RequiredList<'a>> {
    let mut places = HashMap::new();
    let mut kept = Vec::<RequiredList>::new();
    for required_list in required {
        let list = required_list.list;
        let keys = Vec::from_iter(required_list.counted.iter().map(|step| &list.keys()[*step]));
        if *places.entry(keys).or_insert(kept.len()) == kept.len() {
            kept.push(required_list);
        }
    }
    kept
}
