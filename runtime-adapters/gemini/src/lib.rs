//! Gemini CLI.

mod launch;
mod setup;
mod stream;
#[cfg(test)]
mod tests;

use alp_sdk::adapter::{Adapter, Description, Event, LaunchPlan, LaunchRequest, Source, UserFile};
use alp_sdk::{Result, strings};

#[derive(Default)]
pub struct Gemini(stream::Stream);

impl Adapter for Gemini {
    fn describe() -> Description {
        Description {
            version_arguments: strings(&["--version"]),
            tested_version: Some("0.72.0".into()),
            install_hint: "npm install -g @google/gemini-cli".into(),
            variables: strings(&["GEMINI_*", "GOOGLE_*", "CODE_ASSIST_ENDPOINT"]),
            secret_variables: strings(&[
                "GEMINI_API_KEY",
                "GOOGLE_API_KEY",
                "GOOGLE_CLOUD_ACCESS_TOKEN",
            ]),
            login_paths: strings(&[
                "~/.gemini/oauth_creds.json",
                "~/.gemini/gemini-credentials.json",
                "~/.gemini/.env",
                "$GEMINI_CLI_HOME/.gemini/oauth_creds.json",
                "$GEMINI_CLI_HOME/.gemini/gemini-credentials.json",
                "$GEMINI_CLI_HOME/.gemini/.env",
            ]),
            ..Description::of("gemini")
        }
    }

    fn wanted_files(request: &LaunchRequest) -> Vec<String> {
        launch::wanted_files(request)
    }

    fn launch(&mut self, request: &LaunchRequest, files: &[UserFile]) -> Result<LaunchPlan> {
        self.0.interactive = request.interactive;
        self.0.begin(request);
        launch::plan(request, files)
    }

    fn project_setup() -> Vec<String> {
        strings(setup::PROJECT_SETUP)
    }

    fn read(&mut self, source: Source, line: &str) -> Vec<Event> {
        self.0.read(source, line)
    }

    fn finish(&mut self, exit_code: Option<i32>) -> Vec<Event> {
        self.0.finish(exit_code)
    }
}

alp_sdk::export_adapter!(Gemini);
