//! Leaving out the tasks that need no worker, and those that cannot start.

use std::collections::{BTreeSet, HashMap, HashSet};

use alp_model::commit_message::Finished;
use alp_model::queue::Item;
use alp_model::text::{head, listed};

/// What is known of the tasks besides the new ones.
pub struct OtherTasks {
    /// The tasks whose commits the base already has.
    pub landed: Finished,
    /// `known` has the ids of the queue's existing tasks. `queued` maps digest to id for those that are backlog items.
    pub known: HashSet<String>,
    pub queued: HashMap<String, String>,
    /// The ids of tasks that their sources mark as done, and the (id, digest) of those marked as on hold.
    pub done: HashSet<String>,
    pub held: Vec<(String, String)>,
}

impl OtherTasks {
    /// Returns, for each (task, digest) in `new`, whether it stays in the queue. Also removes finished tasks from their needs.
    pub fn sift(
        mut self,
        new: &mut [(&mut Item, &str)],
        warnings: &mut BTreeSet<String>,
    ) -> Vec<bool> {
        let mut warn = |ids: Vec<String>, why: &str| {
            warnings.extend(
                (!ids.is_empty())
                    .then(|| format!("{} task(s) {why}: {}", ids.len(), listed(&ids, 20))),
            )
        };
        let mut stays = vec![true; new.len()];
        let mut aliases = HashMap::new();
        let mut landed = Vec::new();
        let mut queued = Vec::new();
        for (index, (item, digest)) in new.iter().enumerate() {
            if let Some(commit) = self.landed.commits.get(*digest) {
                landed.push(format!("{} ({})", item.id, head(commit, 8)));
                self.done.insert(item.id.clone());
            } else if let Some(known) = self.queued.get(*digest) {
                queued.push(known.clone());
                aliases.insert(item.id.clone(), known.clone());
            } else {
                continue;
            }
            stays[index] = false;
        }
        warn(landed, "are skipped, since the base has their commits");
        warn(queued, "are in this queue already");

        let mut held = Vec::new();
        for (id, digest) in self.held {
            if self.landed.commits.contains_key(&digest) {
                self.done.insert(id);
            } else if let Some(known) = self.queued.get(&digest) {
                aliases.insert(id, known.clone());
            } else {
                held.push(id);
            }
        }
        warn(
            held.clone(),
            "are left out, since they are on hold, in other hands or outside this source",
        );

        let staying = new.iter().zip(&stays).filter(|(_, stays)| **stays);
        let live = HashSet::<String>::from_iter(
            staying
                .map(|((item, _), _)| item.id.clone())
                .chain(self.known),
        );
        held.retain(|id| !live.contains(id));
        let on_hold = HashSet::<String>::from_iter(held.iter().cloned());
        let mut needed_by = HashMap::<String, Vec<usize>>::new();
        for (index, (item, _)) in new.iter_mut().enumerate() {
            for need in &mut item.needs {
                aliases
                    .get(need)
                    .into_iter()
                    .for_each(|known| need.clone_from(known));
                needed_by.entry(need.clone()).or_default().push(index);
            }
            let is_done = |id: &String| {
                self.done.contains(id) || self.landed.ids.contains(id) && !on_hold.contains(id)
            };
            item.needs
                .retain(|need| live.contains(need) || !is_done(need));
        }
        let mut waiting = Vec::new();
        while let Some(id) = held.pop() {
            for index in needed_by.remove(&id).unwrap_or_default() {
                if std::mem::take(&mut stays[index]) {
                    waiting.push(format!("{} (needs {id})", new[index].0.id));
                    held.push(new[index].0.id.clone());
                }
            }
        }
        warn(waiting, "are left out, since they need one that is");
        stays
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each task is `id:need,need`, and its digest is its id in capitals.
    fn sifted(tasks: &str) -> String {
        let pair = |one: &str, other: &str| (one.to_owned(), other.to_owned());
        let others = OtherTasks {
            landed: Finished {
                ids: ["landed", "old", "held", "reused"]
                    .map(str::to_owned)
                    .into(),
                commits: [pair("LANDED", "c1")].into(),
            },
            known: ["first".to_owned()].into(),
            queued: [pair("AGAIN", "first")].into(),
            done: ["ticked".to_owned()].into(),
            held: vec![pair("held", "HELD")],
        };
        let mut items = Vec::from_iter(tasks.split(' ').map(|task| {
            let (id, needs) = task.split_once(':').unwrap();
            let needs = needs.split_terminator(',').map(str::to_owned).collect();
            (
                Item {
                    id: id.to_owned(),
                    needs,
                    ..Item::default()
                },
                id.to_uppercase(),
            )
        }));
        let mut new = Vec::from_iter(items.iter_mut().map(|(item, digest)| (item, &**digest)));
        let stays = others.sift(&mut new, &mut BTreeSet::new());
        let staying = items.iter().zip(stays).filter(|(_, stays)| *stays);
        Vec::from_iter(
            staying.map(|((item, _), _)| format!("{}:{}", item.id, item.needs.join(","))),
        )
        .join(" ")
    }

    #[test]
    fn what_is_done_is_needed_no_more() {
        assert_eq!(sifted("landed: a:landed,old,ticked,typo"), "a:typo");
        assert_eq!(sifted("again: a:again"), "a:first");
    }

    #[test]
    fn an_id_that_landed_with_other_work_finishes_nothing() {
        assert_eq!(sifted("reused: a:reused"), "reused: a:reused");
        assert_eq!(sifted("a:held b:a c:"), "c:");
    }
}
