//! Running a reviewer's scripts, each on a fresh view.

use std::collections::HashMap;

use alp_model::action::{Ran, StepEnding};
use alp_model::criterion::CriterionResult;
use alp_model::redact;
use alp_model::review::answer::Answer;
use alp_model::review::{DEMONSTRATION, FAULT, Fault, Requirement, Script, ScriptRun, script_time};
use alp_model::text::{excerpt, printable, tail};
use anyhow::{Context, Result, ensure};

use super::Case;
use crate::Comparison;

const OUTPUT_BYTES: usize = 2000;

/// Returns the result of a script. The inner error means that the script itself is at fault.
fn script_run(mut steps: Vec<Ran>) -> Result<Result<ScriptRun, String>> {
    let ran = steps.pop().context("a script did not run")??;
    ensure!(ran.ending != StepEnding::Stopped, "it was cancelled");
    if let Some(finding) = ran.planted.first() {
        return Ok(Err(format!("leaves code that would run later: {finding}")));
    }
    Ok(Ok(ScriptRun {
        exit_code: ran.ending.exit_code(),
        timed_out: ran.ending == StepEnding::TimedOut,
        output: tail(printable(&redact(&ran.tail)).trim_end(), OUTPUT_BYTES).to_owned(),
    }))
}

impl Comparison<'_> {
    fn script_on_work(&self, script: &Script) -> Result<Result<ScriptRun, String>> {
        let list = script.list(DEMONSTRATION, "", &self.judge.environment);
        script_run(self.on_work(&list, &self.sides.work))
    }

    /// None if the base cannot run it, as when its dependencies do not install.
    fn script_on_base(&self, script: &Script) -> Option<ScriptRun> {
        let list = script.list(DEMONSTRATION, "", &self.judge.environment);
        script_run(self.on_base(&list, false)).ok()?.ok()
    }

    /// Reruns the reproducer of an earlier attempt's fault, to see whether it is fixed. A failure counts only if it repeats.
    pub fn retry_fault(&self, fault: &Fault) -> Result<CriterionResult> {
        let script = fault.reproducer.as_ref().context("a fault has no script")?;
        let run = || self.script_on_work(script)?.map_err(anyhow::Error::msg);
        let first = run()?;
        Ok(fault.result(&if first.passed() { first } else { run()? }))
    }

    /// Runs the reviewer's scripts and records the results in `answer`. The inner error says what the reviewer must fix.
    pub(super) fn try_scripts(
        &self,
        answer: &mut Answer,
        case: &Case,
    ) -> Result<Result<(), String>> {
        // The reproducer of a fixed fault also shows that the work changed something, so use it as a demonstration.
        for fault in &case.mended {
            let script = fault
                .reproducer
                .as_ref()
                .map(|it| Script::new(it.run.clone()));
            if answer
                .requirements
                .iter()
                .all(|it| it.demonstration != script)
            {
                answer.requirements.push(Requirement {
                    text: fault.requirement.clone(),
                    demonstration: script,
                });
            }
        }
        let mut on_work = HashMap::new();
        for text in answer.scripts() {
            if on_work.contains_key(text) {
                continue;
            }
            let problem = match self.script_on_work(&Script::new(text.to_owned()))? {
                Ok(ran) if ran.timed_out => {
                    let seconds = script_time(&self.judge.environment).as_secs_f64();
                    format!("ran for more than {seconds} s")
                }
                Ok(ran) => {
                    on_work.insert(text.to_owned(), ran);
                    continue;
                }
                Err(problem) => problem,
            };
            return Ok(Err(format!(
                "the script `{}` {problem}",
                excerpt(text, 200)
            )));
        }
        for (fault, number) in answer.faults.iter_mut().zip(1..) {
            fault.id = format!("{FAULT}{}.{number}", case.attempt);
            if let Some(script) = &mut fault.reproducer {
                script.on_work = on_work.get(&script.run).cloned();
                fault.counts = script.on_work.as_ref().is_some_and(ScriptRun::failed)
                    && self.script_on_work(script)?.is_ok_and(|ran| ran.failed());
            }
        }
        // If a fault counts, the work goes back to the worker, so there is no need to run the demonstrations on the base yet.
        let wants_proof = answer.faults.iter().all(|fault| !fault.counts);
        let requirements = answer.requirements.iter_mut();
        for script in requirements.flat_map(|it| &mut it.demonstration) {
            script.on_work = on_work.get(&script.run).cloned();
            if !wants_proof {
                continue;
            }
            // Either the script is wrong or the work is, and only the reviewer can say which.
            if let Some(ran) = script.on_work.as_ref().filter(|ran| !ran.passed()) {
                return Ok(Err(format!(
                    "the demonstration `{}` fails on the work (exit {}: {}); mend it, or report it as a fault",
                    excerpt(&script.run, 200),
                    ran.exit_code,
                    excerpt(tail(&ran.output, 300), 300)
                )));
            }
            script.on_base = self.script_on_base(script);
        }
        Ok(Ok(()))
    }
}
