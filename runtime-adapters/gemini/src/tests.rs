use alp_adapter_common::testing::{Run, plan, request, run, state_file};
use alp_sdk::Variable;
use alp_sdk::adapter::FailureKind::{Api, Auth, ModelNotFound, RateLimit};
use alp_sdk::adapter::host::Interruption::{Other, OutOfTokens, OutOfTurns, Outage};
use alp_sdk::adapter::host::{FAKE, Report};

use crate::Gemini;

const STREAM: &str = r#"
    {"type":"message","role":"user","content":"Fix it"}
    {"type":"message","role":"assistant","content":"Looking.","delta":true}
    {"type":"tool_use","tool_name":"run_shell_command","tool_id":"t","parameters":{"command":"make"}}
    {"type":"tool_result","tool_id":"t","status":"success","output":"no rule"}
    {"type":"message","role":"assistant","content":"Stu","delta":true}
    {"type":"message","role":"assistant","content":"ck.","delta":true}"#;

const SESSION: &str = r#"
    T {"id":"a","type":"gemini","content":"Looking.","tokens":{"input":10,"output":4,"cached":3,"thoughts":2,"total":16}}
    T {"id":"a","type":"gemini","content":"Looking.","tokens":{"input":10,"output":4,"cached":3,"thoughts":2,"total":16},"toolCalls":[{"id":"t","name":"run_shell_command","args":{"command":"make"},"status":"success","result":[{"functionResponse":{"response":{"output":"Output: no rule\nExit Code: 2"}}}]}]}
    T {"id":"b","type":"gemini","content":"Stuck.","tokens":{"input":1,"output":1,"cached":0,"total":2}}"#;

#[test]
fn the_session_file_gives_usage_and_the_exit_of_a_command_in_any_order() {
    let expected = Run {
        answer: Some("Stuck.".into()),
        usage: [Some(8), Some(7), Some(3), Some(0)],
        calls: vec!["run_shell_command: make".into()],
        errors: vec!["Output: no rule\nExit Code: 2".into()],
        ..Run::default()
    };
    let mut request = request();
    for lines in [[STREAM, SESSION], [SESSION, STREAM]] {
        assert_eq!(run::<Gemini>(&request, &lines.concat(), None), expected);
    }
    request.interactive = true;
    let expected = Run {
        done: true,
        ..expected
    };
    assert_eq!(run::<Gemini>(&request, SESSION, Some(0)), expected);
}

#[test]
fn tokens_go_to_the_model_that_answered_and_not_to_its_alias() {
    let mut request = request();
    request.model = Some("pro".into());
    let result = r#"{"type":"result","status":"success","stats":{"total_tokens":11,"input_tokens":10,"cached":0,"models":{"idle":{"total_tokens":0},"real":{"total_tokens":11}}}}"#;
    run::<Gemini>(&request, result, Some(0));
    let reports = FAKE.with_borrow_mut(|host| std::mem::take(&mut host.sent));
    let models = reports.into_iter().filter_map(|report| match report {
        Report::ModelUsage(used) => Some((used.model, used.usage.input)),
        _ => None,
    });
    assert_eq!(Vec::from_iter(models), [("real".to_owned(), Some(10))]);
}

#[test]
fn the_exit_code_tells_failures_apart() {
    let failures = |lines, code| run::<Gemini>(&request(), lines, Some(code)).failures;
    let error = r#"{"type":"result","status":"error","error":{"type":"Error","message":"no"}}"#;
    for (code, kind) in [
        (145, Auth),
        (173, RateLimit),
        (148, ModelNotFound),
        (244, Api),
    ] {
        assert_eq!(failures(error, code), [kind]);
    }
    assert_eq!(failures("", 145), []);
    assert_eq!(
        failures("E Please set an Auth method in your settings", 1),
        [Auth]
    );
    let turns = r#"{"type":"result","status":"error","error":{"type":"FatalTurnLimitedError"}}"#;
    assert_eq!(failures(turns, 53), []);
    let personal = "E An unexpected critical error occurred: This client is no longer supported for Gemini Code Assist for individuals.";
    assert_eq!(failures(personal, 1), [Auth]);

    let interruption =
        |lines: &str, code| run::<Gemini>(&request(), lines, Some(code)).interruption;
    assert_eq!(interruption(turns, 53), Some(OutOfTurns));
    assert_eq!(
        interruption(&format!("E RetryableQuotaError: no\n{error}"), 247),
        Some(Outage)
    );
    for (warning, why) in [
        ("Loop detected, stopping execution", Some(Other)),
        ("Context window will overflow", Some(OutOfTokens)),
        ("Agent execution blocked: a hook", None),
    ] {
        let warning = serde_json::json!({"type": "error", "message": warning});
        let success = r#"{"type":"result","status":"success"}"#;
        assert_eq!(interruption(&format!("{warning}\n{success}"), 0), why);
    }
}

#[test]
fn a_task_is_neither_a_command_nor_an_attachment() {
    let mut request = request();
    request.prompt = r"/help @src (@types/node) a@b.org \@done @@ -1 @ x".into();
    let plan = plan::<Gemini>(&request, &[]).unwrap();
    let sent = r"Task: /help \@src (\@types/node) a@b.org \@done @@ -1 @ x";
    assert_eq!(plan.stdin.as_deref(), Some(sent));
    assert!(
        state_file(&plan, ".gemini/GEMINI.md")
            .unwrap()
            .contains("plain `@`")
    );
}

#[test]
fn a_key_in_the_users_dotenv_file_is_used_unless_the_environment_has_one() {
    let dotenv = "\u{feff}export GEMINI_API_KEY = 'k#1' # mine\r\nGOOGLE_CLOUD_PROJECT=p # work\r\nNODE_OPTIONS=x\r\n";
    let files = [("/home/u/.gemini/.env", dotenv)];
    let mut request = request();
    let from_file = plan::<Gemini>(&request, &files).unwrap();
    let expected = [
        Variable::new("GEMINI_API_KEY", "k#1"),
        Variable::new("GOOGLE_CLOUD_PROJECT", "p"),
    ];
    assert!(from_file.set_variables.ends_with(&expected));
    assert!(
        state_file(&from_file, ".gemini/settings.json")
            .unwrap()
            .contains("gemini-api-key")
    );
    request.variables = vec![Variable::new("GEMINI_API_KEY", "own")];
    let own = plan::<Gemini>(&request, &files).unwrap();
    assert!(!own.set_variables.contains(&expected[0]));
}
