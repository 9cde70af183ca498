//! What a backlog's file and the commits say once a task has landed.

use crate::queue::*;
use crate::support::*;

/// Makes the file that the task names first, and fails for one that is called `file-bad`.
const WORKER: &str = "cat >.prompt; name=$(grep -o 'file-[a-z]*' .prompt | head -1); mv .prompt $name; test $name != file-bad";

fn night(world: &World, arguments: &[&str]) -> Output {
    let flags = [
        "--check",
        "true",
        "--command",
        WORKER,
        "--into",
        "night",
        "--json",
    ];
    world.alp(&[&["queue", "run"], arguments, &flags].concat())
}

fn git(world: &World, arguments: &str) -> String {
    world.sh(&format!("git {arguments}")).ok().stdout
}

#[test]
fn each_commit_ticks_its_own_item_on_the_tree_that_was_judged() {
    let world = World::new();
    let list = "# Plan\r\n- [ ] Make file-a (paths: file-a, .prompt)\r\n- [ ] Make file-bad\r\n- [ ] Make file-c (check: grep -q 'Make file-c' file-c)\r\n";
    world.commit(&[("TODO.md", list)]);
    let status = night(&world, &["TODO.md"]).exits(10).json();
    assert_eq!(
        states(&status),
        "make-file-a:landed make-file-bad:escalated make-file-c:landed"
    );
    let ticked = list
        .replace("[ ] Make file-a", "[x] Make file-a")
        .replace("[ ] Make file-c", "[x] Make file-c");
    assert_eq!(
        (git(&world, "show night:TODO.md"), world.read("TODO.md")),
        (ticked, list.to_owned())
    );
    for (task, name) in [(0, "file-a"), (2, "file-c")] {
        let commit = status["tasks"][task]["commit"].as_str().unwrap();
        let shown = git(&world, &format!("show --format='%s|%b' --numstat {commit}"));
        assert!(
            shown.starts_with(&format!("Make {name}|This is the task"))
                && shown.contains("\n1\t1\tTODO.md\n")
                && shown.ends_with(&format!("\t{name}\n")),
            "{shown}"
        );
        let trees = git(
            &world,
            &format!("log -1 --format='%T %(trailers:key=Alp-Tree,valueonly)' {commit}"),
        );
        assert!(
            trees.split_whitespace().all(|tree| trees.starts_with(tree)),
            "{trees}"
        );
    }
    assert!(git(&world, "log -1 night").contains("Alp-Tree"));

    world
        .sh("git branch -qD night; alp gate decide make-file-a reject --reason no")
        .ok();
    world.alp(&["queue", "resume"]).exits(10);
    assert_eq!(
        git(&world, "show night:TODO.md"),
        list.replace("[ ] Make file-c", "[x] Make file-c")
    );
}

#[test]
fn a_check_sees_the_tick_and_a_worker_can_make_none() {
    let world = World::new();
    world.commit(&[("TODO.md", "- [ ] First\n- [ ] Second (check: false)\n")]);
    let worker =
        "sed 's/\\[ \\]/[x]/' TODO.md >all; cp all TODO.md; git add -A; git commit -qm Mine";
    let run = |check: &str, into: &str| {
        world
            .alp(&[
                "queue",
                "run",
                "TODO.md",
                "--check",
                check,
                "--command",
                worker,
                "--into",
                into,
                "--json",
            ])
            .exits(10)
            .json()
    };
    assert_eq!(
        states(&run("! grep -q x TODO.md", "never")),
        "first:escalated second:escalated"
    );
    assert_eq!(
        states(&run("true", "night")),
        "first:landed second:escalated"
    );
    assert_eq!(
        git(&world, "show night:TODO.md"),
        "- [x] First\n- [ ] Second (check: false)\n"
    );
    assert_eq!(git(&world, "log --format=%s main..night"), "Mine\n");
}

