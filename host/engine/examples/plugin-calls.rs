//! Makes the plugin calls of one gate run, of one delegation, or none, for benchmarks.

use alp_engine::Engine;
use alp_plugins::contract::{Check, CheckOutcome, LaunchRequest, RouteRequest, Source};
use alp_settings::Environment;
use anyhow::{Result, bail};
use serde_json::json;

fn run_adapter(engine: &Engine) -> Result<()> {
    engine.runtime("claude")?;
    let directory = || engine.env.cwd.display().to_string();
    let request = LaunchRequest {
        home: directory(),
        workspace: directory(),
        project_root: directory(),
        state_directory: directory(),
        ..LaunchRequest::default()
    };
    let mut adapter = engine.plugins.adapter("claude")?;
    adapter.wanted_files(&request)?;
    adapter.launch(&request, &[])?;
    adapter.read(
        Source::Stdout,
        &[json!({"type": "result", "result": "done"}).to_string()],
    )?;
    adapter.finish(Some(0)).map(drop)
}

fn main() -> Result<()> {
    let env = Environment::from_process()?;
    let engine = Engine::open(&env, &env.cwd)?;
    match std::env::args().nth(1).as_deref() {
        Some("none") => {}
        Some("gate") => {
            engine.gate_toolchain(&env.cwd)?;
            run_adapter(&engine)?;
            for name in engine.plugins.adapter_names() {
                engine.plugins.describe(&name)?;
            }
            let check = Check {
                id: "only".to_owned(),
                command: "true".to_owned(),
                outcome: CheckOutcome::Exited(0),
                stdout_tail: String::new(),
                stderr_tail: String::new(),
            };
            engine.evaluate("check", &json!({"id": "only"}), None, &[check]);
        }
        Some("delegation") => {
            let (caller, role) = (Some("main".to_owned()), "worker".to_owned());
            engine.plugins.route(RouteRequest {
                caller,
                role,
                ..RouteRequest::default()
            })?;
            run_adapter(&engine)?;
        }
        _ => bail!("usage: plugin-calls none|gate|delegation"),
    }
    Ok(())
}
