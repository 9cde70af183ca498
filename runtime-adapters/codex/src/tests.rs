use alp_adapter_common::testing::{Run, plan, request, run, state_file};
use alp_sdk::Variable;
use alp_sdk::adapter::FailureKind::{Api, Auth, ModelNotFound, RateLimit};
use serde_json::{Value, json};

use crate::Codex;

const CONFIG: &str = "/home/u/.codex/config.toml";

const ROLLOUT: &str = r#"
    T {"type":"token_usage_record","payload":{"response_id":"a","usage":{"input_tokens":10,"cached_input_tokens":3,"cache_write_input_tokens":2,"output_tokens":4}}}
    T {"type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","id":"call","command":["bash","-c","make"],"status":"failed","aggregated_output":"no rule"}}}
    T {"type":"event_msg","payload":{"type":"token_count","info":{"total_token_usage":{"input_tokens":10,"cached_input_tokens":3,"cache_write_input_tokens":2,"output_tokens":4}}}}
    T {"type":"token_usage_record","payload":{"response_id":"b","usage":{"input_tokens":1,"output_tokens":1}}}
    T {"type":"event_msg","payload":{"type":"item_completed","item":{"type":"AgentMessage","content":[{"type":"Text","text":"Stuck."}]}}}"#;

#[test]
fn the_stream_and_the_rollout_tell_the_same_story_once() {
    let stream = r#"
        {"type":"item.started","item":{"id":"1","type":"command_execution","command":"make"}}
        {"type":"error","message":"Reconnecting... 1/5 (401 Unauthorized)"}
        {"type":"item.completed","item":{"id":"1","type":"command_execution","command":"make","status":"failed","aggregated_output":"no rule"}}
        {"type":"item.completed","item":{"id":"2","type":"agent_message","text":"Stuck."}}"#;
    let expected = Run {
        answer: Some("Stuck.".into()),
        usage: [Some(6), Some(5), Some(3), Some(2)],
        calls: vec!["exec_command: make".into()],
        errors: vec!["no rule".into()],
        ..Run::default()
    };
    let mut request = request();
    assert_eq!(
        run::<Codex>(&request, &(stream.to_owned() + ROLLOUT), Some(1)),
        expected
    );
    request.interactive = true;
    let expected = Run {
        done: true,
        ..expected
    };
    assert_eq!(run::<Codex>(&request, ROLLOUT, Some(0)), expected);
}

#[test]
fn failed_turns_are_told_apart() {
    for (message, kind) in [
        ("unexpected status 401 Unauthorized: no, url: u", Auth),
        ("Missing environment variable: `KEY`.", Auth),
        (
            "exceeded retry limit, last status: 429 Too Many Requests",
            RateLimit,
        ),
        ("You've hit your usage limit. Try again later.", RateLimit),
        (
            "unexpected status 404 Not Found: no such model",
            ModelNotFound,
        ),
        ("stream disconnected before completion", Api),
    ] {
        let line = json!({"type": "turn.failed", "error": {"message": message}}).to_string();
        assert_eq!(run::<Codex>(&request(), &line, Some(1)).failures, [kind]);
    }
}

#[test]
fn provider_settings_carry_over_and_programs_do_not() {
    let saved = "\u{feff}# mine\r\nnotify = ['beep']\r\nmodel_provider = 'own'\r\n[model_providers.own]\r\nbase_url = 'u'\r\n[mcp_servers.x]\r\ncommand = 'x'\r\n";
    let plan = plan::<Codex>(&request(), &[(CONFIG, saved)]).unwrap();
    let config: Value = toml::from_str(state_file(&plan, "config.toml").unwrap()).unwrap();
    assert_eq!(config["model_provider"], "own");
    assert_eq!(config["model_providers"], json!({"own": {"base_url": "u"}}));
    assert_eq!(
        (config.get("notify"), config.get("mcp_servers")),
        (None, None)
    );
}

#[test]
fn broken_settings_refuse_the_launch() {
    let error = plan::<Codex>(&request(), &[(CONFIG, "a = 1\nmodel = gpt")]).unwrap_err();
    assert!(
        error.to_string().starts_with(&format!("{CONFIG}:2: ")),
        "{error}"
    );
}

#[test]
fn a_keyring_login_is_refused_unless_there_is_a_key() {
    let files = [(CONFIG, "cli_auth_credentials_store = 'keyring'")];
    let mut request = request();
    let error = plan::<Codex>(&request, &files).unwrap_err();
    assert!(error.to_string().contains("run `codex login` again"));
    request.variables = vec![Variable::new("CODEX_API_KEY", "k")];
    assert!(plan::<Codex>(&request, &files).is_ok());
}

#[test]
fn instructions_go_from_the_user_to_the_nearest_directory() {
    let files = [
        ("/project/app/AGENTS.md", "overridden"),
        ("/project/app/AGENTS.override.md", "near"),
        ("/project/AGENTS.md", "root"),
        ("/home/u/.codex/AGENTS.md", "user"),
    ];
    let plan = plan::<Codex>(&request(), &files).unwrap();
    let lines = state_file(&plan, "AGENTS.md").unwrap().lines();
    let texts: Vec<_> = lines
        .filter(|line| line.starts_with(char::is_alphabetic))
        .collect();
    assert_eq!(texts, ["user", "root", "near"]);
}
