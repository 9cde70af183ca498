//! What real tools expect of a home directory, a clone and its dependencies.

use crate::queue::{named, queue, states};
use crate::support::*;

fn run(world: &World, script: &str, check: &str) -> Output {
    world.gate(task(script, check).once().isolated())
}

#[test]
fn any_tool_can_keep_a_cache_in_the_home_directory_and_none_lasts() {
    let world = World::new();
    for old in [
        ".cache/node/corepack/old",
        ".cache/pre-commit/old",
        ".tool/old",
    ] {
        world.write(world.home.join(old), "");
    }
    world.commit(&[("a.c", "int a;\n")]);
    let writes = "cd; mkdir .tool; touch .tool/new .cache/node/corepack/new .cache/pre-commit/new";
    let check = format!(
        "set -e; ccache cc -c a.c -o /tmp/a.o; test ! -e ~/.tool; {writes}; test -e .cache/pre-commit/old; test -e .cache/node/corepack/old; ! touch .alp/new"
    );
    run(&world, &format!("touch work; {writes}"), &check).ok();
    assert_eq!(world.sh("find ~ -name new -o -name ccache").ok().stdout, "");
}

#[test]
fn a_write_beside_a_project_in_the_home_directory_is_refused() {
    let mut world = World::new();
    world.sh("mkdir ~/code; cp -a . ~/code/app").ok();
    world.repo = world.home.join("code/app");
    run(&world, "touch work", "touch ~/beside && ! touch ../beside").ok();
}

#[test]
fn java_is_told_of_the_proxy_where_there_is_no_name_server() {
    let world = World::new();
    let source = r#"class P { public static void main(String[] all) { for (var url : all)
        System.out.println(java.net.ProxySelector.getDefault().select(java.net.URI.create(url))); } }"#;
    world.commit(&[("P.java", source)]);
    world.machine_settings(json!({"sandbox": {"namespaces": false}}));
    let script = "java P.java https://a.example.com http://localhost >seen 2>&1";
    world.gate(task(script, "true")).ok();
    let seen = world.read("seen");
    assert!(
        seen.starts_with("[HTTP @ ") && seen.ends_with("[DIRECT]\n"),
        "{seen}"
    );
}

#[test]
fn a_partial_and_sparse_clone_loses_no_file() {
    let mut world = World::new();
    world.commit(&[("a/f", "1\n"), ("b/f", "2\n")]);
    world.sh("git config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse file://$PWD ../clone; git -C ../clone sparse-checkout set a").ok();
    world.repo = world.root.join("clone");
    run(&world, "echo new >a/f", "grep new a/f").ok();
    world.alp(&["gate", "apply", "t", "--commit"]).ok();
    assert_eq!(world.sh("git show --name-only --format=").stdout, "a/f\n");
}

#[test]
fn dependencies_may_be_files_as_with_plug_and_play() {
    let world = World::new();
    world.commit(&[
        ("package.json", "{}"),
        (".gitignore", ".pnp.*\n.yarn/*\n"),
        (".yarn/releases/yarn.cjs", ""),
    ]);
    world.sh("git add -f .yarn; git commit -qm yarn; mkdir .yarn/cache; echo mine | tee .pnp.cjs .yarn/cache/a.zip").ok();
    let check = "grep mine .pnp.cjs && grep mine .yarn/cache/a.zip";
    run(
        &world,
        &format!("{check} >work; echo spoilt >.pnp.cjs"),
        check,
    )
    .ok();
}

#[test]
fn only_an_edit_that_bears_on_dependencies_installs_and_it_says_why() {
    let world = World::new();
    world.commit(&[
        (
            "package.json",
            r#"{"description": "old", "version": "1.0.0"}"#,
        ),
        (".gitignore", "node_modules\n"),
    ]);
    world.write("node_modules/dep", "");
    let check = "test -e node_modules/dep";
    let reworded = run(&world, "sed -i s/old/new/ package.json", check).ok();
    assert!(!reworded.stderr.contains("installed afresh"));
    run(&world, "sed -i s/1.0/2.0/ package.json", check)
        .exits(10)
        .says("installed afresh")
        .says("differs in package.json");
}

#[test]
fn an_install_that_fails_without_the_work_too_is_not_the_workers_to_mend() {
    let world = World::new();
    world.commit(&[("deps.lock", "one\n")]);
    let setup = json!({"scope": {"setup": "test -e ../registry"}});
    let task = |script| task(script, "true").with(setup.clone()).isolated();
    world.write("../registry", "");
    world.gate(task("touch work")).ok();
    world.sh("rm ../registry").ok();
    world
        .gate(task("echo two >deps.lock"))
        .says("DEPENDENCIES_UNAVAILABLE");
    assert!(!world.evidence("1/2").exists());
}

#[test]
fn a_check_that_lacks_ignored_build_output_is_told_so() {
    let world = World::new();
    world.commit(&[(".gitignore", "dist\n"), ("tracked/file", "")]);
    world.write("dist/index", "");
    run(&world, "touch work", "cat dist/index")
        .exits(10)
        .says("scope.include");
    let deleted = run(&world, "rm tracked/file", "cat tracked/file").exits(10);
    assert!(!deleted.stderr.contains("scope.include"));
}

/// A Cargo workspace that takes in every directory under `crates`.
fn with_crates() -> World {
    let mut world = World::new();
    world.lend_rust();
    world.write(
        "Cargo.toml",
        "[workspace]\nmembers = ['crates/*']\nresolver = '2'\n",
    );
    world
        .sh(&format!("{}; git add -A; git commit -qm crates", adds("a")))
        .ok();
    world
}

fn adds(name: &str) -> String {
    format!("cargo new -q --lib --vcs none crates/{name}; cargo update -q --workspace")
}

const IS_LOCKED: &str = "cargo metadata -q --locked --format-version 1 >/dev/null";

#[test]
fn a_conflict_only_in_a_lock_file_needs_no_worker() {
    let world = with_crates();
    run(&world, &adds("b"), IS_LOCKED).ok();
    world
        .sh(&format!("{}; git add -A; git commit -qm c", adds("c")))
        .ok();
    world
        .alp(&["gate", "resume", "t", "--rebase"])
        .ok()
        .says("made anew");
    assert!(!world.evidence("1/2/worker.json").exists());
    world.alp(&["gate", "apply", "t", "--commit"]).ok();
    world
        .sh(&format!(
            "{IS_LOCKED}; test $(grep -c ^name Cargo.lock) = 3"
        ))
        .ok();
}

#[test]
fn a_queue_lands_tasks_that_each_add_to_the_lock_file() {
    let world = with_crates();
    let tasks = ["b", "c"].map(|id| named(id, &adds(id), IS_LOCKED));
    let status = queue(&world, &tasks, &["-j", "2"]).ok().json();
    assert_eq!(states(&status), "b:landed c:landed");
    let workers = world.sh(&format!("find {:?} -name worker.json", world.runs()));
    assert_eq!(workers.stdout.lines().count(), 2);
}

#[test]
fn a_change_to_a_lock_file_that_no_manifest_calls_for_is_never_thrown_away() {
    let world = with_crates();
    let script = format!("{}; echo '# by hand' >>Cargo.lock", adds("b"));
    run(&world, &script, "true").ok();
    world
        .sh(&format!("{}; git add -A; git commit -qm c", adds("c")))
        .ok();
    world
        .alp(&["gate", "resume", "t", "--rebase"])
        .says("needs a worker");
    assert!(
        world
            .read(world.worktree().join("Cargo.lock"))
            .contains("# by hand")
    );
}
