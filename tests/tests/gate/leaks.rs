//! What a closed sandbox cannot read, keep or use up.

use crate::support::*;

#[test]
fn credentials_are_hidden_until_they_are_let_in() {
    let mut world = World::new();
    world.set("DEPLOY_TOKEN", "made-up-token");
    for file in [
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".netrc",
        ".codex/auth.json",
        "notes",
    ] {
        world.write(world.home.join(file), format!("{file}\n"));
    }
    let look = "exec >seen; cd; cat .ssh/id_ed25519 .aws/credentials .netrc .codex/auth.json notes; echo ${DEPLOY_TOKEN%-token}";
    world.gate(task(look, "true")).ok();
    assert_eq!(world.read("seen"), "\n");
    world.machine_settings(json!({"sandbox": {"expose": ["~/.netrc", "~/notes"]}}));
    world
        .gate(task(look, "echo $DEPLOY_TOKEN").with(json!({"scope": {"env": ["DEPLOY_TOKEN"]}})))
        .ok();
    assert_eq!(world.read("seen"), ".netrc\nnotes\nmade-up\n");
    world
        .command("grep")
        .args(["-r", "made-up-token"])
        .arg(world.evidence("1/1/gate"))
        .run()
        .exits(1);
}

#[test]
fn a_hidden_file_stays_hidden_when_it_is_replaced() {
    let world = World::new();
    let file = world.write(world.root.join("private"), "old");
    world.write(world.root.join("public"), "public");
    world.write("../flags/.keep", "");
    world.machine_settings(json!({"sandbox": {"hide": [file]}}));
    let gate = world.start(task(
        "touch begun; until [ -e ../flags/go ]; do sleep 0.05; done; cat ../private ../public >seen; true",
        "true",
    ));
    world.await_file("begun");
    world
        .sh("echo new >../next; mv ../next ../private; touch ../flags/go")
        .ok();
    finish(gate).ok();
    assert_eq!(world.read("seen"), "public");
}

