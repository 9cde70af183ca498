//! What `alp plugin new` generates works as it is.

use std::os::unix::fs::PermissionsExt;

use alp_tests::World;
use serde_json::json;

use crate::support::{author, edit, gate, generate, install, judged_by, session};

/// Generated, tested natively and through the host, and installed.
fn rust_plugin(name: &str, kind: &str) -> World {
    let world = author();
    let project = generate(&world, name, kind, "rust");
    world
        .alp(&["plugin", "build", &project])
        .ok()
        .prints("plugin.wasm");
    world
        .alp(&["plugin", "test", &project])
        .ok()
        .prints("passed, 0 failed");
    world
        .sh(&format!("cd {project} && cargo test --quiet"))
        .ok()
        .prints("1 passed");
    install(&world, &project);
    world
}

#[test]
fn a_rust_evaluator_decides_a_gate_and_a_delegation() {
    let world = rust_plugin("no-todo", "evaluator");
    let writing = |word: &str| json!({"command": format!("echo {word} > {word}.txt"), "acceptance_criteria": judged_by("no-todo")});
    gate(&world, writing("TODO")).exits(10);
    gate(&world, writing("done")).ok();

    let delegate = |word: &str| {
        let task = format!("'#!sh\necho {word} >> notes.txt'");
        session(
            &world,
            &format!("alp delegate worker --require-evidence plugin:no-todo -- {task}"),
        )
        .ok()
    };
    delegate("TODO").prints(r#""evaluation": "unsatisfied""#);
    delegate("done").prints(r#""evaluation": "satisfied""#);
}

#[test]
fn a_rust_router_refuses_a_delegation() {
    let world = rust_plugin("scoped", "router");
    world.write("src/a", "");
    let unscoped = "alp delegate worker -- work";
    session(&world, unscoped)
        .ok()
        .prints(r#""status": "completed""#);
    world.machine_settings(json!({"plugins": {"router": "scoped"}}));
    session(&world, unscoped)
        .ok()
        .prints("WRITE_SCOPE_REQUIRED");
    session(&world, "alp delegate worker --write-scope src -- work")
        .ok()
        .prints(r#""status": "completed""#);
    world.machine_settings(
        json!({"plugins": {"router": "scoped", "config": {"scoped": {"needs_scope": []}}}}),
    );
    session(&world, unscoped)
        .ok()
        .prints(r#""status": "completed""#);
}

#[test]
fn a_rust_preset_opens_a_cache() {
    let world = rust_plugin("zig", "toolchain");
    world.write(world.home.join(".cache/zig/old"), "");
    let task = || json!({"acceptance_criteria": [{"id": "builds", "verify": {"cmd": "touch ~/.cache/zig/new"}}]});
    gate(&world, task()).exits(10);
    world.machine_settings(json!({"toolchain": {"add": ["zig"]}}));
    gate(&world, task()).ok();
    assert!(!world.exists(world.home.join(".cache/zig/new")));
}

#[test]
fn a_rust_adapter_runs_a_gate_and_a_role() {
    let mut world = rust_plugin("aider", "runtime-adapter");
    let cli = world.write(
        world.bin.join("aider"),
        "#!/bin/sh\n{ echo \"$*\"; cat; echo \"$MODEL_API_KEY\"; } > seen.txt\necho finished\n",
    );
    std::fs::set_permissions(cli, std::fs::Permissions::from_mode(0o755)).unwrap();
    world.set("MODEL_API_KEY", "made-up-made-up-made-up");
    gate(&world, json!({"executor": "aider", "model": "large"})).ok();
    assert!(world.read("seen.txt").starts_with("--model large\n"));
    assert!(world.read("seen.txt").contains("alp-placeholder-"));

    world.machine_settings(json!({"modes": {"*": {"worker": {"runtime": "aider"}}}}));
    session(&world, "alp delegate worker -- mend the fence")
        .ok()
        .prints(r#""runtime": "aider""#);
    assert!(world.read("seen.txt").contains("mend the fence"));
}

fn pass_their_fixtures(language: &str, kinds: &[&str]) {
    let world = author();
    for kind in kinds {
        let project = generate(&world, &format!("my-{kind}"), kind, language);
        world
            .alp(&["plugin", "test", &project])
            .ok()
            .prints("passed, 0 failed");
    }
}

#[test]
fn an_adapter_works_in_python() {
    pass_their_fixtures("python", &["runtime-adapter"]);
}

#[test]
fn the_other_kinds_work_in_python() {
    pass_their_fixtures("python", &["router", "toolchain", "evaluator"]);
}

#[test]
fn every_kind_works_in_javascript() {
    pass_their_fixtures(
        "js",
        &["router", "toolchain", "evaluator", "runtime-adapter"],
    );
}

#[test]
fn javascript_can_import_print_and_decode() {
    let world = author();
    let project = generate(&world, "echo", "evaluator", "js");
    world
        .sh(&format!(
            "mv {project} '../tệp 文件' && rm '../tệp 文件'/fixtures/*"
        ))
        .ok();
    let project = "../tệp 文件";
    world.write(format!("{project}/path.js"), "export const path = 'a';");
    let code = r#"import { read } from "alp:plugin/facts@0.1.2";
        import { path } from "./path.js";
        export function evaluate() {
          const message = new TextDecoder().decode(read(path, "after"));
          console.log("saw", { message });
          return { verdict: "pass", findings: [{ message }] };
        }"#;
    world.write(format!("{project}/plugin.js"), code);
    let bytes = ["\u{feff}tệp 文件 🙂 100%\n".as_bytes(), b"\xff."].concat();
    let content = json!({"base64": base64::Engine::encode(&base64::engine::general_purpose::STANDARD, bytes)});
    let expect = json!({"findings": [{"message": "tệp 文件 🙂 100%\n\u{fffd}."}]});
    world.write(
        format!("{project}/fixtures/a.json"),
        json!({"files": {"a": {"after": content}}, "expect": expect}).to_string(),
    );
    let results = world
        .alp(&["plugin", "test", project, "--json"])
        .ok()
        .json();
    assert_eq!(
        results[0]["printed"],
        "saw {\"message\":\"tệp 文件 🙂 100%\\n\u{fffd}.\"}\n"
    );
}

#[test]
fn a_failed_build_keeps_the_old_component() {
    let world = author();
    let project = generate(&world, "fragile", "toolchain", "js");
    world.alp(&["plugin", "build", &project]).ok();
    edit(
        &world,
        &format!("{project}/plugin.js"),
        "export function names",
        "export function function",
    );
    world
        .alp(&["plugin", "test", &project])
        .exits(2)
        .says("PLUGIN_BUILD_FAILED: plugin `fragile`");
    world.alp(&["plugin", "test", &project, "--no-build"]).ok();
    world
        .alp(&["plugin", "install", &project])
        .ok()
        .says("newer than plugin.wasm");
}

#[test]
fn a_missing_compiler_or_target_gives_its_install_command() {
    let mut world = World::empty();
    let projects =
        ["rust", "python", "js"].map(|language| generate(&world, language, "evaluator", language));
    world.set("PATH", world.bin.clone());
    let cures = [
        "rustup target add wasm32-unknown-unknown",
        "pip install componentize-py",
        "npm install --global",
    ];
    for (project, cure) in projects.iter().zip(cures) {
        world
            .alp(&["plugin", "build", project])
            .exits(2)
            .says("PLUGIN_COMPILER_MISSING")
            .says(cure);
    }
    for program in ["cargo", "rustc"] {
        let without_target = world.write(
            world.bin.join(program),
            "#!/bin/sh\necho /no/such/libraries\n",
        );
        std::fs::set_permissions(without_target, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    world
        .alp(&["plugin", "build", &projects[0]])
        .exits(2)
        .says("has no wasm32")
        .says(cures[0]);
}

#[test]
fn new_overwrites_nothing() {
    let world = World::empty();
    world.write("mine/plugin.toml", "precious");
    let new = |name| world.alp(&["plugin", "new", name, "--kind", "router"]);
    new("mine").exits(2).says("PLUGIN_DIRECTORY_EXISTS");
    assert_eq!(world.read("mine/plugin.toml"), "precious");
    new("../up").exits(2).says("PLUGIN_NAME_INVALID");
    new("claude").exits(2).says("PLUGIN_NAME_TAKEN");
    new("other").ok();
}
