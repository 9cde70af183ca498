//! Claude Code.

mod launch;
mod setup;
#[cfg(test)]
mod tests;

use alp_adapter_common::failure::Markers;
use alp_adapter_common::json::record;
use alp_adapter_common::messages::MessageStream;
use alp_adapter_common::plan::Plan;
use alp_adapter_common::request::Request;
use alp_adapter_common::talk;
use alp_sdk::adapter::host;
use alp_sdk::adapter::{
    Adapter, Description, Event, FailureKind, LaunchPlan, LaunchRequest, Source, UserFile,
};
use alp_sdk::{Result, strings};
use serde_json::json;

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
    ("api error: 5", FailureKind::Api),
    ("api error: unable to connect", FailureKind::Api),
    ("api error: connection error", FailureKind::Api),
];

#[derive(Default)]
pub struct Claude {
    stream: MessageStream,
    /// Whether the CLI still accepts messages on stdin.
    listens: bool,
    /// The number of messages sent that the CLI has not yet echoed back.
    unread: usize,
}

impl Adapter for Claude {
    fn describe() -> Description {
        Description {
            version_arguments: strings(&["--version"]),
            tested_version: Some("2.1.358".into()),
            install_hint: "npm install -g @anthropic-ai/claude-code".into(),
            variables: strings(&[
                "ANTHROPIC_*",
                "CLAUDE_CODE_USE_*",
                "CLAUDE_CODE_OAUTH_TOKEN",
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
        self.stream.interactive = request.interactive;
        self.stream.is_cumulative = host::current().conversation.is_some();
        let mut plan = launch::plan(request, files)?;
        self.listens = talk::is_two_way(request, "Claude Code");
        if self.tell(&request.task()) {
            plan.arguments.extend(strings(&[
                "--input-format",
                "stream-json",
                "--replay-user-messages",
            ]));
        } else if !request.interactive {
            // Stop the CLI from expanding `@file` in the task. This also turns off skills and nested instruction files.
            plan.set("CLAUDE_CODE_DISABLE_ATTACHMENTS", 1);
        }
        Ok(plan)
    }

    fn project_setup() -> Vec<String> {
        strings(setup::PROJECT_SETUP)
    }

    fn tell(&mut self, message: &str) -> bool {
        if self.listens {
            self.unread += 1;
            // The CLI expands `@file` and `/command` only in the last block, so add a harmless block after the message.
            let blocks = [message, "Go ahead."].map(|text| json!({"type": "text", "text": text}));
            talk::write(&json!({"type": "user", "message": {"role": "user", "content": blocks}}));
        }
        self.listens
    }

    fn read(&mut self, source: Source, line: &str) -> Vec<Event> {
        if source == Source::Stdout
            && line.contains("\"isReplay\"")
            && record(line).is_some_and(|record| record["isReplay"] == true)
        {
            self.unread = self.unread.saturating_sub(1);
        }
        let mut events = self.stream.read(MARKERS, source, line);
        if self.listens && events.contains(&Event::Done) {
            // Close stdin. The CLI still answers the messages already sent, so hold back `Done` while any are unread.
            self.listens = false;
            talk::close();
            events.retain(|event| *event != Event::Done || self.unread == 0);
        }
        events
    }

    fn finish(&mut self, exit_code: Option<i32>) -> Vec<Event> {
        self.stream.finish(MARKERS, exit_code)
    }
}

alp_sdk::export_adapter!(Claude);
