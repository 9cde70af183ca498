//! Ordinary tools and machines, and what alp says when something is in their way.

use crate::support::*;

#[test]
fn a_worker_that_did_not_work_is_no_plain_success() {
    let mut world = World::new();
    let begins = r#"echo '{"type":"system","subtype":"init"}'"#;
    world.gate(task(begins, "true").once()).exits(10);
    world
        .gate(task(
            &format!(r#"{begins}; echo '{{"type":"result","result":"ok"}}'"#),
            "true",
        ))
        .ok();
    world
        .gate(
            task("sleep 60", "true")
                .with(json!({"execution_policy": {"worker_timeout_sec": 1}}))
                .once(),
        )
        .exits(10)
        .prints("timed out");
    world.set("AGENT_IS_SILENT", "1");
    world
        .gate(task("true", "true").once())
        .exits(10)
        .says("printed nothing");
    world.gate(task("touch work", "true")).ok();
}

#[test]
fn git_works_in_the_sandbox_as_people_set_it_up() {
    let world = World::new();
    world.commit(&[("src/a", "a\n"), ("src/key", "k\n")]);
    world.sh("git worktree add -q /tmp/$(basename $(dirname $PWD)); git config commit.gpgsign true; git config gpg.program false").ok();
    let script = "set -e; git mv src/a b; git commit -qm moved; git worktree prune; test $(git config maintenance.auto) = false; touch done";
    let ran = world.gate(
        task(script, "test -f done")
            .with(json!({"scope": {"forbidden_paths": ["src/key"]}}))
            .once(),
    );
    let worktrees = world
        .sh("git worktree list | wc -l; rm -r /tmp/$(basename $(dirname $PWD))")
        .stdout;
    ran.ok();
    assert_eq!(worktrees, "2\n");
}

#[test]
fn a_denied_write_names_its_path_and_the_setting_that_allows_it() {
    let world = World::new();
    world.write(world.home.join("data/old"), "");
    let writes = task("true", "touch ~/data/new").once();
    world
        .gate(writes.clone())
        .exits(10)
        .says("data/new")
        .says("toolchain.writePaths");
    world.machine_settings(json!({"toolchain": {"writePaths": ["~/data"]}}));
    world.gate(writes).ok();
}

#[test]
fn a_presets_missing_cache_is_made() {
    let world = World::new();
    let finds = task("true", "test -d ~/.npm").once();
    world.gate(finds.clone()).exits(10);
    world.commit(&[("package.json", "{}")]);
    world.gate(finds).ok();
}

#[test]
fn plugins_run_with_little_address_space_and_compile_once_on_a_noexec_home() {
    let world = World::new();
    world.own_cache();
    let plugin = alp_tests::project_root().join("tests/fixtures/plugins-0.1.0/frozen-evaluator");
    let file = world.save(
        &task("touch work", "true")
            .and(json!({"id": "own", "verify": {"plugin": "frozen-evaluator"}})),
    );
    let script = format!("mount -t tmpfs -o noexec none ~/.alp; ulimit -v 4000000; alp plugin install {plugin:?}
        entry() {{ stat -c %i ~/.alp/cache/plugins/*.cwasm; }}; before=$(entry); alp gate run {file}; test $before = \"$(entry)\"");
    world
        .command("unshare")
        .args(["-rm", "bash", "-ec", &script])
        .run()
        .ok();
}

#[test]
fn a_full_disk_is_called_that() {
    let world = World::new();
    let file = world.save(&task("touch work", "true"));
    for full in ["~/.alp", "~/.local"] {
        let script = format!(
            "mkdir -p {full}; mount -t tmpfs -o size=1m none {full}; cat /dev/zero >{full}/filler 2>/dev/null; alp gate run {file}"
        );
        let ran = world
            .command("unshare")
            .args(["-rm", "bash", "-c", &script])
            .run()
            .exits(2);
        assert!(
            ["disk is full", "No space left"]
                .iter()
                .any(|words| ran.stderr.contains(words)),
            "{ran}"
        );
    }
}

#[test]
fn a_command_that_is_written_as_a_list_gets_the_hint_for_that() {
    let world = World::new();
    let listed = json!({"acceptance_criteria": [{"id": "a", "verify": {"cmd": ["npm", "test"]}}]});
    world
        .gate(task("true", "true").with(listed))
        .exits(2)
        .says("several under `|`");
}

#[test]
fn a_failed_checks_output_is_shown_and_is_untrusted_in_the_retry() {
    let world = World::new();
    world
        .gate(task("true", "echo expected $((40 + 2)); false"))
        .exits(10);
    world.alp(&["gate", "show", "t"]).prints("expected 42");
    assert!(world.text("1/2/prompt.md").contains("untrusted"));
}

#[test]
fn work_with_no_criteria_is_confined_and_unverified() {
    let world = World::new();
    let script = "#!sh touch work ../outside; echo All done.";
    world
        .command("ccs-dispatch")
        .arg(script)
        .run()
        .ok()
        .prints("All done.")
        .says("unverified");
    assert_eq!(
        [world.exists("work"), world.exists("../outside")],
        [true, false]
    );
    world
        .alp(&["skill", "print", "--name", "ccs-dispatch-run"])
        .ok()
        .prints("name: ccs-dispatch-run\n");
}
