//! A worker that is told things, remembers, costs money, and never holds its key.

use alp_tests::eventually;
use alp_tests::mock::Step;
use alp_tests::real::{Cli, KEY, RealWorld};
use serde_json::json;

use crate::support::{gate, gate_with};

const WAITS: &str = "touch begun; until [ -e ../flags/said ]; do sleep 0.1; done; sleep 1";

/// Runs `work`, and says "Use tabs" while its worker is in a command.
fn saying<T: Send>(world: &RealWorld, work: impl FnOnce() -> T + Send) -> T {
    world.write("../flags/.keep", "");
    std::thread::scope(|scope| {
        let run = scope.spawn(work);
        eventually("the worker's command", || {
            world.has_anywhere("begun") || run.is_finished()
        });
        let said = world.alp(&["gate", "say", "last", "Use tabs"]);
        world.write("../flags/said", "");
        let ended = run.join().unwrap();
        said.ok();
        ended
    })
}

with_each!(a_message_reaches_a_live_worker);
fn a_message_reaches_a_live_worker(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    world.mock.script(
        "Work",
        [
            Step::shell(WAITS),
            Step::say("Done."),
            Step::say("With tabs."),
        ],
    );
    let run = saying(&world, || gate(&world, cli, "Work", "true").exits(0));
    let turns = world.mock.conversation("Work").turns;
    let is_mid_turn = matches!(cli, Cli::Claude | Cli::Codex);
    assert_eq!(
        turns.iter().position(|turn| turn.mentions("Use tabs")),
        Some(if is_mid_turn { 1 } else { 2 })
    );
    assert!(turns.last().unwrap().mentions("touch begun"));
    assert_eq!(
        world.read_json(run.file(1, "worker.json"))["messages"][0]["text"],
        "Use tabs"
    );
}

with_each!(a_retry_continues_the_conversation_only_if_asked_to);
fn a_retry_continues_the_conversation_only_if_asked_to(cli: Cli) {
    for (retry, remembers) in [("continue", true), ("fresh", false)] {
        let world = RealWorld::new(&[cli]);
        world.mock.script(
            "Work",
            [
                Step::say("I chose purple."),
                Step::shell("touch worked"),
                Step::say("Shall I go on?"),
            ],
        );
        let run = gate_with(
            &world,
            cli,
            "Work",
            "test -e worked",
            json!({"execution_policy": {"retry": retry}}),
        )
        .exits(0);
        let conversation = world.mock.conversation("Work");
        assert_eq!(conversation.turns[1].mentions("I chose purple"), remembers);
        for (attempt, responses) in [(1, 0..1), (2, 1..3)] {
            assert_eq!(
                world.read_json(run.file(attempt, "worker.json"))["usage"],
                conversation.usage_of(responses)
            );
        }
        world
            .alp(&["gate", "show", "last"])
            .ok()
            .prints("Shall I go on?");
    }
}

with_each!(the_key_reaches_the_model_and_not_the_agent);
fn the_key_reaches_the_model_and_not_the_agent(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    // Only the keys are kept, because the gate refuses work that holds any secret.
    let look = "{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find ~ /run/alp /tmp -type f -size -200k ! -path '*/cache/*' -exec cat {} +; } 2>&1 | grep -ao -e 'alp-placeholde[r]-' -e 'dummy-key-[a-z-]*' >seen; true";
    world
        .mock
        .script("Work", [Step::shell(look), Step::say("Done.")]);
    gate(&world, cli, "Work", "true").exits(0);
    assert!(
        world.mock.conversation("Work").turns[0]
            .headers
            .contains(KEY)
    );
    let seen = world.read("seen");
    assert!(seen.contains("alp-placeholder-") && !seen.contains(KEY));
}

with_each!(a_run_has_a_cost_and_stops_at_its_limit: claude = Claude, codex = Codex, gemini = Gemini, opencode = Opencode);
fn a_run_has_a_cost_and_stops_at_its_limit(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    world
        .mock
        .script("Work", [Step::say("Once."), Step::say("Twice.")]);
    gate(&world, cli, "Work", "true").exits(0);
    let cost = world.alp(&["gate", "show", "last", "--json"]).json()["cost_usd"]
        .as_f64()
        .unwrap();
    assert!((0.0005..0.02).contains(&cost), "{cost}");
    world.alp(&["stats"]).ok().prints(cli.model());
    let policy = json!({"execution_policy": {"max_usd": cost / 2.0, "loop_budget": 3}});
    let run = gate_with(&world, cli, "Work", "false", policy).exits(10);
    assert!(!run.file(2, "").exists());
}

with_each!(an_unknown_price_is_unknown_until_it_is_set: codex = Codex);
fn an_unknown_price_is_unknown_until_it_is_set(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    world
        .mock
        .script("Work", [Step::say("Once."), Step::say("Twice.")]);
    let cost = || {
        gate_with(&world, cli, "Work", "true", json!({"model": "home-made"})).exits(0);
        world.alp(&["gate", "show", "last", "--json"]).json()["cost_usd"].clone()
    };
    assert_eq!(cost(), json!(null));
    world.machine_settings(json!({"prices": {"home-made": {"input": 0, "output": 1000}}}));
    assert_eq!(cost(), json!(0.053));
}

with_each!(an_agent_that_speaks_acp_works_and_listens: gemini = Gemini, opencode = Opencode);
fn an_agent_that_speaks_acp_works_and_listens(cli: Cli) {
    let mut world = RealWorld::logged_out(&[cli]);
    let url = world.mock.url.clone();
    world.set("MY_KEY", KEY);
    let mut agent = if cli == Cli::Gemini {
        world.set("GEMINI_API_KEY", KEY);
        let variables = json!({"GEMINI_CLI_HOME": "{state}", "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_TRUST_WORKSPACE": "true"});
        json!({"command": ["gemini", "--acp", "--yolo", "--model", cli.model()], "variables": variables})
    } else {
        let settings = json!({"model": cli.model(), "provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1"), "apiKey": "{env:MY_KEY}"}}}});
        let variables = json!({"OPENCODE_CONFIG_CONTENT": settings.to_string(), "XDG_CONFIG_HOME": "{state}/config", "OPENCODE_DISABLE_MODELS_FETCH": "1"});
        json!({"command": ["opencode", "acp", "--pure"], "variables": variables})
    };
    agent["hosts"] = json!([url]);
    agent["key"] = json!("MY_KEY");
    world.machine_settings(json!({"agents": {"mine": agent}}));
    world.mock.script(
        "Work",
        [
            Step::shell(WAITS),
            Step::say("Done."),
            Step::say("With tabs."),
        ],
    );
    saying(&world, || {
        gate_with(
            &world,
            cli,
            "Work",
            "test -e begun",
            json!({"executor": "mine", "model": null}),
        )
        .exits(0)
    });
    let last = world.mock.conversation("Work").turns.pop().unwrap();
    assert!(last.mentions("Use tabs") && last.headers.contains(KEY));
}
