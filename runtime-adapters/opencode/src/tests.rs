use alp_adapter_common::testing::{Run, plan, request, run};
use alp_sdk::adapter::FailureKind::{Auth, ModelNotFound, RateLimit};
use alp_sdk::adapter::host::Interruption::OutOfTokens;
use serde_json::{Value, json};

use crate::Opencode;

const STEP: &str = r#"{"type":"step_finish","part":{"id":"a","tokens":{"input":5,"output":2,"reasoning":1,"cache":{"read":3,"write":4}}}}"#;

#[test]
fn steps_add_up_and_a_bad_exit_is_an_error() {
    let lines = r#"
        {"type":"tool_use","part":{"tool":"bash","callID":"t","state":{"status":"completed","input":{"command":"make"},"output":"no rule","metadata":{"exit":2}}}}
        {"type":"tool_use","part":{"tool":"read","callID":"u","state":{"status":"completed","input":{"filePath":"a"},"output":"text"}}}
        {"type":"text","part":{"text":"Stuck."}}
        {"type":"step_finish","part":{"id":"b","tokens":{"input":1,"output":1}}}"#;
    let expected = Run {
        answer: Some("Stuck.".into()),
        usage: [Some(6), Some(4), Some(3), Some(4)],
        calls: vec!["bash: make".into(), "read: a".into()],
        errors: vec!["no rule".into()],
        done: true,
        ..Run::default()
    };
    assert_eq!(
        run::<Opencode>(&request(), &[STEP, lines].concat(), Some(0)),
        expected
    );
}

#[test]
fn an_error_is_a_failure_unless_the_run_goes_on() {
    let failures = |lines: &str| run::<Opencode>(&request(), lines, Some(1)).failures;
    let error =
        r#"{"type":"error","error":{"name":"APIError","data":{"message":"no","statusCode":429}}}"#;
    assert_eq!(failures(error), [RateLimit]);
    assert_eq!(failures(&format!("{error}\n{STEP}")), []);
    assert_eq!(
        failures("Authentication Error, No api key passed in."),
        [Auth]
    );
}

#[test]
fn only_the_last_step_can_leave_the_work_unfinished() {
    let interruption = |lines: &str| run::<Opencode>(&request(), lines, Some(0)).interruption;
    let full = r#"{"type":"step_finish","part":{"id":"z","reason":"length"}}"#;
    assert_eq!(interruption(&format!("{STEP}\n{full}")), Some(OutOfTokens));
    assert_eq!(interruption(&format!("{full}\n{STEP}")), None);
}

#[test]
fn provider_settings_carry_over_with_their_key_files() {
    let saved = r#"{"provider": {"own": {"options": {"apiKey": "{file:key}"}}}, // mine
        "plugin": ["x"], "mcp": {"x": {}},}"#;
    let files = [
        ("/home/u/.config/opencode/opencode.jsonc", saved),
        ("/home/u/.config/opencode/key", "made-up"),
    ];
    let variables = plan::<Opencode>(&request(), &files).unwrap().set_variables;
    let content = variables
        .iter()
        .find(|v| v.name == "OPENCODE_CONFIG_CONTENT");
    let settings: Value = content.unwrap().value.parse().unwrap();
    let options = json!({"apiKey": "made-up"});
    assert_eq!(settings["provider"]["own"]["options"], options);
    assert_eq!((settings.get("plugin"), settings.get("mcp")), (None, None));
}

#[test]
fn project_settings_are_masked_only_if_they_could_name_a_plugin() {
    let path = "/project/opencode.json";
    for (content, masked) in [
        (r#"{"model": "a/b"}"#, false),
        (r#"{"plugins": ["./x.js"]}"#, true),
        (r#"{"\u0070lugins": ["./x.js"]}"#, true),
    ] {
        let plan = plan::<Opencode>(&request(), &[(path, content)]).unwrap();
        assert_eq!(plan.masked_paths.iter().any(|p| p == path), masked);
    }
}

#[test]
fn the_log_tells_a_wrong_model_from_no_login_and_ends_long_retries() {
    let failures = |lines: &str| run::<Opencode>(&request(), lines, None).failures;
    let missing = |model| {
        format!(
            r#"E timestamp=0 message=failed error="ProviderModelNotFoundError: Model not found: p/{model}. Did you mean: a, big?""#
        )
    };
    assert_eq!(failures(&missing("bgi")), [ModelNotFound]);
    assert_eq!(failures(&missing("big")), [Auth]);

    let refusal = "E timestamp=0 message=\"stream error\" error.error=\"Too many requests\"\n";
    assert_eq!(failures(&refusal.repeat(4)), [RateLimit]);
    let recovering = format!("{}{STEP}\n", refusal.repeat(3));
    assert_eq!(failures(&recovering.repeat(2)), []);
    let spent = refusal.replace("Too many requests", "Over quota");
    assert_eq!(failures(&spent), [RateLimit]);
}
