//! Installing, listing and removing, and the manifest as people save it.

use alp_tests::World;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{edit, frozen, gate, install, judged_by};
use crate::wat::{passing, project};

fn listed(world: &World, name: &str) -> Option<Value> {
    let rows = world.alp(&["plugin", "list", "--json"]).ok().json();
    rows.as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == name)
        .cloned()
}

#[test]
fn a_plugin_is_pinned_listed_and_removed() {
    let world = World::new();
    let directory = project(&world, "lenient", "evaluator", &passing(), "");
    let task = || json!({"acceptance_criteria": judged_by("lenient")});
    gate(&world, task()).exits(2).says("lenient");

    let sha256 = hex::encode(Sha256::digest(passing()));
    world
        .alp(&["plugin", "install", &directory])
        .ok()
        .prints(&sha256);
    std::fs::remove_dir_all(directory).unwrap();
    let row = json!({"name": "lenient", "origin": "installed", "kind": "evaluator", "version": "1.0.0", "sha256": sha256, "trust": null, "error": null});
    assert_eq!(listed(&world, "lenient"), Some(row));
    world
        .alp(&["plugin", "inspect", "lenient"])
        .ok()
        .prints("evaluator of alp:plugin@0.1.2");
    gate(&world, task()).ok();

    world
        .sh("printf x | tee -a ~/.alp/plugins/lenient/*.wasm")
        .ok();
    gate(&world, task())
        .exits(2)
        .says("plugin `lenient` no longer has the SHA-256");
    assert_eq!(
        listed(&world, "lenient").unwrap()["error"]["code"],
        "PLUGIN_CHANGED"
    );

    world.alp(&["plugin", "remove", "lenient"]).ok();
    assert_eq!(listed(&world, "lenient"), None);
    for name in ["lenient", "tamper", "..", ""] {
        world
            .alp(&["plugin", "remove", name])
            .exits(2)
            .says("PLUGIN_NOT_FOUND");
    }
}

#[test]
fn a_bare_component_is_named_by_its_file_and_its_world() {
    let world = World::new();
    world
        .sh(&format!(
            "cp {}/plugin.wasm strict.wasm",
            frozen(&world, "router")
        ))
        .ok();
    world
        .alp(&["plugin", "install", "strict.wasm"])
        .ok()
        .prints("installed router `strict`");
    world
        .alp(&["plugin", "install", "strict.wasm", "--name", "default"])
        .exits(2)
        .says("PLUGIN_NAME_TAKEN");
    gate(&world, json!({"acceptance_criteria": judged_by("strict")}))
        .exits(2)
        .says("is of the kind `router`");
}

#[test]
fn a_refused_upgrade_leaves_the_old_version() {
    let world = World::new();
    install(
        &world,
        &project(&world, "lenient", "evaluator", &passing(), ""),
    );
    let broken = project(&world, "lenient", "evaluator", b"oops", "");
    world
        .alp(&["plugin", "install", &broken])
        .exits(2)
        .says("plugin `lenient` is not WebAssembly");
    gate(&world, json!({"acceptance_criteria": judged_by("lenient")})).ok();
}

#[test]
fn two_plugins_cannot_share_a_preset() {
    let world = World::new();
    let directory = frozen(&world, "toolchain");
    install(&world, &directory);
    install(&world, &directory);
    world
        .alp(&["plugin", "install", &directory, "--name", "second"])
        .exits(2)
        .says("PLUGIN_NAME_TAKEN");
}

#[test]
fn a_manifest_is_read_as_people_save_it() {
    let world = World::new();
    let directory = project(
        &world,
        "lenient",
        "evaluator",
        &passing(),
        "[config] # mine\nword = 'tệp'\n",
    );
    let manifest = format!("{directory}/plugin.toml");
    let inspect = || world.alp(&["plugin", "inspect", &directory, "--json"]);
    let clean = world.read(&manifest);
    let expected = inspect().ok().json();
    assert_eq!(expected["config"], json!({"word": "tệp"}));
    world.write(
        &manifest,
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
    );
    assert_eq!(inspect().ok().json(), expected);

    for (old, new, message) in [
        (
            "\"1.0.0\"",
            "1.0",
            "plugin.toml:2: invalid type: floating point `1.0`, expected a string, at `version = 1.0`",
        ),
        (
            "\"evaluator\"",
            "\"judge\"",
            "plugin.toml:3: unknown variant `judge`",
        ),
        ("kind = ", "kind =\u{a0}", "plugin.toml:3: a no-break space"),
        (
            "[config]",
            "[konfig]",
            "plugin.toml:4: unknown field `konfig`",
        ),
        (
            "version",
            "# version",
            "plugin.toml: missing field `version`",
        ),
        (
            "\"lenient\"",
            "\"../x\"",
            "plugin.toml: name: `../x` cannot name a plugin",
        ),
        (
            "[config]",
            "timeout_ms = 0\n[config]",
            "timeout_ms: must be from 1",
        ),
    ] {
        world.write(&manifest, &clean);
        edit(&world, &manifest, old, new);
        inspect()
            .exits(2)
            .says("PLUGIN_MANIFEST_INVALID")
            .says(message);
    }
    world.write(
        &manifest,
        format!("{clean}deep = {}{}", "[".repeat(50_000), "]".repeat(50_000)),
    );
    inspect().exits(2).says("PLUGIN_MANIFEST_INVALID");
    world.write(&manifest, clean + &"#".repeat(300_000));
    inspect().exits(2).says("FILE_TOO_LARGE");
}
