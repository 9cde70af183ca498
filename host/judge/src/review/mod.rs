//! A fresh agent examines work that has passed its checks. It only proposes: alp runs its scripts.

mod evaluators;
mod prompt;
mod scripts;
mod view;

use std::path::PathBuf;
use std::time::Duration;

use alp_engine::{AgentRun, Assignment, Ending, Launcher, Progress, Role};
use alp_model::cost::Dollars;
use alp_model::criterion::{CriterionResult, CriterionVerdict};
use alp_model::evaluation::Finding;
use alp_model::review::answer::Answer;
use alp_model::review::lines::opinion;
use alp_model::review::{Fault, Review, ReviewVerdict, ReviewedCriterion};
use alp_model::run::agent_name;
use alp_model::text::excerpt;
use alp_model::weather::{MOST_WAITS, Policy, Weather};
use alp_model::{Error, Time};
use alp_settings::files::write_atomically;
use alp_settings::task::Agent;
use anyhow::{Context, Result, bail, ensure};

use self::view::ReviewersView;
use crate::Comparison;

const VARIABLE: &str = "ALP_REVIEW";

pub struct Reviewer<'a> {
    pub launcher: &'a dyn Launcher,
    pub agent: &'a Agent,
    pub timeout: Option<Duration>,
    pub max_usd: Option<Dollars>,
    /// The directory in which each prompt, output and answer is saved.
    pub directory: PathBuf,
    pub on_news: &'a dyn Fn(ReviewNews),
}

pub enum ReviewNews<'a> {
    Started(String),
    Agent(Progress<'a>),
    /// The reviewer's runtime is unavailable until this time.
    Waiting(Time),
    RunningScripts,
}

/// What a reviewer is told. None of it is in the worker's words.
pub struct Case<'a> {
    pub goal: &'a str,
    pub results: &'a [CriterionResult],
    pub patch: &'a [u8],
    /// Changes that may weaken the checks, and tests that now expect something else.
    pub weakenings: Vec<Finding>,
    pub expectations: Vec<Finding>,
    /// Faults that earlier reviews showed, and that the worker has since fixed.
    pub mended: Vec<Fault>,
    /// The number of the attempt, for the ids of its faults.
    pub attempt: u32,
    /// A person wrote the task's criteria, so the reviewer may answer only the guidance criteria and write no answer file.
    pub may_skip_file: bool,
}

/// The outcome of one run of the reviewer.
struct Reply {
    run: AgentRun,
    /// The text of the answer file, or why it cannot be read. None if there is no file.
    file: Option<Result<String, String>>,
}

