//! An executor that caches results, so that equal actions run only once, even when they are requested at the same time.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use alp_model::action::{Action, ActionResult, Executor, Progress, Ran, StepEnding};
use alp_model::text::{head, sha256};
use serde_json::json;

use crate::Judge;
use crate::candidate_tree::CandidateTree;

/// Results expire, because the programs installed on the machine can change while the tree stays the same.
const KEPT_FOR: Duration = Duration::from_hours(24);

/// Tells this process from any other, even one with the same id.
static PROCESS: LazyLock<String> =
    LazyLock::new(|| format!("{} {:?}", std::process::id(), SystemTime::now()));

#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    /// A result is valid while one process works on one queue.
    Queue,
    /// A result is valid for a day if nothing outside the sandbox affects it. Otherwise this is the same as `Queue`.
    Day,
}

/// Describes everything besides the action that affects its result. Returns None if the result must not be cached.
type CacheContext<'a> = Box<dyn Fn(&Action) -> Option<String> + 'a>;

pub struct CachingExecutor<'a> {
    pub inner: &'a dyn Executor,
    pub directory: PathBuf,
    pub context: CacheContext<'a>,
    /// Run the action even if a result is cached. This is how a failure is confirmed.
    pub is_fresh: bool,
}

impl Judge<'_> {
    pub(crate) fn memory<'m>(
        &'m self,
        inner: &'m dyn Executor,
        source: Option<&'m CandidateTree>,
        lifetime: Lifetime,
    ) -> CachingExecutor<'m> {
        let context = move |action: &Action| {
            let confinement = &self.confinement;
            let source = source?;
            let of_queue = self
                .queue
                .as_ref()
                .map(|branch| format!("{} {branch}", *PROCESS));
            let is_held_out = action
                .checks
                .steps()
                .iter()
                .any(|step| !step.held_out.is_empty());
            if is_held_out || (lifetime == Lifetime::Queue && of_queue.is_none()) {
                return None;
            }
            let tree = action.dependencies_of.as_ref().unwrap_or(&action.tree);
            let dependencies = self
                .dependencies_digest(&source.snapshots, tree, source.workers())
                .ok()?;
            let is_sealed = confinement.is_closed()
                && confinement.options.ports.iter().flatten().next().is_none()
                && dependencies.is_some();
            let within = if is_sealed && lifetime == Lifetime::Day {
                String::new()
            } else {
                of_queue?
            };
            // Only probes use `Day`, and the path rules do not apply to their writes, so the rules are not part of their key.
            let rules = (lifetime == Lifetime::Queue).then_some(&confinement.rules);
            let variables = (self.access.inherits_variables, &self.engine.env.variables);
            Some(format!(
                "{:?}",
                (
                    within,
                    self.engine.pool.as_ref().map(|pool| &pool.name),
                    dependencies,
                    &confinement.workspace,
                    &confinement.options,
                    confinement.sandboxed,
                    rules,
                    variables
                )
            ))
        };
        CachingExecutor {
            inner,
            directory: self.engine.home.executions(),
            context: Box::new(context),
            is_fresh: false,
        }
    }
}

impl CachingExecutor<'_> {
    /// Opens and locks the action's cache file. Waits while someone else is running the same action.
    #[expect(
        clippy::disallowed_methods,
        reason = "no sandbox writes in the state home"
    )]
    fn take_turn(&self, action: &Action) -> Option<File> {
        let key = json!([
            (self.context)(action)?,
            action.tree,
            action.head,
            action.dependencies_of,
            action.checks.keys()
        ]);
        let path = self
            .directory
            .join(format!("result-{}", head(&sha256(key.to_string()), 32)));
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .ok()?;
        file.lock().ok().map(|()| file)
    }

    fn recall(&self, file: &File) -> Option<ActionResult> {
        let age = file.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        let is_wanted = age < KEPT_FOR && !self.is_fresh;
        is_wanted.then(|| serde_json::from_reader(std::io::BufReader::new(file)).ok())?
    }
}

