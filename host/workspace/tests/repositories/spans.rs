//! Several attempts, several processes and several workers.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use alp_workspace::Writer;

use crate::fixture::{Fixture, seeded, summary};

#[test]
fn what_a_check_leaves_is_in_the_tree_but_is_not_the_agents() {
    let fixture = Fixture::usual();
    let mut recorder = fixture.recorder("store");
    fixture.span(&mut recorder, "echo 1 >src/a; touch undone");
    let check = "touch report litter; echo formatted >docs/guide; mkdir .cache; echo '*' >.cache/.gitignore";
    fixture.write_as(Writer::Check, &mut recorder, check);
    let sum = fixture.span(&mut recorder, "echo 2 >src/b; rm undone litter");
    assert_eq!(
        summary(&sum),
        [
            "Modified docs/guide",
            "Added report",
            "Modified src/a",
            "Modified src/b"
        ]
    );
    assert_eq!(
        summary(&sum.by_agents()),
        ["Modified src/a", "Modified src/b"]
    );
    assert!(sum.ignored_directories().is_empty());
}

#[test]
fn a_rule_from_one_attempt_hides_nothing_in_the_next() {
    let fixture = Fixture::usual();
    let mut recorder = fixture.recorder("store");
    fixture.span(&mut recorder, "echo hidden >.git/info/exclude");
    assert_eq!(
        summary(&fixture.span(&mut recorder, "touch hidden")),
        ["Added hidden"]
    );
}

#[test]
fn a_later_process_carries_on_but_drops_what_was_put_back() {
    let fixture = Fixture::usual();
    fixture.span(
        &mut fixture.recorder("store"),
        "echo 1 >src/a; echo 2 >src/b",
    );
    fixture.sh("git checkout -q src/b; touch users-own");
    let sum = fixture.span(&mut fixture.recorder("store"), "touch c");
    assert_eq!(summary(&sum), ["Added c", "Modified src/a"]);
}

#[test]
fn a_span_that_never_ended_is_still_charged() {
    let fixture = Fixture::usual();
    fixture.sh("touch dirt");
    fixture.recorder("store").begin(Writer::Agent).unwrap();
    fixture.sh("echo 1 >src/a; git commit -qam work; echo hidden >.git/info/exclude; touch hidden");
    let mut recorder = fixture.recorder("store");
    recorder.end(&|_| false).unwrap();
    let sum = fixture.span(&mut recorder, "rm src/b");
    assert_eq!(
        summary(&sum),
        ["Added hidden", "Modified src/a", "Deleted src/b"]
    );
    assert!(sum.commit().is_some());
}

#[test]
fn a_worker_gets_its_own_changes_while_another_churns() {
    // Enough files for the parallel walk.
    let fixture = Fixture::new(&format!(
        "mkdir -p many/{{1..3}}; touch many/{{1..3}}/{{1..700}}; {}",
        seeded("")
    ));
    let done = AtomicBool::new(false);
    let churn = fixture.workspace.join("docs/churn");
    let seen = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                fs::create_dir_all(churn.join("deep")).unwrap();
                (0..20).for_each(|n| fs::write(churn.join(format!("deep/{n}")), "x").unwrap());
                fs::rename(churn.join("deep/0"), churn.join("deep/1")).unwrap();
                fs::remove_dir_all(&churn).unwrap();
                fs::write(&churn, "a file now").unwrap();
                fs::remove_file(&churn).unwrap();
            }
        });
        let runs = scope.spawn(|| {
            let run = |n| {
                let changes = fixture.record(&format!("echo {n} >src/a"));
                let own = changes.restricted_to(|path| path.starts_with("src"));
                own.files(alp_workspace::Side::After).unwrap();
                (
                    summary(&own),
                    own.diff(Path::new("src/a")).unwrap().added[0].text.clone(),
                )
            };
            (0..10).map(run).collect::<Vec<_>>()
        });
        let seen = runs.join();
        done.store(true, Ordering::Relaxed);
        seen.unwrap()
    });
    for (n, run) in seen.into_iter().enumerate() {
        assert_eq!(run, (vec!["Modified src/a".to_owned()], n.to_string()));
    }
}

#[test]
fn another_workers_commit_is_not_credited() {
    let fixture = Fixture::usual();
    let changes = fixture.record("echo 1 >src/a; echo 1 >docs/guide; git commit -qm docs docs");
    let commit_for = |scope| {
        changes
            .restricted_to(|path| path.starts_with(scope))
            .commit()
            .is_some()
    };
    assert_eq!((commit_for("src"), commit_for("docs")), (false, true));
}
