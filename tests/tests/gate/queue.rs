//! A backlog, from its tasks to the commits on its branch.

use crate::support::*;

pub fn named(id: &str, script: &str, command: &str) -> Value {
    task(script, command).with(json!({"id": id}))
}

/// A task that makes the file `id`.
pub fn making(id: &str) -> Value {
    named(id, &format!("echo {id} >{id}"), &format!("test -f {id}"))
}

pub fn needing(task: Value, needs: &[&str]) -> Value {
    task.with(json!({"needs": needs}))
}

pub fn queue(world: &World, tasks: &[Value], flags: &[&str]) -> Output {
    tasks.iter().for_each(|task| drop(world.save(task)));
    world.alp(
        &[
            &["queue", "run", "../tasks", "--into", "night", "--json"],
            flags,
        ]
        .concat(),
    )
}

/// As `id:state id:state`.
pub fn states(status: &Value) -> String {
    let state = |task: &Value| {
        format!(
            "{}:{}",
            task["id"].as_str().unwrap(),
            task["state"].as_str().unwrap()
        )
    };
    Vec::from_iter(status["tasks"].as_array().unwrap().iter().map(state)).join(" ")
}

pub fn landed_files(world: &World) -> String {
    world
        .sh("git ls-tree -r --name-only night | xargs")
        .ok()
        .stdout
        .trim()
        .to_owned()
}

#[test]
fn tasks_land_in_the_order_of_their_needs_and_a_failure_blocks_only_what_needs_it() {
    let world = World::new();
    world.write("README.md", "unsaved\n");
    let tasks = [
        needing(named("a", "cp b a", "test -f a"), &["b"]),
        making("b"),
        named("liar", "echo All done.; touch junk", "test -f never").once(),
        needing(making("waits"), &["liar"]),
    ];
    let status = queue(&world, &tasks, &[]).exits(10).json();
    assert_eq!(
        states(&status),
        "a:landed b:landed liar:escalated waits:blocked"
    );
    assert_eq!(landed_files(&world), "README.md a b");
    let commits = world.sh("git rev-list main..night").stdout;
    assert_eq!(
        json!(Vec::from_iter(commits.lines())),
        json!([status["tasks"][0]["commit"], status["tasks"][1]["commit"]])
    );
    assert_eq!(world.status(), " M README.md\n");
    world
        .alp(&["queue", "status"])
        .exits(10)
        .prints("next: alp review");
    let page = world.alp(&["queue", "report", "--out", "-"]).ok().stdout;
    assert!(page.contains("liar") && page.contains("alp gate"), "{page}");
}

#[test]
fn the_default_branch_is_new_and_one_that_is_checked_out_is_refused() {
    let world = World::new();
    let file = world.save(&making("a"));
    world
        .alp(&["queue", "run", &file, "--into", "main"])
        .exits(2)
        .says("is checked out");
    world
        .alp(&["queue", "run", &file])
        .ok()
        .prints("lands on alp/a-01");
    world.sh("git cat-file -e alp/a-01:a; test ! -e a").ok();
}

const RENAMES: &str = "sed -i s/greet/hello/ lib.sh";
const CALLS: &str = "echo '. ./lib.sh; greet' >use.sh";

fn with_library() -> World {
    let world = World::new();
    world.commit(&[("lib.sh", "greet() { echo hi; }\n")]);
    world
}

/// Waits for the branch to hold something, so that this task is the second to be merged.
pub fn second(world: &World, script: &str) -> String {
    let reference = world.root.join("flags/landed");
    std::fs::create_dir_all(reference.with_file_name("")).unwrap();
    let repo = world.repo.clone();
    let flag = reference.clone();
    std::thread::spawn(move || {
        let tip = |name: &str| std::fs::read(repo.join(".git/refs/heads").join(name)).ok();
        eventually("the first lands", || {
            tip("night").is_some() && tip("night") != tip("main")
        });
        std::fs::write(flag, "").unwrap();
    });
    format!("until [ -e {reference:?} ]; do sleep 0.05; done; {script}")
}

