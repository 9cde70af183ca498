use alp_tests::World;
use serde_json::{Value, json};

use crate::in_session;

fn shown(world: &World) -> Value {
    world.alp(&["mode", "show", "--json"]).ok().json()
}

fn worker(world: &World) -> Value {
    let shown = shown(world);
    let seat = shown["roles"]
        .as_array()
        .unwrap()
        .iter()
        .find(|seat| seat["role"] == "worker")
        .unwrap();
    json!([
        seat["runtime"],
        seat["model"],
        seat["reasoningEffort"],
        seat["error"]["code"]
    ])
}

#[test]
fn the_saved_mode_reaches_a_session_unless_the_variable_outranks_it() {
    let mut world = World::new();
    let worker_arguments =
        |world: &World| in_session(world, "alp delegate worker -- '#!sh\necho $AGENT_ARGS'").ok();
    world
        .alp(&["mode", "show"])
        .ok()
        .prints("mode medium  ·  the default");
    world.alp(&["mode", "set", "low"]).ok();
    world
        .alp(&["mode", "set", "lowest"])
        .exits(2)
        .says("UNKNOWN_MODE");
    world
        .alp(&["mode", "show"])
        .ok()
        .prints("mode low  ·  saved");
    worker_arguments(&world).prints("claude-sonnet-5");
    world.set("ALP_MODE", "high");
    world
        .alp(&["mode", "set", "low"])
        .ok()
        .says("ALP_MODE is set to high");
    world
        .alp(&["mode", "show"])
        .ok()
        .prints("mode high  ·  from ALP_MODE");
    worker_arguments(&world).prints("claude-opus-5");
}

#[test]
fn show_gives_what_would_run_and_the_overrides_behind_it() {
    let world = World::new();
    assert_eq!(worker(&world)[0], "claude");
    world.machine_settings(json!({"modes": {"*": {"worker": {"reasoningEffort": "max"}}}}));
    let project = json!({"modes": {"medium": {"worker": {"model": "gpt-6-astra"}}, "low": {"oracle": {"reasoningEffort": "low"}}}});
    let file = world.write(".alp/settings.json", project.to_string());
    assert_eq!(
        worker(&world),
        json!(["codex", "gpt-6-astra", "max", "RUNTIME_UNAVAILABLE"])
    );
    world.install_agent("codex");
    assert_eq!(worker(&world), json!(["codex", "gpt-6-astra", "max", null]));
    assert_eq!(
        shown(&world)["overrides"],
        json!([
            {"file": world.home.join(".alp/settings.json"), "key": "modes.*.worker", "value": {"reasoningEffort": "max"}},
            {"file": file, "key": "modes.medium.worker", "value": {"model": "gpt-6-astra"}},
        ])
    );
}
