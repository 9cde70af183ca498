//! Isolated runs on real projects, with real dependencies.

use crate::support::*;

fn run(world: &World, script: &str, check: &str) -> Output {
    world.gate_with(task(script, check).once().isolated(), &["--progress"])
}

/// The size and time of every file that the user has.
fn fingerprint(world: &World) -> String {
    world
        .sh("find . -name .git -prune -o -type f -printf '%p %s %T@\\n' | sort")
        .stdout
}

#[test]
fn uv_with_an_editable_install() {
    let mut world = World::with_project("uv");
    world.set(
        "PATH",
        format!(
            "{}/.venv/bin:{}",
            world.repo.display(),
            world.variables["PATH"].display()
        ),
    );
    world.set("VIRTUAL_ENV", world.repo.join(".venv"));
    world.sh("pytest -q").ok();
    let before = fingerprint(&world);
    // The same size, and perhaps the same second: all that Python's bytecode goes by.
    let breaks = "pytest -q; sed -i 's/count \\* 1/count * 2/' src/sizes/__init__.py";
    run(&world, breaks, "pytest -q").exits(10);
    assert!(world.text("1/1/gate/done.json").contains("4.0 kB"));
    assert!(
        !run(&world, "echo >>README.md", "uv run pytest -q")
            .ok()
            .stderr
            .contains("installing")
    );
    let adds = "uv add six==1.17.0; echo 'import six' >>src/sizes/__init__.py; echo 'raise SystemExit(1)' >$(echo .venv/lib/*/site-packages)/pytest/__main__.py";
    run(&world, adds, "python -m pytest -q")
        .ok()
        .says("installing dependencies");
    assert_eq!(fingerprint(&world), before);
    world
        .gate_with(
            task(breaks, "pytest -q").once().isolated(),
            &["--no-sandbox"],
        )
        .exits(10);
    assert!(world.text("1/1/gate/done.json").contains("4.0 kB"));
}

#[test]
fn a_pnpm_workspace() {
    let world = World::with_project("pnpm");
    let before = fingerprint(&world);
    run(
        &world,
        "sed -i s/1000/100/ packages/time/index.js",
        "pnpm test",
    )
    .exits(10);
    assert!(world.text("1/1/gate/done.json").contains("600"));
    let hides_it = "sed -i s/1000/100/ packages/time/index.js; echo 'module.exports = () => 6000' >packages/time/node_modules/ms/index.js; pnpm test";
    run(&world, hides_it, "pnpm test").exits(10);
    assert_eq!(world.json("1/1/worker.json")["exit_code"], 0);
    let adds = "pnpm --filter time add is-number@7.0.0; echo 'require(\"is-number\");' >>packages/time/index.js";
    run(&world, adds, "pnpm test").ok().says("pnpm install");
    assert_eq!(fingerprint(&world), before);
}

#[test]
fn a_cargo_workspace_builds_warm_and_never_stale() {
    let mut world = World::new();
    world.lend_rust();
    let package = |name, dependency| {
        format!("[package]\nname = '{name}'\nedition = '2021'\n[dependencies]\n{dependency}\n")
    };
    world.write(
        "Cargo.toml",
        "[workspace]\nmembers = ['digits', 'app']\nresolver = '2'\n",
    );
    world.write("digits/Cargo.toml", package("digits", "itoa = '1'"));
    world.write(
        "digits/src/lib.rs",
        "pub fn count(n: u32) -> usize { itoa::Buffer::new().format(n).len() + 0 }\n",
    );
    world.write(
        "app/Cargo.toml",
        package("app", "digits = { path = '../digits' }"),
    );
    world.write(
        "app/src/main.rs",
        "fn main() { assert_eq!(digits::count(42), 2) }\n",
    );
    world
        .sh("echo /target >.gitignore; cargo run; git add -A; git commit -qm project")
        .ok();
    let before = fingerprint(&world);
    run(&world, "echo '// more' >>app/src/main.rs", "cargo run").ok();
    let built = world.text("1/1/gate/done.json");
    assert!(
        built.contains("Compiling app")
            && !built.contains("Compiling itoa")
            && !built.contains("Compiling digits"),
        "{built}"
    );
    let breaks = "sed -i 's/+ 0/+ 1/' digits/src/lib.rs; touch -d 2001-01-01 digits/src/lib.rs";
    for check in ["cargo run", "target/debug/app"] {
        run(&world, breaks, check).exits(10);
    }
    assert_eq!(fingerprint(&world), before);

    let waits =
        "touch ~/.cargo/x; echo begun >&2; until test -e ../go; do sleep 0.02; done; cargo run";
    let gate = world.start(task(breaks, waits).once().isolated());
    eventually("the check", || {
        running("until test -e ../go; do sleep 0.02; done; cargo run")
    });
    world
        .sh("echo '// saved' >>digits/src/lib.rs; cargo build; touch ../go")
        .ok();
    finish(gate).exits(10);
}

#[test]
fn make_never_takes_an_old_object_for_a_new_source() {
    let world = World::new();
    world.commit(&[
        (
            "Makefile",
            "test: build/app\n\tbuild/app\nbuild/app: app.c\n\tmkdir -p build; cc -o $@ $<\n",
        ),
        ("app.c", "int main() { return 0; }\n"),
        (".gitignore", "build\n"),
    ]);
    world.sh("make test").ok();
    for setup in [Value::Null, json!("make build/app")] {
        for (script, code) in [
            ("echo >>app.c", 0),
            ("make; sed -i s/0/1/ app.c; touch -d 2001-01-01 app.c", 10),
        ] {
            world
                .gate(
                    task(script, "make test")
                        .once()
                        .with(json!({"scope": {"setup": setup}}))
                        .isolated(),
                )
                .exits(code);
        }
    }
}
