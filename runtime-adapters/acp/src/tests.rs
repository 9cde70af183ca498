use alp_adapter_common::testing::{Run, request, run};
use alp_sdk::Tool;
use alp_sdk::adapter::FailureKind::{Api, Auth, RateLimit};
use alp_sdk::adapter::host::Interruption::{Other, OutOfTokens, OutOfTurns, Outage, Refused};
use alp_sdk::adapter::host::{FAKE, Report};
use serde_json::{Value, json};

use crate::Acp;

/// The run, and what the client wrote.
fn talk(tools: &[Tool], records: &[Value]) -> (Run, Vec<Value>) {
    FAKE.with_borrow_mut(|host| host.situation.allows_asks = true);
    let mut request = request();
    request.tools = tools.to_vec();
    let lines = Vec::from_iter(records.iter().map(Value::to_string)).join("\n");
    let run = run::<Acp>(&request, &lines, Some(0));
    let written = FAKE
        .take()
        .sent
        .into_iter()
        .filter_map(|report| match report {
            Report::Write(line) => line.parse().ok(),
            _ => None,
        });
    (run, written.collect())
}

fn after_prompt(tools: &[Tool], records: &[Value]) -> (Run, Vec<Value>) {
    let opening = [
        json!({"id": 1, "result": {"protocolVersion": 1}}),
        json!({"id": 2, "result": {"sessionId": "s"}}),
    ];
    talk(tools, &[&opening, records].concat())
}

#[test]
fn only_the_end_of_a_turn_is_a_finish() {
    for (reason, why) in [
        ("end_turn", None),
        ("max_tokens", Some(OutOfTokens)),
        ("max_turn_requests", Some(OutOfTurns)),
        ("refusal", Some(Refused)),
        ("cancelled", Some(Other)),
        ("_its_own", Some(Other)),
    ] {
        let (run, _) = after_prompt(&[], &[json!({"id": 3, "result": {"stopReason": reason}})]);
        assert_eq!((run.interruption, run.failures), (why, Vec::new()));
    }
}

#[test]
fn an_errors_data_gives_its_cause() {
    for (data, kind, why) in [
        (json!({"info": "usage_limit_exceeded"}), RateLimit, None),
        (json!({"details": "API Error: 529"}), Api, Some(Outage)),
        (json!({"statusCode": 502}), Api, Some(Outage)),
        (json!("read ECONNRESET"), Api, Some(Outage)),
        (json!({"message": "no such tool"}), Api, None),
        (Value::Null, Api, None),
    ] {
        let error = json!({"code": -32603, "message": "Internal error", "data": data});
        let (run, _) = after_prompt(&[], &[json!({"id": 3, "error": error})]);
        assert_eq!(
            (run.failures, run.interruption),
            (vec![kind], why),
            "{data}"
        );
    }
}

#[test]
fn an_agent_of_another_version_gets_no_session() {
    let (run, written) = talk(&[], &[json!({"id": 1, "result": {"protocolVersion": 2}})]);
    assert_eq!((run.failures, written.len()), (vec![Api], 1));
}

#[test]
fn a_login_that_needs_no_person_is_made_when_it_is_asked_for() {
    let asked = |methods: Value, later: &[Value]| {
        let opening = [
            json!({"id": 1, "result": {"protocolVersion": 1, "authMethods": methods}}),
            json!({"id": 2, "error": {"code": -32000, "message": "Authentication required"}}),
        ];
        let (run, written) = talk(&[], &[&opening, later].concat());
        let name = |call: &Value| {
            call["params"]
                .get("methodId")
                .unwrap_or(&call["method"])
                .clone()
        };
        (
            run.failures,
            Value::from_iter(written[2..].iter().map(name)),
        )
    };
    let methods =
        json!([{"id": "browser"}, {"id": "one-api-key"}, {"id": "two", "type": "env_var"}]);
    let refusal = |id: u8| json!({"id": id, "error": {"code": -32603, "message": "not set"}});
    let second_works = [
        refusal(3),
        json!({"id": 4, "result": {}}),
        json!({"id": 5, "result": {"sessionId": "s"}}),
        json!({"id": 6, "result": {"stopReason": "end_turn"}}),
    ];
    assert_eq!(
        asked(methods.clone(), &second_works),
        (
            vec![],
            json!(["one-api-key", "two", "session/new", "session/prompt"])
        )
    );
    assert_eq!(
        asked(methods, &[refusal(3), refusal(4)]),
        (vec![Auth], json!(["one-api-key", "two"]))
    );
    assert_eq!(
        asked(json!([{"id": "own"}]), &[refusal(3)]),
        (vec![Auth], json!(["own"]))
    );
    for attended in [
        json!([{"id": "a"}, {"id": "b"}]),
        json!([{"id": "key", "type": "terminal"}]),
    ] {
        assert_eq!(asked(attended, &[]), (vec![Auth], json!([])));
    }
}

#[test]
fn a_request_that_names_only_a_calls_id_is_judged_by_that_calls_kind() {
    for (kind, tool, answer) in [
        (json!("execute"), Tool::Read, "no"),
        (json!("execute"), Tool::Shell, "yes"),
        (json!("edit"), Tool::Shell, "no"),
        (json!("read"), Tool::Read, "yes"),
        (Value::Null, Tool::Read, "no"),
        (Value::Null, Tool::Shell, "yes"),
    ] {
        let call = json!({"sessionUpdate": "tool_call", "toolCallId": "t", "kind": kind, "status": "pending"});
        let options = json!([{"optionId": "yes", "kind": "allow_once"}, {"optionId": "no", "kind": "reject_once"}]);
        let records = [
            json!({"method": "session/update", "params": {"update": call}}),
            json!({"id": 99, "method": "session/request_permission", "params": {"toolCall": {"toolCallId": "t"}, "options": options}}),
        ];
        let (_, written) = after_prompt(&[tool], &records);
        assert_eq!(
            written[3]["result"]["outcome"]["optionId"], answer,
            "{kind} {tool:?}"
        );
    }
}
