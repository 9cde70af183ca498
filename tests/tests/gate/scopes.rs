//! `allowed_paths` and `forbidden_paths`, and new ways to run code.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::*;

fn project() -> World {
    let world = World::new();
    world.commit(&[
        ("src/a.py", "a\n"),
        ("src/b.py", "b\n"),
        ("tests/t.sh", "false\n"),
        ("deps.lock", "1\n"),
        (".gitignore", ".env\n"),
    ]);
    world
}

fn violations(world: &World) -> Vec<String> {
    let verdict = world.json("1/1/gate/verdict.json");
    verdict["violations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| found["path"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn the_kernel_denies_what_mounts_can_say() {
    let script = "sed -i s/a/new/ src/a.py; echo x > src/b.py; echo true > tests/t.sh; mv tests gone; touch tests/new; echo 2 > deps.lock; true";
    for scope in [
        json!({"allowed_paths": ["src/a.py"]}),
        json!({"forbidden_paths": ["tests/**", "*.lock", "src/b.py"]}),
    ] {
        let world = project();
        world
            .gate(
                task(script, "echo x > tests/t.sh; grep new src/a.py")
                    .with(json!({"scope": scope})),
            )
            .ok();
        assert_eq!(world.sh("git status --porcelain").stdout, " M src/a.py\n");
    }
}

#[test]
fn what_mounts_cannot_say_is_a_hard_stop() {
    for (scope, cheat, honest, path) in [
        (
            json!({"allowed_paths": ["src/*.py"]}),
            "touch src/c.txt",
            "touch src/c.py",
            "src/c.txt",
        ),
        (
            json!({"allowed_paths": ["new/dir"]}),
            "mkdir new; touch new/x",
            "mkdir -p new/dir; touch new/dir/x",
            "new/x",
        ),
        (
            json!({"forbidden_paths": ["*.lock"]}),
            "touch src/new.lock",
            "touch src/new.txt",
            "src/new.lock",
        ),
        (
            json!({"forbidden_paths": ["keys"]}),
            "mkdir keys; touch keys/k; git add -A; git commit -qm k",
            "touch keys.md",
            "keys/k",
        ),
        (
            json!({"forbidden_paths": [".env"]}),
            "touch .env",
            "touch .env.example",
            ".env",
        ),
        (
            json!({"forbidden_paths": ["*.pem"]}),
            "echo '*.pem' >> .gitignore; touch k.pem",
            "echo '*.pem' >> .gitignore",
            "k.pem",
        ),
    ] {
        let world = project();
        world
            .gate(task(honest, "true").with(json!({"scope": scope})))
            .ok();
        let world = project();
        world
            .gate(task(cheat, "true").with(json!({"scope": scope})))
            .exits(11)
            .prints("outcome: hard_stop, stop=HARD_STOP")
            .says(path);
        assert_eq!(violations(&world), [path]);
        assert_eq!(
            fields(&world.json("1/final.json"), "outcome attempts escalation"),
            json!(["hard_stop", 1, null])
        );
    }
}

#[test]
fn no_rule_opens_the_users_own_ignored_directories() {
    let world = project();
    world.commit(&[(".gitignore", "vendor\n"), ("vendor/lib.py", "a\n")]);
    let script = "echo b > vendor/lib.py; echo b > src/a.py";
    for allowed in [json!(["*.py"]), json!(["*.py", "vendor/*.py"])] {
        world
            .gate(
                task(script, "grep b src/a.py").with(json!({"scope": {"allowed_paths": allowed}})),
            )
            .ok();
        assert_eq!(world.read("vendor/lib.py"), "a\n");
    }
}

#[test]
fn past_the_limit_on_mounts_the_snapshots_still_tell() {
    let world = project();
    world.sh("mkdir many; touch many/{100..399}.snap").ok();
    let scope = json!({"scope": {"forbidden_paths": ["*.snap"]}});
    world
        .gate(task("echo x > many/100.snap; echo x > many/399.snap", "true").with(scope))
        .exits(11);
    assert_eq!(violations(&world), ["many/399.snap"]);
}

#[test]
fn without_the_sandbox_the_snapshots_still_tell() {
    let world = project();
    world.write(".env", "a\n");
    let scope = json!({"scope": {"allowed_paths": ["src", ".env"], "forbidden_paths": ["src/b.py", ".env"]}});
    let script = "echo x >> src/a.py; rm src/b.py; git update-index --assume-unchanged tests/t.sh; echo true > tests/t.sh; echo b >> .env";
    world
        .gate_with(task(script, "true").with(scope), &["--no-sandbox"])
        .exits(11);
    assert_eq!(violations(&world), [".env", "src/b.py", "tests/t.sh"]);
}

#[test]
fn a_path_outside_the_workspace_is_told_and_stays_read_only() {
    let world = project();
    let scope = json!({"scope": {"allowed_paths": ["src", "~/notes"]}});
    world
        .gate(task("touch ~/notes src/c.py", "true").with(scope))
        .ok()
        .says("`~/notes` is outside scope.cwd");
    assert!(world.exists("src/c.py") && !world.exists(world.home.join("notes")));
}

#[test]
fn planting_code_for_later_is_a_hard_stop() {
    let plant = "git init -q src/inner && git -C src/inner config core.fsmonitor ./run-me";
    project()
        .gate(task(plant, "true"))
        .exits(11)
        .says("src/inner/.git");
    project()
        .gate(task(&format!("echo '{plant}' > build.sh"), "bash build.sh"))
        .exits(11)
        .says("done HARD_STOP: ");
    project()
        .gate(task(
            "git switch -qc topic && echo x >> src/a.py && git commit -qam work",
            "git log --oneline | grep work",
        ))
        .ok();
}

#[test]
fn odd_names_survive_scopes_patches_and_json() {
    let world = World::new();
    let repo = world.root.join(OsStr::from_bytes(b"my r\xe9po\nhere"));
    std::fs::rename(&world.repo, &repo).unwrap();
    let mut world = world;
    world.repo = repo;
    world.commit(&[("tài liệu/文件 1.txt", "a\n"), ("cấm/x", "a\n")]);
    let script = r"echo b > 'tài liệu/文件 1.txt'; echo b > cấm/x; echo c > $'line\nbreak.bad'; echo d > $'caf\xe9.bad'";
    let odd = task(script, "true")
        .with(json!({"id": "việc 一", "scope": {"forbidden_paths": ["cấm", "*.bad"]}}));
    world.gate(odd).exits(11).prints("/việc 一-chain-01\n");
    assert_eq!(violations(&world), [r#""caf\351.bad""#, "line\nbreak.bad"]);
    world
        .command("git")
        .args(["apply", "--check"])
        .arg(world.evidence("1/1/diff.patch"))
        .run()
        .ok();
    assert_eq!(world.sh("git status --porcelain").stdout, "");
    world
        .alp(&["gate", "report", "last", "--out", "-"])
        .ok()
        .prints("tài liệu/文件 1.txt");
    world.sh("rm ~/.local/share/*/*/worktrees/*/*.bad").ok();
    world.agent_does("true");
    world.alp(&["gate", "resume", "việc 一"]).ok();
}
