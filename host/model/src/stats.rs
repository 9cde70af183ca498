//! Statistics on how well each executor and model has done.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Time;
use crate::cost::Dollars;

/// One worker, whose work was judged.
pub struct Sample {
    pub executor: String,
    pub model: Option<String>,
    /// It made the first attempt at its task.
    pub is_first: bool,
    pub passed: bool,
    pub milliseconds: u64,
    pub cost: Option<Dollars>,
    /// When its run or delegation started.
    pub at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ExecutorStats {
    pub executor: String,
    pub model: Option<String>,
    /// The number of tasks at which this executor made the first attempt.
    pub tasks: u32,
    pub attempts: u32,
    pub passes: u32,
    pub pass_rate: f64,
    pub mean_seconds: f64,
    /// Over the attempts whose cost is known.
    pub mean_cost_usd: Option<Dollars>,
    pub cost_usd: Option<Dollars>,
    pub attempts_of_unknown_cost: u32,
    pub last_used_at: Option<Time>,
}

pub fn figures(samples: impl IntoIterator<Item = Sample>) -> Vec<ExecutorStats> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for sample in samples {
        groups
            .entry((sample.executor.clone(), sample.model.clone()))
            .or_default()
            .push(sample);
    }
    let of_group = |((executor, model), samples): (_, Vec<Sample>)| {
        let count =
            |is: fn(&Sample) -> bool| samples.iter().filter(|sample| is(sample)).count() as u32;
        let attempts = count(|_| true);
        let passes = count(|sample| sample.passed);
        let priced = count(|sample| sample.cost.is_some());
        let cost_usd = samples
            .iter()
            .filter_map(|sample| sample.cost)
            .reduce(Dollars::plus);
        ExecutorStats {
            executor,
            model,
            tasks: count(|sample| sample.is_first),
            attempts,
            passes,
            pass_rate: f64::from(passes) / f64::from(attempts),
            mean_seconds: samples
                .iter()
                .map(|sample| sample.milliseconds as f64 / 1000.0)
                .sum::<f64>()
                / f64::from(attempts),
            mean_cost_usd: cost_usd
                .and_then(|total| (f64::from(total) / f64::from(priced)).try_into().ok()),
            cost_usd,
            attempts_of_unknown_cost: attempts - priced,
            last_used_at: samples.iter().filter_map(|sample| sample.at).max(),
        }
    };
    groups.into_iter().map(of_group).collect()
}
