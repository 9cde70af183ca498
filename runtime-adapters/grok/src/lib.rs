//! xAI's Grok CLI, headless only.

mod launch;
#[cfg(test)]
mod tests;

use alp_adapter_common::failure::Markers;
use alp_adapter_common::json::record;
use alp_adapter_common::messages::MessageStream;
use alp_sdk::adapter::{
    Adapter, Description, Event, FailureKind, LaunchPlan, LaunchRequest, Source, ToolResult,
    UserFile,
};
use alp_sdk::{Result, strings};

const MARKERS: &Markers = &[
    ("not signed in", FailureKind::Auth),
    ("unknown model id", FailureKind::ModelNotFound),
];

#[derive(Default)]
pub struct Grok(MessageStream);

impl Adapter for Grok {
    fn describe() -> Description {
        Description {
            version_arguments: strings(&["--version"]),
            tested_version: Some("1.0.41".into()),
            install_hint: "npm install -g @xai-official/grok".into(),
            variables: strings(&["GROK_HOME"]),
            secret_variables: strings(&["XAI_API_KEY", "GROK_CODE_XAI_API_KEY"]),
            login_paths: strings(&[
                "~/.grok/auth.json",
                "~/.grok/config.toml",
                "$GROK_HOME/auth.json",
                "$GROK_HOME/config.toml",
            ]),
            ..Description::of("grok")
        }
    }

    fn wanted_files(request: &LaunchRequest) -> Vec<String> {
        launch::wanted_files(request)
    }

    fn launch(&mut self, request: &LaunchRequest, files: &[UserFile]) -> Result<LaunchPlan> {
        launch::plan(request, files)
    }

    fn project_setup() -> Vec<String> {
        strings(launch::PROJECT_SETUP)
    }

    fn read(&mut self, source: Source, line: &str) -> Vec<Event> {
        let mut events = self.0.read(MARKERS, source, line);
        for event in &mut events {
            if let Event::ToolResult(result) = event {
                unpack_command(result);
            }
        }
        events
    }

    fn finish(&mut self, exit_code: Option<i32>) -> Vec<Event> {
        self.0.finish(MARKERS, exit_code)
    }
}

/// Unpacks a shell command's JSON result, and marks it as an error if the command failed, which Grok does not.
fn unpack_command(result: &mut ToolResult) {
    if let Some(command) = record(&result.output)
        && let Some(output) = command["output_for_prompt"].as_str()
    {
        result.is_error |= command.get("exit_code").is_some_and(|code| code != 0);
        result.output = output.to_owned();
    }
}

alp_sdk::export_adapter!(Grok);