impl Executor for CachingExecutor<'_> {
    fn run(&self, action: &Action, watch: &mut dyn FnMut(Progress)) -> ActionResult {
        let Some(mut file) = self.take_turn(action) else {
            return self.inner.run(action, watch);
        };
        if let Some(result) = self.recall(&file) {
            result.replay(action, watch);
            return result;
        }
        let result = self.inner.run(action, watch);
        let has_exited = |ran: &Ran| {
            ran.as_ref()
                .is_ok_and(|ran| matches!(ran.ending, StepEnding::Exited(_)))
        };
        let is_whole =
            result.steps.iter().all(has_exited) && result.trouble.is_none() && !result.disturbed;
        let content = is_whole
            .then(|| serde_json::to_vec(&result).ok())
            .flatten()
            .unwrap_or_default();
        // A file that could not be written does not parse, and the action then runs again.
        let _ = file
            .set_len(0)
            .and_then(|()| file.rewind())
            .and_then(|()| file.write_all(&content));
        result
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use alp_model::action::{CheckList, CheckStep, StepResult};
    use alp_model::ids::TreeId;

    use super::*;

    /// Each step exits with the number of the run, unless it is called `hang`.
    #[derive(Default)]
    struct Counting(AtomicUsize);

    impl Executor for Counting {
        fn run(&self, action: &Action, _: &mut dyn FnMut(Progress)) -> ActionResult {
            let number = self.0.fetch_add(1, Ordering::SeqCst) as i32;
            std::thread::yield_now();
            let ending = |step: &CheckStep| {
                if step.run == "hang" {
                    StepEnding::TimedOut
                } else {
                    StepEnding::Exited(number)
                }
            };
            let steps = action
                .checks
                .steps()
                .iter()
                .map(|step| Ok(StepResult::quiet(ending(step))));
            ActionResult {
                steps: steps.collect(),
                ..ActionResult::default()
            }
        }
    }

    fn ask(
        inner: &Counting,
        directory: &Path,
        (tree, run, context, is_fresh): (&str, &str, Option<&str>, bool),
    ) -> StepEnding {
        let step = CheckStep {
            run: run.to_owned(),
            ..CheckStep::default()
        };
        let action = Action {
            tree: TreeId(tree.to_owned()),
            head: None,
            dependencies_of: None,
            checks: CheckList::new(Default::default(), vec![step]),
        };
        let memory = CachingExecutor {
            inner,
            directory: directory.to_owned(),
            context: Box::new(|_| context.map(str::to_owned)),
            is_fresh,
        };
        memory.run(&action, &mut |_| {}).steps[0]
            .as_ref()
            .unwrap()
            .ending
    }

    #[test]
    fn eight_who_ask_at_once_share_one_run() {
        let inner = Counting::default();
        let directory = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    assert_eq!(
                        ask(&inner, directory.path(), ("base", "test", Some(""), false)),
                        StepEnding::Exited(0)
                    )
                });
            }
        });
        assert_eq!(inner.0.into_inner(), 1);
    }

    #[test]
    fn anything_that_differs_runs_again_and_so_does_what_never_ended() {
        let inner = Counting::default();
        let directory = tempfile::tempdir().unwrap();
        let same = ("base", "test", Some("node 20"), false);
        for (asked, runs) in [
            (same, 1),
            (same, 1),
            (("other", "test", Some("node 20"), false), 2),
            (("base", "lint", Some("node 20"), false), 3),
            (("base", "test", Some("node 22"), false), 4),
            (("base", "test", None, false), 5),
            (("base", "test", None, false), 6),
            (("base", "hang", Some("node 20"), false), 7),
            (("base", "hang", Some("node 20"), false), 8),
            (("base", "test", Some("node 20"), true), 9),
        ] {
            ask(&inner, directory.path(), asked);
            assert_eq!(inner.0.load(Ordering::SeqCst), runs, "{asked:?}");
        }
        assert_eq!(ask(&inner, directory.path(), same), StepEnding::Exited(8));
    }
}
