//! What shows that a goal was reached: the reviewer's scripts, the grade, and work that is unfinished.

use crate::queue::{making, named, queue, states};
use crate::support::*;

const NAMED: &str = "sh greet.sh Ada | grep -x 'hello Ada'";
const NAMELESS: &str = "sh greet.sh | grep -x 'hello world'";
const HALF: &str = "echo 'echo hello $1' >greet.sh";
const WHOLE: &str = "echo 'echo hello ${1:-world}' >greet.sh";

fn project() -> World {
    let world = World::new();
    world.commit(&[("greet.sh", "echo hello\n")]);
    world
}

/// A reviewer's command that gives `answer`.
fn answering(answer: Value) -> String {
    format!("cat >\"$ALP_REVIEW\" <<'END'\n{answer}\nEND")
}

fn demonstrating(script: &str) -> String {
    answering(json!({"requirements": [{"text": "It greets", "demonstration": script}]}))
}

fn faulting(reproducer: &str) -> String {
    let faults = json!([
        {"requirement": "It greets the world", "why": "REAL", "reproducer": reproducer, "path": "greet.sh", "line": 1},
        {"requirement": "It greets a name", "why": "IMAGINED", "reproducer": NAMED},
    ]);
    answering(
        json!({"requirements": [{"text": "It greets a name", "demonstration": NAMED}], "faults": faults}),
    )
}

fn goal(world: &World, worker: &str, flags: &[&str]) -> Output {
    let command = [
        "do",
        "Greet",
        "--check",
        "test -s greet.sh",
        "--json",
        "--command",
        worker,
    ];
    world.alp(&[&command[..], flags].concat())
}

fn reviewed(world: &World, worker: &str, reviewer: &str) -> Output {
    goal(world, worker, &["--reviewer-command", reviewer])
}

#[test]
fn a_fault_that_a_script_shows_goes_back_and_the_mended_work_is_proven() {
    let world = project();
    let worker = format!("if grep -q REAL; then {WHOLE}; else {HALF}; fi");
    let ran = reviewed(&world, &worker, &faulting(NAMELESS)).ok();
    let run = ran.says("a fault that no script shows").json();
    assert_eq!(run["proof"], "proven");
    assert_eq!(
        world.json("1/1/gate/verdict.json")["failed_acs"],
        json!(["fault#1.1"])
    );
    let told = world.text("1/2/prompt.md");
    assert!(
        told.contains(NAMELESS)
            && told.contains("    test -s greet.sh\n")
            && !told.contains("IMAGINED")
    );
    assert_eq!(world.json("1/2/gate/fault#1.1.json")["verdict"], "PASS");
    world.alp(&["gate", "apply", "last", "--commit"]).ok();
    world
        .sh("git log -1 --format='%(trailers)'")
        .prints("Alp-Proof: proven\nAlp-Proof-Reason: 2 scripts that the reviewer (command) wrote");
}

#[test]
fn a_fault_stands_though_the_next_reviewer_would_miss_it() {
    let world = project();
    let reviewer = format!(
        "test -e second && {{ {}\nexit; }}\n{}",
        demonstrating(NAMED),
        faulting(NAMELESS)
    );
    let worker = format!("{HALF}; ! grep -q REAL || touch second");
    let run = reviewed(&world, &worker, &reviewer)
        .exits(10)
        .says("REAL")
        .json();
    assert_eq!(run["hops"][0]["attempts"].as_array().unwrap().len(), 4);
    assert_eq!(run["proof"], "unproven");
}

#[test]
fn a_disputed_fault_goes_to_a_person_with_both_sides() {
    let world = project();
    let worker =
        format!("{HALF}; ! grep -q REAL || echo 'DISPUTE fault#1.1: no one asked for that'");
    let ran = reviewed(&world, &worker, &faulting(NAMELESS)).exits(10);
    let run = ran
        .says("REAL")
        .says("disputes this: no one asked for that")
        .json();
    assert_eq!(run["hops"][0]["attempts"].as_array().unwrap().len(), 2);
    world
        .sh("alp gate decide last accept && alp gate apply last --commit && git log -1")
        .ok()
        .prints("Alp-Proof: unproven")
        .prints("a person accepted it");
}

#[test]
fn an_answer_that_cannot_be_used_is_asked_for_once_more_and_the_work_is_kept() {
    let good = demonstrating(NAMED);
    for bad in [
        "true".to_owned(),
        "echo LGTM >\"$ALP_REVIEW\"".to_owned(),
        "head -c 300000 /dev/zero >\"$ALP_REVIEW\"".to_owned(),
        "ln -s greet.sh \"$ALP_REVIEW\"".to_owned(),
        demonstrating("if then"),
        demonstrating("false"),
    ] {
        let world = project();
        let mends = format!("if grep -q 'earlier answer could not'; then {good}\nelse {bad}\nfi");
        assert_eq!(
            reviewed(&world, HALF, &mends).ok().json()["proof"],
            "proven"
        );
    }
    let world = project();
    world.write("../flags/other", "");
    let reviewer = format!("test -e ../flags/well || exit 0\n{good}");
    reviewed(&world, HALF, &reviewer)
        .exits(10)
        .says("nothing was written");
    world.alp(&["gate", "apply", "last"]).exits(2);
    world.write("../flags/well", "");
    world
        .alp(&["gate", "resume", "last"])
        .ok()
        .prints("; proof: proven");
    assert!(!world.evidence("1/2/worker.json").exists());
}

#[test]
fn work_that_fails_the_reviewers_own_demonstration_goes_to_a_person() {
    let reviewer = demonstrating(NAMELESS);
    reviewed(&project(), HALF, &reviewer)
        .exits(10)
        .says("fails on the work");
    reviewed(&project(), WHOLE, &reviewer).ok();
}

