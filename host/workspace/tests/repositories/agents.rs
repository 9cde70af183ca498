//! What an agent does with git cannot blur or hide what it changed.

use std::path::Path;
use std::sync::atomic::Ordering;

use alp_workspace::{Repository, Side};

use crate::fixture::{Fixture, seeded, status, summary};

#[track_caller]
fn check(dirt: &str, agent: &str, expected: &[&str]) {
    let fixture = Fixture::new(&format!("{}\n{dirt}", seeded("")));
    assert_eq!(summary(&fixture.record(agent)), expected, "{agent}");
}

#[test]
fn edits_are_seen_whether_or_not_they_are_staged() {
    let agent = "echo 1 >src/a; rm src/b; echo new >src/c; echo noise >run.log";
    let expected = ["Modified src/a", "Deleted src/b", "Added src/c"];
    check("", agent, &expected);
    check("", &format!("{agent}; git add -A"), &expected);
    check(
        "",
        &format!("{agent}; git add -A; git commit -qm work"),
        &expected,
    );
}

#[test]
fn only_staging_is_no_change() {
    check("echo dirt >src/a", "git add -A", &[]);
}

#[test]
fn an_edit_that_is_reverted_is_no_change() {
    check(
        "",
        "echo 1 >src/a; echo one >src/a; touch src/b x; rm x",
        &[],
    );
}

#[test]
fn a_dirty_start_is_not_charged() {
    let dirt =
        "echo dirt >src/a; echo dirt >loose; echo dirt >staged; git add staged; rm docs/guide";
    check(dirt, "true", &[]);
    check(
        dirt,
        "echo more >>loose; git checkout -q src/a",
        &["Modified loose", "Modified src/a"],
    );
    let fixture = Fixture::new(&format!("{}; {dirt}", seeded("")));
    let changes = fixture.record("echo more >>src/a");
    assert_eq!(
        changes
            .read(Path::new("src/a"), Side::Before)
            .unwrap()
            .unwrap(),
        b"dirt\n"
    );
}

#[test]
fn only_committing_counts_and_names_the_commit() {
    let fixture = Fixture::usual();
    fixture.sh("echo 1 >src/a; echo 2 >src/b; echo left >docs/guide");
    let changes = fixture.record("git commit -qm a src/a; git commit -qm b src/b");
    assert_eq!(summary(&changes), ["Committed src/a", "Committed src/b"]);
    assert_eq!(
        changes.commit(),
        Some(fixture.sh("git rev-parse HEAD").trim())
    );
    assert_eq!(changes.patch().unwrap(), b"");
    assert_eq!(fixture.record("true").commit(), None);
}

#[test]
fn rewriting_history_names_only_new_commits() {
    let second = "echo 1 >src/a; git commit -qam second";
    check(
        second,
        "git commit -q --amend -m reworded",
        &["Committed src/a"],
    );
    check(second, "git reset -q --soft HEAD~", &[]);
    check(second, "git pack-refs --all; git checkout -qb other", &[]);
}

#[test]
fn an_ignored_file_that_is_committed_shows_its_lines() {
    let fixture = Fixture::usual();
    let changes = fixture.record("echo key >a.log; git add -f a.log; git commit -qm log");
    assert_eq!(summary(&changes), ["Committed a.log"]);
    assert_eq!(
        changes.diff(Path::new("a.log")).unwrap().added[0].text,
        "key"
    );
}

#[test]
fn index_flags_hide_nothing() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let hide = format!("git update-index {flag} src/a");
        check("", &format!("{hide}; echo 1 >src/a"), &["Modified src/a"]);
        check(&hide, "echo 1 >src/a", &["Modified src/a"]);
        check(&hide, "rm src/a", &["Deleted src/a"]);
        check(&format!("{hide}; echo dirt >src/a"), "true", &[]);
    }
    check("", "rm .git/index; echo 1 >src/a", &["Modified src/a"]);
}

#[test]
fn keeping_size_and_time_hides_nothing() {
    check(
        "sleep 0.1; git status",
        "touch -r src/a ~/when; echo two 1<>src/a; touch -r ~/when src/a",
        &["Modified src/a"],
    );
}

#[test]
fn new_ignore_rules_hide_nothing() {
    check(
        "",
        "echo hidden >>.git/info/exclude; touch hidden",
        &["Added hidden"],
    );
    check(
        "",
        "echo '*' >src/.gitignore; touch src/hidden",
        &["Added src/.gitignore", "Added src/hidden"],
    );
    check(
        "",
        "echo lair/ >>.gitignore; mkdir lair; touch lair/x",
        &["Modified .gitignore", "Added lair/x"],
    );
    check("", "git init -q lair; touch lair/x", &["Added lair/x"]);
}

#[test]
fn dropping_a_rule_exposes_nothing() {
    check("touch old.log", "rm .gitignore", &["Deleted .gitignore"]);
}

