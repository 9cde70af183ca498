//! After a queue's night: sending work back, taking it out, and merging the rest.

use crate::queue::*;
use crate::support::*;

/// It writes its own name, in capitals once it has been told to.
pub fn willing(id: &str) -> Value {
    let script = format!(
        "if grep -q 'Use [c]apitals' <<<$PROMPT; then tr a-z A-Z; else cat; fi <<<{id} >{id}"
    );
    named(id, &script, &format!("test -s {id}"))
}

/// `b` needs `a`, and `c` is on its own. All have landed on `night`.
fn night() -> World {
    let world = World::new();
    let tasks = [willing("a"), needing(making("b"), &["a"]), making("c")];
    queue(&world, &tasks, &["-j", "1"]).ok();
    world
}

fn states_now(world: &World) -> String {
    states(&world.alp(&["queue", "status", "--json"]).json())
}

fn commits(world: &World) -> usize {
    world
        .sh("git rev-list main..night")
        .ok()
        .stdout
        .lines()
        .count()
}

const PUSH: &str =
    "git init -q --bare ../remote; git remote add origin ../remote; git push -q origin night";

#[test]
fn rework_takes_the_place_of_what_had_landed() {
    for (before, count) in [("true", 3), (PUSH, 6)] {
        let world = night();
        world.sh(before).ok();
        world.sh("alp gate resume a").exits(2).says("--hint");
        world.sh("alp gate resume a --hint 'Use capitals'").ok();
        assert_eq!(world.sh("git show night:a").stdout, "A\n");
        assert_eq!(states_now(&world), "a:landed b:landed c:landed");
        assert_eq!(
            (&*landed_files(&world), commits(&world)),
            ("README.md a b c", count)
        );
        world
            .sh("alp gate show a")
            .prints("sent back by a person: Use capitals");
    }
}

#[test]
fn a_failed_task_shows_as_running_while_it_is_reworked() {
    let world = World::new();
    let script = format!(
        "if grep -q 'Use [c]apitals' <<<$PROMPT; then {}; fi",
        endless()
    );
    let tasks = [named("a", &script, "test -s a")];
    queue(&world, &tasks, &[]).exits(10);
    assert_eq!(states_now(&world), "a:escalated");
    world
        .sh("alp gate resume a --hint 'Use capitals' --background")
        .ok();
    eventually("the rework", || states_now(&world) == "a:running");
    world.sh("alp queue status").prints("alp gate wait a-");
    world.sh("alp gate cancel a").ok();
    assert_eq!(states_now(&world), "a:escalated");
}

#[test]
fn a_rejected_task_goes_with_those_that_need_it_and_comes_back_when_accepted() {
    for before in ["true", PUSH] {
        let world = night();
        world.sh(before).ok();
        world.sh("alp gate decide a reject --reason 'Not so'").ok();
        assert_eq!(landed_files(&world), "README.md c");
        assert_eq!(states_now(&world), "a:escalated b:blocked c:landed");
        match before {
            PUSH => world
                .sh("git push -q origin night && git log -1 night")
                .ok()
                .prints("a: a person rejected it: Not so"),
            _ => world.sh("git rev-list --count main..night").prints("1\n"),
        };
        world.sh("alp queue resume").exits(10);
        world.sh("alp gate decide a accept").ok();
        assert_eq!(landed_files(&world), "README.md a b c");
    }
}

#[test]
fn accepting_lands_failed_work_says_so_in_its_commit_and_starts_no_other_task() {
    let world = World::new();
    let tasks = [
        named("a", "touch a", "false").once(),
        needing(making("b"), &["a"]),
    ];
    queue(&world, &tasks, &[]).exits(10);
    world.sh("alp gate decide a accept").ok();
    assert_eq!(states_now(&world), "a:landed b:pending");
    world
        .sh("git log -1 night")
        .prints("Alp-Proof: unproven")
        .prints("a person accepted it");
    world.sh("alp queue resume").ok();
}

#[test]
fn a_running_queue_takes_a_decision_up() {
    let world = World::new();
    let flag = world.write("../flags/other", "").with_file_name("go");
    let waits = format!("until [ -e {flag:?} ]; do sleep 0.05; done; touch b");
    queue(
        &world,
        &[making("a"), named("b", &waits, "test -f b")],
        &["--background"],
    )
    .ok();
    eventually("a lands", || {
        states_now(&world) == "a:landed b:running"
            && !world.sh("alp gate show a").stdout.contains("worktree")
    });
    world.sh("alp gate decide a reject --reason no").ok();
    assert_eq!(landed_files(&world), "README.md");
    world.write(flag, "");
    world.sh("alp queue wait").exits(10);
    assert_eq!(states_now(&world), "a:escalated b:landed");
    assert_eq!(landed_files(&world), "README.md b");
}

