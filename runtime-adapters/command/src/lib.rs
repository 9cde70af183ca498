//! Any script or CLI as the worker: a task's `command:` string, with the prompt on stdin.

use alp_sdk::adapter::{Adapter, Description, LaunchPlan, LaunchRequest, UserFile};
use alp_sdk::{Result, Variable, strings};

#[derive(Default)]
pub struct Command;

impl Adapter for Command {
    fn describe() -> Description {
        Description {
            runs_commands: true,
            ..Description::of("bash")
        }
    }

    fn launch(&mut self, request: &LaunchRequest, _files: &[UserFile]) -> Result<LaunchPlan> {
        let command = request.command.as_deref().filter(|c| !c.trim().is_empty());
        let command = command.ok_or("`executor: command` needs a top-level `command:` string")?;
        let arguments = strings(&["-c", "--", command]);
        let mut plan = LaunchPlan::new(arguments, Some(request.prompt.clone()));
        match &request.model {
            Some(model) => plan.set_variables.push(Variable::new("ALP_MODEL", model)),
            None => plan.unset_variables.push("ALP_MODEL".to_owned()),
        }
        Ok(plan)
    }
}

alp_sdk::export_adapter!(Command);

#[cfg(test)]
mod tests {
    use alp_adapter_common::testing::{plan, request};

    use super::*;

    #[test]
    fn the_command_gets_the_prompt_unchanged_and_the_model() {
        let mut request = request();
        request.prompt = "/clear @a".into();
        assert!(plan::<Command>(&request, &[]).is_err());
        request.command = Some("./work.sh".into());
        request.model = Some("small".into());
        let plan = plan::<Command>(&request, &[]).unwrap();
        assert_eq!(plan.arguments, ["-c", "--", "./work.sh"]);
        assert_eq!(plan.stdin.as_deref(), Some("/clear @a"));
        assert_eq!(plan.set_variables, [Variable::new("ALP_MODEL", "small")]);
    }
}
