use std::path::{Path, PathBuf};

use alp_tests::{Output, World, project_root};
use serde_json::{Value, json};
use walkdir::WalkDir;

/// Puts the three compilers that scripts/setup.d installs on the world's `PATH`.
pub fn lend_compilers(world: &mut World) {
    let own = |variable: &str, usual: &str| {
        std::env::var_os(variable)
            .map_or_else(|| std::env::home_dir().unwrap().join(usual), PathBuf::from)
    };
    let tools = own("XDG_CACHE_HOME", ".cache").join("alp-dev");
    for program in [
        "wasm-rust/bin/cargo",
        "wasm-rust/bin/rustc",
        "componentize-py/bin/componentize-py",
        "jco/node_modules/.bin/jco",
    ] {
        let path = tools.join(program);
        assert!(
            path.exists(),
            "{} is missing: run scripts/test",
            path.display()
        );
        std::os::unix::fs::symlink(&path, world.bin.join(path.file_name().unwrap())).unwrap();
    }
    world.lend("node");
    // The workspace's build has downloaded every crate, and one target directory compiles them once.
    world.set("CARGO_HOME", own("CARGO_HOME", ".cargo"));
    world.set("CARGO_NET_OFFLINE", "true");
    world.set("CARGO_TARGET_DIR", tools.join("plugin-target"));
}

pub fn author() -> World {
    let mut world = World::new();
    lend_compilers(&mut world);
    world
}

/// Runs `alp plugin new` outside the repository, and gives the project's directory.
#[track_caller]
pub fn generate(world: &World, name: &str, kind: &str, language: &str) -> String {
    world
        .sh(&format!(
            "cd .. && alp plugin new {name} --kind {kind} --lang {language}"
        ))
        .ok();
    text(&world.root.join(name))
}

pub fn text(path: &Path) -> String {
    path.to_str().unwrap().to_owned()
}

/// A copy, outside the repository, of a directory of this checkout.
pub fn copy(world: &World, directory: &str) -> String {
    let source = project_root().join(directory);
    let target = world.root.join(source.file_name().unwrap());
    for entry in WalkDir::new(&source).into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() {
            let path = target.join(entry.path().strip_prefix(&source).unwrap());
            world.write(path, std::fs::read(entry.path()).unwrap());
        }
    }
    text(&target)
}

/// A copy of the component `frozen-<kind>`, which is what `alp plugin new` generated for 0.1.0.
pub fn frozen(world: &World, kind: &str) -> String {
    copy(
        world,
        &format!("tests/fixtures/plugins-0.1.0/frozen-{kind}"),
    )
}

#[track_caller]
pub fn install(world: &World, directory: &str) {
    world.alp(&["plugin", "install", directory]).ok();
}

#[track_caller]
pub fn edit(world: &World, path: &str, old: &str, new: &str) {
    let content = world.read(path);
    assert!(content.contains(old), "{path} lacks {old:?}");
    world.write(path, content.replace(old, new));
}

/// Runs a one-attempt task. `keys` are laid over a worker that writes `out.txt` and a `true` criterion.
pub fn gate(world: &World, keys: Value) -> Output {
    let mut task = json!({
        "id": "task",
        "goal": "Write out.txt",
        "execution_policy": {"loop_budget": 0},
        "acceptance_criteria": [{"id": "ok", "verify": {"cmd": "true"}}],
    });
    if keys.get("executor").is_none() {
        task["executor"] = "command".into();
        task["command"] = "echo $RANDOM $RANDOM >> out.txt".into();
    }
    task.as_object_mut()
        .unwrap()
        .extend(keys.as_object().unwrap().clone());
    let file = world.write(world.root.join("task.yaml"), task.to_string());
    world.alp(&["gate", "run", &text(&file)])
}

pub fn judged_by(plugin: &str) -> Value {
    json!([{"id": "ok", "verify": {"cmd": "true"}}, {"id": "judged", "verify": {"plugin": plugin}}])
}

pub fn run_directory(gate: &Output) -> String {
    let line = gate
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("run: "));
    line.unwrap_or_else(|| panic!("no run directory\n{gate}"))
        .to_owned()
}

/// Runs `script` as `main` in a headless session. What it prints is the session's answer.
pub fn session(world: &World, script: &str) -> Output {
    world.alp(&[
        "run",
        "--",
        &format!("#!sh\nexec 2>&1\n{script}\nexit 0\n#!end"),
    ])
}
