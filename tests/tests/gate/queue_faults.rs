//! A queue that is killed or cancelled loses nothing, and lands nothing twice.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::queue::*;
use crate::support::*;

/// Each passes alone, but `x` and `y` must never be on the branch together.
fn backlog(marker: &str) -> World {
    let world = World::new();
    let with_child = |id: &str| {
        named(
            id,
            &format!("{marker} & echo {id} >{id}"),
            &format!("test -f {id}"),
        )
    };
    let rival = |id: &str, other: &str| {
        named(
            id,
            &format!("touch {id}"),
            &format!("test -f {id} && test ! -f {other}"),
        )
        .once()
    };
    for task in [
        with_child("a"),
        with_child("b"),
        needing(with_child("c"), &["a"]),
        rival("x", "y"),
        rival("y", "x"),
    ] {
        world.save(&task);
    }
    world
}

const RUN: [&str; 7] = ["queue", "run", "../tasks", "--into", "night", "-j", "3"];

fn is_begun(world: &World) -> bool {
    world.alp(&["queue", "status"]).code != Some(2)
}

/// `ALP_TEST_KILLS=100` runs it in full.
#[test]
fn a_kill_at_any_moment_loses_no_task_and_lands_none_twice() {
    let mut kills: u32 = std::env::var("ALP_TEST_KILLS").map_or(9, |count| count.parse().unwrap());
    let marker = endless();
    let mut random = fastrand::Rng::with_seed(16);
    let world = backlog(&marker);
    let began = Instant::now();
    world.alp(&RUN).exits(10);
    let whole = began.elapsed();
    while kills > 0 {
        let world = backlog(&marker);
        let next = || {
            if is_begun(&world) {
                &["queue", "resume"][..]
            } else {
                &RUN
            }
        };
        for round in 1..=kills.min(3) {
            let mut queue = world
                .command("alp")
                .args(next())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            std::thread::sleep(Duration::from_secs_f64(
                whole.as_secs_f64() * random.f64() / f64::from(round),
            ));
            queue.kill().unwrap();
            queue.wait().unwrap();
            eventually("no process is left", || {
                !running(&marker) && !running(world.root.to_str().unwrap())
            });
            kills -= 1;
        }
        let ended = world.alp(next()).exits(10);
        let states = states(&world.alp(&["queue", "status", "--json"]).json());
        let expected = ["x:landed y:escalated", "x:escalated y:landed"]
            .map(|rivals| format!("a:landed b:landed c:landed {rivals}"));
        assert!(expected.contains(&states), "{ended}");
        let added = world.sh("git log --format= --name-only main..night | sort | xargs; git rev-list --count main..night").stdout;
        assert!(
            ["a b c x\n4\n", "a b c y\n4\n"].contains(&&*added),
            "{added}"
        );
        // The branch has only ever been at a tree that was judged.
        world.sh("for tip in $(git reflog --format=%H night); do test $tip = $(git rev-parse main) || git log -1 $tip | grep -q $(git rev-parse $tip^{tree}); done; git fsck --no-dangling").ok();
        assert_eq!(world.status(), "");
    }
}

#[test]
fn cancel_ends_the_workers_and_resume_goes_on_with_their_work() {
    let world = World::new();
    let marker = endless();
    let script = format!("if [ -e half ]; then touch a; else touch half; {marker}; fi");
    queue(
        &world,
        &[named("a", &script.replace("sleep", "\"sleep\""), "test -f a").once()],
        &["--background"],
    )
    .ok();
    eventually("the worker", || running(&marker));
    world.alp(&["queue", "resume"]).exits(2).says("QUEUE_BUSY");
    world.alp(&["queue", "cancel"]).ok().prints("pending");
    assert!(!running(&marker));
    world.alp(&["queue", "resume"]).ok();
    assert_eq!(landed_files(&world), "README.md a half");
}
