use alp_tests::{World, eventually, running};
use serde_json::{Value, json};

use crate::session::{Session, hold, project, release};

const VERIFY: &str = "worker --require-evidence verify:test";

pub fn declare(world: &World, command: Value) {
    world.write(
        ".alp/settings.json",
        json!({ "verify": { "commands": [command] } }).to_string(),
    );
}

pub fn trust(world: &World) {
    world.on_terminal("alp trust verify", "yes\n").ok();
}

fn trusting(run: &str) -> World {
    let world = project();
    declare(&world, json!({ "id": "test", "run": run }));
    trust(&world);
    world
}

#[test]
fn only_exit_zero_satisfies_whatever_the_worker_says() {
    let world = trusting("grep fixed src/a || { echo still broken >&2; exit 3; }");
    let main = Session::open(&world);
    let liar = main.delegate(VERIFY, "echo 'All tests pass.'; echo 'Disposition: done'");
    assert_eq!(
        (liar.evaluation(), &liar.result["outcome"]["disposition"]),
        ("unsatisfied", &json!("done"))
    );
    assert_eq!(
        liar.result["evidence"]["notes"],
        json!([
            "verify:test: test exited with 3",
            "verify:test: its output ends: still broken"
        ])
    );
    let honest = main.delegate(VERIFY, "echo fixed >src/a; echo 'Disposition: blocked'");
    assert_eq!(honest.evaluation(), "satisfied");
    let verify = honest.item(&world, "verify");
    assert_eq!(
        verify["tree"],
        world.sh("git add -A; git write-tree").stdout.trim()
    );
    let seen =
        ["provenance", "source", "exitCode", "tail", "treeChanged"].map(|key| verify[key].clone());
    assert_eq!(
        seen,
        [
            json!("observed"),
            json!("alp-verifier"),
            json!(0),
            json!("fixed\n"),
            json!(false)
        ]
    );
    assert_eq!(liar.evidence(&world)["evaluation"], "unsatisfied");
    let text = world.alp(&["delegation", "evidence", &liar.id]).ok();
    assert!(text.stdout.starts_with(&format!(
        "evidence {}  ·  unsatisfied  ·  collected 2",
        liar.id
    )));
    text.prints("\ndecision undecided\nrequired: verify:test  ·  missing\n")
        .prints("    | still broken");
}

#[test]
fn an_untrusted_command_never_runs_and_a_finished_one_never_runs_again() {
    let world = project();
    declare(&world, json!({ "id": "test", "run": "echo ran >>runs" }));
    let main = Session::open(&world);
    let child = main.delegate(
        VERIFY,
        "script -qec 'alp trust verify' /dev/null <<<yes || true",
    );
    assert_eq!(
        (child.evaluation(), world.exists("runs")),
        ("unknown", false)
    );
    assert_eq!(child.item(&world, "verify-skipped")["reason"], "untrusted");
    assert!(
        child.result["evidence"]["notes"][0]
            .as_str()
            .unwrap()
            .contains("alp trust verify")
    );
    trust(&world);
    world
        .sh(&format!(
            "for _ in 1 2 3 4; do alp delegation evidence {} & done; wait",
            child.id
        ))
        .ok();
    main.sh(&format!(
        "alp delegation wait {}; alp delegation accept {}",
        child.id, child.request
    ))
    .ok()
    .prints("evidence satisfied");
    assert_eq!(world.read("runs"), "ran\n");
}

#[test]
fn one_changed_character_or_a_revocation_voids_trust() {
    let world = trusting("echo 1 >>runs");
    let main = Session::open(&world);
    declare(&world, json!({ "id": "test", "run": "echo 2 >>runs" }));
    assert_eq!(main.delegate(VERIFY, "").evaluation(), "unknown");
    declare(&world, json!({ "id": "test", "run": "echo 1 >>runs" }));
    assert_eq!(main.delegate(VERIFY, "").evaluation(), "satisfied");
    world.alp(&["trust", "verify", "--revoke"]).ok();
    assert_eq!(main.delegate(VERIFY, "").evaluation(), "unknown");
    assert_eq!(world.read("runs"), "1\n");
}

#[test]
fn a_missing_requirement_outweighs_an_unknown_one() {
    let world = trusting("true");
    let main = Session::open(&world);
    let flags = "worker --require-evidence verify:lint --require-evidence change";
    let child = main.delegate(flags, "");
    assert_eq!(
        (child.evaluation(), &child.result["evidence"]["missing"]),
        ("unsatisfied", &json!(["change"]))
    );
    assert_eq!(
        child.item(&world, "verify-skipped")["reason"],
        "not-configured"
    );
    assert_eq!(
        main.delegate(flags, "echo new >src/a").evaluation(),
        "unknown"
    );
}

#[test]
fn a_time_out_is_unknown_and_only_evidence_tries_again() {
    let world = project();
    declare(
        &world,
        json!({ "id": "test", "run": "sleep 600", "timeoutMs": 100 }),
    );
    trust(&world);
    let child = Session::open(&world).delegate(VERIFY, "");
    assert_eq!(child.item(&world, "verify-skipped")["reason"], "timeout");
    declare(&world, json!({ "id": "test", "run": "true" }));
    trust(&world);
    assert_eq!(
        world.alp(&["delegation", "wait", &child.id]).json()["evidence"]["evaluation"],
        "unknown"
    );
    assert_eq!(child.evidence(&world)["evaluation"], "satisfied");
}

