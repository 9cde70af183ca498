//! examples/plugins builds and does what it says.

use alp_tests::World;
use serde_json::json;

use crate::support::{author, copy, gate, install, run_directory, session};

#[test]
fn the_router_keeps_every_worker_out_of_migrations() {
    let world = author();
    let project = copy(&world, "examples/plugins/no-migrations");
    world
        .alp(&["plugin", "test", &project])
        .ok()
        .prints("3 passed");
    install(&world, &project);
    world.machine_settings(json!({"plugins": {"router": "no-migrations"}}));
    session(&world, "alp delegate worker -- work")
        .ok()
        .prints(r#""status": "completed""#);
    session(
        &world,
        "alp delegate worker -- '#!sh\nmkdir migrations; touch migrations/0.sql'",
    )
    .ok()
    .prints("SANDBOX_VIOLATION");
    world.write("migrations/1.sql", "");
    let script = "alp delegate worker --write-scope migrations -- work\n\
                  alp delegate worker -- '#!sh\ntouch migrations/2.sql; touch allowed'";
    session(&world, script).ok().prints("MIGRATIONS_PROTECTED");
    assert_eq!(
        (world.exists("migrations/2.sql"), world.exists("allowed")),
        (false, true)
    );
}

#[test]
fn the_evaluators_pass_their_fixtures() {
    let world = author();
    for name in ["python-syntax", "lockfile-in-step"] {
        let project = copy(&world, &format!("examples/plugins/{name}"));
        world
            .alp(&["plugin", "test", &project])
            .ok()
            .prints("passed, 0 failed");
    }
}

fn with_example(name: &str) -> World {
    let world = author();
    let project = copy(&world, &format!("examples/plugins/{name}"));
    world
        .alp(&["plugin", "test", &project])
        .ok()
        .prints("passed, 0 failed");
    install(&world, &project);
    world
}

#[test]
fn coverage_is_read_from_what_the_check_wrote_and_not_from_what_the_worker_left() {
    let world = with_example("changed-coverage");
    let run = |check: &str, with| {
        world.sh("git clean -qf").ok();
        let worker = r"echo 'x = 1' >a.py; printf 'SF:a.py\nDA:1,1\n' >coverage.lcov";
        let criteria = json!([
            {"id": "tests", "artifacts": ["coverage.lcov"], "verify": {"cmd": check}},
            {"id": "covered", "verify": {"plugin": "changed-coverage", "with": with}},
        ]);
        gate(
            &world,
            json!({"executor": "command", "command": worker, "acceptance_criteria": criteria}),
        )
    };
    let reports = |hits: u8| format!(r#"printf "SF:$PWD/a.py\nDA:1,{hits}\n" >coverage.lcov"#);
    run("true", json!({"check": "tests"}))
        .exits(10)
        .says("left no artifact");
    run(&reports(0), json!({"check": "tests"}))
        .exits(10)
        .says("a.py:1");
    run(&reports(1), json!({"check": "tests", "percnt": 5}))
        .exits(2)
        .says("percnt");
    let accepted = run(&reports(1), json!({"check": "tests"})).ok();
    assert!(world.exists(
        run_directory(&accepted) + "/hop-01-task/attempt-01/gate/tests.artifacts/coverage.lcov"
    ));
}

#[test]
fn a_mutant_that_survives_fails_the_work() {
    let world = with_example("mutants");
    for (check, code) in [
        ("test -n \"$(bash sum.sh)\"", 10),
        ("test $(bash sum.sh) = 5", 0),
    ] {
        world.sh("git clean -qf").ok();
        let criteria = json!([{"id": "sum", "verify": {"cmd": check}}, {"id": "killed", "verify": {"plugin": "mutants", "with": {"check": "sum"}}}]);
        let ran = gate(&world, json!({"executor": "command", "command": "echo 'echo $((2 + 3))' >sum.sh", "acceptance_criteria": criteria})).exits(code);
        assert_eq!(
            ran.stderr.contains("still passes with `-` for `+`"),
            code == 10,
            "{ran}"
        );
        assert_eq!(world.read("sum.sh"), "echo $((2 + 3))\n");
    }
}

#[test]
fn code_owners_are_asked_of_every_run_once_the_project_is_trusted() {
    let world = with_example("code-owners");
    world.write("CODEOWNERS", "/app/db/ @org/data\n/app/web/ @org/web\n");
    world.write("app/db/1.sql", "create table users;\n");
    let plugins = json!({"require": ["code-owners"], "config": {"code-owners": {"acting_for": ["@org/web"]}}});
    world.write(
        ".alp/settings.json",
        json!({"plugins": plugins}).to_string(),
    );
    world.sh("git add -A; git commit -qm owners").ok();
    world.on_terminal("alp trust verify", "yes\n").ok();
    let run = |command: &str| {
        let scope = json!({"cwd": world.repo.join("app"), "isolation": "worktree"});
        gate(
            &world,
            json!({"executor": "command", "command": command, "scope": scope, "execution_policy": {"loop_budget": 2}}),
        )
    };
    run("mkdir web; touch web/a.js").ok();
    run("ln -s x db/link")
        .exits(10)
        .says("wrote the symlink app/db/link");
    let moved = run("mv db/1.sql db/2.sql")
        .exits(10)
        .says("@org/data must agree: worker moved app/db/1.sql to app/db/2.sql");
    assert!(!world.exists(run_directory(&moved) + "/hop-01-task/attempt-02"));
    session(&world, "alp delegate worker -- '#!sh touch app/db/3.sql'")
        .ok()
        .prints("@org/data must agree");
}

#[test]
fn the_cheapest_router_picks_for_a_task_that_names_no_executor() {
    let world = with_example("cheapest");
    world.machine_settings(json!({"plugins": {"router": "cheapest"}}));
    world
        .alp(&["policy", "explain", "worker"])
        .ok()
        .prints("claude-haiku-4-5 costs about $0.20");
    let run = |script: &str, retries: u8| {
        let criteria = json!([{"id": "ok", "verify": {"cmd": "grep sonnet by"}}]);
        gate(
            &world,
            json!({"executor": null, "goal": format!("#!sh {script}; echo $AGENT_ARGS >by #!end"), "acceptance_criteria": criteria, "execution_policy": {"loop_budget": retries}}),
        )
    };
    run("true", 1).ok();
    world
        .alp(&["gate", "show", "last"])
        .prints("routed: attempt 2, after ok FAIL");
    let limited = r#"if [[ $AGENT_ARGS = *haiku* ]]; then echo '{"type":"result","is_error":true,"api_error_status":429,"result":"API Error: 429"}'; exit 1; fi"#;
    run(limited, 0).ok();
}

#[test]
fn a_router_sees_what_is_left_of_a_queues_money() {
    let world = with_example("cheapest");
    world.machine_settings(json!({"plugins": {"router": "cheapest"}}));
    world.write(
        "../a.yaml",
        json!({"id": "a", "goal": "#!sh touch a #!end"}).to_string(),
    );
    let run = |dollars: &str| {
        world.sh(&format!(
            "alp queue run ../a.yaml --check 'test -f a' --max-usd {dollars}"
        ))
    };
    run("0.05").exits(10).prints("NO_MODEL_FITS");
    run("5").ok();
}

#[test]
fn a_project_asks_for_the_cmake_preset_and_a_reader_builds_from_a_warm_cache() {
    let world = with_example("cmake");
    world.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.17)\nproject(sum C)\nadd_executable(sum sum.c)\n",
    );
    world.write("sum.c", "int main(void) { return 0; }\n");
    world.write(".gitignore", "cmake-build-*/\n");
    world.write(
        ".alp/settings.json",
        json!({"toolchain": {"add": ["cmake"]}}).to_string(),
    );
    let build = "cmake -B cmake-build-debug && cmake --build cmake-build-debug";
    world.sh(&format!("git add -A; git commit -qm sum; export CCACHE_BASEDIR=$PWD CMAKE_C_COMPILER_LAUNCHER=ccache; {build}; ccache -z; rm -r cmake-build-debug/*")).ok();
    let review = || {
        session(&world, &format!("alp delegate review -- '#!sh {build} && ccache --print-stats | grep direct_cache_hit'")).ok()
    };
    assert!(!review().stdout.contains("direct_cache_hit\\t"));
    world.on_terminal("alp trust verify", "yes\n").ok();
    let built = review()
        .prints("Built target sum")
        .prints("direct_cache_hit\\t");
    assert!(!built.stdout.contains("direct_cache_hit\\t0"), "{built}");
    assert_eq!(world.sh("ls cmake-build-debug").stdout, "");
}
