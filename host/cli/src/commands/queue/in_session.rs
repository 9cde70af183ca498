//! A queue inside a session. Its supervisor runs it, and each attempt is a delegation by the caller.

use std::path::PathBuf;

use alp_engine::Stop;
use alp_gate::Gate;
use alp_model::Time;
use alp_model::cost::Dollars;
use alp_model::queue::Queue;
use alp_queue::{Backlog, Intake, News};
use alp_report::queue::Status;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::output;

#[derive(Serialize, Deserialize)]
pub enum Call {
    RunQueue {
        backlog: Box<Backlog>,
        checks: Vec<String>,
        /// The directory in which `checks` were typed.
        cwd: PathBuf,
        max_usd: Option<Dollars>,
        until: Option<Time>,
        require_proof: Option<alp_model::proof::Grade>,
        known_failures: bool,
    },
    ShowQueue {
        name: Option<String>,
        cwd: PathBuf,
    },
}

pub fn ask(call: Call, stop: &Stop) -> Result<Status> {
    let answer = alp_session::ask_gate(json!(call), stop, &|line| {
        line.as_str().into_iter().for_each(output::note)
    })?;
    Ok(serde_json::from_value(answer)?)
}

/// The supervisor's side.
pub fn answer(call: Call, gate: Gate, tell: &dyn Fn(Value)) -> Result<Status> {
    let queue = match call {
        Call::ShowQueue { name, cwd } => alp_queue::find(&gate.runs.store, name.as_deref(), &cwd)?,
        Call::RunQueue {
            backlog,
            checks,
            cwd,
            max_usd,
            until,
            require_proof,
            known_failures,
        } => {
            let intake = Intake {
                gate,
                sources: &[],
                are_bundles: false,
                goal_task: &|| Ok(Value::Null),
            };
            let blank = intake.blank(None, false)?;
            // Use one job: one running worker plus one being judged already reach the session's limit on live children.
            let mut plan = intake.load(
                Queue {
                    checks,
                    max_usd,
                    until,
                    require_proof,
                    jobs: 1,
                    checks_in: Some(alp_queue::checks_in(&cwd, &blank.top)),
                    ..blank
                },
                &[],
                *backlog,
            )?;
            gate.launcher.has_room_for(plan.tasks.len())?;
            plan.warnings.iter().for_each(|text| tell(json!(text)));
            plan.refuse_empty()?;
            plan.look_before_spending(gate, known_failures, &|event| {
                if let alp_gate::Event::Warning(text) = event {
                    tell(json!(text))
                }
            })?;
            plan.create(&gate.runs.store)?;
            alp_queue::run(gate, &plan.queue, |_| {}, &|news| match news {
                News::Begun(_) => {}
                News::Changed(item) => tell(json!(alp_report::queue::line(item))),
                News::Warning(text) => tell(json!(text)),
            })?;
            super::report::write(&super::read(gate.env, gate.runs, &plan.queue)?, None)?;
            plan.queue
        }
    };
    // Opening the engine fails for a queue of another workspace, which the caller must not see.
    gate.launcher.engine(&queue.top)?;
    super::read(gate.env, gate.runs, &queue)
}
