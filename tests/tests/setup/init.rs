use alp_tests::World;
use serde_json::{Value, json};

const PACKAGE: (&str, &str) = ("package.json", r#"{"scripts": {"test": "vitest"}}"#);

fn detected(files: &[(&str, &str)]) -> Value {
    let world = World::empty();
    for (name, content) in files {
        world.write(name, content);
    }
    world.alp(&["init"]).ok();
    let settings = world.read_json(".alp/settings.json");
    let commands = settings["verify"]["commands"].as_array().unwrap().iter();
    commands
        .map(|command| (command["id"].as_str().unwrap(), command["run"].clone()))
        .collect()
}

#[test]
fn it_detects_the_test_command() {
    for (files, run) in [
        (
            &[("Cargo.toml", ""), ("Makefile", "test:\n")][..],
            "cargo test",
        ),
        (&[PACKAGE], "npm test"),
        (&[PACKAGE, ("pnpm-lock.yaml", "")], "pnpm test"),
        (
            &[("pyproject.toml", "[tool.pytest.ini_options]")],
            "python3 -m pytest",
        ),
        (
            &[("pyproject.toml", ""), ("uv.lock", ""), ("tests/a.py", "")],
            "uv run pytest",
        ),
        (&[("go.mod", "")], "go test ./..."),
        (&[("gradlew", ""), ("build.gradle", "")], "./gradlew test"),
        (
            &[(
                "pubspec.yaml",
                "dependencies:\n  flutter:\n    sdk: flutter\n",
            )],
            "flutter test",
        ),
        (&[("Makefile", "all: a\r\ntest: all\r\n")], "make test"),
    ] {
        assert_eq!(detected(files), json!({ "test": run }));
    }
    assert_eq!(
        detected(&[PACKAGE, ("go.mod", "")]),
        json!({"test": "go test ./...", "test-node": "npm test"})
    );
    let untested = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    assert_eq!(
        detected(&[("package.json", untested), ("Makefile", "test := 1\n")]),
        json!({})
    );
}

#[test]
fn it_suggests_presets_beside_those_already_on_and_changes_nothing_on_the_machine() {
    let world = World::new();
    world.write("Cargo.toml", "");
    world.write("src/lib.rs", "");
    world.machine_settings(json!({"toolchain": {"presets": ["go"]}}));
    world
        .sh("cd src && alp init")
        .ok()
        .prints(r#"{"toolchain":{"add":["rust"]}}"#);
    assert!(world.exists(".alp/settings.json"));
    assert_eq!(
        world.read_json(world.home.join(".alp/settings.json")),
        json!({"toolchain": {"presets": ["go"]}})
    );
    world.alp(&["trust", "verify"]).prints("(not trusted)");
    world.machine_settings(json!({"toolchain": {"presets": ["rust"]}}));
    assert!(!world.alp(&["init"]).ok().stdout.contains("preset"));
    world.sh("cd && alp init").exits(2).says("NOT_A_PROJECT");
}

#[test]
fn it_loses_nothing_that_the_file_holds() {
    let world = World::new();
    world.write("go.mod", "");
    world.write(".alp/settings.json", r#"{"ours": [1]}"#);
    world.alp(&["init"]).ok();
    assert_eq!(world.read_json(".alp/settings.json")["ours"], json!([1]));
    for (content, code) in [
        (r#"{"verify": {"commands": [{"id": "t", "run": "x"}]}}"#, 0),
        ("{broken", 2),
    ] {
        world.write(".alp/settings.json", content);
        world.alp(&["init"]).exits(code);
        assert_eq!(world.read(".alp/settings.json"), content);
    }
}
