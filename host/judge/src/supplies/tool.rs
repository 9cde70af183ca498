//! Running one of the project's own tools, such as an installer or a hook, with a whole view to write in.

use std::path::Path;

use alp_engine::{CheckRun, CheckSpec, Checker, Confinement, Ending};
use alp_model::redact;
use alp_model::scope::WriteScope;
use alp_model::text::printable;
use alp_workspace::{Checkout, PathRules};
use anyhow::Result;

use crate::{Judge, ViewDependencies};

const TAIL_BYTES: usize = 4000;

pub struct ToolFailure {
    /// Such as `exit 1`.
    pub ending: String,
    pub output: String,
    /// The tool exited by itself, and was not killed or timed out.
    pub has_exited: bool,
}

impl Judge<'_> {
    /// The sandbox for a tool. The task's path rules do not apply, and no services are started.
    pub(crate) fn tool_confinement(
        &self,
        user: &Checkout,
        copy: &Checkout,
        view_dependencies: &ViewDependencies,
    ) -> Confinement {
        let mut unlimited = self.confinement.clone();
        unlimited.rules = PathRules::default();
        unlimited.options.services = None;
        Confinement {
            scope: WriteScope::whole(copy.top()),
            ..view_dependencies.mounted_copy(&unlimited, user, copy, None)
        }
    }

    /// Runs `command` in `directory`, which is relative to `top`, the top of the copy that `checker` was made for.
    pub(crate) fn run_tool(
        &self,
        checker: &mut Checker,
        command: &str,
        top: &Path,
        directory: &Path,
    ) -> Result<Result<(), ToolFailure>> {
        let spec = CheckSpec {
            id: "tool".to_owned(),
            command: command.to_owned(),
            prelude: None,
            cwd: top.join(directory),
            timeout: self.timeout,
            network: true,
            tail_bytes: TAIL_BYTES,
        };
        Ok(outcome(&checker.run(&spec, self.stop)?, top))
    }
}

fn outcome(run: &CheckRun, top: &Path) -> Result<(), ToolFailure> {
    let mut violations = run.violations.iter();
    let outside = violations.find(|violation| !violation.path.starts_with(top));
    let ending = match (run.ending, outside) {
        (_, Some(violation)) => violation.to_string(),
        (Ending::Exited(0), None) => return Ok(()),
        (Ending::TimedOut, None) => "it ran out of time".to_owned(),
        (ending, None) => format!("exit {}", ending.exit_code()),
    };
    let mut output = printable(&redact(run.tail.trim_end())).into_owned();
    let denials = run.denials.iter().map(ToString::to_string);
    output.extend(
        denials
            .chain(run.hosts.refusal())
            .map(|cause| format!("\n{cause}")),
    );
    Err(ToolFailure {
        ending,
        output,
        has_exited: matches!(run.ending, Ending::Exited(0..128)),
    })
}
