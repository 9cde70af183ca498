//! Runs a CLI that reads its task on stdin and prints plain text.

use alp_sdk::adapter::host::{self, Endpoint, Report, Secret};
use alp_sdk::adapter::{
    Adapter, Description, Event, Failure, FailureKind, LaunchPlan, LaunchRequest, Source, UserFile,
};
use alp_sdk::{Result, serde_json};

const EXECUTABLE: &str = "{{name}}";

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    arguments: Vec<String>,
    url: String,
    key_variable: String,
}

/// One value serves one run, so it can keep state between lines.
#[derive(Default)]
pub struct Plugin;

impl Adapter for Plugin {
    fn describe() -> Description {
        Description::of(EXECUTABLE)
    }

    fn launch(&mut self, request: &LaunchRequest, _files: &[UserFile]) -> Result<LaunchPlan> {
        if request.interactive {
            return Err("it has no interactive mode".into());
        }
        let config: Config = serde_json::from_str(&request.config)?;
        host::send(&Report::Endpoint(Endpoint {
            url: config.url,
            key: Some(Secret::Variable(config.key_variable)),
            header: "authorization".into(),
        }));
        let mut arguments = config.arguments;
        if let Some(model) = &request.model {
            arguments.extend(["--model".into(), model.clone()]);
        }
        let task = format!("{}\n\n{}", request.instructions, request.prompt);
        Ok(LaunchPlan::new(arguments, Some(task.trim_start().into())))
    }

    fn read(&mut self, source: Source, line: &str) -> Vec<Event> {
        match source {
            Source::Stdout => vec![Event::Text(line.into())],
            Source::Stderr if line.contains("not logged in") => vec![Event::Failure(Failure {
                kind: FailureKind::Auth,
                message: line.into(),
            })],
            _ => Vec::new(),
        }
    }
}

alp_sdk::export_adapter!(Plugin);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stdout_is_what_the_agent_says() {
        let events = Plugin.read(Source::Stdout, "hello");
        assert_eq!(events, [Event::Text("hello".into())]);
    }
}
