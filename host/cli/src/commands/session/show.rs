//! What the session commands print in common.

use std::process::ExitCode;

use alp_model::session::Status;
use alp_session::Event;
use alp_session::views::ResultView;
use anyhow::Result;

use crate::output;

/// The exit code of a cancelled session.
pub const CANCELLED: u8 = 130;

pub fn event(event: Event) {
    match event {
        Event::Opened { id, thread } => output::note(format!("{thread}  ·  session {id}")),
        Event::Started | Event::Gate(_) => {}
        Event::Admitted { id, request, role } => output::note(format!(
            "delegated to {role}: {id} ({request}); if this command is cut off, `alp delegation wait {id}` re-attaches"
        )),
        Event::Heartbeat {
            id,
            elapsed_ms,
            tool_calls,
        } => {
            let tools =
                tool_calls.map_or_else(String::new, |count| format!(", {count} tool calls"));
            output::note(format!(
                "{id} is still running: {} s{tools}",
                elapsed_ms / 1000
            ));
        }
        Event::Note(text) => output::note(text),
        Event::Warning(text) => output::warning(text),
        Event::Stdout(bytes) => drop(output::bytes(&bytes)),
    }
}

pub fn result(result: &ResultView) -> Result<ExitCode> {
    output::json(result)?;
    Ok(ExitCode::from(u8::from(result.status == Status::Failed)))
}

/// Says why a session did not complete, and gives its exit code.
pub fn session_end(main: &ResultView) -> ExitCode {
    if let Some(error) = main.error.clone() {
        output::error(&error.into());
    } else if let Some(cancellation) = &main.cancellation {
        output::note(format!(
            "the session was cancelled by {}",
            cancellation.requested_by
        ));
    }
    ExitCode::from(match main.status {
        Status::Completed => 0,
        Status::Cancelled => CANCELLED,
        _ => 1,
    })
}
