//! What follows once an attempt has passed its checks: earlier faults, the review, and the grade.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::Path;

use alp_fs::own;
use alp_judge::{Case, ComparedTrees, Comparison, Report, ReviewNews, Reviewer};
use alp_model::action::CheckList;
use alp_model::criterion::{CriterionResult, CriterionVerdict};
use alp_model::evaluation::{Finding, Note, NoteKind};
use alp_model::promise::Promise;
use alp_model::proof::{Demonstrations, Grade, Proof};
use alp_model::review::lines::dispute;
use alp_model::review::{Fault, Review, ReviewVerdict};
use alp_model::run::{Hop, VerdictRecord, Worker, agent_name};
use alp_report::directory::{BASE_COMMIT, PATCH, REVIEW};
use alp_settings::task::Agent;
use anyhow::{Context, Result};

use super::{RunningHop, finishing};
use crate::delivery::{earlier_proof, promises_on};
use crate::event::Event;

/// The results of the steps that follow the checks.
#[derive(Default)]
pub(super) struct Findings {
    /// Each of these replaces an earlier result with the same id.
    pub results: Vec<CriterionResult>,
    pub review: Option<Review>,
    pub proof: Proof,
}

struct ProofStep<'a> {
    hop: &'a RunningHop<'a>,
    record: &'a Hop,
    report: &'a Report,
    comparison: Comparison<'a>,
    /// The promises of the commit that the work started from.
    promises: Vec<Promise>,
    failing_on_base: OnceCell<Vec<CheckList>>,
}

fn stands_in_the_way(results: &[CriterionResult]) -> bool {
    let mut verdicts = results.iter().map(|result| result.verdict);
    verdicts.any(|verdict| verdict != CriterionVerdict::Pass)
}

impl RunningHop<'_> {
    /// Rechecks earlier faults, runs the review and grades the work. `report` must be a pass of the tree that `verdict` names.
    pub(super) fn prove(&self, verdict: &VerdictRecord, report: &Report) -> Result<Findings> {
        let record = &self.open.run.hops[self.index];
        let snapshots = &self.site.snapshots;
        let start = self.start_commit();
        let sides = ComparedTrees {
            snapshots,
            base: verdict.base.clone().context("there is no base")?,
            work: verdict.tree.clone().context("there is no tree")?,
            start: start.as_deref(),
            workers: Some(&self.site.repository().repository),
        };
        let store = &self.context.runs.store;
        let promises = start.as_deref();
        let promises = promises.map(|start| promises_on(store, &snapshots.checkout, start));
        let promises = promises.transpose()?.into_iter().flatten();
        let proving = ProofStep {
            hop: self,
            record,
            report,
            comparison: Comparison::new(&self.judge, sides),
            promises: promises.map(|(promise, _)| promise).collect(),
            failing_on_base: OnceCell::new(),
        };
        proving.find_out()
    }

    /// The commit of the user's repository that the work started from. The worker's own commits are not used: the
    /// repository may lack them, and the worker wrote their messages.
    fn start_commit(&self) -> Option<String> {
        let run = &self.open.run;
        let snapshots = &self.site.snapshots;
        let of_hop = || own::read_to_string(run.hops[self.index].dir.join(BASE_COMMIT)).ok();
        let of_workspace = run.worktree.as_ref().and_then(|it| it.commit.clone());
        snapshots.checkout.tip(of_workspace.or_else(of_hop)?.trim())
    }
}