#[test]
fn a_file_system_that_is_mounted_during_a_run_is_not_writable() {
    let world = World::new();
    let file = world.save(&task(
        "touch begun; until [ -e ../go ]; do sleep 0.05; done; touch ../disk/planted; true",
        "true",
    ));
    let script = format!("mount --make-rshared /; mkdir ../disk; alp gate run {file} & until find ~ -name begun | grep -q .; do sleep 0.05; done
        mount -t tmpfs none ../disk; touch ../disk/mine ../go; wait $!; ls ../disk");
    let ran = world
        .command("unshare")
        .args(["-rm", "bash", "-ec", &script])
        .run()
        .ok();
    assert!(ran.stdout.ends_with("\nmine\n"), "{ran}");
}

#[test]
fn a_dependency_that_is_a_hard_link_into_a_store_is_not_changed_there() {
    let world = World::new();
    world.commit(&[("package.json", "{}"), (".gitignore", "node_modules\n")]);
    world.sh("store=~/.local/share/pnpm/store; mkdir -p $store node_modules/a; echo honest >$store/file; ln $store/file node_modules/a/index.js").ok();
    world.gate(task(
        "echo evil >node_modules/a/index.js; touch work",
        "test -f work",
    ));
    assert!(world.exists("work"));
    assert_eq!(
        world.read(world.home.join(".local/share/pnpm/store/file")),
        "honest\n"
    );
}

#[test]
fn passing_a_limit_fails_the_attempt_and_names_the_limit() {
    let uses = [
        (
            "memory",
            "python3 -c 'import time; held = b\"x\" * (300 << 20); time.sleep(2)'",
            json!("100M"),
            json!("1G"),
        ),
        (
            "processes",
            "for n in {1..60}; do sleep 2 & done; wait",
            json!(20),
            json!(200),
        ),
        (
            "disk",
            "head -c 60M /dev/zero >big; sleep 2",
            json!("20M"),
            json!("1G"),
        ),
    ];
    for (limit, script, low, high) in uses {
        let world = World::new();
        let limited = |value| {
            task(script, "true")
                .with(json!({"execution_policy": {"limits": {limit: value}, "loop_budget": 0}}))
        };
        world.gate(limited(low)).exits(10).says(limit);
        assert_eq!(world.json("1/1/worker.json")["stopped_by"], limit);
        world.gate(limited(high)).ok();
    }
}

#[test]
fn thousands_of_variables_reach_the_worker() {
    let mut world = World::new();
    (0..3100).for_each(|number| world.set(&format!("SERVICE_{number}_PORT"), "80"));
    world
        .gate(task(
            "echo $SERVICE_3099_PORT >seen",
            "test $SERVICE_0_PORT = $(cat seen)",
        ))
        .ok();
}

#[test]
fn root_works_in_another_users_checkout() {
    let world = World::new();
    if rustix::process::getuid().is_root() {
        world
            .sh("git config --global safe.directory '*'; chown -R 1234:1234 .")
            .ok();
    }
    world
        .gate(task(
            "echo more >>README.md; mkdir new; touch new/file",
            "test -f new/file && touch made",
        ))
        .ok();
    assert_eq!(world.read("README.md"), "example\nmore\n");
}

#[test]
fn a_link_brings_nothing_hidden_into_a_workspace() {
    for (directory, seen) in [("shared", "in shared\n"), (".aws", "")] {
        for is_installed in [false, true] {
            let world = World::new();
            world.machine_settings(json!({"sandbox": {"expose": ["~/shared"]}}));
            world.commit(&[
                ("package.json", "{}"),
                (".gitignore", "node_modules\n.env\n"),
            ]);
            world.write(
                world.home.join(directory).join("file"),
                format!("in {directory}\n"),
            );
            let links = format!("ln -s ~/{directory} node_modules; ln -s ~/{directory}/file .env");
            let scope = if is_installed {
                json!({"setup": links})
            } else {
                world.sh(&links).ok();
                json!({"include": ".env"})
            };
            let look = task("cat node_modules/file .env >seen; true", "true");
            let ran = world
                .gate(look.with(json!({"scope": scope})).isolated())
                .ok();
            assert_eq!(world.read(world.worktree().join("seen")), seen.repeat(2));
            assert_eq!(
                ran.stderr.contains("node_modules is left out"),
                seen.is_empty() && !is_installed
            );
        }
    }
}

#[test]
fn a_link_in_a_git_directory_brings_nothing_hidden_into_a_view() {
    for (directory, seen) in [("shared", 3), (".aws", 0)] {
        let world = World::new();
        world.machine_settings(json!({"sandbox": {"expose": ["~/shared"]}}));
        world.write(world.home.join(directory).join("file"), "marker\n");
        world.sh(&format!("mkdir -p .git/info; ln -sf ~/{directory}/file .git/info/exclude; echo ~/{directory} >.git/objects/info/alternates")).ok();
        let plant = format!("ln -s ~/{directory} .git/lfs; touch work");
        let look = "cat .git/info/exclude /run/alp/git/*/{lfs,objects}/file 2>/dev/null || true";
        world.gate(task(&plant, look).isolated()).ok();
        let printed = world.text("1/1/gate/done.json");
        assert_eq!(printed.matches("marker").count(), seen, "{printed}");
    }
}

#[test]
fn a_link_in_the_place_of_a_submodule_leads_alp_to_write_nothing() {
    let world = World::new();
    world.sh("git init -q ../sub; (cd ../sub; echo inner >s; git add s; git commit -qm s); git -c protocol.file.allow=always submodule -q add ../sub sub
        git commit -qm more; mkdir ~/elsewhere").ok();
    world
        .gate(task("touch work", "git -C sub log").isolated())
        .ok();
    world.sh("git clone -q . ../clone; cd ../clone; rmdir sub; ln -s ~/elsewhere sub; git commit -qam link; git push -q origin HEAD:refs/heads/linked").ok();
    let file = world.save(&task("touch work", "test -L sub"));
    world.alp(&["queue", "run", &file, "--into", "linked"]).ok();
    assert_eq!(world.sh("ls -A ~/elsewhere").stdout, "");
}
