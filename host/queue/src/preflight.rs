//! What is tried before a queue exists: each agent, and each check that several tasks share.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use alp_engine::{AgentSpec, Confinement, Engine, Runtime};
use alp_gate::{Event, Gate, TaskOutline, installed_agents};
use alp_model::action::{CommonCheck, StepKey};
use alp_model::queue::Queue;
use alp_model::{Code, Error};
use alp_settings::task::Agent;
use anyhow::{Context, Result, bail};

use crate::intake::PlannedQueue;
use crate::items::shape_of;

/// The tasks that share one step.
#[derive(Default)]
struct StepOwners {
    tasks: Vec<usize>,
    /// How many of them need no other task.
    independent: usize,
    /// True if the user gave the step for the whole queue.
    is_general: bool,
    fails_before: bool,
}

impl StepOwners {
    /// Unless the user gave the step for the whole queue, two independent tasks must share it. In a chain, the first
    /// task may be what makes it pass.
    fn is_common(&self) -> bool {
        self.tasks.len() > 1 && (self.is_general || self.independent > 1) && !self.fails_before
    }
}

impl PlannedQueue {
    /// Tries each agent, and runs the common checks on the base. An error means that starting workers would waste money.
    pub fn look_before_spending(
        &mut self,
        gate: Gate,
        takes_known_failures: bool,
        on_event: &dyn Fn(Event),
    ) -> Result<()> {
        let warn = &|text| on_event(Event::Warning(text));
        let mut owners = HashMap::<StepKey, StepOwners>::new();
        let mut probed = HashSet::new();
        let mut loaded = HashMap::new();
        for (index, (_, item_task)) in self.tasks.iter().enumerate() {
            let shape = item_task
                .origin
                .as_ref()
                .and_then(|_| shape_of(&item_task.file));
            if shape.is_none() || !loaded.contains_key(&shape) {
                let outline = gate.outline(self.request(gate, index)?, false)?;
                loaded.insert(shape.clone(), outline);
            }
            let outline = &loaded[&shape];
            let engine = gate.launcher.engine(&outline.top.join(&outline.prefix))?;
            let place = || self.tasks[index].0.place.clone();
            for (agent, runtime) in installed_agents(&engine, &outline.task).with_context(place)? {
                if probed.insert(agent.to_string()) {
                    probe(
                        &engine,
                        outline,
                        agent,
                        &runtime,
                        !self.queue.no_sandbox,
                        warn,
                    )
                    .with_context(place)?;
                }
            }
            self.count_steps(index, outline, &mut owners);
        }
        if !self.tasks.is_empty() {
            gate.warn_of_uncommitted(self.request(gate, 0)?, &self.backlog_files(), on_event)?;
        }
        owners.retain(|_, owners| owners.is_common());
        let mut untried = Vec::from_iter(owners);
        untried.sort_by(|a, b| (b.1.tasks[0], &b.0).cmp(&(a.1.tasks[0], &a.0)));
        let unseen = untried.iter().map(|(key, _)| CommonCheck {
            key: key.clone(),
            known_failures: None,
        });
        self.queue.common = unseen.collect();
        // A backlog of one item is like `alp do`: its check may fail now, but must be able to run.
        if matches!(&self.tasks[..], [(_, item_task)] if item_task.origin.is_some()) {
            gate.look_for_programs(self.request(gate, 0)?, on_event)?;
        }
        let mut common = Vec::<CommonCheck>::new();
        while let Some((_, owners)) = untried.pop() {
            let request = self.request(gate, owners.tasks[0])?;
            common.extend(gate.try_base(request, takes_known_failures, on_event)?);
            untried.retain(|(key, _)| common.iter().all(|tried| tried.key != *key));
        }
        self.queue.common = common;
        Ok(())
    }

    /// The repository's files that hold the tasks.
    fn backlog_files(&self) -> Vec<PathBuf> {
        let files = self
            .tasks
            .iter()
            .filter_map(|(_, task)| match &task.origin {
                Some(origin) => origin.file.as_deref().map(Path::new),
                None => task.file.real_path.strip_prefix(&self.queue.top).ok(),
            });
        files.map(Path::to_owned).collect()
    }

    fn count_steps(
        &self,
        index: usize,
        outline: &TaskOutline,
        owners: &mut HashMap<StepKey, StepOwners>,
    ) {
        for list in &outline.lists {
            // Steps after a `before: fail` step count as such too: they may need what the task has yet to build.
            let mut fails_before = false;
            for (step, key) in list.steps().iter().zip(list.keys()) {
                let criterion = outline.task.criteria.iter().find(|it| it.id == step.id);
                fails_before |= criterion.is_some_and(|it| it.fails_before());
                let owners = owners.entry(key.clone()).or_default();
                owners.tasks.push(index);
                owners.independent += usize::from(self.tasks[index].0.needs.is_empty());
                owners.is_general |= is_general(&self.queue, &step.run);
                owners.fails_before |= fails_before || !step.held_out.is_empty();
            }
        }
    }
}

/// Whether `command` is a `--check`, or a check that every item of a checklist must pass.
fn is_general(queue: &Queue, command: &str) -> bool {
    let of_items = queue.goal_task.iter();
    let mut of_items = of_items
        .flat_map(|task| task["acceptance_criteria"].as_array())
        .flatten();
    queue.checks.iter().any(|check| check == command)
        || of_items.any(|criterion| criterion["verify"]["cmd"] == command)
}

/// Checks that the agent's CLI can start. It calls no model, and so costs nothing.
fn probe(
    engine: &Engine,
    outline: &TaskOutline,
    agent: &Agent,
    runtime: &Runtime,
    sandboxed: bool,
    warn: &dyn Fn(String),
) -> Result<()> {
    let root = &engine.project.root;
    // Try twice: on a busy machine the first try may time out.
    let starts = || (0..2).any(|_| engine.version(runtime, sandboxed).is_some());
    if !runtime.description.version_arguments.is_empty() && !starts() {
        if sandboxed {
            engine.try_sandbox()?;
        }
        let message = format!(
            "{} does not start, or does not tell its version",
            agent.executor
        );
        bail!(Error::new(Code::RuntimeUnavailable, message).hint("`alp doctor` checks each CLI"));
    }
    let confinement = Confinement {
        options: outline.task.options.clone(),
        sandboxed,
        ..Confinement::new(root, Default::default(), Default::default())
    };
    let rehearsal = engine.rehearse(&AgentSpec {
        model: agent.model.clone(),
        ..AgentSpec::new(
            runtime.clone(),
            confinement,
            root.clone(),
            "(no task)".to_owned(),
        )
    })?;
    let news = rehearsal.warnings.into_iter();
    news.filter(|text| engine.is_news(text)).for_each(warn);
    Ok(())
}
