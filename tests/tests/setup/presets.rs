//! Real tools, under the presets, in sandboxes that may write little or nothing.

use std::path::Path;
use std::process::Command;

use alp_tests::{RunExt, World};
use serde_json::json;

use crate::in_session;

fn turn_on(world: &World, presets: &[&str]) {
    world.machine_settings(json!({"toolchain": {"presets": presets}}));
}

/// What `script` prints when main delegates it to `role`, followed by its exit code.
fn delegated(world: &World, role: &str, script: &str) -> String {
    let task = world.write(
        world.root.join("task"),
        format!("#!sh\n({script}) 2>&1; echo \"exit $?\""),
    );
    let result = in_session(world, &format!("alp delegate {role} -- - <{task:?}"))
        .ok()
        .json();
    result["output"].as_str().unwrap().trim_end().to_owned()
}

#[track_caller]
fn assert_tests_run(world: &World, preset: &str, command: &str, passed: &str, denied: &str) {
    world.sh("git add -A && git commit -q -m project").ok();
    let listing = || {
        world
            .sh("find . -path ./.git -prune -o -print | grep -v ^./src/ | sort")
            .stdout
    };
    let before = listing();
    turn_on(world, &[]);
    let without = delegated(world, "review", command);
    assert!(
        without.contains(denied) && !without.ends_with("exit 0"),
        "{without}"
    );
    turn_on(world, &[preset]);
    for role in ["worker --write-scope src", "review"] {
        let output = delegated(world, role, command);
        assert!(
            output.contains(passed) && output.ends_with("exit 0"),
            "{role}: {output}"
        );
    }
    assert_eq!(listing(), before);
}

#[test]
fn a_scoped_worker_and_a_reader_run_cargo_test() {
    let world = World::new();
    // Not rustup's proxies, which would look for a toolchain in the scratch home.
    let sysroot = Command::new("rustc")
        .args(["--print", "sysroot"])
        .run()
        .ok()
        .stdout;
    for tool in ["cargo", "rustc", "rustdoc"] {
        std::os::unix::fs::symlink(
            Path::new(sysroot.trim()).join("bin").join(tool),
            world.bin.join(tool),
        )
        .unwrap();
    }
    world.write(
        "Cargo.toml",
        "[package]\nname = \"sum\"\nedition = \"2021\"\n",
    );
    world.write(
        "src/lib.rs",
        "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n",
    );
    world.write(".gitignore", "/target\n");
    world.sh("cargo generate-lockfile --offline").ok();
    assert_tests_run(
        &world,
        "rust",
        "cargo test --offline",
        "1 passed",
        "Read-only file system",
    );
}

#[test]
fn a_scoped_worker_and_a_reader_run_npm_test() {
    let world = World::new();
    world.lend("node");
    world.lend("npm");
    world.write(
        "package.json",
        r#"{"scripts": {"test": "node --test src/sum.test.js"}}"#,
    );
    // The two places where vitest writes.
    let test = "const fs = require('node:fs');
        require('node:test')('adds', () => {
          for (const directory of ['node_modules/.vite-temp', 'coverage']) {
            fs.mkdirSync(directory, {recursive: true});
            fs.writeFileSync(directory + '/output', '2');
          }
        });";
    world.write("src/sum.test.js", test);
    world.write("node_modules/.package-lock.json", "{}");
    world.write(".gitignore", "node_modules/\ncoverage/\n");
    world.write(world.home.join(".npmrc"), "update-notifier=false\n");
    world.sh("mkdir ~/.npm").ok();
    assert_tests_run(
        &world,
        "node",
        "npm test",
        "pass 1",
        "node_modules/.vite-temp",
    );
}

#[test]
fn a_scoped_worker_and_a_reader_run_pytest() {
    let world = World::new();
    world.write("pytest.ini", "[pytest]\nfilterwarnings = error\n");
    world.write(
        "src/test_sum.py",
        "def test_adds(cache):\n    cache.set('sum', 1 + 1)\n",
    );
    assert_tests_run(
        &world,
        "python",
        "pytest -q",
        "1 passed",
        "could not create cache path",
    );
}

#[test]
fn a_cache_opens_where_its_variable_puts_it_and_the_users_own_stays_as_it_is() {
    let mut world = World::new();
    world.set("CARGO_HOME", world.root.join("cargo"));
    world
        .sh("mkdir -p $CARGO_HOME/bin ~/.npm && echo '# mine' >$CARGO_HOME/config.toml")
        .ok();
    turn_on(&world, &["rust"]);
    let script = "cd $CARGO_HOME; touch cached bin/planted ~/.npm/closed; echo x >>config.toml; mv bin old; ls | xargs";
    let seen = delegated(&world, "review", script);
    assert!(seen.contains("\ncached config.toml old"), "{seen}");
    let written = world.sh("cd $CARGO_HOME; find . ~/.npm -type f | sort; cat config.toml");
    assert_eq!(written.stdout, "./config.toml\n# mine\n");
}

#[test]
fn each_preset_opens_its_own_cache_and_no_other() {
    let world = World::new();
    let caches = [
        ("flutter", ".pub-cache"),
        ("go", "go/pkg"),
        ("jvm", ".gradle"),
        ("node", ".npm"),
        ("python", ".cache/pip"),
        ("rust", ".cargo"),
        ("xcode", ".cocoapods"),
    ];
    let all = caches.map(|(_, cache)| cache).join(" ");
    world.sh(&format!("cd && mkdir -p {all}")).ok();
    for (preset, cache) in caches {
        turn_on(&world, &[preset]);
        let script = format!(
            "cd; for cache in {all}; do touch $cache/x 2>/dev/null && echo $cache; done; true"
        );
        assert_eq!(in_session(&world, &script).ok().stdout.trim_end(), cache);
    }
}