#[test]
fn a_task_whose_commit_is_on_the_base_is_skipped_and_counts_as_done() {
    let world = World::new();
    world.write("../TODO.md", "- [ ] Make file-a (id: a)\n");
    world.write(
        "../b.yaml",
        "{id: b, goal: Make b, needs: [a], executor: command, command: touch b}",
    );
    night(&world, &["../TODO.md"]).ok();
    night(&world, &["../TODO.md"])
        .exits(2)
        .says("the base has their commits: a (")
        .says("no task is left");
    assert_eq!(
        states(&night(&world, &["../b.yaml"]).ok().json()),
        "b:landed"
    );
    world.write(
        "../TODO.md",
        "- [ ] Make file-a (id: a)\n- [ ] Make file-c (needs: a, b)\n",
    );
    assert_eq!(
        states(&night(&world, &["../TODO.md", "../b.yaml"]).ok().json()),
        "make-file-c:landed"
    );

    let add = || world.alp(&["queue", "add", "../TODO.md"]).ok();
    add().prints("Added 0");
    world.write("../TODO.md", "- [ ] Make file-other (id: a)\n");
    add().prints("Added 1");
    add().prints("Added 0").says("in this queue already");
}

#[test]
fn reload_reads_a_reworded_item_again() {
    let world = World::new();
    world.commit(&[("TODO.md", "- [x] Old\n- [ ] Make file-bad\n")]);
    night(&world, &["TODO.md"]).exits(10);
    let resume = || world.alp(&["gate", "resume", "make-file-bad", "--reload"]);
    world.write("TODO.md", "- [x] Old\n");
    resume().exits(2).says("has no open item `make-file-bad`");
    world.write("TODO.md", "- [x] Old\n- [ ] Make file-good\n");
    resume().ok();
    world.alp(&["queue", "resume"]).ok();
    assert_eq!(git(&world, "log -1 --format=%s night"), "Make file-good\n");
}

#[test]
fn check_shows_what_the_worker_is_then_told() {
    let world = World::new();
    let list = "## Phase 1\n- [ ] T001 [P] Make file-a\n- [ ] T002 [P] Make file-b\n  - Acceptance criteria\n    - [ ] It is short\n";
    world.commit(&[
        ("specs/1/tasks.md", list),
        ("specs/1/spec.md", "Lend books\n"),
    ]);
    let shown = world
        .alp(&[
            "queue",
            "check",
            "specs/1",
            "--check",
            "true",
            "--command",
            WORKER,
            "--json",
        ])
        .ok()
        .json();
    let status = night(&world, &["specs/1"]).ok().json();
    let told = git(&world, "show night:file-b");
    assert_eq!(
        shown["tasks"][1]["prompt"].as_str().unwrap().trim(),
        told.trim()
    );
    assert!(
        told.contains("`specs/1/spec.md`") && told.contains("It is short"),
        "{told}"
    );
    let run = status["tasks"][1]["runs"][0].as_str().unwrap();
    world
        .sh(&format!("grep -rq '\"guidance\": \"It is short\"' {run}"))
        .ok();
}

#[test]
fn a_parent_lands_after_its_subtasks_and_may_have_nothing_left_to_do() {
    let world = World::new();
    let lines = [
        json!({"id": "whole", "title": "All", "status": "open", "issue_type": "epic", "dependencies": [{"depends_on_id": "first", "type": "blocks"}]}),
        json!({"id": "part", "title": "Make file-b", "status": "open", "issue_type": "task", "dependencies": [{"depends_on_id": "whole", "type": "parent-child"}]}),
        json!({"id": "first", "title": "Make file-a", "status": "open", "issue_type": "task"}),
        json!({"id": "idle", "title": "Nothing", "status": "open", "issue_type": "task"}),
    ];
    world.commit(&[
        (
            ".beads/issues.jsonl",
            &String::from_iter(lines.map(|line| format!("{line}\n"))),
        ),
        (".beads/config.yaml", "no-db: true\n"),
    ]);
    let status = world
        .alp(&[
            "queue",
            "run",
            ".beads",
            "--check",
            "true",
            "--command",
            "grep -o 'file-[a-z]*' | head -1 | xargs -r touch",
            "--into",
            "night",
            "--json",
        ])
        .exits(10)
        .json();
    assert_eq!(
        states(&status),
        "whole:landed part:landed first:landed idle:escalated"
    );
    assert_eq!(
        git(&world, "log --format=%s main..night"),
        "All\nMake file-b\nMake file-a\n"
    );
    assert_eq!(
        git(&world, "show night:.beads/issues.jsonl")
            .matches("\"closed_at\":\"2")
            .count(),
        3
    );
}

