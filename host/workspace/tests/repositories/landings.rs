//! A landing never costs the user a file, whenever that was made and whether or not git ignores it.

use std::path::PathBuf;
use std::time::SystemTime;

use alp_model::ids::TreeId;
use alp_workspace::Snapshots;

use crate::fixture::Fixture;

/// What the work does, and a new file of the user's that is in its way.
const CLASHES: [(&str, &str); 8] = [
    ("echo work >new", "echo mine >new"),
    ("echo work >new", "ln -s docs/guide new"),
    ("echo work >new", "mkdir -p new/deep; echo mine >new/deep/x"),
    ("mkdir new; echo work >new/x", "echo mine >new"),
    ("mkdir new; echo work >new/guide", "ln -s docs new"),
    ("mv src lib; ln -s lib src", "echo mine >src/new"),
    ("rm -r src; echo work >src", "echo mine >src/new"),
    (
        "echo work >src/a",
        "rm src/a; mkdir src/a; echo mine >src/a/new",
    ),
];

/// The checkout is at the first tree.
fn with_work(work: &str) -> (Fixture, Snapshots, TreeId, TreeId) {
    let fixture = Fixture::usual();
    fixture.sh(&format!(
        "{work}; echo also >also; git add -A; git commit -qm work; git tag work; git reset -q --hard HEAD^"
    ));
    let [base, work] = ["HEAD^{tree}", "work^{tree}"].map(|name| TreeId(fixture.id(name)));
    let snapshots = fixture.snapshots();
    (fixture, snapshots, base, work)
}

/// As `apply` does it. Gives the paths that kept it from landing.
fn apply(snapshots: &mut Snapshots, from: &TreeId, to: &TreeId) -> Vec<PathBuf> {
    let now = snapshots.take().unwrap();
    let merged = snapshots.merge(from, &now, to).unwrap();
    if !merged.conflicts.is_empty() {
        return merged.conflicts;
    }
    let landing = snapshots
        .stage(&now, &merged.tree, SystemTime::now())
        .unwrap();
    let obstacles = landing.obstacles();
    if obstacles.is_empty() {
        landing.carry_out().unwrap().unwrap();
    }
    obstacles
}

#[test]
fn with_nothing_in_the_way_the_work_lands_and_can_be_undone() {
    for (work, _) in CLASHES {
        let (fixture, mut snapshots, base, tree) = with_work(work);
        fixture.sh("mkdir -p new/empty");
        for (from, to) in [(&base, &tree), (&tree, &base)] {
            assert!(apply(&mut snapshots, from, to).is_empty(), "{work}");
            assert_eq!(snapshots.take().unwrap(), *to, "{work}");
        }
    }
}

#[test]
fn a_new_file_in_the_way_stops_the_landing() {
    for (work, user) in CLASHES {
        let (fixture, mut snapshots, base, tree) = with_work(work);
        for step in [user, "echo new >.git/info/exclude"] {
            fixture.sh(step);
            let before = fixture.state();
            let refused = apply(&mut snapshots, &base, &tree);
            assert!(!refused.is_empty(), "{work} | {user} | {step}");
            assert_eq!(fixture.state(), before);
        }
    }
}

#[test]
fn a_file_made_after_the_last_look_stops_it_too() {
    let deletion = ("rm src/a", "rm src/a; mkdir src/a; echo mine >src/a/new");
    for (work, user) in CLASHES.into_iter().chain([deletion]) {
        let (fixture, snapshots, base, tree) = with_work(work);
        let landing = snapshots.stage(&base, &tree, SystemTime::now()).unwrap();
        assert!(landing.obstacles().is_empty());
        fixture.sh(user);
        let before = fixture.state();
        assert!(landing.carry_out().unwrap().is_err(), "{work} | {user}");
        assert_eq!(fixture.state(), before);
    }
}

#[test]
fn the_rest_of_a_landing_that_was_cut_off_goes_around_new_files() {
    for ignored in ["", "new"] {
        for (work, user) in CLASHES {
            let (fixture, mut snapshots, base, tree) = with_work(work);
            fixture.sh(&format!("{user}; echo {ignored} >.git/info/exclude"));
            let before = fixture.state();
            let now = snapshots.take().unwrap();
            let (rest, kept) = snapshots.rest_of_landing(&base, &tree, &now).unwrap();
            let landing = snapshots.stage(&now, &rest, SystemTime::now()).unwrap();
            landing.carry_out().unwrap().unwrap();
            let after = fixture.state();
            let mut users = before.lines().filter(|line| line.contains("new"));
            assert!(users.all(|line| after.contains(line)), "{work} | {user}");
            assert!(kept.len() == 1 && after.contains("./also"), "{kept:?}");
        }
    }
}

#[test]
fn undoing_spares_a_file_that_the_user_put_in_the_works_directory() {
    for name in ["notes", "notes.log"] {
        let (fixture, mut snapshots, base, tree) =
            with_work("rm src/a; mkdir src/a; touch src/a/x");
        assert!(apply(&mut snapshots, &base, &tree).is_empty());
        fixture.sh(&format!("echo mine >src/a/{name}"));
        let before = fixture.state();
        assert!(!apply(&mut snapshots, &tree, &base).is_empty());
        assert_eq!(fixture.state(), before);
    }
}
