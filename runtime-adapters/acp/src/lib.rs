//! The adapter for any agent that speaks the Agent Client Protocol (ACP). Its config is the agent's entry under `agents` in the
//! machine's settings.

mod client;
#[cfg(test)]
mod tests;

use alp_adapter_common::json::{Fields, record};
use alp_adapter_common::plan::Plan;
use alp_adapter_common::request::Request;
use alp_adapter_common::talk;
use alp_sdk::Result;
use alp_sdk::adapter::{Adapter, Description, Event, LaunchPlan, LaunchRequest, Source, UserFile};
use serde_json::Value;

#[derive(Default)]
pub struct Acp(client::Client);

fn config(request: &LaunchRequest) -> Value {
    record(&request.config).unwrap_or_default()
}

/// The user's files to copy, as pairs of a destination in the state directory and a source path.
fn copies(request: &LaunchRequest) -> Vec<(String, String)> {
    let config = config(request);
    let all = config["files"].as_object().into_iter().flatten();
    all.map(|(place, source)| (place.clone(), request.user_directory("", source.text())))
        .collect()
}

impl Adapter for Acp {
    fn describe() -> Description {
        Description {
            tested_version: Some("protocol 1".into()),
            ..Description::of("acp")
        }
    }

    fn wanted_files(request: &LaunchRequest) -> Vec<String> {
        copies(request)
            .into_iter()
            .map(|(_, source)| source)
            .collect()
    }

    fn launch(&mut self, request: &LaunchRequest, files: &[UserFile]) -> Result<LaunchPlan> {
        if request.interactive {
            return Err("an ACP agent has no screen of its own. Use `alp run`, or give `main` another runtime".into());
        }
        let config = config(request);
        let filled = |value: &Value| value.text().replace("{state}", &request.state_directory);
        let mut plan = LaunchPlan::new(
            config["command"]
                .items()
                .iter()
                .skip(1)
                .map(filled)
                .collect(),
            None,
        );
        // The home directory is read-only in the sandbox, so point the XDG directories into the state directory.
        for (name, place) in [
            ("XDG_DATA_HOME", "data"),
            ("XDG_STATE_HOME", "state"),
            ("XDG_CACHE_HOME", "cache"),
        ] {
            plan.set(name, request.in_state(place));
        }
        for (name, value) in config["variables"].as_object().into_iter().flatten() {
            plan.set(name, filled(value));
        }
        for (place, source) in copies(request) {
            let file = files
                .iter()
                .find(|file| file.path == source)
                .ok_or_else(|| format!("cannot read {source}"))?;
            plan.working_file(&place, &file.content);
        }
        config["keep"]
            .items()
            .iter()
            .for_each(|glob| talk::keep(glob.text()));
        self.0 = client::Client::start(request, config["steers"] == true);
        Ok(plan)
    }

    fn tell(&mut self, message: &str) -> bool {
        self.0.tell(message)
    }

    fn read(&mut self, source: Source, line: &str) -> Vec<Event> {
        record(line)
            .filter(|_| source == Source::Stdout)
            .map(|record| self.0.read(&record))
            .unwrap_or_default()
    }

    fn finish(&mut self, exit_code: Option<i32>) -> Vec<Event> {
        self.0.finish(exit_code)
    }
}

alp_sdk::export_adapter!(Acp);