#[test]
fn of_two_tasks_that_break_each_other_the_second_does_not_land_as_it_is() {
    let world = with_library();
    let renames = named(
        "rename",
        &second(&world, RENAMES),
        "bash -c '. ./lib.sh; hello'",
    )
    .once();
    let ran = queue(&world, &[named("call", CALLS, "bash use.sh"), renames], &[]).exits(10);
    assert_eq!(states(&ran.json()), "call:landed rename:escalated");
    ran.prints("it fails a criterion of call");
    world.sh("git show night:lib.sh").prints("greet");
}

#[test]
fn the_worker_gets_the_facts_and_may_mend_it() {
    let world = with_library();
    let script = format!(
        "{RENAMES}; if grep -q 'Of the task cal[l]' <<<$PROMPT; then sed -i s/greet/hello/ use.sh; fi"
    );
    let renames = named(
        "rename",
        &second(&world, &script),
        "bash -c '. ./lib.sh; hello'",
    );
    queue(
        &world,
        &[named("call", CALLS, "bash use.sh | grep hi"), renames],
        &[],
    )
    .ok();
    world.sh("git show night:use.sh").prints("hello");
    assert_eq!(world.sh("git rev-list --count main..night").stdout, "2\n");
}

#[test]
fn a_criterion_that_need_not_be_kept_may_be_broken_later() {
    for (keep, code) in [(true, 10), (false, 0)] {
        let world = World::new();
        let mut first = making("a");
        first["acceptance_criteria"][0]["keep"] = keep.into();
        let removes = needing(named("b", "rm -f a; touch b", "test -f b"), &["a"]).once();
        queue(&world, &[first, removes], &[]).exits(code);
    }
}

#[test]
fn a_textual_conflict_goes_back_to_the_worker() {
    let world = World::new();
    let mends = "if grep -q '^<<<<' README.md; then printf 'one\\ntwo\\n' >README.md; else echo two >README.md; fi";
    let tasks = [
        named("one", "echo one >README.md", "grep one README.md"),
        named("two", &second(&world, mends), "grep two README.md"),
    ];
    queue(&world, &tasks, &[]).ok();
    assert_eq!(world.sh("git show night:README.md").stdout, "one\ntwo\n");
}

#[test]
fn a_batch_that_fails_is_halved_until_the_culprit_is_alone() {
    let world = World::new();
    let ids = ["a", "b", "c", "d", "e", "f"];
    let check = "sleep 0.3; ! { test -f b && test -f e; }";
    let status = queue(
        &world,
        &ids.map(|id| making(id).once()),
        &["-j", "6", "--check", check],
    )
    .exits(10)
    .json();
    let states = states(&status);
    let files = landed_files(&world);
    assert_eq!(states.matches("landed").count(), 5, "{states}");
    assert!(
        ["README.md a b c d f", "README.md a c d e f"].contains(&&*files),
        "{files}"
    );
}

#[test]
fn the_best_of_several_is_the_accepted_one_with_the_smallest_diff() {
    let world = World::new();
    let rivals = ["true", "seq 50 >a", "seq 2 >a"]
        .map(|command| json!({"executor": "command", "command": command}));
    let task = making("a").with(json!({"execution_policy": {"best_of": rivals, "loop_budget": 0}}));
    world.gate(task.clone()).exits(2).says("best_of");
    queue(&world, &[task], &[]).ok();
    assert_eq!(world.sh("git show night:a").stdout, "1\n2\n");
    world.sh("for run in $(ls ~/.local/share/ccs-dashboard/dispatch/runs); do alp gate diff $run || true; done").prints("+50");
}

const LIMITED: &str = r#"echo '{"type":"result","is_error":true,"api_error_status":429,"result":"API Error: 429 rate limit"}'; exit 1"#;
const LOGGED_OUT: &str = r#"echo '{"type":"result","is_error":true,"api_error_status":401,"result":"Invalid API key"}'; exit 1"#;

#[test]
fn a_rate_limit_moves_down_the_ladder_and_spends_no_retry() {
    let world = World::new();
    let ladder = json!([{"executor": "command", "command": "touch a"}]);
    let task = named("a", LIMITED, "test -f a")
        .with(json!({"execution_policy": {"ladder": ladder, "loop_budget": 0}}));
    queue(&world, &[task], &[]).ok();
}