#[test]
fn a_revert_by_hand_stays_and_holds_nothing_up() {
    let world = night();
    world.sh("git checkout -q night; git revert --no-edit $(git log -1 --format=%H -- c); git checkout -q main").ok();
    world
        .sh("alp queue status")
        .exits(10)
        .prints("it was reverted in");
    world.alp(&["queue", "add", &world.save(&making("d"))]).ok();
    world.sh("alp queue resume").exits(10);
    assert_eq!(states_now(&world), "a:landed b:landed c:escalated d:landed");
    world.sh("alp gate decide c accept").ok();
    assert_eq!(landed_files(&world), "README.md a b c d");
}

#[test]
fn merge_leaves_out_what_main_has_broken_keeps_drafts_and_can_be_undone() {
    for before in ["true", PUSH] {
        let world = World::new();
        world.commit(&[("lib.sh", "old() { :; }\n")]);
        let calls = named("calls", "echo '. ./lib.sh; old' >use.sh", "sh use.sh");
        queue(&world, &[calls, making("fine")], &[]).ok();
        world.sh(before).ok();
        world.commit(&[("lib.sh", "new() { :; }\n")]);
        world.write("README.md", "draft\n");
        let main = world.sh("git rev-parse main").stdout;
        world
            .sh("alp queue status")
            .prints("main has moved by 1 commit");
        world
            .sh("alp queue merge")
            .exits(10)
            .says("fails a criterion of calls");
        world
            .sh("test -f fine && test ! -e use.sh && git diff --quiet main night")
            .ok();
        assert_eq!(world.status(), " M README.md\n");
        world
            .sh("alp gate show calls")
            .prints("sent back by the merge");
        world.sh("alp queue merge --undo && test ! -e fine").ok();
        assert_eq!(world.sh("git rev-parse main").stdout, main);
        assert_eq!(world.status(), " M README.md\n");
        world
            .sh("alp queue merge --undo")
            .exits(2)
            .says("NOTHING_TO_UNDO");
        world
            .sh("git revert --no-edit HEAD && alp queue merge && test -f use.sh")
            .ok();
    }
}

#[test]
fn merge_overwrites_no_draft_and_what_is_merged_can_still_be_reworked() {
    let world = World::new();
    world
        .alp(&["queue", "run", &world.save(&willing("a"))])
        .ok();
    world.write("a", "mine\n");
    world.sh("alp queue merge").exits(2).says("APPLY_CONFLICT");
    assert_eq!(world.read("a"), "mine\n");
    world.sh("rm a; alp queue merge").ok();
    assert_eq!(world.sh("git branch").stdout, "* main\n");
    world.sh("alp queue list").prints("merged");
    world.sh("alp queue merge").ok().prints("already has");
    world
        .sh("alp gate resume a --hint 'Use capitals' && alp queue merge")
        .ok();
    assert_eq!((&*world.read("a"), &*world.status()), ("A\n", ""));
}

#[test]
fn a_queue_can_follow_main() {
    let world = night();
    world.commit(&[("new", "")]);
    world.sh("alp queue resume").ok();
    assert_eq!(landed_files(&world), "README.md a b c");
    world.sh("alp queue resume --follow-main").ok();
    assert_eq!(
        (&*landed_files(&world), commits(&world)),
        ("README.md a b c new", 3)
    );
}

#[test]
fn nothing_stays_of_a_queue_that_is_discarded_or_has_landed_nothing() {
    let world = World::new();
    let fails = world.save(&named("b", "touch b", "false").once());
    world.alp(&["queue", "run", &fails]).exits(10);
    assert_eq!(world.sh("git branch").stdout, "* main\n");
    world
        .alp(&["queue", "run", &world.save(&making("a")), &fails])
        .exits(10);
    world
        .sh("alp queue discard a-01")
        .ok()
        .prints("1 workspace")
        .prints("Deleted the branch");
    assert_eq!(world.sh("git branch").stdout, "* main\n");
    let listed = world.sh("alp queue list").prints("b-01");
    assert!(!listed.stdout.contains("a-01"));
    world
        .sh("alp queue resume a-01")
        .exits(2)
        .says("was discarded");
}

#[test]
fn gc_frees_builds_and_rivals_and_keeps_what_may_land_again() {
    let world = World::new();
    world.commit(&[(".gitignore", "dist\n")]);
    let builds = named(
        "a",
        "mkdir dist; echo built >dist/bundle; touch a",
        "test -f a",
    );
    queue(
        &world,
        &[builds.with(json!({"execution_policy": {"best_of": 2}}))],
        &[],
    )
    .ok();
    let bundles = || {
        world
            .sh("find ~/.local/share -name bundle")
            .stdout
            .lines()
            .count()
    };
    world.sh("alp gc; alp gc --older-than 0 --dry-run").ok();
    assert_eq!(bundles(), 2);
    world.sh("alp gc --older-than 0").ok();
    assert_eq!(bundles(), 0);
    world.commit(&[("new", "")]);
    world.sh("alp queue merge && test -f a").ok();
    assert_eq!(world.sh("git rev-list --merges main").stdout, "");
}
