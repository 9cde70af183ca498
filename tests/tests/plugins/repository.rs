//! Plugins that a repository ships.

use alp_tests::World;
use serde_json::json;

use crate::support::{frozen, gate, judged_by, session};

fn ship(world: &World, kind: &str) {
    world
        .alp(&["plugin", "install", "--project", &frozen(world, kind)])
        .ok();
}

fn trust(world: &World) {
    world.on_terminal("alp trust plugins", "yes\n").ok();
}

#[test]
fn an_evaluator_runs_only_while_every_byte_is_trusted() {
    let world = World::new();
    ship(&world, "evaluator");
    let run = || {
        gate(
            &world,
            json!({"acceptance_criteria": judged_by("frozen-evaluator")}),
        )
    };
    run().exits(2).says("is not trusted");
    world
        .sh("echo yes | alp trust plugins")
        .exits(1)
        .says("TERMINAL_REQUIRED");
    world.on_terminal("alp trust plugins", "no\n").exits(1);
    run().exits(2);

    trust(&world);
    run().ok();
    for file in ["plugin.toml", "plugin.wasm"] {
        let path = format!(".alp/plugins/frozen-evaluator/{file}");
        world.sh(&format!("echo >> {path}")).ok();
        run().exits(2).says("has changed since it was trusted");
        world.sh(&format!("truncate -s -1 {path}")).ok();
        run().ok();
    }
    world.alp(&["trust", "plugins", "--revoke"]).ok();
    run().exits(2).says("is not trusted");
}

#[test]
fn a_router_is_asked_once_trusted_and_a_change_does_not_switch_it_off() {
    let world = World::new();
    ship(&world, "router");
    let delegate = || session(&world, "alp delegate worker -- work");
    delegate()
        .ok()
        .prints(r#""status": "completed""#)
        .says("alp trust plugins");
    trust(&world);
    delegate().ok().prints("WRITE_SCOPE_REQUIRED");
    world
        .sh("echo >> .alp/plugins/frozen-router/plugin.toml")
        .ok();
    delegate()
        .exits(2)
        .says("PLUGIN_UNTRUSTED: plugin `frozen-router`");
}

#[test]
fn gate_check_asks_the_router() {
    let world = World::new();
    ship(&world, "router");
    trust(&world);
    let check = |scope: serde_json::Value| {
        let task = json!({"id": "t", "goal": "Work", "scope": scope, "acceptance_criteria": [{"id": "ok", "verify": {"cmd": "false"}}]});
        world.write("../task.yaml", task.to_string());
        world.alp(&["gate", "check", "../task.yaml"])
    };
    check(json!({})).exits(1).prints("WRITE_SCOPE_REQUIRED");
    check(json!({"allowed_paths": ["src"]}))
        .ok()
        .prints("The router chooses ");
}

#[test]
fn no_agent_can_install_or_trust() {
    let world = World::new();
    ship(&world, "evaluator");
    for command in [
        "alp plugin install .alp/plugins/frozen-evaluator",
        "alp trust plugins",
    ] {
        session(&world, command).ok().prints("PRINCIPAL_REQUIRED");
    }
    world
        .alp(&["plugin", "list"])
        .ok()
        .prints("repository, not trusted");
    assert!(!world.exists(world.home.join(".alp/plugins")));
}

#[test]
fn presets_and_adapters_never_come_from_a_repository() {
    let world = World::new();
    for kind in ["toolchain", "runtime-adapter"] {
        let directory = frozen(&world, kind);
        world
            .alp(&["plugin", "install", "--project", &directory])
            .exits(2)
            .says("PLUGIN_NOT_ALLOWED");
        world
            .sh(&format!(
                "mkdir -p .alp/plugins && cp -r {directory} .alp/plugins/"
            ))
            .ok();
    }
    world
        .on_terminal("alp trust plugins", "yes\n")
        .exits(2)
        .prints("PLUGIN_NOT_ALLOWED");
    gate(&world, json!({"executor": "frozen-runtime-adapter"}))
        .exits(2)
        .says("frozen-runtime-adapter");
    world.machine_settings(json!({"toolchain": {"presets": ["frozen-toolchain"]}}));
    gate(&world, json!({})).exits(2).says("PRESET_UNKNOWN");
}
