//! What has landed is read from the branch, whatever the user does to it.

use crate::queue::*;
use crate::support::*;

const GH: &str = "#!/bin/sh\ncat >~/body; echo pull/1\n";

fn status(world: &World) -> String {
    states(&world.alp(&["queue", "status", "--json"]).json())
}

/// A command that waits until `release` is called.
fn waits(world: &World) -> String {
    let flag = world.write(world.root.join("flags/hold"), "");
    format!("while [ -e {flag:?} ]; do sleep 0.05; done")
}

fn release(world: &World) {
    std::fs::remove_file(world.root.join("flags/hold")).unwrap();
}

#[test]
fn work_that_the_branch_has_lost_is_said_to_be_so_and_lands_again() {
    let world = World::new();
    queue(
        &world,
        &[
            making("a"),
            needing(named("b", "cp a b", "test -f b"), &["a"]),
        ],
        &[],
    )
    .ok();
    let prune = "git reflog expire --expire=now --all; git gc -q --prune=now";
    for (loss, left) in [
        ("git branch -f night night~", "a:landed b:pending"),
        ("git branch -D night", "a:pending b:pending"),
    ] {
        world.sh(&format!("{loss}; {prune}")).ok();
        assert_eq!(status(&world), left);
        world.alp(&["queue", "resume"]).ok();
        assert_eq!(landed_files(&world), "README.md a b");
    }
    assert_eq!(world.runs().read_dir().unwrap().count(), 2);
    world
        .sh("git merge -q night; git branch -d night; git fsck --no-dangling")
        .ok();
    assert_eq!(status(&world), "a:landed b:landed");
    assert_eq!(
        world.sh("git for-each-ref --format='%(refname)'").stdout,
        "refs/heads/main\n"
    );
}

#[test]
fn a_branch_that_is_being_rebased_does_not_move() {
    let world = World::new();
    let held = named("b", &format!("{}; touch b", waits(&world)), "test -f b");
    queue(
        &world,
        &[named("a", "echo queue >README.md", "true"), held],
        &["--background"],
    )
    .ok();
    eventually("the first lands", || status(&world).starts_with("a:landed"));
    world
        .sh("echo user >README.md; git commit -qam mine; ! git rebase main night")
        .ok();
    release(&world);
    world
        .alp(&["queue", "wait"])
        .exits(10)
        .prints("is being rebased");
    world
        .sh("git rebase --abort; git checkout -q main; alp queue resume")
        .ok();
    assert_eq!(landed_files(&world), "README.md b");
}

#[test]
fn a_prune_while_a_commit_is_being_signed_loses_nothing() {
    let world = World::new();
    let signer = "#!/bin/sh\ncat >/dev/null; [ -e ~/pruned ] || git prune --expire=now; touch ~/pruned
        printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'";
    let signer = world.write("../bin/sign", signer);
    world
        .sh(&format!(
            "chmod +x {signer:?}; git config gpg.program {signer:?}; git config commit.gpgsign true"
        ))
        .ok();
    queue(&world, &[making("a")], &[]).ok();
    assert_eq!(world.sh("ls ~; git show night:a").stdout, "pruned\na\n");
}

#[test]
fn a_decision_counts_at_the_moment_of_landing() {
    for (decision, expected) in [
        ("reject --reason No", "a:landed b:escalated"),
        ("accept", "a:landed b:landed"),
    ] {
        let world = World::new();
        let slow = format!("if [ -e b ]; then {}; fi", waits(&world));
        queue(
            &world,
            &[named("a", "touch a", &slow), needing(making("b"), &["a"])],
            &["--background"],
        )
        .ok();
        eventually("the merge is checked", || {
            world.sh("alp gate list | grep '^b-.* accepted'").code == Some(0)
        });
        eventually("the decision", || {
            world.sh(&format!("alp gate decide b {decision}")).code == Some(0)
        });
        release(&world);
        assert_eq!(
            states(&world.alp(&["queue", "wait", "--json"]).json()),
            expected
        );
        assert_eq!(landed_files(&world).ends_with('b'), decision == "accept");
    }
}

#[test]
fn a_pull_request_vouches_only_for_a_tip_that_passes() {
    for (meanwhile, code) in [("touch breaking", 10), ("touch harmless", 0)] {
        let world = World::new();
        queue(
            &world,
            &[named("a", "touch a", "test -f a -a ! -f breaking")],
            &[],
        )
        .ok();
        world.write("../bin/gh", GH);
        let script = format!(
            "chmod +x ../bin/gh; git init -q --bare ../remote; git remote add origin ../remote
            {meanwhile}; git add -A; git commit -qm mine; git rebase -q main night; git checkout -q main; alp queue pr"
        );
        world.sh(&script).exits(code);
        let vouched =
            "git -C ../remote rev-parse night && grep $(git rev-parse --short night) ~/body";
        assert_eq!(world.sh(vouched).code == Some(0), code == 0);
    }
}