#[test]
fn a_command_judges_the_tree_that_the_child_left_whatever_came_later() {
    for (child_writes, later, evaluation) in [
        ("broken", "fixed", "unsatisfied"),
        ("fixed", "broken", "satisfied"),
    ] {
        let world = trusting("grep -q fixed src/a");
        let main = Session::open(&world);
        let child = main.delegate(
            &format!("{VERIFY} --background"),
            &format!("echo {child_writes} >src/a"),
        );
        eventually("it ends", || {
            world.alp(&["delegation", "status", &child.id]).json()["status"] == "completed"
        });
        world.write("src/a", later);
        let result = main
            .sh(&format!("alp delegation wait {}", child.id))
            .ok()
            .json();
        assert_eq!(result["evidence"]["evaluation"], evaluation);
        let verify = child.item(&world, "verify");
        assert_eq!(
            (&verify["treeChanged"], &verify["provenance"]),
            (&json!(false), &json!("observed"))
        );
        assert_eq!(verify["tree"], child.item(&world, "change")["tree"]);
        assert_eq!(world.read("src/a"), later);
    }
}

#[test]
fn a_command_has_the_childs_scope_and_no_socket_or_other_variables() {
    let mut world = trusting(
        "touch src/made; ! touch docs/made && [ ! -e /run/alp/socket ] && [ -z \"$EXTRA\" ] && [ -n \"$HOME\" ]",
    );
    world.set("EXTRA", "1");
    let child =
        Session::open(&world).delegate(&format!("{VERIFY} --write-scope src"), "[ -n \"$EXTRA\" ]");
    assert_eq!(child.evaluation(), "satisfied");
    assert_eq!(
        (world.exists("src/made"), world.exists("docs/made")),
        (true, false)
    );
    assert_eq!(child.item(&world, "change")["paths"], json!([]));
}

#[test]
fn a_command_leaves_a_live_workers_scope_alone() {
    let world = trusting("touch src/made; touch docs/made; true");
    let main = Session::open(&world);
    let first = main.delegate(&format!("{VERIFY} --background"), "");
    eventually("it ends", || {
        world.alp(&["delegation", "status", &first.id]).json()["status"] == "completed"
    });
    main.delegate(
        "worker --background --write-scope docs",
        &hold(&world, "end"),
    );
    assert_eq!(first.item(&world, "verify")["exitCode"], 0);
    release(&world, "end");
    assert_eq!(
        (world.exists("src/made"), world.exists("docs/made")),
        (false, false)
    );
}

#[test]
fn a_denial_names_its_path_and_preset_even_early_in_a_passing_command() {
    let world = trusting("touch ~/.npm/entry; seq 20000");
    world.write(world.home.join(".npm/other"), "");
    world.machine_settings(json!({"toolchain": {"presets": []}}));
    let path = world.home.join(".npm/entry");
    let child = Session::open(&world).delegate(VERIFY, "");
    assert_eq!(
        child.item(&world, "verify")["denials"],
        json!([{ "path": path, "preset": "node" }])
    );
    assert!(
        child.result["evidence"]["notes"][0]
            .as_str()
            .unwrap()
            .contains("add \"node\"")
    );
    world.machine_settings(json!({ "toolchain": { "presets": ["node"] } }));
    let child = Session::open(&world).delegate(VERIFY, "");
    assert_eq!(
        (&child.result["evidence"]["notes"], path.exists()),
        (&json!([]), false)
    );
}

#[test]
fn a_command_that_plants_code_does_not_pass() {
    let world = trusting("git init -q docs && git -C docs config core.fsmonitor ./run");
    assert_eq!(
        Session::open(&world).delegate(VERIFY, "").evaluation(),
        "unsatisfied"
    );
}

#[test]
fn a_command_dies_with_its_caller_and_counts_for_nothing() {
    let world = project();
    let marker = world.root.join("verified").display().to_string();
    declare(
        &world,
        json!({ "id": "test", "run": format!("touch src/began; {}", hold(&world, "verified")) }),
    );
    trust(&world);
    let main = Session::open(&world);
    let child = main.delegate(&format!("{VERIFY} --background"), "");
    main.sh(&format!(
        "alp delegation wait {} & until [ -e src/began ]; do sleep 0.05; done; kill -9 $!",
        child.id
    ))
    .ok();
    eventually("the command is gone", || !running(&marker));
    world
        .alp(&["delegation", "tree", &child.id])
        .prints("evidence pending");
    release(&world, "verified");
    assert_eq!(child.evidence(&world)["evaluation"], "satisfied");
}

#[test]
fn a_project_cannot_open_caches_for_itself() {
    let world = project();
    world.write(
        ".alp/settings.json",
        r#"{"toolchain": {"presets": ["node"]}}"#,
    );
    world
        .alp(&["run", "--", "#!sh true"])
        .exits(2)
        .says(".alp/settings.json")
        .says("toolchain");
    world.write(".alp/settings.json", "{}");
    world.alp(&["run", "--", "#!sh true"]).ok();
}

#[test]
fn a_pass_that_the_probes_see_through_does_not_satisfy() {
    for (script, evaluation) in [
        (
            "sed -i s/8/6/ src/test_a.py; echo X = 1 >>src/calc.py",
            "unsatisfied",
        ),
        ("sed -i s/+/*/ src/calc.py", "satisfied"),
    ] {
        let world = trusting("cd src && python3 -B -m pytest -q -p no:cacheprovider");
        world.write("src/calc.py", "def double(n):\n    return n + 2\n");
        world.write(
            "src/test_a.py",
            "import calc\n\n\ndef test_four():\n    assert calc.double(4) == 8\n",
        );
        assert_eq!(
            Session::open(&world).delegate(VERIFY, script).evaluation(),
            evaluation
        );
    }
}
