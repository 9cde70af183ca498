//! No secret becomes a commit or a bundle, and none of the user's own stays in the evidence.

use crate::queue::*;
use crate::support::*;

fn token() -> String {
    format!("ghp_{}", "a1B2c3D4e5F6".repeat(3))
}

/// Everything that git has, and every file of the evidence.
fn everywhere(world: &World) -> String {
    let script = format!(
        "git cat-file --batch-all-objects --batch; grep -rah '' {:?}",
        world.runs()
    );
    world.sh(&script).ok().stdout
}

#[test]
fn a_credential_goes_back_to_the_worker_and_lands_only_if_allowed_or_decided() {
    let writes = format!("echo KEY={} >settings", token().replace("ghp_", "ghp''_"));
    let mends = format!(
        "if grep -q 'holds a GitHu[b]' <<<$PROMPT; then echo KEY= >settings; else {writes}; fi"
    );
    let allows =
        json!({"id": "own", "verify": {"plugin": "secrets", "with": {"allow": ["^KEY="]}}});
    for (task, code, has_landed) in [
        (named("a", &writes, "true"), 10, false),
        (named("a", &mends, "true"), 0, false),
        (named("a", &writes, "true").and(allows), 0, true),
    ] {
        let world = World::new();
        let has_token = || {
            world
                .sh("git cat-file --batch-all-objects --batch")
                .stdout
                .contains(&token())
        };
        queue(&world, &[task], &[]).exits(code);
        assert_eq!(has_token(), has_landed);
        if code != 0 {
            world.sh("alp gate decide a accept; alp queue resume").ok();
            assert!(has_token());
        }
    }
}

#[test]
fn a_variable_that_was_let_in_is_in_no_commit_and_no_evidence() {
    let value = "plain-words-2031";
    for (script, code) in [
        ("echo $DEPLOY_TOKEN >work", 10),
        (
            "echo $DEPLOY_TOKEN | tee out.log; echo fine >work; git add work; git commit -qm $DEPLOY_TOKEN",
            0,
        ),
    ] {
        let mut world = World::new();
        world.commit(&[(".gitignore", "*.log\n")]);
        world.set("DEPLOY_TOKEN", value);
        let task = named("a", script, "cat work").with(json!({"scope": {"env": ["DEPLOY_TOKEN"]}}));
        queue(&world, &[task.once()], &[]).exits(code);
        let all = everywhere(&world);
        assert!(all.contains("[REDACTED]") && !all.contains(value));
    }
}

#[test]
fn no_end_of_a_secret_is_left_where_a_checks_output_is_cut() {
    let mut world = World::new();
    world.set("DEPLOY_TOKEN", "plain-words-2031");
    let check = "printf %s $DEPLOY_TOKEN; printf %0392d 0; false";
    let task = named("a", "touch a", check).with(json!({"scope": {"env": ["DEPLOY_TOKEN"]}}));
    world.set("CCS_DISPATCH_GATE_CMD_TAIL_CHARS", "400");
    world.gate(task.once()).exits(10);
    let all = everywhere(&world);
    assert!(all.contains("TED]000") && !all.contains("2031000"));
}

#[test]
fn a_bundle_has_no_secret_of_an_earlier_attempt() {
    let world = World::new();
    let script = format!(
        "if [ -e work ]; then echo fine >work; else echo {} >work; fi",
        token().replace("ghp_", "ghp''_")
    );
    world.gate(task(&script, "true").isolated()).ok();
    let unpacks = "alp gate export t --out ../t.bundle; git fetch -q ../t.bundle 'refs/alp/*:refs/in/*'; git cat-file --batch-all-objects --batch";
    let all = world.sh(unpacks).ok().stdout;
    assert!(all.contains("+fine") && !all.contains(&token()));
}
