//! Which lists of checks a line must pass.

use super::Line;
use crate::demands::{self, RequiredList, TaskPromise};

impl Line<'_> {
    /// What all that lies before `place` in the line asks of the work there.
    pub(super) fn promised_before(&self, place: usize) -> Vec<RequiredList<'_>> {
        let of_base = self.inherited.iter().map(|(promise, _)| TaskPromise {
            run: &promise.run,
            task: &promise.task,
            lists: &promise.lists,
            waives: promise.waives.iter().map(String::as_str).collect(),
            since: 0,
            is_excusable: !self.required.contains(&promise.run),
        });
        let of_line = self.entries.iter().zip(1..=place).map(|(entry, since)| {
            let work = entry.work.work();
            TaskPromise {
                run: &work.run,
                task: &work.task,
                lists: if work.is_followed || since == place {
                    &[]
                } else {
                    &work.lists
                },
                waives: entry.work.waived().iter().map(String::as_str).collect(),
                since,
                is_excusable: false,
            }
        });
        demands::promised(of_base.chain(of_line).collect(), &self.excused)
    }

    pub(super) fn promised(&self) -> Vec<RequiredList<'_>> {
        self.promised_before(self.len() + 1)
    }

    /// Their own lists, and the promises that are watched or that they share.
    pub(super) fn asked_of_newcomers(&self, before: usize) -> Vec<RequiredList<'_>> {
        let newcomers = self.entries.iter().zip(1..).skip(before);
        let own = Vec::from_iter(newcomers.flat_map(|(entry, since)| {
            let work = entry.work.work();
            demands::own(&work.task, &work.lists, entry.work.waived(), since)
        }));
        // A shared list goes under its oldest promise, so that a base which fails it is found out.
        let is_asked = |promised: &RequiredList| {
            promised.keys().any(|key| self.watched.contains(key))
                || own.iter().any(|own| own.keys().eq(promised.keys()))
        };
        let promised = Vec::from_iter(self.promised().into_iter().filter(is_asked));
        demands::distinct(promised.into_iter().chain(own))
    }
}
