//! `alp policy explain` says what a delegation then gets.

use alp_tests::World;
use serde_json::{Value, json};

use crate::support::{frozen, install, session, text};

fn explain(world: &World, flags: &str, code: i32) -> Value {
    world
        .sh(&format!("alp policy explain {flags} --json"))
        .exits(code)
        .json()
}

#[test]
fn it_names_callers_runtime_and_model_and_launches_nothing() {
    let mut world = World::new();
    world.agent_does("touch launched");
    let search = explain(&world, "search", 0);
    assert_eq!(
        (&search["callers"], &search["plugin"]),
        (&json!(["main", "worker"]), &json!("default"))
    );
    let worker = explain(&world, "worker --mode low", 0);
    assert_eq!(
        (&worker["runtime"], &worker["model"]),
        (&json!("claude"), &json!("claude-sonnet-5"))
    );
    assert_eq!(explain(&world, "main", 0)["caller"], Value::Null);
    assert_eq!(world.alp(&["delegation", "list"]).ok().json(), json!([]));
    assert_eq!(
        world
            .sh("git status --porcelain --ignored; ls -A")
            .ok()
            .stdout,
        ".git\nREADME.md\n"
    );
}

#[test]
fn what_it_calls_writable_is_what_the_kernel_allows() {
    let world = World::new();
    for file in ["src/parser/a", "docs/a"] {
        world.write(file, "");
    }
    world.write(world.home.join("secrets/key"), "hush");
    world.write(world.home.join(".claude/.credentials.json"), "{}");
    world.machine_settings(json!({"sandbox": {"hide": ["~/secrets"]}}));
    let flags = "worker --write-scope src --exclude-scope src/parser";
    let explained = explain(&world, flags, 0);
    let paths = |key: &str| serde_json::from_value::<Vec<String>>(explained[key].clone()).unwrap();
    assert!(paths("writable").contains(&text(&world.repo.join("src"))));
    assert!(!paths("writable").contains(&text(&world.home.join(".claude"))));
    assert!(paths("readOnly").contains(&text(&world.repo.join("src/parser"))));
    assert!(paths("hidden").contains(&text(&world.home.join("secrets"))));

    let mut probe = String::from("#!sh\n");
    for (key, test) in [
        ("writable", "test -w"),
        ("readOnly", "! test -w"),
        ("hidden", "! test -w"),
    ] {
        for path in paths(key) {
            probe += &format!("{test} {path} || echo wrongly {key}: {path} >> src/report\n");
        }
    }
    probe += "cat ~/secrets/key >> src/report; touch src/report docs/b; exit 0\n";
    world.write(world.root.join("probe"), probe);
    session(&world, &format!("alp delegate {flags} -- - < ../probe")).ok();
    assert_eq!(
        (world.read("src/report").as_str(), world.exists("docs/b")),
        ("", false)
    );
}

#[test]
fn a_refusal_names_its_code_and_its_router() {
    let world = World::new();
    world.write("src/a", "");
    for (flags, code) in [
        ("nobody", "UNKNOWN_AGENT"),
        ("review --caller worker", "DELEGATION_NOT_ALLOWED"),
        ("review --write-scope src", "WRITE_SCOPE_ON_READ_ONLY"),
        ("worker --write-scope missing", "WRITE_SCOPE_NOT_FOUND"),
    ] {
        assert_eq!(explain(&world, flags, 1)["refusal"]["code"], code);
    }
    install(&world, &frozen(&world, "router"));
    world.machine_settings(json!({"plugins": {"router": "frozen-router"}}));
    let refused = world.alp(&["policy", "explain", "worker"]).exits(1);
    refused
        .prints("refused for main: WRITE_SCOPE_REQUIRED")
        .prints("router      frozen-router");
    assert_eq!(
        explain(&world, "worker --write-scope src", 0)["plugin"],
        "default"
    );
}
