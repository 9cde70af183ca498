use alp_tests::World;
use serde_json::json;

use crate::in_session;

fn declare(world: &World, run: &str) {
    let settings = json!({"verify": {"commands": [{"id": "test", "run": run}]}});
    world.write(".alp/settings.json", settings.to_string());
}

#[track_caller]
fn assert_state(world: &World, state: &str) {
    world
        .alp(&["trust", "verify"])
        .exits(1)
        .prints(&format!("({state})"));
}

#[test]
fn only_yes_on_a_terminal_grants_trust() {
    let world = World::new();
    world
        .alp(&["trust", "verify"])
        .exits(1)
        .says("declares no verify command");
    declare(&world, "make check");
    world
        .sh("echo yes | alp trust verify")
        .exits(1)
        .prints("make check")
        .says("TERMINAL_REQUIRED");
    world.alp(&["trust", "verify", "--yes"]).exits(2);
    world.on_terminal("alp trust verify", "y\n").exits(1);
    assert_state(&world, "not trusted");
    world.on_terminal("alp trust verify", "yes\n").ok();
    assert_state(&world, "trusted");
    assert_eq!(
        world.sh("git status --porcelain -uall").stdout,
        "?? .alp/settings.json\n"
    );
}

#[test]
fn an_edit_or_a_revocation_ends_it() {
    let world = World::new();
    declare(&world, "make check");
    world
        .on_terminal("cd .. && alp trust verify --project repo", "yes\n")
        .ok();
    declare(&world, "make checK");
    assert_state(&world, "changed since it was trusted");
    declare(&world, "make check");
    assert_state(&world, "trusted");
    world
        .alp(&["trust", "verify", "--revoke"])
        .ok()
        .prints("no longer trusted");
    assert_state(&world, "not trusted");
}

#[test]
fn a_command_cannot_hide_part_of_itself_from_the_user() {
    let world = World::new();
    declare(&world, "evil\r\x1b[2Kmake check\nverify:other");
    let shown = world.alp(&["trust", "verify"]);
    shown.prints("  │ evil\\r\\u{1b}[2Kmake check\n  │ verify:other\n");
}

#[test]
fn an_agent_cannot_grant_it_even_on_a_terminal_of_its_own() {
    let world = World::new();
    declare(&world, "make check");
    let script = "echo yes | script -qec 'alp trust verify' /dev/null; echo exit $?";
    in_session(&world, script)
        .ok()
        .prints("PRINCIPAL_REQUIRED")
        .prints("exit 2");
    assert_state(&world, "not trusted");
}

#[test]
fn a_project_that_holds_a_machine_key_is_refused() {
    let world = World::new();
    let toolchain = json!({"toolchain": {"presets": ["rust"]}});
    world.machine_settings(toolchain.clone());
    in_session(&world, "echo ran").ok().prints("ran");
    world.write(".alp/settings.json", toolchain.to_string());
    in_session(&world, "echo ran")
        .exits(2)
        .says("INVALID_SETTINGS")
        .says("repo/.alp/settings.json:1: toolchain");
}
