//! Claude Code.

mod launch;
#[cfg(test)]
mod tests;

use alp_adapter_common::failure::Markers;
use alp_adapter_common::messages::MessageStream;
use alp_sdk::adapter::{
    Adapter, Description, Event, FailureKind, LaunchPlan, LaunchRequest, Source, UserFile,
};
use alp_sdk::{Result, strings};

const MARKERS: &Markers = &[
    ("not logged in · please run /login", FailureKind::Auth),
    ("invalid api key", FailureKind::Auth),
    ("failed to authenticate. api error", FailureKind::Auth),
    (
        "there's an issue with the selected model",
        FailureKind::ModelNotFound,
    ),
    (
        "[claude-code:unrecognized_model]",
        FailureKind::ModelNotFound,
    ),
    ("api error: 429", FailureKind::RateLimit),
    ("usage limit reached", FailureKind::RateLimit),
    ("you've hit your", FailureKind::RateLimit),
];

#[derive(Default)]
pub struct Claude(MessageStream);

impl Adapter for Claude {
    fn describe() -> Description {
        Description {
            version_arguments: strings(&["--version"]),
            tested_version: Some("2.1.358".into()),
            install_hint: "npm install -g @anthropic-ai/claude-code".into(),
            variables: strings(&[
                "ANTHROPIC_API_KEY",
                "CLAUDE_CONFIG_DIR",
                "CLAUDE_SECURESTORAGE_CONFIG_DIR",
                "CLAUDE_CODE_MAX_RETRIES",
            ]),
            secret_variables: strings(&[
                "ANTHROPIC_API_KEY",
                "ANTHROPIC_AUTH_TOKEN",
                "ANTHROPIC_CUSTOM_HEADERS",
                "ANTHROPIC_FOUNDRY_API_KEY",
                "AWS_BEARER_TOKEN_BEDROCK",
                "CLAUDE_CODE_OAUTH_TOKEN",
                "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
            ]),
            login_paths: strings(&[
                "~/.claude/.credentials.json",
                "~/.claude/settings.json",
                "~/.claude/backups",
                "~/.claude.json",
                "$CLAUDE_CONFIG_DIR/.credentials.json",
                "$CLAUDE_CONFIG_DIR/settings.json",
                "$CLAUDE_CONFIG_DIR/backups",
                "$CLAUDE_CONFIG_DIR/.claude.json",
                "$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json",
            ]),
            ..Description::of("claude")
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
        self.0.read(MARKERS, source, line)
    }

    fn finish(&mut self, exit_code: Option<i32>) -> Vec<Event> {
        self.0.finish(MARKERS, exit_code)
    }
}

alp_sdk::export_adapter!(Claude);
