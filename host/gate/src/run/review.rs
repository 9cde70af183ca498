//! Stage 2: a fresh agent judges the guidance criteria of an attempt that passed.

use std::fs;
use std::path::Path;

use alp_engine::{Confinement, Ending};
use alp_model::Error;
use alp_model::gate::CriterionVerdict;
use alp_model::gate::review::opinion;
use alp_model::scope::WriteScope;
use alp_model::text::excerpt;
use alp_settings::files::{write_atomically, write_json};
use anyhow::{Result, bail, ensure};

use super::attempt::relay;
use super::hop::Hop;
use super::{Context, prompt};
use crate::evidence::*;
use crate::task::Agent;
use crate::{Assignment, Event, Role};

/// About what fits a model's context. A part of a diff cannot be approved as the whole.
const MAX_PATCH_BYTES: u64 = 400 << 10;

impl Hop<'_> {
    /// `None` if the task asks for no review, or gives a reviewer nothing to judge.
    pub fn review(
        &self,
        context: &mut Context,
        mut attempt: AttemptSummary,
    ) -> Result<Option<Review>> {
        let has_guidance = attempt
            .criteria
            .iter()
            .any(|result| result.guidance.is_some());
        let Some(agent) = self.bench.task.reviewer.as_ref().filter(|_| has_guidance) else {
            return Ok(None);
        };
        let mut review = Review {
            verdict: ReviewVerdict::Unreadable,
            executor: agent.executor.clone(),
            model: agent.model.clone(),
            criteria: Vec::new(),
            detail: None,
            usage: Default::default(),
        };
        let answer = self
            .ask(context, agent, &attempt, &mut review)
            .unwrap_or_else(|error| {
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
            write_json(
                &attempt
                    .dir
                    .join(CRITERIA)
                    .join(format!("{}.json", result.ac_id)),
                result,
            )?;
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
        Ok(Some(review))
    }

    fn ask(
        &self,
        context: &mut Context,
        agent: &Agent,
        attempt: &AttemptSummary,
        review: &mut Review,
    ) -> Result<String> {
        let dir = attempt.dir.join(REVIEW);
        let prompt = prompt::for_reviewer(
            self.bench.task,
            attempt,
            &bounded_patch(&attempt.dir.join(PATCH))?,
        );
        write_atomically(&dir.join("prompt.md"), &prompt)?;
        // The worker could have left it instructions in the workspace.
        let confinement = Confinement {
            hide_workspace: true,
            ..self.bench.confinement(context, WriteScope::default())
        };
        let assignment = Assignment {
            role: Role::Reviewer,
            agent,
            prompt: &prompt,
            confinement: &confinement,
            timeout: self.bench.task.worker_timeout,
            log: dir.join(WORKER_OUTPUT),
            execution: None,
        };
        let (launcher, stop) = (context.launcher, context.stop);
        context.tell(Event::Review {
            reviewer: if launcher.in_session() {
                "review".to_owned()
            } else {
                agent.to_string()
            },
        });
        let launched = launcher.run_agent(
            self.bench.engine,
            &assignment,
            None,
            stop,
            &mut |progress| relay(context, progress),
        )?;
        (review.executor, review.model, review.usage) =
            (launched.executor, launched.model, launched.run.usage);
        if let Some(error) = launched.run.error {
            bail!(
                "the reviewer could not work: {}: {}",
                error.code,
                error.message
            );
        }
        if let Some(violation) = launched.run.violations.first() {
            bail!("the reviewer overstepped: {violation}");
        }
        ensure!(
            launched.run.ending == Ending::Exited(0),
            "the reviewer ended with exit {}",
            launched.run.ending.exit_code()
        );
        Ok(launched.run.answer)
    }
}

fn bounded_patch(path: &Path) -> Result<String> {
    ensure!(
        path.metadata()?.len() <= MAX_PATCH_BYTES,
        "the diff is over the {} KiB that a reviewer is shown",
        MAX_PATCH_BYTES >> 10
    );
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}
