//! Runs an action as a job on a pool.

use alp_fs::{RepoPath, own};
use alp_model::action::{Action, ActionResult, CheckStep, Progress, Ran, StepEnding, StepResult};
use alp_model::text::{sha256, text_to_path};
use alp_pool::{Link, Pool};
use alp_workspace::{GitState, Snapshots};
use anyhow::{Context, Result, bail, ensure};

use super::far::ReceivedJob;
use super::job::{JobSpec, RemoteJob, misfit};
use super::{JobEvent, JobKind};
use crate::Judge;
use crate::steps::on_tree;
use crate::supplies::Purpose;

/// The digest of the action that ran, and its result without the steps.
type Done = (String, ActionResult);

fn digest(action: &Action) -> Result<String> {
    Ok(sha256(serde_json::to_vec(action)?))
}

/// Whether the artifacts' names are safe relative paths. They become paths in the evidence directory.
fn has_plain_names(step: &CheckStep, ran: &Ran) -> bool {
    let mut files = ran.iter().flat_map(|ran| &ran.files);
    step.probe.is_some() || files.all(|(name, _)| RepoPath::new(text_to_path(name)).is_ok())
}

fn follow(
    job: &RemoteJob,
    link: &Link,
    action: &Action,
    watch: &mut dyn FnMut(Progress),
) -> Result<ActionResult> {
    let asked = action.checks.steps();
    let mut steps = Vec::new();
    link.end_files()?;
    loop {
        let Some((news, _)) = job.hear::<Done>(link)? else {
            continue;
        };
        match (news, asked.get(steps.len())) {
            (JobEvent::StepStarted(place), Some(step)) if place == steps.len() => {
                watch(Progress::Started(step))
            }
            (JobEvent::StepEnded(place, ran), Some(step)) if place == steps.len() => {
                ensure!(
                    has_plain_names(step, &ran),
                    misfit("names a file outside its view")
                );
                watch(Progress::Ended(step, &ran));
                steps.push(*ran);
            }
            (JobEvent::Done((ran, result)), None) if ran == digest(action)? => {
                return Ok(ActionResult { steps, ..result });
            }
            _ => bail!(misfit("is not for the action that was sent")),
        }
    }
}

/// Runs the action on the pool. `action.tree` must already include the held-out files.
pub fn run_action(
    judge: &Judge,
    pool: &Pool,
    snapshots: &Snapshots,
    state: GitState,
    action: &Action,
    watch: &mut dyn FnMut(Progress),
) -> Result<ActionResult> {
    let (workers, head) = match state {
        GitState::AsIn(origin) => (Some(&*origin.work_tree), None),
        GitState::CleanAt(head) => (None, Some(head.to_owned())),
    };
    let action = &Action {
        head,
        ..action.clone()
    };
    let needs_as = action.dependencies_of.as_ref().unwrap_or(&action.tree);
    let job = RemoteJob::new(judge, snapshots)?;
    let packed = job.pack(JobSpec {
        task: JobKind::Check(action.clone()),
        confinement: &judge.confinement,
        runtime: None,
        tree: &action.tree,
        state,
        order: judge.order(snapshots, needs_as, Purpose::of_view(workers))?,
    })?;
    match job.go(pool, &packed, &mut |link| follow(&job, link, action, watch)) {
        Err(_) if judge.stop.is_triggered() => {
            let stopped = Ok(StepResult::quiet(StepEnding::Stopped));
            let result = ActionResult {
                steps: vec![stopped; action.checks.steps().len()],
                ..ActionResult::default()
            };
            result.replay(action, watch);
            Ok(result)
        }
        ran => Ok(ran?.0),
    }
}

pub(super) fn serve(job: &ReceivedJob, judge: &Judge, action: &Action) -> Result<()> {
    let place = job.scratch.path().join("origin");
    let origin = job.manifest.record.as_ref().map(|record| {
        own::create_dir(&place)?;
        job.snapshots.origin_with(record, &action.tree, &place)
    });
    let origin = origin.transpose()?;
    let state = origin.as_ref().map(GitState::AsIn);
    let state = state.or(action.head.as_deref().map(GitState::CleanAt));
    let state = state.context("the job has no git state")?;
    let mut ended = 0;
    let mut result = on_tree(
        judge,
        &job.snapshots,
        state,
        action,
        &mut |progress| match progress {
            Progress::Started(_) => job.tell(JobEvent::StepStarted(ended)),
            Progress::Ended(_, ran) => {
                let mut ran = ran.clone();
                let planted = ran.iter_mut().flat_map(|ran| &mut ran.planted);
                planted.for_each(|finding| job.reword(&mut finding.message));
                job.tell(JobEvent::StepEnded(ended, ran.into()));
                ended += 1;
            }
        },
    )?;
    result.steps.clear();
    job.link
        .send(&JobEvent::<Done>::Done((digest(action)?, result)))
}
