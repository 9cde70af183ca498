use alp_adapter_common::testing::{Run, plan, request, run, state_file};
use alp_sdk::adapter::FailureKind::{Api, Auth, ModelNotFound, RateLimit};
use alp_sdk::adapter::host::Interruption::{OutOfTokens, OutOfTurns, Outage, Refused};
use alp_sdk::{Access, Variable};
use serde_json::{Value, json};

use crate::Claude;

const ONE_COMMAND: &str = r#"
    {"type":"assistant","message":{"id":"a","content":[{"type":"text","text":"Looking."}],"usage":{"input_tokens":7,"output_tokens":1,"cache_read_input_tokens":3}}}
    T {"type":"assistant","message":{"id":"a","content":[{"type":"tool_use","id":"t","name":"Bash","input":{"command":"make"}}],"usage":{"input_tokens":7,"output_tokens":20,"cache_read_input_tokens":3}}}
    {"type":"assistant","message":{"id":"a","content":[{"type":"tool_use","id":"t","name":"Bash","input":{"command":"make"}}],"usage":{"input_tokens":7,"output_tokens":1,"cache_read_input_tokens":3}}}
    {"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","is_error":true,"content":"Invalid API key"}]}}
    T {"type":"assistant","message":{"id":"b","usage":{"input_tok"#;

#[test]
fn a_killed_run_counts_each_response_once_with_its_true_output() {
    let expected = Run {
        answer: Some("Looking.".into()),
        usage: [Some(7), Some(20), Some(3), None],
        calls: vec!["Bash: make".into()],
        errors: vec!["Invalid API key".into()],
        ..Run::default()
    };
    assert_eq!(run::<Claude>(&request(), ONE_COMMAND, Some(143)), expected);
}

#[test]
fn the_result_sums_every_model() {
    let result = r#"{"result":"Fixed.","usage":{"input_tokens":1},"modelUsage":{"x":{"inputTokens":7,"outputTokens":20},"y":{"inputTokens":2,"outputTokens":5}},"type":"result"}"#;
    let run = run::<Claude>(&request(), &format!("{ONE_COMMAND}\n{result}"), Some(0));
    assert_eq!(run.usage, [Some(9), Some(25), Some(3), None]);
    assert_eq!((run.answer.as_deref(), run.done), (Some("Fixed."), true));
}

#[test]
fn plain_text_has_no_usage_and_no_answer() {
    assert_eq!(
        run::<Claude>(&request(), "All done", Some(0)),
        Run::default()
    );
}

#[test]
fn failures_are_told_apart() {
    let failures = |lines: &str, code| run::<Claude>(&request(), lines, code).failures;
    let result = |status: Value, text| {
        json!({"type": "result", "subtype": "success", "is_error": true, "api_error_status": status, "result": text}).to_string()
    };
    assert_eq!(failures(&result(json!(429), "no"), Some(1)), [RateLimit]);
    assert_eq!(failures(&result(json!(500), "no"), Some(1)), [Api]);
    let logged_out = "Not logged in · Please run /login";
    assert_eq!(failures(&result(Value::Null, logged_out), Some(1)), [Auth]);

    let unknown = "E There's an issue with the selected model (x)";
    assert_eq!(failures(unknown, Some(1)), [ModelNotFound]);
    assert_eq!(
        failures(&format!("{unknown}\nINVALID API KEY"), Some(1)),
        [Auth]
    );
    for code in [Some(0), Some(124), None] {
        assert_eq!(failures(unknown, code), []);
    }
    let long_ago = format!("{unknown}{}", "\nmore".repeat(50));
    assert_eq!(failures(&long_ago, Some(1)), []);

    let retry = |attempt| {
        json!({"type": "system", "subtype": "api_retry", "attempt": attempt, "error_status": 401})
            .to_string()
    };
    assert_eq!(failures(&retry(1), None), []);
    assert_eq!(failures(&retry(2), None), [Auth]);
}

#[test]
fn the_result_says_why_the_work_is_unfinished() {
    for (subtype, is_error, reason, why) in [
        ("success", false, "end_turn", None),
        ("success", false, "max_tokens", Some(OutOfTokens)),
        ("success", true, "refusal", Some(Refused)),
        ("error_max_turns", true, "tool_use", Some(OutOfTurns)),
    ] {
        let result = json!({"type": "result", "subtype": subtype, "is_error": is_error, "stop_reason": reason});
        let run = run::<Claude>(&request(), &result.to_string(), Some(0));
        assert_eq!(
            (run.interruption, run.failures),
            (why, Vec::new()),
            "{result}"
        );
    }
    let plain = run::<Claude>(&request(), "API Error: 529 Overloaded", Some(1));
    assert_eq!(
        (plain.interruption, plain.failures),
        (Some(Outage), vec![Api])
    );
}

#[test]
fn provider_settings_carry_over_and_hooks_do_not() {
    let mut request = request();
    request.variables = vec![Variable::new("CLAUDE_CONFIG_DIR", "/own")];
    let settings =
        r#"{"env": {"ANTHROPIC_BASE_URL": "u", "BASH_MAX_TIMEOUT_MS": "1"}, "hooks": {}}"#;
    let files = [
        ("/own/settings.json", settings),
        ("/own/.credentials.json", "{}"),
    ];
    let plan = plan::<Claude>(&request, &files).unwrap();
    let settings: Value = state_file(&plan, "settings.json").unwrap().parse().unwrap();
    assert_eq!(settings["env"], json!({"ANTHROPIC_BASE_URL": "u"}));
    assert_eq!(settings.get("hooks"), None);
    assert_eq!(plan.login.unwrap().directory, "/own");
}

#[test]
fn only_a_role_that_sees_the_project_gets_its_instructions() {
    let mut request = request();
    let seeing = plan::<Claude>(&request, &[]).unwrap();
    assert_eq!(
        state_file(&seeing, "rules/02-CLAUDE.md"),
        Some("/project/CLAUDE.md")
    );
    assert_eq!(
        state_file(&seeing, "rules/07-CLAUDE.md"),
        Some("/project/app/CLAUDE.md")
    );
    request.access = Access::Hidden;
    let blind = plan::<Claude>(&request, &[]).unwrap();
    assert_eq!(state_file(&blind, "rules/02-CLAUDE.md"), None);
}
