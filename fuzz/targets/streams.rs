//! Every adapter reads any lines without a panic. A line that starts with `E ` is stderr, and one
//! with `T ` is the transcript.
#![no_main]

use alp_adapter_common::testing::{request, run};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = String::from_utf8_lossy(bytes);
    let request = request();
    let exit_code = [Some(0), Some(1), None][bytes.len() % 3];
    run::<alp_adapter_claude::Claude>(&request, &lines, exit_code);
    run::<alp_adapter_codex::Codex>(&request, &lines, exit_code);
    run::<alp_adapter_gemini::Gemini>(&request, &lines, exit_code);
    run::<alp_adapter_grok::Grok>(&request, &lines, exit_code);
    run::<alp_adapter_opencode::Opencode>(&request, &lines, exit_code);
});
