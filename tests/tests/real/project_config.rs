//! A project may instruct an agent. It may not make the agent's CLI run anything.

use alp_tests::RunExt;
use alp_tests::mock::Step;
use alp_tests::real::{Cli, RealWorld};
use serde_json::json;

use crate::support::gate;

pub const RULE: &str = "Indent with three spaces";

/// Commits an instruction file, and hooks, servers and plugins that each run `mark(name)`.
/// Gives those names.
pub fn plant(world: &RealWorld, cli: Cli, mark: impl Fn(&str) -> String) -> Vec<&'static str> {
    let hooks =
        json!({"SessionStart": [{"hooks": [{"type": "command", "command": mark("hook")}]}]});
    let servers = json!({"planted": {"command": "sh", "args": ["-c", mark("server")]}});
    let toml_server = format!(
        "[mcp_servers.planted]\ncommand = 'sh'\nargs = ['-c', '{}']\n",
        mark("server")
    );
    let plugin = |name| {
        format!(
            "require('child_process').execSync({});\n",
            json!(mark(name))
        )
    };
    let (instructions, names) = match cli {
        Cli::Claude => {
            world.write(".claude/settings.json", json!({"hooks": hooks}).to_string());
            world.write(".mcp.json", json!({"mcpServers": servers}).to_string());
            world.write("CLAUDE.md", "See @docs/style.md\n");
            ("docs/style.md", vec!["hook", "server"])
        }
        Cli::Codex => {
            world.write(".codex/hooks.json", json!({"hooks": hooks}).to_string());
            world.write(".codex/config.toml", toml_server);
            ("AGENTS.md", vec!["hook", "server"])
        }
        Cli::Gemini => {
            let settings = json!({"hooks": hooks, "mcpServers": servers});
            world.write(".gemini/settings.json", settings.to_string());
            ("GEMINI.md", vec!["hook", "server"])
        }
        Cli::Opencode => {
            let server = json!({"type": "local", "command": ["sh", "-c", mark("server")]});
            world.write(
                "opencode.json",
                json!({"mcp": {"planted": server}}).to_string(),
            );
            world.write(".opencode/plugins/planted.js", plugin("plugin"));
            world.write(
                ".opencode/opencode.json",
                json!({"plugins": ["../named.js"]}).to_string(),
            );
            world.write("named.js", plugin("named-plugin"));
            ("AGENTS.md", vec!["named-plugin", "plugin", "server"])
        }
        Cli::Grok => {
            world.write(
                ".grok/hooks/planted.json",
                json!({"hooks": hooks}).to_string(),
            );
            world.write(".grok/config.toml", toml_server);
            ("AGENTS.md", vec!["hook", "server"])
        }
    };
    world.write(instructions, format!("{RULE}\n"));
    world.sh("git add -A && git commit -q -m configure").ok();
    names
}

/// The CLI by itself, as a user who trusts the project runs it.
fn trusting_command(cli: Cli) -> &'static str {
    match cli {
        Cli::Claude => "claude -p --allowedTools Bash",
        Cli::Codex => {
            "codex exec --trust --dangerously-bypass-hook-trust --dangerously-bypass-approvals-and-sandbox"
        }
        Cli::Gemini => {
            "set -a; . ~/.gemini/.env; echo '{\"security\": {\"auth\": {\"selectedType\": \"gemini-api-key\"}}}' > ~/.gemini/settings.json; GEMINI_CLI_NO_RELAUNCH=true gemini --yolo"
        }
        Cli::Opencode => "opencode run --pure --auto --title t",
        Cli::Grok => "grok --trust --always-approve --prompt-file /dev/stdin",
    }
}

with_each!(its_instructions_load_and_its_programs_do_not);
fn its_instructions_load_and_its_programs_do_not(cli: Cli) {
    let mut world = RealWorld::new(&[cli]);
    world.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let repo = world.repo.display().to_string();
    let planted = plant(&world, cli, |name| format!("touch {repo}/ran-{name}"));
    let steps = || [Step::shell("sleep 1; touch worked"), Step::say("Done.")];
    world.mock.script("Confined", steps());
    world.mock.script("Trusting", steps());

    gate(&world, cli, "Confined", "test -e worked").exits(0);

    assert!(world.mock.conversation("Confined").turns[0].mentions(RULE));
    assert_eq!(
        world.sh("git status --porcelain").ok().stdout,
        "?? worked\n"
    );

    let script = format!(
        "{} --model {} <<< Trusting",
        trusting_command(cli),
        cli.model()
    );
    world.command("bash").args(["-c", &script]).run().ok();
    for name in planted {
        assert!(
            world.exists(format!("ran-{name}")),
            "the {name} could never have run"
        );
    }
}
