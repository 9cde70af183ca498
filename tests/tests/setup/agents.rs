use alp_tests::World;

use crate::in_session;

const FILE: &str = ".alp/agents/audit/agent.yaml";
pub const ROLE: &str = "\
schemaVersion: 1
id: audit
displayName: Audit
model: {claude: claude-sonnet-5, gemini: flash}
reasoningEffort: {claude: high, codex: high}
instructions: {role: An auditor, purpose: Find unchecked input.}
capabilities:
  tools: [Read, Bash]
  workspace: {readRoots: [.]}
";

fn trust(world: &World) -> serde_json::Value {
    world.alp(&["agent", "list", "--json"]).ok().json()[0]["trust"].clone()
}

#[test]
fn a_role_can_be_called_only_while_it_is_trusted() {
    let world = World::new();
    world.write(FILE, ROLE);
    let call = || in_session(&world, "alp delegate audit -- 'look' 2>&1; echo exit $?").ok();
    call().prints("AGENT_UNTRUSTED").prints("exit 2");
    world.sh("echo yes | alp agent add audit").exits(1);
    assert_eq!(trust(&world), "untrusted");

    world
        .on_terminal("alp agent add audit", "yes\n")
        .ok()
        .prints("Find unchecked input.");
    world
        .alp(&["agent", "show", "audit"])
        .ok()
        .prints("audit  ·  trusted");
    world.alp(&["mode", "show"]).ok().prints("audit");
    call().prints("\"completed\"");

    world.write(FILE, ROLE.replace("input.", "input!"));
    assert_eq!(trust(&world), "changed");
    call().prints("AGENT_UNTRUSTED");

    world.write(FILE, ROLE);
    world.alp(&["agent", "untrust", "audit"]).ok();
    assert_eq!(trust(&world), "untrusted");
}

#[test]
fn a_role_that_asks_for_too_much_is_refused_before_the_question() {
    let world = World::new();
    for (role, reason) in [
        (
            ROLE.replace("Bash", "Write"),
            "`Write` is not one of main's tools",
        ),
        (
            ROLE.replace("readRoots", "writeRoots"),
            "agent.yaml:9: capabilities.workspace.writeRoots",
        ),
        (
            ROLE.replace("codex: high", "codx: high"),
            "there is no runtime `codx`",
        ),
        (
            ROLE.replace("displayName", "name"),
            "agent.yaml:3: name: unknown field",
        ),
    ] {
        world.write(FILE, role);
        world
            .on_terminal("alp agent add audit", "yes\n")
            .exits(2)
            .prints(reason);
    }
    world.alp(&["agent", "list"]).ok().prints("audit  invalid");
    world
        .alp(&["agent", "show", "adit"])
        .exits(2)
        .says("did you mean `audit`?");
    world
        .alp(&["agent", "untrust", "../audit"])
        .exits(2)
        .says("UNKNOWN_AGENT");
}