impl ProofStep<'_> {
    fn find_out(&self) -> Result<Findings> {
        let mut found = Findings::default();
        // Finished work often ends with an offer to do more. So hold a question back, and let the reviewer show that
        // the work is complete.
        let mut unfinished = self.unfinished();
        let question = unfinished.take_if(|result| !result.failed() && self.reviewer().is_some());
        found.results.extend(unfinished);
        if found.results.is_empty() {
            for fault in self.record.standing_faults() {
                found.results.push(self.retry(fault)?);
            }
        }
        if stands_in_the_way(&found.results) {
            found.results.extend(question);
            return Ok(found);
        }
        let changed = self.comparison.changed_expectations(&self.promises);
        found.results.extend(earlier_proof(changed));
        if let Some(agent) = self.reviewer() {
            let review = self.review(&agent, &found.results)?;
            found.results.extend(review.failures());
            let is_approved = review.verdict == ReviewVerdict::Approved;
            let criteria = &self.hop.loaded.task.criteria;
            let findings = review.findings();
            let is_shown = is_approved && !review.promised(&self.hop.loaded.environment).is_empty();
            found.results.extend(question.filter(|_| !is_shown));
            found.review = Some(review);
            if is_approved && !findings.is_empty() {
                let again = self
                    .comparison
                    .evaluate_again(criteria, self.report, findings)?;
                found.results.extend(again);
            }
            if !is_approved {
                return Ok(found);
            }
        }
        found.proof = self.grade(found.review.as_ref())?;
        found.results.extend(self.too_weak(&found.proof));
        Ok(found)
    }

    /// The most recent worker. An attempt that only judges the work again has no worker of its own.
    fn worker(&self) -> Option<&Worker> {
        let mut attempts = self.record.attempts.iter().rev();
        attempts.find_map(|attempt| attempt.worker.as_ref())
    }

    fn notes(&self, kind: NoteKind) -> impl Iterator<Item = &Note> {
        let of_probes = self.report.tamper.iter().flat_map(|tamper| &tamper.notes);
        let notes = self.report.results.iter().flat_map(|result| &result.notes);
        notes.chain(of_probes).filter(move |note| note.kind == kind)
    }

    /// A result for a worker that stopped early or asked a question, unless some check went from failing to passing.
    /// Checks that passed before the work cannot show that the work is finished.
    fn unfinished(&self) -> Option<CriterionResult> {
        let worker = self.worker()?;
        let task = &self.hop.loaded.task;
        let stopped = finishing::stopped_early(worker);
        let stopped = stopped.filter(|_| task.needs_clean_exit != Some(false));
        let result = finishing::asked(worker).or(stopped)?;
        self.failing_on_base().is_empty().then_some(result)
    }

    /// A person's criteria that went from failing to passing, each as the list that ends with it.
    fn failing_on_base(&self) -> &[CheckList] {
        self.failing_on_base.get_or_init(|| {
            let criteria = &self.hop.loaded.task.criteria;
            let up_to = |list: &CheckList, is_last: &dyn Fn(&str) -> bool| {
                list.steps().iter().position(|step| is_last(&step.id))
            };
            let failed_before = |id: &str| {
                let mut before = self.record.before.iter();
                before.any(|result| result.ac_id == id && result.failed())
            };
            let lists = self.report.lists.iter();
            let seen = lists
                .clone()
                .filter_map(|list| Some(list.first(up_to(list, &failed_before)? + 1)));
            let seen = Vec::from_iter(seen);
            if !seen.is_empty() {
                return seen;
            }
            let runs_once = |id: &str| {
                let mut commands = criteria
                    .iter()
                    .filter(|it| it.id == id)
                    .flat_map(|it| it.command());
                commands.any(|command| command.runs_once)
            };
            let repeatable =
                lists.map(|list| list.first(up_to(list, &runs_once).unwrap_or(list.steps().len())));
            let promised = self.promises.iter().flat_map(|promise| &promise.lists);
            let kept = promised.flat_map(|list| list.steps().iter().zip(list.keys()));
            let kept = kept
                .filter(|(step, _)| !step.may_lapse)
                .map(|(_, key)| key.clone());
            // Skip common checks: each has either passed on the base, or fails on the work just as it does on the base.
            let is_common = |id: &str| {
                let mut commands = criteria
                    .iter()
                    .filter(|it| it.id == id)
                    .flat_map(|it| it.command());
                commands.any(|command| command.is_common)
            };
            let steps = self
                .report
                .lists
                .iter()
                .flat_map(|it| it.steps().iter().zip(it.keys()));
            let common = steps.filter(|(step, _)| is_common(&step.id));
            let known = kept.chain(common.map(|(_, key)| key.clone()));
            let mut failing = self.comparison.failing_on_base(
                &Vec::from_iter(repeatable),
                &HashSet::from_iter(known),
                &self.report.probed,
            );
            failing.retain(|list| list.steps().last().is_some_and(|step| !is_common(&step.id)));
            failing
        })
    }

    /// Runs the script of an earlier fault again. If it still fails and the worker disputes it, a person must decide.
    fn retry(&self, fault: &Fault) -> Result<CriterionResult> {
        let mut result = self.comparison.retry_fault(fault)?;
        let words = self
            .worker()
            .and_then(|it| it.agent_details.closing_words.as_ref());
        let reason = words.and_then(|words| dispute(words, &fault.id));
        if let Some(reason) = reason.filter(|_| result.failed()) {
            result.verdict = CriterionVerdict::NeedsPerson;
            let objection = format!("the worker disputes this: {reason}");
            result.findings.push(Finding::new(objection));
        }
        self.hop.context.on_step(alp_judge::Step::Ended(&result));
        Ok(result)
    }

    /// The reviewing agent. For a goal that names no reviewer, it is the executor and model that actually did the work.
    fn reviewer(&self) -> Option<Agent> {
        let task = &self.hop.loaded.task;
        let agent = task.reviewer.clone()?;
        let mut attempts = self.record.attempts.iter().rev();
        let is_own = task.is_from_goal() && agent == task.worker && !agent.is_routed;
        Some(match attempts.find_map(|attempt| attempt.repro.clone()) {
            Some(repro) if is_own => Agent {
                executor: repro.executor,
                model: repro.model,
                ..agent
            },
            _ => agent,
        })
    }

    fn review(&self, agent: &Agent, more: &[CriterionResult]) -> Result<Review> {
        let context = self.hop.context;
        let task = &self.hop.loaded.task;
        let attempt = self.record.attempts.last().context("the attempt is gone")?;
        let tamper = self.report.tamper.iter();
        let of_earlier_tasks = more.iter().flat_map(|result| &result.notes);
        let expectations = self
            .notes(NoteKind::ChangedExpectation)
            .chain(of_earlier_tasks);
        let case = Case {
            goal: &task.goal,
            results: &self.report.results,
            patch: &own::read(attempt.dir.join(PATCH))?,
            weakenings: tamper.flat_map(|it| it.findings.clone()).collect(),
            expectations: expectations.map(|note| note.finding.clone()).collect(),
            mended: self.record.standing_faults().cloned().collect(),
            attempt: attempt.attempt,
            may_skip_file: !task.is_from_goal(),
        };
        let reviewer = Reviewer {
            launcher: context.launcher,
            agent,
            timeout: task.worker_timeout,
            max_usd: self.hop.money_left(),
            directory: attempt.dir.join(Path::new(REVIEW)),
            on_news: &|news| match news {
                ReviewNews::Started(reviewer) => context.tell(Event::Review { reviewer }),
                ReviewNews::Agent(progress) => context.relay(progress),
                ReviewNews::Waiting(until) => {
                    context.warn(format!(
                        "the reviewer's runtime cannot work now, so it waits until {}",
                        crate::clock(until)
                    ));
                }
                ReviewNews::RunningScripts => context.tell(Event::Probing),
            },
        };
        let review = self.comparison.review(&reviewer, &case);
        let approved = review.verdict == ReviewVerdict::Approved;
        context.tell(Event::Reviewed { approved });
        Ok(review)
    }

    fn grade(&self, review: Option<&Review>) -> Result<Proof> {
        let mut shown = Demonstrations {
            reviewer: review.map(|review| agent_name(&review.executor, review.model.as_deref())),
            by_own_tests: self.notes(NoteKind::Tested).next().is_some(),
            ..Demonstrations::default()
        };
        let environment = &self.hop.loaded.environment;
        for list in review.iter().flat_map(|it| it.promised(environment)) {
            shown.by_own_tests = true;
            shown.scripts += usize::from(self.comparison.passes_without_own_tests(&list)?);
        }
        let may_probe =
            !self.hop.loaded.task.options.has_no_probes() || !self.record.before.is_empty();
        if shown.scripts == 0 && may_probe {
            for list in self.failing_on_base() {
                shown.by_own_tests = true;
                if self.comparison.passes_without_own_tests(list)? {
                    shown
                        .criteria
                        .extend(list.steps().last().map(|step| step.id.clone()));
                }
            }
        }
        let guidance = self
            .report
            .results
            .iter()
            .filter(|it| it.guidance.is_some());
        let unjudged = guidance.filter(|_| review.is_none()).map(|it| &*it.ac_id);
        Ok(Proof::of(&shown).leaving(&Vec::from_iter(unjudged)))
    }

    /// A result for work below the required grade. A worker can add a test, but cannot prove its own work, so `Proven`
    /// needs a person.
    fn too_weak(&self, proof: &Proof) -> Option<CriterionResult> {
        let least = self.hop.loaded.task.options.require_proof;
        let least = least.filter(|least| proof.grade < *least)?;
        let (verdict, cure) = match least {
            Grade::Proven => (CriterionVerdict::NeedsPerson, ""),
            _ => (
                CriterionVerdict::Fail,
                "; add a test that fails without the change, and that the checks run with a test runner which reports its tests",
            ),
        };
        let why = format!("it must be {least}, and is {proof}{cure}");
        Some(CriterionResult {
            verdict,
            ..CriterionResult::unmet("alp-proof", "The work has the proof that is required", why)
        })
    }
}
