//! opencode.

mod launch;
mod setup;
#[cfg(test)]
mod tests;

use alp_adapter_common::events::{said, tool_call, tool_result};
use alp_adapter_common::failure::{Markers, RETRIES, Trouble, stopped_for};
use alp_adapter_common::json::{Fields, record};
use alp_adapter_common::talk;
use alp_adapter_common::usage::{Ledger, sum};
use alp_sdk::adapter::host::{self, Interruption, Report};
use alp_sdk::adapter::{
    Adapter, Description, Event, FailureKind, LaunchPlan, LaunchRequest, Source, UserFile,
};
use alp_sdk::{Result, strings};
use serde_json::Value;

const MARKERS: &Markers = &[
    (
        "authentication error, no api key passed in",
        FailureKind::Auth,
    ),
    ("providerautherror", FailureKind::Auth),
    ("providermodelnotfounderror", FailureKind::ModelNotFound),
];

/// opencode keeps its sessions in a database, so events can be read only from a headless run's stream.
#[derive(Default)]
pub struct Opencode {
    trouble: Trouble,
    ledger: Ledger,
    /// Kept until the exit: the CLI recovers from some errors, such as a full context.
    error: Option<(Option<u64>, String)>,
    /// Failed API calls since the last good one.
    refusals: u32,
    last_refusal: String,
    /// Why the model ended its latest step.
    stop_reason: String,
    cost: f64,
}

impl Adapter for Opencode {
    fn describe() -> Description {
        Description {
            version_arguments: strings(&["--version"]),
            tested_version: Some("1.19.5".into()),
            install_hint: "npm install -g opencode-ai".into(),
            variables: strings(&[
                "XDG_*",
                "OPENCODE_CONFIG*",
                "BASH_ENV",
                "ANTHROPIC_BASE_URL",
                "OPENAI_BASE_URL",
            ]),
            secret_variables: strings(&[
                "OPENCODE_API_KEY",
                "OPENCODE_AUTH_CONTENT",
                "OPENCODE_CONFIG_CONTENT",
                "OPENROUTER_API_KEY",
                "GOOGLE_GENERATIVE_AI_API_KEY",
            ]),
            login_paths: strings(&[
                "~/.local/share/opencode/auth.json",
                "~/.config/opencode",
                "$XDG_DATA_HOME/opencode/auth.json",
                "$XDG_CONFIG_HOME/opencode",
            ]),
            ..Description::of("opencode")
        }
    }

    fn wanted_files(request: &LaunchRequest) -> Vec<String> {
        launch::wanted_files(request)
    }

    fn launch(&mut self, request: &LaunchRequest, files: &[UserFile]) -> Result<LaunchPlan> {
        self.ledger.model(request.model.as_deref());
        launch::plan(request, files)
    }

    fn project_setup() -> Vec<String> {
        strings(setup::PROJECT_SETUP)
    }

    fn read(&mut self, source: Source, line: &str) -> Vec<Event> {
        let Some(record) = record(line).filter(|_| source == Source::Stdout) else {
            self.trouble.plain_line(line);
            return Vec::from_iter(self.log_line(line));
        };
        let part = &record["part"];
        talk::conversation(&record["sessionID"]);
        match record["type"].text() {
            "text" => said(part["text"].text()),
            "tool_use" => finished_call(part),
            "step_finish" => Vec::from_iter(self.step(part)),
            "error" => {
                let name = record["error"]["name"].text();
                let data = &record["error"]["data"];
                if name != "MessageAbortedError" {
                    let message = format!("{name}: {}", data["message"].text());
                    self.error
                        .get_or_insert((data["statusCode"].as_u64(), message));
                }
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    fn finish(&mut self, exit_code: Option<i32>) -> Vec<Event> {
        if exit_code.is_none() && self.refusals > 0 {
            // The CLI was stopped while it waited to retry, so report the last API error.
            self.error = Some((None, self.last_refusal.clone()));
        }
        let marked = self.trouble.at_exit(MARKERS, exit_code);
        let failure = marked.or_else(|| {
            let (status, message) = self.error.take()?;
            self.trouble.error(MARKERS, status, &message)
        });
        stopped_for(&self.stop_reason);
        Vec::from_iter(failure.or(self.ledger.done_at_exit(exit_code)))
    }
}

impl Opencode {
    fn log_line(&mut self, line: &str) -> Option<Event> {
        let (_, entry) = line.strip_prefix("timestamp=")?.split_once(" message=")?;
        if entry.starts_with("\"stream error\"") {
            // Count the retries here, since no setting limits the CLI's own.
            self.refusals += 1;
            let (_, message) = entry.split_once(" error.error=")?;
            let message = message.trim_matches('"');
            message.clone_into(&mut self.last_refusal);
            // Give up at once on a spent quota: the CLI would sleep for as long as the server says, which is hours.
            let is_spent = ["quota", "usage limit", "credit"]
                .iter()
                .any(|word| message.to_ascii_lowercase().contains(word));
            let failure = (is_spent || self.refusals >= RETRIES)
                .then(|| self.trouble.error(MARKERS, None, message))??;
            // The log has no HTTP status. The CLI retries only rate limits and outages, so this is an outage.
            if matches!(&failure, Event::Failure(it) if it.kind == FailureKind::Api) && !is_spent {
                host::interrupted(Interruption::Outage);
            }
            return Some(failure);
        }
        let (_, missing) = entry.split_once("ProviderModelNotFoundError: ")?;
        let missing = missing.split('"').next()?;
        match provider_with_no_login(missing) {
            Some(provider) => {
                let message = format!("opencode has no login or key for `{provider}`");
                self.trouble.report(FailureKind::Auth, &message)
            }
            None => self.trouble.report(FailureKind::ModelNotFound, missing),
        }
    }

    fn step(&mut self, part: &Value) -> Option<Event> {
        self.error = None;
        self.refusals = 0;
        part["reason"].text().clone_into(&mut self.stop_reason);
        self.cost += part["cost"].as_f64().unwrap_or_default();
        host::send(&Report::Cost(self.cost));
        let tokens = &part["tokens"];
        let counts = [
            tokens["input"].as_u64(),
            sum([tokens["output"].as_u64(), tokens["reasoning"].as_u64()]),
            tokens["cache"]["read"].as_u64(),
            tokens["cache"]["write"].as_u64(),
        ];
        self.ledger.part(part["id"].text(), counts)
    }
}

/// Detects a provider with no login: the CLI then says that the model is not found, and suggests that same model.
fn provider_with_no_login(message: &str) -> Option<&str> {
    let message = message.strip_prefix("Model not found: ")?;
    let (wanted, suggested) = message
        .trim_end_matches('?')
        .split_once(". Did you mean: ")?;
    let (provider, model) = wanted.split_once('/')?;
    suggested
        .split(", ")
        .any(|name| name == model)
        .then_some(provider)
}

/// The events for a tool call, which the stream shows only once it has ended. A failed command is "completed" there too.
fn finished_call(part: &Value) -> Vec<Event> {
    let id = part["callID"].text();
    let state = &part["state"];
    let bad_exit = state["metadata"].get("exit").is_some_and(|exit| exit != 0);
    let output = state["error"].as_str().unwrap_or(state["output"].text());
    vec![
        tool_call(id, part["tool"].text(), &state["input"]),
        tool_result(id, state["status"] == "error" || bad_exit, output),
    ]
}

alp_sdk::export_adapter!(Opencode);