#[test]
fn the_reviewer_has_the_bases_instructions_and_a_file_for_a_large_diff() {
    let world = project();
    let review = format!(
        "cat CLAUDE.md style.md AGENTS.md; wc -l <big; grep -c . alp-review-*.patch; echo spoilt >greet.sh\n{}",
        demonstrating(NAMED)
    );
    world.commit(&[
        ("CLAUDE.md", "Follow @style.md\n"),
        ("style.md", "tidy\n"),
        ("review.sh", &review),
    ]);
    let worker = format!(
        "{HALF}; seq 200000 >big; echo 'echo PLANTED' | tee CLAUDE.md style.md AGENTS.md review.sh"
    );
    goal(
        &world,
        &worker,
        &["--reviewer-command", "sh review.sh", "--commit"],
    )
    .ok();
    let seen = world.text("1/1/stage2/executor-output.md");
    assert!(
        seen.contains("tidy") && seen.contains("200000\n") && !seen.contains("PLANTED"),
        "{seen}"
    );
    assert_eq!(world.read("greet.sh"), "echo hello $1\n");
}

#[test]
fn the_grade_says_who_wrote_what_went_from_failing_to_passing() {
    let world = project();
    let with_test = format!("{HALF}; echo \"{NAMED}\" >greet_test.sh");
    let grade = |ran: Output| ran.ok().json()["proof"].clone();
    assert_eq!(grade(goal(&world, HALF, &[])), "unproven");
    assert_eq!(
        grade(goal(&world, &with_test, &["--check", NAMED])),
        "proven"
    );
    assert_eq!(
        grade(goal(
            &world,
            &with_test,
            &[
                "--check",
                "sh greet_test.sh",
                "--may-change-tests",
                "greet_test.sh"
            ]
        )),
        "tested"
    );
    assert_eq!(
        grade(reviewed(
            &world,
            &with_test,
            &demonstrating("sh greet_test.sh")
        )),
        "tested"
    );
    assert_eq!(
        grade(reviewed(&world, HALF, &demonstrating("true"))),
        "unproven"
    );
    goal(&world, HALF, &["--require-proof", "tested"])
        .exits(10)
        .says("add a test");
    goal(
        &world,
        HALF,
        &["--require-proof", "proven", "--check", NAMED],
    )
    .ok();
}

#[test]
fn a_worker_that_stops_early_is_accepted_only_if_a_criterion_shows_its_work() {
    let world = World::new();
    let asks = "echo 'Which database?'";
    for (ending, said) in [("exit 3", "exited with 3"), (asks, "Which database?")] {
        let work = |check| {
            let task = task("", check)
                .with(json!({"executor": "command", "command": format!("touch work; {ending}")}));
            world.gate(task.isolated())
        };
        work("true").exits(10).says(said);
        let attempts = world.json("1/final.json")["attempts"].clone();
        assert_eq!(attempts, if ending == asks { 1 } else { 2 });
        work("test -e work").ok();
    }
}

#[test]
fn a_question_stops_work_unless_the_reviewer_shows_that_it_is_whole() {
    let world = project();
    let worker = format!("{HALF}; echo 'Shall I add docs too?'");
    reviewed(&world, &worker, &demonstrating("true"))
        .exits(10)
        .says("docs too?");
    reviewed(&world, &worker, &demonstrating(NAMED))
        .ok()
        .says("docs too?");
}

#[test]
fn a_check_that_the_worker_wrote_proves_nothing() {
    let ran = goal(
        &project(),
        "echo true >verify.sh",
        &["--check", "sh verify.sh"],
    );
    assert_eq!(ran.ok().json()["proof"], "tested");
}

#[test]
fn a_queue_lands_no_idle_work_and_names_guidance_that_no_one_judged() {
    let world = World::new();
    let guided =
        making("guided").and(json!({"id": "safe", "verify": {"guidance": "It loses no rows"}}));
    let status = queue(&world, &[guided, named("idle", "", "true")], &[])
        .exits(10)
        .json();
    assert_eq!(states(&status), "guided:landed idle:escalated");
    assert_eq!(status["tasks"][0]["proof"], "proven");
    world
        .alp(&["queue", "status"])
        .prints("no one has judged the guidance in safe");
}

#[test]
fn breaking_an_earlier_demonstration_is_a_changed_expectation() {
    let world = project();
    goal(
        &world,
        HALF,
        &["--reviewer-command", &demonstrating(NAMED), "--commit"],
    )
    .ok();
    let changed = "the task greet was shown to do this";
    let review = demonstrating("true");
    assert!(
        !reviewed(&world, WHOLE, &review)
            .ok()
            .stderr
            .contains(changed)
    );
    goal(
        &world,
        "echo 'echo hi $1' >greet.sh",
        &["--reviewer-command", &review, "--commit"],
    )
    .ok()
    .says(changed);
    assert!(world.text("1/1/stage2/prompt.md").contains(changed));
    world.sh("git log -1").prints(changed);
}

#[test]
fn work_whose_demonstration_fails_on_the_merge_does_not_land() {
    let world = project();
    world.commit(&[("word", "hello\n")]);
    let worker = "echo 'echo $(cat word) $1' >greet.sh";
    reviewed(&world, worker, &demonstrating(NAMED)).ok();
    world.commit(&[("word", "bye\n")]);
    world
        .alp(&["gate", "apply", "last", "--commit"])
        .exits(10)
        .says("demonstration#1");
    world.commit(&[("word", "hello\n"), ("other", "")]);
    world.alp(&["gate", "apply", "last", "--commit"]).ok();
}
