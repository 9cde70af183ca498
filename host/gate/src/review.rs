//! Stage 2: a fresh agent judges the guidance criteria of an attempt that passed.

use std::path::Path;

use alp_engine::{Assignment, Confinement, Ending, Role};
use alp_fs::own;
use alp_model::Error;
use alp_model::criterion::CriterionVerdict;
use alp_model::gate::review::opinion;
use alp_model::review::{Review, ReviewVerdict, ReviewedCriterion};
use alp_model::run::{Attempt, agent_name};
use alp_model::scope::WriteScope;
use alp_model::text::excerpt;
use alp_report::directory::{PATCH, REVIEW, WORKER_OUTPUT};
use alp_settings::files::write_atomically;
use alp_settings::task::Agent;
use anyhow::{Result, bail, ensure};

use crate::context::Context;
use crate::event::Event;
use crate::load::Loaded;
use crate::prompt;

/// About what fits a model's context. A part of a diff cannot be approved as the whole.
const MAX_PATCH_BYTES: u64 = 400 << 10;

/// None if the task asks for no review, or gives a reviewer nothing to judge. `confinement` is the worker's.
pub fn review(
    context: &Context,
    loaded: &Loaded,
    confinement: Confinement,
    attempt: &mut Attempt,
) -> Option<Review> {
    let has_guidance = attempt
        .criteria
        .iter()
        .any(|result| result.guidance.is_some());
    let agent = loaded.task.reviewer.as_ref().filter(|_| has_guidance)?;
    let mut review = Review {
        verdict: ReviewVerdict::Unreadable,
        executor: agent.executor.clone(),
        model: agent.model.clone(),
        criteria: Vec::new(),
        detail: None,
        usage: Default::default(),
        particulars: Default::default(),
    };
    // The worker could have left it instructions in the workspace.
    let confinement = Confinement {
        hide_workspace: true,
        scope: WriteScope::default(),
        ..confinement
    };
    let answer =
        ask(context, loaded, agent, confinement, attempt, &mut review).unwrap_or_else(|error| {
            review.detail = Some(
                error
                    .downcast_ref()
                    .map_or_else(|| format!("{error:#}"), Error::to_string),
            );
            String::new()
        });
    for result in attempt
        .criteria
        .iter_mut()
        .filter(|result| result.guidance.is_some())
    {
        let (verdict, reason) = match opinion(&answer, &result.ac_id) {
            Some(opinion) if opinion.met => (CriterionVerdict::Pass, opinion.reason),
            Some(opinion) => (CriterionVerdict::Fail, opinion.reason),
            None => (
                CriterionVerdict::Error,
                "the reviewer gave no readable answer".to_owned(),
            ),
        };
        let reason = excerpt(&reason, 1000);
        result.stage2_note = Some(format!("{verdict}: {reason}"));
        review.criteria.push(ReviewedCriterion {
            ac_id: result.ac_id.clone(),
            verdict,
            reason,
        });
    }
    let any = |verdict| {
        review
            .criteria
            .iter()
            .any(|reviewed| reviewed.verdict == verdict)
    };
    if any(CriterionVerdict::Fail) {
        review.verdict = ReviewVerdict::Rejected;
    } else if !any(CriterionVerdict::Error) {
        review.verdict = ReviewVerdict::Approved;
    }
    context.tell(Event::Reviewed {
        approved: review.verdict == ReviewVerdict::Approved,
    });
    Some(review)
}

fn ask(
    context: &Context,
    loaded: &Loaded,
    agent: &Agent,
    confinement: Confinement,
    attempt: &Attempt,
    review: &mut Review,
) -> Result<String> {
    let dir = attempt.dir.join(REVIEW);
    let prompt = prompt::for_reviewer(
        &loaded.task,
        attempt,
        &bounded_patch(&attempt.dir.join(PATCH))?,
    );
    write_atomically(&dir.join("prompt.md"), &prompt)?;
    let assignment = Assignment {
        role: Role::Reviewer,
        agent,
        prompt: &prompt,
        confinement,
        timeout: loaded.task.worker_timeout,
        log: dir.join(WORKER_OUTPUT),
        continues: None,
        holds: None,
        max_usd: None,
    };
    let mut answer = String::new();
    context
        .launcher
        .admit(&loaded.engine, assignment, context.stop, &mut |admitted| {
            context.tell(Event::Review {
                reviewer: agent_name(&admitted.executor, admitted.model.as_deref()),
            });
            let run = (admitted.run)(&mut |progress| context.relay(progress))?;
            (review.executor, review.model, review.usage) =
                (admitted.executor, admitted.model, run.usage);
            review.particulars = run.particulars;
            if let Some(error) = run.error {
                bail!(
                    "the reviewer could not work: {}: {}",
                    error.code,
                    error.message
                );
            }
            if let Some(violation) = run.violations.first() {
                bail!("the reviewer overstepped: {violation}");
            }
            ensure!(
                run.ending == Ending::Exited(0),
                "the reviewer ended with exit {}",
                run.ending.exit_code()
            );
            answer = run.answer;
            Ok(())
        })??;
    Ok(answer)
}

fn bounded_patch(path: &Path) -> Result<String> {
    ensure!(
        path.metadata()?.len() <= MAX_PATCH_BYTES,
        "the diff is over the {} KiB that a reviewer is shown",
        MAX_PATCH_BYTES >> 10
    );
    Ok(String::from_utf8_lossy(&own::read(path)?).into_owned())
}
