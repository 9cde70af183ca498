//! The dependencies between a queue's tasks, by index.

use std::collections::{HashMap, VecDeque};

use super::{Item, State};

#[derive(Debug, PartialEq)]
pub enum OrderError {
    /// Two tasks have the same id. Holds the later index, then the earlier.
    Twice(usize, usize),
    Unknown(usize, String),
    /// Each task needs the next one, and the last needs the first.
    Cycle(Vec<usize>),
}

#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub(super) of: Vec<Vec<usize>>,
    /// The tasks, sorted so that each comes after all the tasks that it needs.
    pub order: Vec<usize>,
}

impl Needs {
    pub fn new(items: &[Item]) -> Result<Self, OrderError> {
        let mut places = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            places
                .insert(&item.id, index)
                .map_or(Ok(()), |first| Err(OrderError::Twice(index, first)))?;
        }
        let resolved = |(index, item): (usize, &Item)| {
            item.needs
                .iter()
                .map(|id| {
                    places
                        .get(id)
                        .copied()
                        .ok_or_else(|| OrderError::Unknown(index, id.clone()))
                })
                .collect()
        };
        let of: Vec<Vec<usize>> = items
            .iter()
            .enumerate()
            .map(resolved)
            .collect::<Result<_, _>>()?;
        let mut needed_by = vec![Vec::new(); of.len()];
        let mut open = Vec::from_iter(of.iter().map(Vec::len));
        of.iter()
            .enumerate()
            .for_each(|(index, needs)| needs.iter().for_each(|need| needed_by[*need].push(index)));
        let mut ready = VecDeque::from_iter((0..of.len()).filter(|index| open[*index] == 0));
        let mut order = Vec::new();
        while let Some(index) = ready.pop_front() {
            order.push(index);
            for later in &needed_by[index] {
                open[*later] -= 1;
                ready.extend((open[*later] == 0).then_some(*later));
            }
        }
        // Every remaining task needs another remaining task, so following the needs must lead to a cycle.
        let mut path = Vec::new();
        let mut at = open.iter().position(|count| *count > 0);
        while let Some(index) = at {
            if let Some(start) = path.iter().position(|seen| *seen == index) {
                return Err(OrderError::Cycle(path.split_off(start)));
            }
            path.push(index);
            at = of[index].iter().copied().find(|need| open[*need] > 0);
        }
        Ok(Self { of, order })
    }

    /// Blocks each pending task that needs a failed one, and returns the indexes of the newly blocked tasks.
    pub fn block(&self, items: &mut [Item]) -> Vec<usize> {
        let mut blocked = Vec::new();
        for &index in &self.order {
            if let Some(need) = self.of[index]
                .iter()
                .find(|need| items[**need].state.has_failed())
                .filter(|_| items[index].state == State::Pending)
            {
                items[index].reasons =
                    vec![format!("it needs {}, which did not land", items[*need].id)];
                items[index].state = State::Blocked;
                blocked.push(index);
            }
        }
        blocked
    }
}
