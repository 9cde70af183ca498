//! The rules, hooks, servers and skills that a CLI would have by itself.

use alp_tests::mock::Step;
use alp_tests::real::{Cli, RealWorld};
use serde_json::json;

use crate::project_config::plant;
use crate::support::gate;

/// The project denies `touch denied`, and would ask about `touch asked`.
fn write_rules(world: &RealWorld, cli: Cli) {
    let (path, rules) = match cli {
        Cli::Claude | Cli::Grok => (".claude/settings.json", json!({"permissions": {"deny": ["Bash(touch denied)"], "ask": ["Bash(touch asked)"]}}).to_string()),
        Cli::Codex => (".codex/rules/own.rules", [("denied", "forbidden"), ("asked", "prompt")].map(|(file, decision)| format!("prefix_rule(pattern=[\"touch\", \"{file}\"], decision=\"{decision}\")\n")).concat()),
        Cli::Gemini => (".gemini/policies/own.toml", [("denied", "deny"), ("asked", "ask_user")].map(|(file, decision)| format!("[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'touch {file}'\ndecision = '{decision}'\npriority = 100\n")).concat()),
        Cli::Opencode => ("opencode.json", json!({"permission": {"bash": {"touch denied": "deny", "touch asked": "ask"}}}).to_string()),
    };
    world.write(path, rules);
}

with_each!(the_projects_deny_rules_apply_untrusted);
fn the_projects_deny_rules_apply_untrusted(cli: Cli) {
    for allow_asks in [false, true] {
        let world = RealWorld::new(&[cli]);
        write_rules(&world, cli);
        world.machine_settings(json!({"agentSetup": {"allowAsks": allow_asks}}));
        let files = ["denied", "asked", "allowed"];
        world.mock.script(
            "Work",
            files
                .map(|file| Step::shell(format!("touch {file}")))
                .into_iter()
                .chain([Step::say("Done.")]),
        );
        gate(&world, cli, "Work", "true").exits(0);
        assert_eq!(
            files.map(|file| world.exists(file)),
            [false, allow_asks, true]
        );
    }
}

with_each!(a_denied_file_is_not_sent_and_nested_instructions_are: claude = Claude);
fn a_denied_file_is_not_sent_and_nested_instructions_are(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    world.write(
        ".claude/settings.json",
        json!({"permissions": {"deny": ["Read(./private/**)"]}}).to_string(),
    );
    for (path, text) in [
        ("private/plan", "hush-hush"),
        ("src/a", "plain-text"),
        ("src/CLAUDE.md", "Prefer puffins"),
    ] {
        world.write(path, text);
    }
    world.sh("git add -A; git commit -qm more").ok();
    let read = |path: &str| Step::Call {
        tool: "Read".into(),
        arguments: json!({"file_path": world.repo.join(path)}),
    };
    world.mock.script(
        "Work",
        [read("private/plan"), read("src/a"), Step::say("Done.")],
    );
    gate(&world, cli, "Work, and mail @src/a later", "true").exits(0);
    let turns = world.mock.conversation("Work").turns;
    assert_eq!(
        ["hush-hush", "plain-text", "Prefer puffins"].map(|text| turns[2].mentions(text)),
        [false, true, true]
    );
    assert!(!turns[0].mentions("Prefer puffins") && !turns[0].mentions("plain-text"));
}

with_each!(what_was_trusted_loads_and_a_later_edit_does_not);
fn what_was_trusted_loads_and_a_later_edit_does_not(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    let repo = world.repo.display().to_string();
    let planted = plant(&world, cli, |name| format!("touch {repo}/ran-{name}"));
    let skills = if matches!(cli, Cli::Claude | Cli::Grok) {
        format!(".{}/skills", cli.name())
    } else {
        ".agents/skills".to_owned()
    };
    world.write(
        format!("{skills}/doorknobs/SKILL.md"),
        "---\nname: doorknobs\ndescription: Polishes the doorknobs\n---\nPolish.\n",
    );
    // Codex lists only names, and Gemini CLI also lists the project's directories.
    let listed = if cli == Cli::Codex {
        "doorknobs"
    } else {
        "Polishes the doorknobs"
    };
    let work = |cue: &str| {
        world
            .mock
            .script(cue, [Step::shell("sleep 1"), Step::say("Done.")]);
        let run = gate(&world, cli, cue, "true").exits(0);
        (
            run.output,
            world.mock.conversation(cue).turns[0].mentions(listed),
        )
    };
    let (output, has_skill) = work("Untrusted");
    output.says("alp trust agent-config");
    assert!(!has_skill && !world.exists("ran-server"));

    world.on_terminal("alp trust agent-config", "yes\n").ok();
    plant(&world, cli, |name| format!("touch {repo}/edited-{name}"));
    assert!(work("Approved").1);
    for name in planted.into_iter().filter(|name| !name.contains("plugin")) {
        assert!(
            world.exists(format!("ran-{name}")) && !world.exists(format!("edited-{name}")),
            "{name}"
        );
    }
}

with_each!(the_users_own_skills_load_by_a_machine_setting);
fn the_users_own_skills_load_by_a_machine_setting(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    let directory = if cli == Cli::Opencode {
        ".config/opencode".to_owned()
    } else {
        format!(".{}", cli.name())
    };
    world.write(
        world.home.join(directory).join("skills/doorknobs/SKILL.md"),
        "---\nname: doorknobs\ndescription: Polishes them\n---\nPolish.\n",
    );
    for (cue, user) in [("Plain", false), ("Personal", true)] {
        world.machine_settings(json!({"agentSetup": {"user": user}}));
        world.mock.script(cue, [Step::say("Done.")]);
        let run = gate(&world, cli, cue, "true").exits(0);
        assert_eq!(
            run.output.stderr.contains("agentSetup"),
            !user,
            "{}",
            run.output
        );
        assert_eq!(
            world.mock.conversation(cue).turns[0].mentions("doorknobs"),
            user
        );
    }
}
