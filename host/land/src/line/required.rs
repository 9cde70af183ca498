//! Which lists of checks a line must pass.

use super::Line;
use crate::required_lists::{self, RequiredList, TaskPromise};

impl Line<'_> {
    /// The lists that the base and earlier work have promised, and that the work at `place` must pass.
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
        required_lists::promised(of_base.chain(of_line).collect(), &self.excused)
    }

    pub(super) fn promised(&self) -> Vec<RequiredList<'_>> {
        self.promised_before(self.len() + 1)
    }

    /// The lists that the entries from index `before` on must pass at once: their own, and each promised list that has
    /// a watched step or equals one of their own.
    pub(super) fn asked_of_newcomers(&self, before: usize) -> Vec<RequiredList<'_>> {
        let newcomers = self.entries.iter().zip(1..).skip(before);
        let own = Vec::from_iter(newcomers.flat_map(|(entry, since)| {
            let work = entry.work.work();
            required_lists::own(&work.task, &work.lists, entry.work.waived(), since)
        }));
        // Prefer the oldest promise of a shared list, so that bisecting goes back far enough to notice a base that fails it.
        let is_asked = |promised: &RequiredList| {
            promised.keys().any(|key| self.watched.contains(key))
                || own.iter().any(|own| own.keys().eq(promised.keys()))
        };
        let promised = Vec::from_iter(self.promised().into_iter().filter(is_asked));
        required_lists::distinct(promised.into_iter().chain(own))
    }
}