#[test]
fn a_command_gives_tasks_whose_words_order_nothing() {
    let world = World::new();
    let tasks = json!([{"id": "ENG-1", "title": "Make file-a", "goal": "Fixes #9 [skip ci] (check: false)\nSigned-off-by: The Boss", "closes": "ENG-1", "executor": "codex"}]);
    world.write("../tasks.out", tasks.to_string());
    night(&world, &["--from", "cat ../tasks.out; exit 3"])
        .exits(2)
        .says("TRACKER_FAILED");
    night(&world, &["--from", "cat ../tasks.out"])
        .ok()
        .says("`executor` is ignored");
    let message = git(&world, "log -1 --format=%B night");
    assert!(message.starts_with("Make file-a\n\nSee #9 (skip ci) (check: false)\n> Signed-off-by: The Boss\n\nCloses ENG-1\n\nAlp-Task: ENG-1 "), "{message}");
}

#[test]
fn a_source_that_cannot_be_used_is_refused() {
    let world = World::new();
    for (name, content, expected) in [
        ("../a.csv", "id,title", "it reads task files and plan specs"),
        (
            "../tasks.json",
            "{\"tasks\": [\n{]}",
            "tasks.json:2: this is not JSON",
        ),
        (
            "../a.md",
            "\n- [ ] Work (paths: elsewhere)",
            "a.md:2: paths: `elsewhere` is not inside",
        ),
    ] {
        world.write(name, content);
        night(&world, &[name, "--allow", "src"])
            .exits(2)
            .says(expected);
    }
    world.write("../a.md", "- [ ] Work (paths: src/a) (check: true)");
    world
        .alp(&["queue", "check", "../a.md", "--allow", "src"])
        .ok()
        .prints("only these paths: `src/a`");
    world
        .alp(&["policy", "explain", "--source", "../a.md"])
        .ok()
        .prints("read by     backlog-markdown\nopen        work");
}

#[test]
fn the_example_for_linear_prints_tasks() {
    let world = World::new();
    let blocker = |id, state| json!({"type": "blocks", "issue": {"identifier": id, "state": {"type": state}}});
    let issue = |id, blockers: &[Value]| json!({"identifier": id, "title": "Work", "description": null, "inverseRelations": {"nodes": blockers}});
    let issues = [
        issue(
            "ENG-2",
            &[blocker("ENG-1", "unstarted"), blocker("ENG-0", "completed")],
        ),
        issue("ENG-1", &[]),
    ];
    let answer = json!({"data": {"issues": {"pageInfo": {"hasNextPage": false}, "nodes": issues}}});
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let script = alp_tests::project_root().join("examples/backlog/linear.sh");
    let from = format!(
        "LINEAR_URL=http://{} LINEAR_API_KEY=dummy {script:?} night",
        server.server_addr()
    );
    std::thread::spawn(move || {
        server
            .recv()?
            .respond(tiny_http::Response::from_string(answer.to_string()))
    });
    world
        .alp(&["queue", "check", "--from", &from, "--check", "true"])
        .ok()
        .prints("2. ENG-2  ·  after ENG-1\n");
}