impl Comparison<'_> {
    /// An answer that cannot be used is asked for once more. After that the review is `unreadable`.
    pub fn review(&self, reviewer: &Reviewer, case: &Case) -> Review {
        let mut review = Review {
            executor: reviewer.agent.executor.clone(),
            model: reviewer.agent.model.clone(),
            ..Review::default()
        };
        review.agent_details.cost_usd = Some(Dollars::ZERO);
        if let Err(error) = self.ask_twice(reviewer, case, &mut review) {
            let coded = error.downcast_ref::<Error>();
            review.detail = Some(coded.map_or_else(|| format!("{error:#}"), Error::to_string));
            review.criteria = guidance(case, "");
        }
        review
    }

    fn ask_twice(&self, reviewer: &Reviewer, case: &Case, review: &mut Review) -> Result<()> {
        let mut refused = None::<(String, Option<String>)>;
        for suffix in ["", "-2"] {
            let reply = self.ask_patiently(reviewer, case, refused.as_ref(), suffix, review)?;
            let text = reply.file.clone().and_then(Result::ok);
            if let Some(text) = &text {
                write_atomically(
                    &reviewer.directory.join(format!("answer{suffix}.json")),
                    text,
                )?;
            }
            match self.take(&reply, reviewer, case, review)? {
                Ok(()) => return Ok(()),
                Err(problem) => refused = Some((problem, text)),
            }
        }
        let (problem, _) = refused.unwrap_or_default();
        bail!("the reviewer's answer could not be used, twice: {problem}")
    }

    /// Waits out a rate limit or an outage.
    fn ask_patiently(
        &self,
        reviewer: &Reviewer,
        case: &Case,
        refused: Option<&(String, Option<String>)>,
        suffix: &str,
        review: &mut Review,
    ) -> Result<Reply> {
        let mut waits = 0;
        loop {
            let reply = self.ask(reviewer, case, refused, suffix, review)?;
            ensure!(!self.judge.stop.is_triggered(), "it was cancelled");
            let Some(error) = &reply.run.error else {
                return Ok(reply);
            };
            let weather = error.weather(&review.executor, &reply.run.agent_details);
            let now = Time::from(jiff::Timestamp::now());
            let until = match weather.as_ref().map(|weather| weather.policy(waits, now)) {
                Some(Policy::Wait(_, until)) if waits < MOST_WAITS => until,
                _ => {
                    review.weather = weather;
                    bail!(
                        "the reviewer could not work: {}: {}",
                        error.code,
                        error.message
                    )
                }
            };
            (reviewer.on_news)(ReviewNews::Waiting(until));
            let was_stopped = self.judge.stop.is_triggered_within(now.until(until));
            ensure!(!was_stopped, "it was cancelled");
            waits += 1;
        }
    }

    /// Runs the reviewer once, and adds the cost to `review`.
    fn ask(
        &self,
        reviewer: &Reviewer,
        case: &Case,
        refused: Option<&(String, Option<String>)>,
        suffix: &str,
        review: &mut Review,
    ) -> Result<Reply> {
        let spent = review.agent_details.cost().known;
        let max_usd = reviewer.max_usd.map(|limit| limit.less(spent));
        if max_usd == Some(Dollars::ZERO) {
            review.weather = Some(Weather::Money);
            bail!("max_usd allows no review");
        }
        let view = ReviewersView::open(self, reviewer.agent, case.patch)?;
        if let Some(earlier) = refused.and_then(|(_, text)| text.as_ref()) {
            view.leave_answer(earlier)?;
        }
        let problem = refused.map(|(problem, _)| &**problem);
        let prompt = prompt::write(case, &view, &self.judge.environment, problem);
        let file = |name: &str| reviewer.directory.join(format!("{name}{suffix}.md"));
        write_atomically(&file("prompt"), &prompt)?;
        let assignment = Assignment {
            role: Role::Reviewer,
            agent: reviewer.agent,
            prompt: &prompt,
            confinement: view.confinement.clone(),
            holds: None,
            timeout: reviewer.timeout,
            log: file("executor-output"),
            continues: None,
            max_usd,
            variables: vec![(VARIABLE.to_owned(), view.answer_path())],
            shows_command: true,
            remote_runner: self.judge.remote_runner(
                self.sides.snapshots,
                &self.sides.work,
                self.sides.workers.map(|workers| &*workers.work_tree),
            ),
        };
        let engine = self.judge.engine;
        let mut ran = None;
        let mut work = |admitted: alp_engine::Admitted| {
            let name = agent_name(&admitted.executor, admitted.model.as_deref());
            (reviewer.on_news)(ReviewNews::Started(name));
            review.executor = admitted.executor;
            review.model = admitted.model;
            let mut relay = |progress: Progress| (reviewer.on_news)(ReviewNews::Agent(progress));
            ran = Some((admitted.run)(&mut relay)?);
            Ok(())
        };
        let launcher = reviewer.launcher;
        launcher.admit(engine, assignment, self.judge.stop, &mut work)??;
        let run = ran.context("the reviewer never ran")?;
        let costs = review
            .agent_details
            .cost_usd
            .zip(run.agent_details.cost_usd);
        review.usage = review.usage.plus(run.usage);
        review.agent_details = run.agent_details.clone();
        review.agent_details.cost_usd = costs.map(|(earlier, now)| earlier.plus(now));
        let secrets = engine.known_secrets();
        let without_secrets = |text: String| secrets.redact_values(&text);
        let file = view.read_answer().map(|read| read.map(without_secrets));
        Ok(Reply { run, file })
    }

    /// Puts the answer into `review`. The inner error says what the reviewer must mend.
    fn take(
        &self,
        reply: &Reply,
        reviewer: &Reviewer,
        case: &Case,
        review: &mut Review,
    ) -> Result<Result<(), String>> {
        let criteria = guidance(case, &reply.run.answer);
        let mut answer = match self.read(reply, case, &criteria) {
            Ok(answer) => answer,
            Err(problem) => return Ok(Err(problem)),
        };
        (reviewer.on_news)(ReviewNews::RunningScripts);
        if let Err(problem) = self.try_scripts(&mut answer, case)? {
            return Ok(Err(problem));
        }
        let is_unmet = |reviewed: &ReviewedCriterion| reviewed.verdict == CriterionVerdict::Fail;
        let is_rejected = criteria.iter().any(is_unmet) || answer.faults.iter().any(|it| it.counts);
        review.verdict = match is_rejected {
            true => ReviewVerdict::Rejected,
            false => ReviewVerdict::Approved,
        };
        review.requirements = answer.requirements;
        review.faults = answer.faults;
        review.notes = answer.notes;
        review.criteria = criteria;
        Ok(Ok(()))
    }

    fn read(
        &self,
        Reply { run, file }: &Reply,
        case: &Case,
        criteria: &[ReviewedCriterion],
    ) -> Result<Answer, String> {
        let limit = run.agent_details.stopped_by.map(|limit| limit.reached());
        if let Some(why) = limit.or(run.agent_details.cut_short.clone()) {
            return Err(format!("the reviewer {why}"));
        } else if run.ending != Ending::Exited(0) {
            let code = run.ending.exit_code();
            return Err(format!("the reviewer ended with exit {code}"));
        }
        let is_unanswered = |it: &&ReviewedCriterion| it.verdict == CriterionVerdict::Error;
        if let Some(ReviewedCriterion { ac_id, .. }) = criteria.iter().find(is_unanswered) {
            return Err(format!("it has no REVIEW line for {ac_id}"));
        }
        let answer = match file {
            Some(read) => Answer::read(read.as_deref()?)?,
            None if case.may_skip_file && !criteria.is_empty() => Answer::default(),
            None => return Err(format!("nothing was written to ${VARIABLE}")),
        };
        let unreadable = |script| self.judge.engine.syntax_error(script);
        let said = answer.scripts().find_map(unreadable);
        said.map_or(Ok(answer), |said| {
            Err(format!(
                "bash cannot read a script: {}",
                excerpt(&said, 300)
            ))
        })
    }
}

/// What the reviewer's closing `words` say of each guidance criterion.
fn guidance(case: &Case, words: &str) -> Vec<ReviewedCriterion> {
    let reviewed = |result: &CriterionResult| {
        let (verdict, reason) = match opinion(words, &result.ac_id) {
            Some(opinion) if opinion.met => (CriterionVerdict::Pass, opinion.reason),
            Some(opinion) => (CriterionVerdict::Fail, opinion.reason),
            None => (
                CriterionVerdict::Error,
                "the reviewer gave no readable answer".to_owned(),
            ),
        };
        ReviewedCriterion {
            ac_id: result.ac_id.clone(),
            verdict,
            reason: excerpt(&alp_model::redact(&reason), 1000),
        }
    };
    let results = case.results.iter();
    results
        .filter(|result| result.guidance.is_some())
        .map(reviewed)
        .collect()
}
