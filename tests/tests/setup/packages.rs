use std::path::PathBuf;

use alp_tests::{RunExt, World, binary, project_root};

#[test]
fn an_unprivileged_user_runs_the_gate_and_a_session_from_the_tarball() {
    let mut world = World::empty();
    let mut dist = world.command(binary("xtask"));
    dist.args(["dist", "--level", "1", "--out", ".", "--binary"])
        .arg(binary("alp"))
        .run()
        .ok();
    world
        .sh("sha256sum -c SHA256SUMS && tar -xf alp-*.tar.gz && chmod 755 . ..")
        .ok();

    world
        .sh("dpkg-deb --field alp_*.deb Depends")
        .ok()
        .prints("bubblewrap, git, libc6 (>= 2.");
    world
        .sh("dpkg-deb --extract alp_*.deb deb && diff -r --no-dereference deb/usr alp-*-linux")
        .ok();
    world.sh("cd deb/usr && test -f share/man/man1/alp.1 && test -f share/bash-completion/completions/alp").ok();
    world
        .sh("dpkg-deb --control alp_*.deb control && test -x control/postinst -a -x control/prerm && grep userns deb/usr/share/alp/apparmor-profile")
        .ok();

    world.set("CHECK", project_root().join("scripts/check-installed"));
    world
        .sh(r#""$CHECK" alp-*-linux/bin"#)
        .ok()
        .prints("The gate and a session work");
}

#[test]
fn the_package_installs_its_profile_only_where_apparmor_can_read_it() {
    let mut world = World::empty();
    world.set("DPKG_ROOT", world.root.clone());
    world.set("SCRIPTS", project_root().join("xtask/deb"));
    for (name, script) in [
        ("aa-enabled", "true"),
        ("apparmor_parser", "echo parser $1"),
    ] {
        let program = world.write(world.bin.join(name), format!("#!/bin/sh\n{script}\n"));
        world.command("chmod").arg("+x").arg(program).run().ok();
    }
    let profile = world.root.join("etc/apparmor.d/alp");
    let run = |script: &str| world.sh(&format!("\"$SCRIPTS\"/{script}")).ok().stdout;

    world.write(profile.with_file_name("abi/3.0"), "");
    assert_eq!(run("postinst configure") + &run("prerm remove"), "");
    assert!(!profile.is_symlink());

    world.write(profile.with_file_name("abi/4.0"), "");
    assert_eq!(run("postinst configure"), "parser --replace\n");
    assert_eq!(run("prerm upgrade"), "");
    assert!(profile.is_symlink());
    assert_eq!(run("prerm remove"), "parser --remove\n");
    assert!(!profile.is_symlink());

    world.write(&profile, "the administrator's");
    run("postinst configure");
    run("prerm remove");
    assert_eq!(world.read(&profile), "the administrator's");
}

#[test]
fn the_github_actions_example_passes_actionlint() {
    let cache = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty());
    let cache = cache.map_or(std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let world = World::empty();
    let lint = |workflow: &str| {
        let file = world.write("workflow.yml", workflow);
        world
            .command(cache.join("alp-dev/actionlint/bin/actionlint"))
            .arg(file)
            .run()
    };
    let example = world.read(project_root().join("examples/ci/gate.yml"));
    lint(&example).ok();
    lint(&world.read(project_root().join("examples/ci/pull-request.yml"))).ok();
    lint(&example.replace("steps.queue.", "steps.nothing.")).exits(1);
}

/// The shell script of the workflow's step with this name.
fn step(workflow: &str, name: &str) -> String {
    let (_, rest) = workflow.split_once(&format!("name: {name}\n")).unwrap();
    let (_, rest) = rest.split_once("run: |\n").unwrap();
    let lines = rest
        .lines()
        .map_while(|line| line.strip_prefix("          "));
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn the_steps_of_the_github_actions_example_publish_a_pass_and_a_failure() {
    let mut world = World::new();
    let workflow = world.read(project_root().join("examples/ci/gate.yml"));
    for (id, command) in [("good", "true"), ("bad", "false")] {
        world.write(
            format!(".alp/tasks/{id}.yaml"),
            format!(
                "id: {id}\ngoal: '#!sh touch {id} #!end'\nacceptance_criteria: [{{id: c, verify: {{cmd: '{command}'}}}}]\n"
            ),
        );
    }
    world.set("GITHUB_STEP_SUMMARY", world.root.join("summary"));
    world.set("RUNNER_TEMP", world.root.clone());
    world.set("GITHUB_RUN_ID", "7");
    world.sh(&step(&workflow, "Run the queue")).exits(10);
    assert!(world.read("../summary").contains("escalated") && world.exists("../report.html"));
    world.sh("git cat-file -e alp/7:good").ok();
    world.sh("git cat-file -e alp/7:bad").exits(128);
}
