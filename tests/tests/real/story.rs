//! From a worker's lie to a commit, and the thread that remembers it.

use alp_tests::mock::Step;
use alp_tests::real::{Cli, RealWorld, Tmux, offline};
use serde_json::json;

use crate::support::{cast, delegation, object_in, session};

/// Main decides on the result that it has just been given.
fn decide(verdict: &'static str) -> Step {
    Step::given(move |result| {
        let request = object_in(result)["requestId"].clone();
        Step::shell(format!("alp delegation {verdict} {request}"))
    })
}

#[test]
fn a_lie_is_rejected_and_a_fix_is_accepted_and_committed() {
    offline(|| {
        let world = RealWorld::new(&[Cli::Claude, Cli::Codex]);
        cast(&world, &[("main", Cli::Claude), ("worker", Cli::Codex)]);
        world.write("src/answer", "41\n");
        let verify =
            json!({"verify": {"commands": [{"id": "test", "run": "grep -x 42 src/answer"}]}});
        world.write(".alp/settings.json", verify.to_string());
        world
            .sh("git add -A && git commit -q -m 'Add the answer'")
            .ok();
        world.on_terminal("alp trust verify", "yes\n").ok();

        let fix = "alp delegate worker --write-scope src --require-evidence change --require-evidence verify:test --";
        let mock = &world.mock;
        mock.script(
            "Get the answer right",
            [
                Step::shell(format!("{fix} Fix the answer")),
                decide("reject --reason 'nothing changed'"),
                Step::shell(format!("{fix} Really fix it")),
                decide("accept"),
                Step::shell("alp delegate worker --require-evidence change -- Commit the fix"),
                decide("accept"),
                Step::say("Fixed and committed."),
            ],
        );
        mock.script(
            "Fix the answer",
            [Step::say("Fixed, and the test passes.\nDisposition: done")],
        );
        let edit = Step::shell("echo 42 > src/answer; echo 42 > README.md");
        mock.script(
            "Really fix it",
            [edit, Step::say("Fixed.\nDisposition: done")],
        );
        let commit = Step::shell("git commit -am 'Correct the answer'");
        mock.script(
            "Commit the fix",
            [commit, Step::say("Committed.\nDisposition: done")],
        );

        let (_, tree) = session(&world, "Get the answer right");

        let children = tree["root"]["children"].as_array().unwrap();
        let judged = children.iter().map(|child| {
            let evidence = &child["evidence"];
            let acceptance = &child["acceptance"];
            json!([
                child["outcome"]["disposition"],
                evidence["evaluation"],
                acceptance["decision"]
            ])
        });
        let expected = [
            json!(["done", "unsatisfied", "rejected"]),
            json!(["done", "satisfied", "accepted"]),
            json!(["done", "satisfied", "accepted"]),
        ];
        assert_eq!(judged.collect::<Vec<_>>(), expected);
        let lie = delegation(&world, "evidence", &children[0]);
        assert_eq!(lie["missing"], json!(["change", "verify:test"]));
        let head = world.sh("git show --format=%H --name-only").ok().stdout;
        let (hash, files) = head.split_once("\n\n").unwrap();
        assert_eq!(files, "src/answer\n");
        let told = object_in(mock.conversation("Get the answer right").result_of(4));
        assert_eq!(told["evidence"]["changes"][0]["commit"], hash);

        mock.script("Where were we", [Step::say("It is all committed.")]);
        let terminal = Tmux::open(&world);
        let thread = tree["thread"]
            .as_str()
            .or(tree["thread"]["id"].as_str())
            .unwrap();
        terminal.enter(&format!("alp thread continue {thread} --mode low"));
        terminal.wait_for(crate::interactive::ready_sign(Cli::Claude));
        terminal.enter("Where were we");
        terminal.wait_for("It is all committed.");
        let next_main = &mock.conversation("Where were we").turns[0];
        for (child, decision) in children.iter().zip(["rejected", "accepted", "accepted"]) {
            let line = format!(
                "{} → worker: {decision}",
                child["requestId"].as_str().unwrap()
            );
            assert!(next_main.mentions(&line), "{line}");
        }
        crate::interactive::quit(&terminal, Cli::Claude);
    });
}
