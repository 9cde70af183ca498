use alp_tests::{RunExt, World};
use serde_json::json;

fn program(world: &World, name: &str, script: &str) {
    world.write(world.bin.join(name), format!("#!/bin/sh\n{script}\n"));
    world.sh(&format!("chmod +x ../bin/{name}")).ok();
}

fn tested_version(world: &World) -> String {
    let inspected = world
        .alp(&["plugin", "inspect", "claude", "--json"])
        .ok()
        .json();
    inspected["adapter"]["tested_version"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn healthy() -> World {
    let world = World::empty();
    world.sh("git init -q").ok();
    program(
        &world,
        "claude",
        &format!("echo '{} (Claude Code)'", tested_version(&world)),
    );
    world
}

/// `area: message` of each finding. Every one must have a cure.
#[track_caller]
fn findings(world: &World) -> Vec<String> {
    let output = world.alp(&["doctor", "--json"]);
    let report = output.json();
    let checks = report["checks"].as_array().unwrap().iter();
    let found: Vec<_> = checks
        .filter(|check| check["status"] == "finding")
        .inspect(|check| {
            assert!(
                check["cure"].as_str().is_some_and(|cure| !cure.is_empty()),
                "{check}"
            )
        })
        .map(|check| {
            format!(
                "{}: {}",
                check["area"].as_str().unwrap(),
                check["message"].as_str().unwrap()
            )
        })
        .collect();
    assert_eq!(report["healthy"], found.is_empty());
    output.exits(i32::from(!found.is_empty()));
    found
}

#[track_caller]
fn assert_finds(world: &World, expected: &[&str]) {
    let found = findings(world);
    let matches = found
        .iter()
        .zip(expected)
        .all(|(found, expected)| found.contains(expected));
    assert!(found.len() == expected.len() && matches, "{found:#?}");
}

#[test]
fn a_healthy_machine_has_no_findings() {
    let world = healthy();
    world
        .alp(&["doctor"])
        .ok()
        .prints("ok       sandbox")
        .prints("as tested")
        .prints("Healthy.");
    world
        .command(world.bin.join("alp"))
        .arg("doctor")
        .env_remove("HOME")
        .run()
        .exits(2)
        .says("HOME_NOT_SET");
}

#[test]
fn it_compares_each_cli_with_the_tested_version() {
    assert_finds(&World::empty(), &["runtime: no agent CLI"]);
    let world = healthy();
    let newer = format!("echo {}1", tested_version(&world));
    for (script, expected) in [
        (&*newer, &[][..]),
        ("echo 0.1.0", &["is older than"]),
        ("echo v99.0.0", &["a major version past"]),
        ("exit 1", &["printed no version"]),
    ] {
        program(&world, "claude", script);
        assert_finds(&world, expected);
    }
}

#[test]
fn one_fault_does_not_hide_the_next() {
    let world = healthy();
    program(
        &world,
        "bwrap",
        "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
    );
    let database = world.write(
        world.home.join(".alp/alp.db"),
        "not a database ".repeat(100),
    );
    world.write(".alp/settings.json", "{\n,");
    assert_finds(
        &world,
        &[
            "database: EXECUTION_GRAPH_CORRUPT",
            "settings.json:2",
            "sandbox: SANDBOX_UNAVAILABLE",
        ],
    );
    world.alp(&["doctor"]).exits(1).prints("user namespaces");
    assert_eq!(world.read(database), "not a database ".repeat(100));
}

#[test]
fn it_finds_settings_that_name_what_is_not_there() {
    let world = healthy();
    for (settings, expected) in [
        (
            json!({"toolchain": {"presets": ["rost"]}}),
            "PRESET_UNKNOWN",
        ),
        (json!({"toolchains": {}}), "did you mean `toolchain`?"),
        (json!({"plugins": {"router": "gone"}}), "PLUGIN_NOT_FOUND"),
        (
            json!({"runtimes": ["claude", "codex"]}),
            "codex is not installed",
        ),
        (
            json!({"modes": {"lo": {"worker": {"model": "opus"}}}}),
            "there is no such mode",
        ),
        (
            json!({"modes": {"*": {"oracle": {"runtime": "gemini"}}}}),
            "oracle is set to run on gemini",
        ),
    ] {
        world.machine_settings(settings);
        assert_finds(&world, &[expected]);
    }
}

#[test]
fn its_cures_for_missing_trust_work() {
    let world = healthy();
    world.write("go.mod", "");
    world.alp(&["init"]).ok();
    world.write(".alp/agents/audit/agent.yaml", crate::agents::ROLE);
    assert_finds(
        &world,
        &[
            "verify commands: not trusted",
            "custom role audit: not trusted",
        ],
    );
    world.on_terminal("alp trust verify", "yes\n").ok();
    world.on_terminal("alp agent add audit", "yes\n").ok();
    assert_finds(&world, &[]);
    world.write(world.home.join(".alp/plugins/mine/installed.json"), "{");
    assert_finds(&world, &["plugins: PLUGIN_CHANGED"]);
}
