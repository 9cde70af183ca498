//! What a role's model is given.

use alp_tests::mock::{Step, TITLE, Turn};
use alp_tests::real::{Cli, RealWorld, offline};

use crate::support::{cast, delegation, object_in, other_than, session};

fn offers(turn: &Turn, parts: &[&str]) -> bool {
    let mut names = turn.tools.iter().map(|name| name.to_lowercase());
    names.any(|name| parts.iter().any(|part| name.contains(part)))
}

with_each!(a_role_gets_its_own_tools_effort_and_words);
fn a_role_gets_its_own_tools_effort_and_words(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    cast(&world, &[("main", cli), ("search", cli)]);
    world.write("secret.txt", "the content of the file");
    let delegate = Step::shell("alp delegate search -- Look around");
    world.mock.script("and lead", [delegate, Step::say("Led.")]);
    let failing = Step::shell("echo config=$XDG_CONFIG_HOME.; exit 3");
    world
        .mock
        .script("Look around", [failing, Step::say("Looked.")]);

    let (main, tree) = session(&world, "/clear @secret.txt and lead");

    assert_eq!(main["output"], "Led.");
    let main = &world.mock.conversation("and lead").turns[0];
    assert!(main.user_text.contains("/clear"));
    // Grok has no way to turn attachments off.
    assert_eq!(main.mentions("the content of the file"), cli == Cli::Grok);
    assert!(main.mentions(world.repo.to_str().unwrap()));
    assert!(main.mentions("You are `main` in an alp session"));
    assert!(
        !offers(main, &["agent", "task", "workflow", "cron", "schedul"]),
        "{:?}",
        main.tools
    );

    let search = world.mock.conversation("Look around");
    let first = &search.turns[0];
    assert!(
        !offers(first, &["web", "edit", "replace", "agent"]),
        "{:?}",
        first.tools
    );
    assert!(
        search.result_of(0).contains("config=."),
        "{}",
        search.result_of(0)
    );
    let effort = match cli {
        Cli::Claude | Cli::Opencode => Some("/output_config/effort"),
        Cli::Codex => Some("/reasoning/effort"),
        Cli::Gemini => Some("/generationConfig/thinkingConfig/thinkingLevel"),
        // A custom model has no efforts to choose from.
        Cli::Grok => None,
    };
    if let Some(field) = effort {
        let sent = first.body.pointer(field).and_then(|effort| effort.as_str());
        assert_eq!(sent.map(str::to_lowercase).as_deref(), Some("low"));
    }

    let evidence = &delegation(&world, "wait", &tree["root"]["children"][0])["evidence"];
    let error = &evidence["toolErrors"][0];
    assert!(
        error["summary"]
            .as_str()
            .is_some_and(|s| s.contains("exit 3")),
        "{evidence}"
    );
    assert!(
        error["tail"].as_str().unwrap().contains("config=."),
        "{evidence}"
    );
}

with_each!(a_role_with_no_shell_keeps_notes_in_its_own_memory);
fn a_role_with_no_shell_keeps_notes_in_its_own_memory(cli: Cli) {
    let leader = other_than(cli);
    let world = RealWorld::new(&[cli, leader]);
    cast(&world, &[("main", leader), ("read-thread", cli)]);
    let [own, shared] = ["private/read-thread", "shared"]
        .map(|area| world.home.join(".alp/memory").join(area).join("note.md"));
    let delegate = Step::shell("alp delegate read-thread -- Take notes");
    world
        .mock
        .script("Lead the work", [delegate, Step::say("Led.")]);
    let steps = [
        Step::write(&own, "mine\n"),
        Step::write(&shared, "ours\n"),
        Step::say("Noted."),
    ];
    world.mock.script("Take notes", steps);

    session(&world, "Lead the work");

    assert_eq!(world.read(own), "mine\n");
    assert!(!shared.exists());
    let first = &world.mock.conversation("Take notes").turns[0];
    // Codex reads files only through its shell.
    assert_eq!(
        offers(first, &["bash", "shell", "command"]),
        cli == Cli::Codex,
        "{:?}",
        first.tools
    );
}

/// An empty list of tools must not mean the default ones.
#[test]
fn claude_offers_no_tool_to_a_role_with_none() {
    offline(|| {
        let world = RealWorld::new(&[Cli::Claude]);
        let delegate = Step::shell("alp delegate titling -- Name this");
        world
            .mock
            .script("Lead the work", [delegate, Step::say("Led.")]);

        session(&world, "Lead the work");

        let result = object_in(world.mock.conversation("Lead the work").result_of(0));
        assert_eq!(result["output"], TITLE);
    });
}
