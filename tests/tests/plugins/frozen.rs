//! What was built for `alp:plugin@0.1.0` must work in every later alp. Never rebuild these fixtures.

use alp_tests::{World, project_root};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{copy, frozen, gate, install, judged_by};

#[test]
fn a_component_of_each_kind_still_loads_and_answers() {
    let world = World::new();
    for kind in ["router", "toolchain", "evaluator", "runtime-adapter"] {
        let project = frozen(&world, kind);
        world
            .alp(&["plugin", "test", &project])
            .ok()
            .prints("passed, 0 failed");
        install(&world, &project);
    }
}

#[test]
fn an_adapter_that_names_no_host_gets_its_hosts_from_the_settings() {
    let world = World::new();
    install(&world, &frozen(&world, "runtime-adapter"));
    let task = json!({"executor": "frozen-runtime-adapter"});
    world.write(
        world.bin.join("frozen-runtime-adapter"),
        "#!/bin/sh\necho finished\n",
    );
    world
        .sh(&format!(
            "chmod +x '{}'/frozen-runtime-adapter",
            world.bin.display()
        ))
        .ok();
    gate(&world, task.clone())
        .exits(2)
        .says("MODEL_HOST_UNKNOWN");
    world.machine_settings(json!({"agents": {"frozen-runtime-adapter": {"hosts": []}}}));
    gate(&world, task).ok();
}

#[test]
fn what_the_first_release_installed_still_runs() {
    let world = World::new();
    let record = copy(&world, "tests/fixtures/plugins-0.1.0/installed");
    let project = frozen(&world, "evaluator");
    let place = "~/.alp/plugins/frozen-evaluator";
    let digest = world.read_json(format!("{record}/installed.json"))["sha256"].clone();
    world.sh(&format!("mkdir ~/.alp/plugins; mv {record} {place}; cp {project}/plugin.wasm {place}/{digest}.wasm")).ok();
    let criteria = judged_by("frozen-evaluator");
    gate(&world, json!({"acceptance_criteria": criteria})).ok();
    gate(
        &world,
        json!({"command": "echo TODO > a", "acceptance_criteria": criteria}),
    )
    .exits(10);
}

/// It grows only by what is marked `@since`. Comments may change.
#[test]
fn the_first_contract_is_unchanged() {
    let mut contract = String::new();
    let addition =
        regex::Regex::new(r"(?m)^@since.*\n(.*\{\n( .*\n|\n)*\})|^ +@since.*\n.*;").unwrap();
    for name in [
        "types",
        "router",
        "toolchain",
        "evaluator",
        "runtime-adapter",
    ] {
        let wit = std::fs::read_to_string(project_root().join(format!("wit/{name}.wit"))).unwrap();
        let wit = addition
            .replace_all(&wit, "")
            .replace("plugin@0.1.2", "plugin@0.1.0");
        let code = wit
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        contract.extend(code.flat_map(str::split_whitespace));
    }
    assert_eq!(
        hex::encode(Sha256::digest(contract)),
        "c8b9185847695fbce159d280c92f3fb7009f28e5e2a5a97fc46f28c426d1402f"
    );
}
