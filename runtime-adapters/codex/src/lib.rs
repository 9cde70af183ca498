//! Codex CLI.

mod launch;
mod server;
mod setup;
mod stream;
#[cfg(test)]
mod tests;

use alp_adapter_common::json::record;
use alp_adapter_common::talk;
use alp_sdk::adapter::{Adapter, Description, Event, LaunchPlan, LaunchRequest, Source, UserFile};
use alp_sdk::{Result, strings};

#[derive(Default)]
pub struct Codex {
    stream: stream::Stream,
    server: Option<server::Server>,
}

impl Adapter for Codex {
    fn describe() -> Description {
        Description {
            version_arguments: strings(&["--version"]),
            tested_version: Some("0.177.3".into()),
            install_hint: "npm install -g @openai/codex".into(),
            variables: strings(&[
                "CODEX_HOME",
                "OPENAI_BASE_URL",
                "CODEX_API_KEY",
                "CODEX_ACCESS_TOKEN",
            ]),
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
        self.stream = stream::Stream::new(request);
        let is_two_way = talk::is_two_way(request, "codex-cli");
        let plan = launch::plan(request, files, is_two_way)?;
        self.server = is_two_way.then(|| server::Server::start(request));
        Ok(plan)
    }

    fn project_setup() -> Vec<String> {
        strings(setup::PROJECT_SETUP)
    }

    fn tell(&mut self, message: &str) -> bool {
        self.server
            .as_mut()
            .is_some_and(|server| server.tell(message))
    }

    fn read(&mut self, source: Source, line: &str) -> Vec<Event> {
        match self
            .server
            .as_mut()
            .filter(|_| source == Source::Stdout)
            .and_then(|server| Some((server, record(line)?)))
        {
            Some((server, record)) => server.read(&record, &mut self.stream),
            None => self.stream.read(source, line),
        }
    }

    fn finish(&mut self, exit_code: Option<i32>) -> Vec<Event> {
        self.stream.finish(exit_code)
    }
}

alp_sdk::export_adapter!(Codex);
