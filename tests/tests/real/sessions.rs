//! One vendor's agent delegates to another's.

use alp_tests::mock::Step;
use alp_tests::real::{Cli, RealWorld, offline};
use serde_json::json;

use crate::support::{cast, delegation, object_in, other_than, session};

fn main_worker_and_search(leader: Cli, worker: Cli) {
    let world = RealWorld::new(&[leader, worker]);
    cast(
        &world,
        &[("main", leader), ("worker", worker), ("search", leader)],
    );
    let delegate = "touch by-main; alp delegate worker --require-evidence change -- Edit the notes";
    world.mock.script(
        "Lead the work",
        [Step::shell(delegate), Step::say("All done.")],
    );
    world.mock.script(
        "Edit the notes",
        [
            Step::shell("alp delegate search -- Find the readme"),
            Step::write(world.repo.join("notes"), "read it\n"),
            Step::say("Edited.\nDisposition: done\nReason: it is there"),
        ],
    );
    let look = Step::shell("touch by-search; ls *.md");
    world
        .mock
        .script("Find the readme", [look, Step::say("It is README.md.")]);

    let (main, tree) = session(&world, "Lead the work");

    assert_eq!(main["output"], "All done.");
    assert_eq!(world.sh("git status --porcelain").ok().stdout, "?? notes\n");
    let mut node = &tree["root"];
    for (role, cli, cue) in [
        ("main", leader, "Lead the work"),
        ("worker", worker, "Edit the notes"),
        ("search", leader, "Find the readme"),
    ] {
        assert_eq!([&node["agentId"], &node["status"]], [role, "completed"]);
        assert_eq!(
            delegation(&world, "status", node)["metadata"]["runtime"],
            cli.name()
        );
        assert_eq!(
            node["usage"],
            world.mock.conversation(cue).usage(),
            "{role}"
        );
        node = &node["children"][0];
    }
    let told_to_main = object_in(world.mock.conversation("Lead the work").result_of(0));
    assert_eq!(told_to_main["evidence"]["evaluation"], "satisfied");
    assert_eq!(told_to_main["outcome"]["disposition"], "done");
    assert!(
        world
            .mock
            .conversation("Edit the notes")
            .result_of(0)
            .contains("It is README.md.")
    );
}

#[test]
fn claude_leads_a_codex_worker() {
    offline(|| main_worker_and_search(Cli::Claude, Cli::Codex));
}

#[test]
fn codex_leads_a_claude_worker() {
    offline(|| main_worker_and_search(Cli::Codex, Cli::Claude));
}

with_each!(main_delegates_and_accepts_over_mcp);
fn main_delegates_and_accepts_over_mcp(cli: Cli) {
    let worker = other_than(cli);
    let world = RealWorld::new(&[cli, worker]);
    cast(&world, &[("main", cli), ("worker", worker)]);
    let request =
        json!({"role": "worker", "task": "Edit the notes", "requireEvidence": ["change"]});
    world.mock.script(
        "Lead the work",
        [
            Step::mcp("delegate", request),
            Step::given(|result| {
                Step::mcp(
                    "accept",
                    json!({"requestId": object_in(result)["requestId"]}),
                )
            }),
            Step::say("Accepted."),
        ],
    );
    world.mock.script(
        "Edit the notes",
        [Step::shell("touch notes"), Step::say("Edited.")],
    );

    let (main, tree) = session(&world, "Lead the work");

    let child = &tree["root"]["children"][0];
    assert_eq!(child["evidence"]["evaluation"], "satisfied");
    assert_eq!(child["acceptance"]["decision"], "accepted");
    assert_eq!(main["output"], "Accepted.");
    assert_eq!(
        main["usage"],
        world.mock.conversation("Lead the work").usage()
    );
}

/// Longer than any CLI's default. Run it with `--ignored`; it takes six minutes.
mod a_long_delegation {
    use super::*;

    fn outlasts_the_default_time_outs(cli: Cli) {
        let world = RealWorld::new(&[cli]);
        cast(&world, &[("main", cli), ("search", cli), ("review", cli)]);
        let over_mcp = Step::mcp(
            "delegate",
            json!({"role": "review", "task": "Take your time"}),
        );
        world
            .mock
            .script("Lead the work", [over_mcp, Step::say("Waited.")]);
        world.mock.script(
            "Take your time",
            [Step::shell("sleep 330; echo rested"), Step::say("At last.")],
        );

        session(&world, "Lead the work");

        assert!(
            world
                .mock
                .conversation("Take your time")
                .result_of(0)
                .contains("rested")
        );
        assert!(
            world
                .mock
                .conversation("Lead the work")
                .result_of(0)
                .contains("At last.")
        );
    }

    #[test]
    #[ignore = "takes six minutes"]
    fn with_each_cli() {
        offline(|| {
            std::thread::scope(|threads| {
                for cli in [
                    Cli::Claude,
                    Cli::Codex,
                    Cli::Gemini,
                    Cli::Opencode,
                    Cli::Grok,
                ] {
                    threads.spawn(move || outlasts_the_default_time_outs(cli));
                }
            });
        });
    }
}
