//! A role that cannot write the whole workspace can still run the project's tests.

use std::process::Command;

use alp_tests::{RunExt, World};
use serde_json::json;

use crate::puppet::{Session, run, world};

fn reader_and_scoped_worker_run(world: &World, preset: &str, command: &str, passed: &str) {
    world.sh("git add -A && git commit -qm project").ok();
    world.machine_settings(json!({"toolchain": {"presets": [preset]}}));
    let main = Session::open(world);
    for role in ["review", "worker --write-scope src"] {
        main.delegate(role, &format!("{command} 2>&1"))
            .ok()
            .prints(passed);
    }
    assert_eq!(world.sh("git status --porcelain").stdout, "");
}

#[test]
fn cargo_test_runs() {
    let mut world = world();
    let sysroot = Command::new("rustc")
        .args(["--print", "sysroot"])
        .run()
        .ok()
        .stdout;
    let path = format!(
        "{}:{}/bin",
        world.variables["PATH"].display(),
        sysroot.trim()
    );
    world.set("PATH", path);
    world.write(world.home.join(".cargo/registry/.keep"), "");
    world.write(
        "Cargo.toml",
        "[package]\nname = \"demo\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
    );
    world.write(
        "src/lib.rs",
        "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n",
    );
    world.sh("cargo generate-lockfile --offline").ok();
    world.machine_settings(json!({"toolchain": {"presets": []}}));
    run(&world, "cargo test --offline --lib 2>&1")
        .exits(1)
        .prints("Read-only file system")
        .says("`rust` (Cargo.toml)");
    reader_and_scoped_worker_run(&world, "rust", "cargo test --offline --lib", "1 passed");
    assert!(!run(&world, "true").ok().stderr.contains("preset"));
}

#[test]
fn npm_test_runs() {
    let world = world();
    world.lend("node");
    world.lend("npm");
    world.write(world.home.join(".npm/.keep"), "");
    world.write(".gitignore", "coverage/\n");
    world.write("package.json", r#"{"scripts": {"test": "node --test src/a.test.js && touch coverage/report && echo covered"}}"#);
    world.write(
        "src/a.test.js",
        "require('node:test')('adds', () => require('node:assert').equal(1 + 1, 2));\n",
    );
    reader_and_scoped_worker_run(
        &world,
        "node",
        "npm test --silent --no-update-notifier",
        "covered",
    );
    assert!(!world.exists("coverage"));
}

#[test]
fn pytest_runs() {
    let world = world();
    world.write("src/test_a.py", "def test_adds():\n    assert 1 + 1 == 2\n");
    reader_and_scoped_worker_run(
        &world,
        "python",
        "python3 -m pytest -q -W error",
        "1 passed",
    );
}
