//! Codex CLI.

mod launch;
mod stream;
#[cfg(test)]
mod tests;

use alp_sdk::adapter::{Adapter, Description, Event, LaunchPlan, LaunchRequest, Source, UserFile};
use alp_sdk::{Result, strings};

#[derive(Default)]
pub struct Codex(stream::Stream);

impl Adapter for Codex {
    fn describe() -> Description {
        Description {
            version_arguments: strings(&["--version"]),
            tested_version: Some("0.177.3".into()),
            install_hint: "npm install -g @openai/codex".into(),
            variables: strings(&["CODEX_HOME", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"]),
            secret_variables: strings(&[
                "CODEX_API_KEY",
                "CODEX_ACCESS_TOKEN",
                "OPENAI_API_KEY",
                "AZURE_OPENAI_API_KEY",
            ]),
            login_paths: strings(&[
                "~/.codex/auth.json",
                "~/.codex/config.toml",
                "~/.codex/.env",
                "$CODEX_HOME/auth.json",
                "$CODEX_HOME/config.toml",
                "$CODEX_HOME/.env",
            ]),
            ..Description::of("codex")
        }
    }

    fn wanted_files(request: &LaunchRequest) -> Vec<String> {
        launch::wanted_files(request)
    }

    fn launch(&mut self, request: &LaunchRequest, files: &[UserFile]) -> Result<LaunchPlan> {
        self.0.interactive = request.interactive;
        launch::plan(request, files)
    }

    fn read(&mut self, source: Source, line: &str) -> Vec<Event> {
        self.0.read(source, line)
    }

    fn finish(&mut self, exit_code: Option<i32>) -> Vec<Event> {
        self.0.finish(exit_code)
    }
}

alp_sdk::export_adapter!(Codex);
