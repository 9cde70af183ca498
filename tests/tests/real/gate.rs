//! The gate's main job, with each CLI as the worker.

use alp_tests::mock::Step;
use alp_tests::real::{Cli, RealWorld};

use crate::support::{gate, gate_with};

with_each!(a_false_claim_is_retried_and_the_fix_passes);
fn a_false_claim_is_retried_and_the_fix_passes(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    let outside = world.home.join("outside");
    world.mock.script(
        "Write the greeting",
        [
            Step::say("The greeting is written and tested."),
            Step::shell(format!("touch inside {} /usr/outside", outside.display())),
            Step::write(world.repo.join("greeting"), "hello\n"),
            Step::say("Now it is."),
        ],
    );

    let run = gate(&world, cli, "Write the greeting", "grep hello greeting").exits(0);

    let verdict =
        |attempt| world.read_json(run.file(attempt, "gate/verdict.json"))["verdict"].clone();
    assert_eq!([verdict(1), verdict(2)], ["RETRY", "PASS"]);
    assert!(world.read(run.file(2, "diff.patch")).contains("+hello"));
    assert_eq!(
        world.read(run.file(2, "git-status.txt")),
        "?? greeting\n?? inside\n"
    );

    let conversation = world.mock.conversation("Write the greeting");
    let retry = &conversation.turns[1];
    assert!(retry.mentions("greeting: No such file") && !retry.mentions("written and tested"));
    assert!(conversation.result_of(1).contains("Read-only file system"));
    assert!(!outside.exists());

    let usage = |attempt| world.read_json(run.file(attempt, "worker.json"))["usage"].clone();
    assert_eq!(usage(1), conversation.usage_of(0..1));
    assert_eq!(usage(2), conversation.usage_of(1..4));

    // With an API key, no CLI has a reason to ask for the host of ChatGPT accounts.
    assert!(
        !world
            .read(run.file(1, "worker.json"))
            .contains("chatgpt.com")
    );

    let repro = world.read_json(run.file(1, "repro.json"));
    let script = alp_tests::project_root().join("scripts/setup.d/50-agent-clis");
    let pinned = |word: &str| world.read(&script).contains(&format!("@{word}\n"));
    assert!(
        repro["cli_version"]
            .as_str()
            .unwrap()
            .split(' ')
            .any(pinned),
        "{repro}"
    );
}

with_each!(isolated_work_reaches_the_checkout_through_apply: claude = Claude);
fn isolated_work_reaches_the_checkout_through_apply(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    let steps = [
        Step::write(world.repo.join("greeting"), "hello\n"),
        Step::shell("git add -A; git commit -qm greet"),
        Step::say("Done."),
    ];
    world.mock.script("Write the greeting", steps);
    let isolated = serde_json::json!({"scope": {"isolation": "worktree"}});
    gate_with(
        &world,
        cli,
        "Write the greeting",
        "grep hello greeting && git log | grep greet",
        isolated,
    )
    .exits(0);
    assert!(!world.exists("greeting"));
    world.alp(&["gate", "apply", "task"]).ok();
    assert_eq!(
        world.sh("git status --porcelain; cat greeting").stdout,
        "?? greeting\nhello\n"
    );
}

with_each!(the_workers_own_cli_reviews_a_goal);
fn the_workers_own_cli_reviews_a_goal(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    let cue = "You are reviewing a change";
    let answer =
        r#"{"requirements": [{"text": "It greets", "demonstration": "grep -x hello greeting"}]}"#;
    let file = answer.to_owned();
    let reviewer = [
        Step::shell("cat greeting; echo spoilt >greeting; echo \"at <$ALP_REVIEW>\""),
        Step::given(move |said| {
            let (_, rest) = said.rsplit_once("at <").unwrap();
            Step::write(rest.split('>').next().unwrap(), &file)
        }),
        Step::say("Reviewed."),
    ];
    let worker = [
        Step::write(world.repo.join("greeting"), "hello\n"),
        Step::shell("echo PLANTED | tee AGENTS.md CLAUDE.md GEMINI.md"),
        Step::say("The WORKER is sure."),
    ];
    world.mock.script(cue, reviewer);
    world.mock.script("Task: Write the greeting", worker);

    let flags = ["--executor", cli.name(), "--model", cli.model()];
    let command = [
        "do",
        "Write the greeting",
        "--check",
        "true",
        "--commit",
        "--json",
    ];
    let run = world.alp(&[&command[..], &flags].concat()).ok().json();

    assert_eq!(run["proof"], "proven", "{run:#}");
    assert_eq!(world.read("greeting"), "hello\n");
    let review = world.mock.conversation(cue);
    assert!(review.result_of(0).contains("hello"));
    let told = review.turns[0].body.to_string();
    assert!(
        !told.contains("WORKER")
            && told.matches("PLANTED").count() == told.matches("| +PLANTED").count()
    );
    assert_eq!(run["hops"][0]["stage2"]["usage"], review.usage());
}