#[test]
fn a_tracked_file_counts_even_where_a_rule_ignores_it() {
    let dirt = "mkdir gen; touch gen/kept gen/gone; git add gen; git commit -qm gen; echo gen/ >>.gitignore; rm gen/gone";
    check(
        dirt,
        "echo 1 >gen/kept; touch gen/gone gen/other",
        &["Added gen/gone", "Modified gen/kept"],
    );
}

#[test]
fn newly_ignored_build_output_is_listed_by_directory() {
    let fixture = Fixture::usual();
    let changes = fixture.record(
        "printf 'node_modules\\nlots/\\n' >>.gitignore; mkdir -p web/node_modules/x .pytest_cache lots build
         touch web/node_modules/x/index.js .pytest_cache/CACHEDIR.TAG lots/{1..1100} build/source
         echo '*' >.pytest_cache/.gitignore",
    );
    assert_eq!(
        summary(&changes),
        ["Modified .gitignore", "Added build/source"]
    );
    assert_eq!(
        changes.ignored_directories(),
        [".pytest_cache", "lots", "web/node_modules"].map(Path::new)
    );
}

#[test]
fn new_attributes_hide_nothing() {
    let fixture = Fixture::usual();
    let changes =
        fixture.record("echo '* ident -diff' >.gitattributes; echo '$Id: secret $' >src/a");
    assert_eq!(
        changes.diff(Path::new("src/a")).unwrap().added[0].text,
        "$Id: secret $"
    );
}

#[test]
fn an_unborn_branch_has_changes_and_a_first_commit() {
    let fixture = Fixture::new("git init -q; echo dirt >old");
    assert_eq!(fixture.checkout().repository.head(), None);
    assert_eq!(summary(&fixture.record("echo 1 >new")), ["Added new"]);
    let changes = fixture.record("git add old; git commit -qm first");
    assert_eq!(summary(&changes), ["Committed old"]);
    assert_eq!(
        changes.commit().map(String::from),
        fixture.checkout().repository.head()
    );
    let empty = Fixture::new("git init -q").record("touch a");
    assert_eq!(empty.files(Side::Before).unwrap(), [] as [&Path; 0]);
}

#[test]
fn a_directory_without_git_has_no_repository() {
    let fixture = Fixture::new("mkdir .git");
    assert_eq!(Repository::discover(&fixture.workspace).unwrap(), None);
}

#[test]
fn the_users_repository_is_only_read() {
    let fixture = Fixture::usual();
    let listing = "find .git -printf '%p %s %T@ %C@\\n'";
    let before = fixture.sh(listing);
    let mut recorder = fixture.recorder("store");
    fixture
        .span(&mut recorder, "cp src/a src/copy; echo 1 >src/b")
        .patch()
        .unwrap();
    status(&recorder);
    assert_eq!(fixture.sh(listing), before);
}

#[test]
fn configured_programs_run_only_through_the_runner() {
    let arm = "printf '#!/bin/sh\\ntouch %s/ran; cat\\n' ~ >~/trap; chmod +x ~/trap
        for key in core.fsmonitor filter.x.clean diff.x.textconv diff.external; do git config $key ~/trap; done";
    let fixture = Fixture::new(&format!("{}; {arm}", seeded("")));
    let mut recorder = fixture.recorder("store");
    let changes = fixture.span(
        &mut recorder,
        "echo '* filter=x diff=x' >.gitattributes; echo 1 >src/a",
    );
    changes.patch().unwrap();
    assert_eq!(fixture.confined_git_calls.load(Ordering::Relaxed), 0);
    assert!(!fixture.scratch.path().join("ran").exists());

    fixture.record("echo 2 >src/a");
    assert!(fixture.confined_git_calls.load(Ordering::Relaxed) > 0);
    assert!(fixture.scratch.path().join("ran").exists());
}

#[test]
fn pipes_huge_files_and_deep_trees_do_not_stop_a_snapshot() {
    let fixture = Fixture::usual();
    let changes = fixture.record(
        "mkfifo pipe src/.gitignore; rm src/a; mkfifo src/a; truncate -s 1T huge; echo 2 >src/b
         mkdir -p $(printf 'd/%.0s' {1..300})",
    );
    let deep = format!("Added {}d", "d/".repeat(200));
    assert_eq!(
        summary(&changes),
        [&deep, "Added huge", "Deleted src/a", "Modified src/b"]
    );
    assert!(changes.read(Path::new("huge"), Side::After).is_err());
    assert!(changes.diff(Path::new("huge")).is_err());
    assert!(
        String::from_utf8(changes.patch().unwrap())
            .unwrap()
            .contains("# Not in this patch: huge ")
    );
}

#[test]
fn a_forged_object_is_an_error_not_content() {
    let fixture = Fixture::usual();
    let changes = fixture.record(
        "object() { git rev-parse HEAD:$1 | sed 's|..|.git/objects/&/|'; }
         cp -f $(object src/b) $(object src/a); echo two >src/a",
    );
    assert_eq!(summary(&changes), ["Modified src/a"]);
    assert!(changes.diff(Path::new("src/a")).is_err());
}
