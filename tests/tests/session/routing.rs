//! Which CLI and model run a role, and what it is told.

use serde_json::{Value, json};

use crate::puppet::{Session, refused, run, task, text, world};

fn seat(result: &Value) -> String {
    format!(
        "{} {}",
        text(&result["metadata"]["runtime"]),
        text(&result["metadata"]["model"])
    )
}

#[test]
fn children_inherit_the_mode_and_no_variable_of_theirs_changes_it() {
    let mut world = world();
    world.install_agent("codex");
    let script = "#!sh\nALP_MODE=ultra alp delegate worker -- x";
    assert_eq!(
        seat(&world.alp(&["run", "--", script]).ok().json()),
        "codex gpt-5.6-sol"
    );
    world.set("ALP_MODE", "high");
    assert_eq!(
        seat(&world.alp(&["run", "--", script]).ok().json()),
        "claude claude-opus-5"
    );
    assert_eq!(
        seat(
            &world
                .alp(&["run", "--mode", "low", "--", script])
                .ok()
                .json()
        ),
        "claude claude-sonnet-5"
    );
}

#[test]
fn an_installed_runtime_stands_in_unless_the_user_chose_the_model() {
    let world = world();
    let main = Session::open(&world);
    assert_eq!(
        main.delegate("search", "true").ok().json()["metadata"]["runtime"],
        "claude"
    );
    world.machine_settings(json!({"modes": {"*": {"search": {"model": "gpt-5.6-luna"}}}}));
    refused(main.delegate("search", "true"), "RUNTIME_UNAVAILABLE").says("codex is not installed");
    world.install_agent("codex");
    assert_eq!(
        seat(&main.delegate("search", "true").ok().json()),
        "codex gpt-5.6-luna"
    );

    world.machine_settings(json!({"runtimes": ["claude", "codex"]}));
    assert_eq!(
        main.delegate("search", "true").ok().json()["metadata"]["runtime"],
        "claude"
    );
    world.machine_settings(json!({"runtimes": ["gemini"]}));
    refused(main.delegate("search", "true"), "RUNTIME_UNAVAILABLE");
    world.machine_settings(
        json!({"modes": {"*": {"search": {"runtime": "command", "model": "sh"}}}}),
    );
    refused(main.delegate("search", "true"), "RUNTIME_UNAVAILABLE").says("runs commands");
}

#[test]
fn a_runtime_that_fails_to_log_in_is_skipped_for_the_rest_of_the_session() {
    let world = world();
    world.install_agent("codex");
    let main = Session::open(&world);
    let logged_out = r#"echo '{"type":"result","is_error":true,"api_error_status":401,"result":"Invalid API key"}'; exit 1"#;
    let failed = main.delegate("review", logged_out).exits(1).json();
    assert_eq!(
        (&failed["metadata"]["runtime"], &failed["error"]["code"]),
        (&json!("claude"), &json!("RUNTIME_FAILED"))
    );
    assert_eq!(
        main.delegate("review", "true").ok().json()["metadata"]["runtime"],
        "codex"
    );
    assert_eq!(
        Session::open(&world).delegate("review", "true").ok().json()["metadata"]["runtime"],
        "claude"
    );
}

#[test]
fn each_role_is_told_its_own_limits() {
    let world = world();
    let show = "cat $CLAUDE_CONFIG_DIR/instructions.md";
    let main = run(&world, show)
        .ok()
        .prints("alp delegate worker")
        .prints("The session ends at 20");
    assert!(!main.stdout.contains("Disposition:"));
    run(
        &world,
        &format!(
            "alp delegate worker --write-scope docs -- {} | jq -r .output",
            task(show)
        ),
    )
    .prints(&format!(
        "Owned paths (you may write): `{}/docs`",
        world.repo.display()
    ))
    .prints("Disposition:");
}