#[test]
fn a_rate_limit_is_waited_out() {
    let world = World::new();
    let ends = r#"echo "{\"type\":\"rate_limit_event\",\"rate_limit_info\":{\"status\":\"rejected\",\"resetsAt\":$(($(date +%s) + 2))}}""#;
    let script = format!("if [ ! -e tried ]; then touch tried; {ends}; {LIMITED}; fi; touch a");
    queue(&world, &[named("a", &script, "test -f a").once()], &[])
        .ok()
        .says("claude is rate-limited until");
}

#[test]
fn a_bad_login_pauses_its_runtime_once_and_resume_goes_on() {
    let world = World::new();
    let login = world.write(world.root.join("flags/out"), "");
    let locked = |id: &str| {
        named(
            id,
            &format!("if [ -e {login:?} ]; then {LOGGED_OUT}; fi; touch {id}"),
            &format!("test -f {id}"),
        )
        .once()
    };
    let other = making("d").with(json!({"executor": "command", "command": "touch d"}));
    let ran = queue(
        &world,
        &[locked("a"), locked("b"), locked("c"), other],
        &["-j", "1"],
    )
    .exits(10);
    assert_eq!(
        states(&ran.json()),
        "a:pending b:pending c:pending d:landed"
    );
    assert_eq!(world.runs().read_dir().unwrap().count(), 2);
    std::fs::remove_file(login).unwrap();
    world.alp(&["queue", "resume"]).ok();
    assert_eq!(landed_files(&world), "README.md a b c d");
}

#[test]
fn nothing_new_starts_at_the_money_or_time_limit() {
    let world = World::new();
    let costing = |id: &str| {
        named(
            id,
            &format!(
                r#"touch {id}; echo '{{"type":"result","result":"ok","total_cost_usd":0.6}}'"#
            ),
            &format!("test -f {id}"),
        )
    };
    let status = queue(
        &world,
        &["a", "b", "c"].map(costing),
        &["-j", "1", "--max-usd", "1"],
    )
    .exits(10)
    .json();
    assert_eq!(states(&status), "a:landed b:landed c:pending");
    assert_eq!(
        [&status["tasks"][0]["cost_usd"], &status["cost_usd"]],
        [0.6, 1.2]
    );
    world.alp(&["queue", "resume", "--max-usd", "2"]).ok();

    let world = World::new();
    let status = queue(
        &world,
        &[named("a", "sleep 3; touch a", "test -f a"), making("b")],
        &["-j", "1", "--until", "2s"],
    )
    .exits(10)
    .json();
    assert!(states(&status).ends_with("b:pending"), "{status}");
}

#[test]
fn a_running_queue_takes_more_tasks_and_tells_the_user_when_it_ends() {
    let world = World::new();
    world.machine_settings(json!({"queue": {"onEnd": "cat >~/ended; echo $ALP_QUEUE >~/name"}}));
    let flag = world.write(world.root.join("flags/hold"), "");
    let held = named(
        "a",
        &format!("while [ -e {flag:?} ]; do sleep 0.05; done; touch a"),
        "test -f a",
    );
    queue(&world, &[held], &["--background"]).ok();
    world
        .alp(&["queue", "add", &world.save(&needing(making("b"), &["a"]))])
        .ok();
    world
        .alp(&["queue", "add", &world.save(&making("b"))])
        .exits(2)
        .says("the id `b`");
    std::fs::remove_file(flag).unwrap();
    world.alp(&["queue", "watch"]).ok().prints("landed     b");
    eventually("the user is told", || world.exists(world.home.join("name")));
    assert_eq!(
        states(&world.read_json(world.home.join("ended"))),
        "a:landed b:landed"
    );
}

#[test]
fn a_low_soft_limit_on_open_files_stops_no_task() {
    let world = World::new();
    for id in ["a", "b", "c", "d"] {
        world.save(&named(id, &format!("sleep 1; touch {id}"), "true"));
    }
    world
        .sh("ulimit -Sn 50; alp queue run ../tasks -j 4")
        .ok()
        .prints("4 of 4 landed");
}
