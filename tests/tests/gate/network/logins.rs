//! What an agent can do to the login that it is lent. The real CLIs have tests of their own.

use alp_tests::real::offline;

use super::Internet;
use crate::support::*;

const FILE: &str = "../../home/.claude/.credentials.json";

fn login(number: u32, expires_at: u64) -> Value {
    let access = format!("made-up-access-{number}");
    let refresh = format!("made-up-refresh-{number}");
    json!({"claudeAiOauth": {"accessToken": access, "refreshToken": refresh, "expiresAt": expires_at}})
}

fn in_login_directory(script: &str) -> Value {
    let script = format!(
        "set -e; rm -f ran; (cd ~/.claude; grep -q made-up .credentials.json; {script}); touch ran"
    );
    task(&script, "test -e ran").once()
}

fn saves(login: &Value) -> String {
    format!("echo '{login}' >new; mv new .credentials.json")
}

#[test]
fn only_a_refresh_replaces_the_users_login() {
    offline(|| {
        let mut world = World::new();
        let _internet = Internet::start(&mut world);
        let expired = login(0, 1);
        let next = login(1, 4 << 40);
        let last = login(2, 5 << 40);
        world.write(FILE, expired.to_string());
        for script in [
            ": >.credentials.json",
            "rm .credentials.json",
            "echo {} >.credentials.json",
            &saves(&login(1, 0)),
        ] {
            world.gate(in_login_directory(script)).ok();
            assert_eq!(world.read_json(FILE), expired, "{script}");
        }
        world.gate(in_login_directory(&saves(&next))).ok();
        assert_eq!(world.read_json(FILE), next);

        // This one is not due, so the new tokens must have come from its server.
        world
            .gate(in_login_directory(&saves(&last)))
            .ok()
            .says("your own stays as it was");
        assert_eq!(world.read_json(FILE), next);
        let asks = format!("curl -sf https://platform.claude.com; {}", saves(&last));
        world.gate(in_login_directory(&asks)).ok();
        assert_eq!(world.read_json(FILE), last);
        assert_eq!(world.sh("ls -A ~/.claude").stdout, ".credentials.json\n");
    });
}

#[test]
fn a_login_behind_links_is_lent_and_refreshed() {
    let world = World::new();
    let file = world.write(world.home.join("kept/login"), login(0, 1).to_string());
    world
        .sh("cd; mkdir kept/claude; ln -s kept/claude .claude; ln -s ../login .claude/.credentials.json")
        .ok();
    world.gate(in_login_directory(&saves(&login(1, 2)))).ok();
    assert_eq!(world.read_json(file), login(1, 2));
}

#[test]
fn a_refresh_by_the_users_own_cli_reaches_a_running_agent() {
    let world = World::new();
    world.write(FILE, login(0, 1).to_string());
    let script =
        "touch began; until grep -q refresh-1 ~/.claude/.credentials.json; do sleep 0.05; done";
    let run = world.start(task(script, "true"));
    world.await_file("began");
    world.write(FILE, login(1, 2).to_string());
    finish(run).ok();
    assert_eq!(world.read_json(FILE), login(1, 2));
}

#[test]
fn a_subscriptions_token_is_a_login_and_the_proxy_never_handles_it() {
    const TOKEN: &str = "made-up-subscription-token";
    let mut world = World::new();
    world.set("CLAUDE_CODE_OAUTH_TOKEN", TOKEN);
    let unseen = "test -z \"${CLAUDE_CODE_OAUTH_TOKEN-}\"";
    let has = |token: &str| {
        let script =
            format!("rm -f had; test \"$CLAUDE_CODE_OAUTH_TOKEN\" = '{token}' && touch had");
        task(&script, &format!("test -e had && {unseen}")).once()
    };
    world.gate(has(TOKEN)).ok();
    assert_eq!(world.json("1/1/worker.json")["held_login"], true);

    world.set("ANTHROPIC_API_KEY", "made-up-key-0123456789");
    world.gate(has("")).ok();
    assert_ne!(world.json("1/1/worker.json")["held_login"], true);
}
