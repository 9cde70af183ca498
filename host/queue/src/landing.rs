//! The one thread that moves the branch.

use std::sync::mpsc::Receiver;

use alp_gate::{Event, Gate, QueueBranch};
use alp_land::{Accepted, Arrival, LandingBackend, MergeQueue, MergeRequest};
use alp_model::Error;
use alp_model::queue::{MergeNews, Queue, Setback};
use alp_model::run::Run;
use alp_workspace::Checkout;
use anyhow::Result;

use crate::slots::Slots;

pub enum ToLander {
    /// A task's index, its run, and the runs that must land before it.
    Land(usize, Box<Run>, Vec<String>),
    Settle,
    Revise,
    /// The queue has ended, and all of it has landed.
    Finish,
}

pub enum FromLander {
    /// The thread has reported which work is on the branch, or has failed to read the branch.
    Opened(Result<()>),
    News(MergeNews),
    Warning(String),
}

/// The run's accepted work. The error says why it has none that may land.
fn work_of(branch: &QueueBranch, run: &Run) -> Result<Accepted, String> {
    let said = |error: anyhow::Error| Error::of(error.as_ref()).to_string();
    if let Some(why) = branch.reverted_by_hand(run).map_err(said)? {
        return Err(why);
    }
    let work = branch.lander.accept(run, 0).map_err(said)?;
    work.ok_or("its work has no judgement that is a pass".to_owned())
}

/// Returns once `requests` has no sender left. `runs` are the queue's own so far.
pub fn serve(
    gate: Gate,
    slots: &Slots,
    checkout: &Checkout,
    queue: &Queue,
    runs: Vec<String>,
    requests: &Receiver<ToLander>,
    tell: &dyn Fn(FromLander),
) {
    let warn = |saved: Result<()>| {
        saved
            .err()
            .into_iter()
            .for_each(|error| tell(FromLander::Warning(format!("{error:#}"))))
    };
    let on_event = |event| {
        if let Event::Warning(text) = event {
            tell(FromLander::Warning(text));
        }
    };
    let branch = QueueBranch::new(gate, checkout, queue, &on_event);
    let on_news = |news| {
        warn(branch.save_merges());
        tell(FromLander::News(news));
    };
    let mut merges = match MergeQueue::open(&branch.lander, &branch, runs, &on_news) {
        Ok(merges) => merges,
        Err(error) => return tell(FromLander::Opened(Err(error))),
    };
    tell(FromLander::Opened(Ok(())));
    let mut is_finished = false;
    let mut turn = None;
    loop {
        let request = if merges.has_work() {
            turn = turn.or_else(|| slots.take_turn());
            requests.try_recv().ok()
        } else {
            turn = None;
            requests.recv().ok()
        };
        match request {
            Some(ToLander::Land(index, run, needs)) => match work_of(&branch, &run) {
                Ok(work) => {
                    merges.take(MergeRequest::Land(Box::new(Arrival { index, work, needs })))
                }
                Err(why) => {
                    let setback = Setback::unknown(why);
                    on_news(match branch.lander.stop_if_machine_caused(&setback) {
                        Ok(()) => MergeNews::Returned(index, setback),
                        Err(weather) => MergeNews::Held(vec![index], weather.to_string()),
                    })
                }
            },
            Some(ToLander::Revise) => merges.take(MergeRequest::Revise),
            Some(ToLander::Settle) => merges.take(MergeRequest::Settle),
            Some(ToLander::Finish) => is_finished = true,
            None if merges.has_work() => merges.step(),
            None => return warn(branch.unpin(is_finished)),
        }
    }
}
