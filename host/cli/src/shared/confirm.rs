//! Asking the user for trust. No flag, variable or pipe can answer for them.

use std::io::IsTerminal;

use alp_model::{Code, Error};
use alp_settings::trust::refuse_inside_sandbox;
use anyhow::Result;

use crate::output;

/// Whether the user typed `yes`. Says why not, when they did not.
pub fn ask(question: &str) -> Result<bool> {
    refuse_inside_sandbox()?;
    if !std::io::stdin().is_terminal() {
        let refusal = Error::new(
            Code::TerminalRequired,
            "trust is granted only on a terminal",
        );
        output::error(
            &refusal
                .hint("run the command in a terminal, and type yes")
                .into(),
        );
        return Ok(false);
    }
    output::note(format!("\n{question} Type yes to agree:"));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    let agreed = answer.trim().eq_ignore_ascii_case("yes");
    if !agreed {
        output::note("Nothing was trusted.");
    }
    Ok(agreed)
}

/// Prefixes each line of a repository's text with a bar, so that none can be mistaken for alp's own output.
pub fn quoted(text: &str) -> String {
    let lines: Vec<_> = text
        .trim_end_matches('\n')
        .split('\n')
        .map(|line| format!("  │ {line}"))
        .collect();
    lines.join("\n")
}
