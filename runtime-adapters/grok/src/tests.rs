use alp_adapter_common::testing::{plan, request, run};
use serde_json::json;

use crate::Grok;

#[test]
fn a_command_that_fails_is_an_error() {
    let errors = |code| {
        let command = json!({"output_for_prompt": "no rule", "exit_code": code}).to_string();
        let block = json!({"type": "tool_result", "content": command, "is_error": false});
        let line = json!({"type": "user", "message": {"content": [block]}});
        run::<Grok>(&request(), &line.to_string(), Some(0)).errors
    };
    assert_eq!(errors(2), ["no rule"]);
    assert_eq!(errors(0), [""; 0]);
}

#[test]
fn its_own_screen_is_refused() {
    let mut request = request();
    assert!(plan::<Grok>(&request, &[]).is_ok());
    request.interactive = true;
    assert!(plan::<Grok>(&request, &[]).is_err());
}
