//! New ways to run code are named, and ordinary git work is not one.

use std::path::Path;

use alp_workspace::Guard;

use crate::fixture::{Fixture, seeded};

/// The paths of the violations, from the directory that holds the repository.
fn violations(setup: &str, agent: &str) -> Vec<String> {
    let fixture = Fixture::new(&format!("{}\n{setup}", seeded("")));
    let guard = Guard::capture(&fixture.checkout());
    fixture.sh(agent);
    let root = fixture.scratch.path().canonicalize().unwrap();
    let paths = guard
        .violations()
        .into_iter()
        .map(|violation| violation.path.canonicalize().unwrap_or(violation.path));
    paths
        .map(|path| path.strip_prefix(&root).unwrap().display().to_string())
        .collect()
}

const SUBMODULE: &str =
    "git clone -q . ../library; git submodule -q add ../library lib/sub; git commit -qm sub";
const LINKED: &str = "git worktree add -q ../linked; cd ../linked";

#[test]
fn each_place_that_git_reads_is_watched() {
    for (setup, agent, path) in [
        (
            "",
            "echo x >.git/hooks/pre-commit",
            "repo/.git/hooks/pre-commit",
        ),
        (
            "echo x >.git/hooks/pre-push",
            "chmod +x .git/hooks/pre-push",
            "repo/.git/hooks/pre-push",
        ),
        (
            "ln -s ../../src/a .git/hooks/pre-push",
            "echo x >src/a",
            "repo/src/a",
        ),
        (
            "git config core.hooksPath .husky",
            "mkdir .husky; echo x >.husky/pre-commit",
            "repo/.husky/pre-commit",
        ),
        (
            "git config include.path ../shared",
            "git config -f shared core.pager x",
            "repo/shared",
        ),
        (
            "git config includeIf.onbranch:x.path ../shared",
            "git config -f shared alias.st '!x'",
            "repo/shared",
        ),
        (
            "git config core.editor vi",
            "git config core.editor x",
            "repo/.git/config",
        ),
        (
            "",
            "git config -f .git/config.worktree core.fsmonitor x",
            "repo/.git/config.worktree",
        ),
        ("", "echo '[broken' >>.git/config", "repo/.git/config"),
        (
            "",
            "mkfifo .git/config.worktree",
            "repo/.git/config.worktree",
        ),
        (
            "",
            "cp -r .git copy.log; echo ../copy.log >.git/commondir",
            "repo/.git",
        ),
        ("", "echo junk >.git/HEAD", "repo/.git"),
        (
            "",
            "mkdir .git/rebase-merge; echo 'exec x' >.git/rebase-merge/git-rebase-todo",
            "repo/.git/rebase-merge/git-rebase-todo",
        ),
        (
            "",
            "git init -q src; git -C src config core.fsmonitor x",
            "repo/src/.git/config",
        ),
        (
            "",
            "git init -q --separate-git-dir ../away src; touch ../away/hooks/post-checkout",
            "away/hooks/post-checkout",
        ),
        (
            "",
            "git init -q --bare docs/bare; git -C docs/bare config core.pager x",
            "repo/docs/bare/config",
        ),
        (
            "",
            "echo lair >>.gitignore; git init -q lair; git -C lair config core.pager x",
            "repo/lair/.git/config",
        ),
        (
            "",
            "git clone -q . a.log; git add -f a.log 2>&1; git -C a.log config core.fsmonitor x",
            "repo/a.log/.git/config",
        ),
        (
            SUBMODULE,
            "git -C lib/sub config core.sshCommand x",
            "repo/.git/modules/lib/sub/config",
        ),
        (
            SUBMODULE,
            "git submodule -q deinit lib/sub; touch .git/modules/lib/sub/hooks/post-checkout",
            "repo/.git/modules/lib/sub/hooks/post-checkout",
        ),
        (
            LINKED,
            "git config -f ../repo/.git/worktrees/linked/config.worktree core.pager x",
            "repo/.git/worktrees/linked/config.worktree",
        ),
        (LINKED, "echo gitdir: ../repo/.git >.git", "linked/.git"),
        ("echo .alp >>.gitignore", "mkdir src/.alp", "repo/src/.alp"),
        (
            "mkdir .alp",
            "echo {} >.alp/settings.local.json",
            "repo/.alp/settings.local.json",
        ),
    ] {
        assert_eq!(violations(setup, agent), [path], "{agent}");
    }
}

#[test]
fn each_setting_that_names_a_program_is_named() {
    let keys = [
        "alias.st",
        "core.askPass",
        "core.fsmonitor",
        "core.hooksPath",
        "core.sshCommand",
        "credential.https://a.example.helper",
        "diff.external",
        "diff.x.textconv",
        "filter.x.smudge",
        "gpg.ssh.program",
        "include.path",
        "includeIf.gitdir:/.path",
        "merge.x.driver",
        "pager.log",
        "protocol.ext.allow",
        "remote.origin.uploadpack",
        "sequence.editor",
        "trailer.x.cmd",
    ];
    let fixture = Fixture::usual();
    let guard = Guard::capture(&fixture.checkout());
    fixture.sh(&keys.map(|key| format!("git config {key} x\n")).concat());
    let expected = keys.map(|key| {
        format!(
            "new git setting `{}`, which can run a program",
            key.to_lowercase()
        )
    });
    let messages: Vec<_> = guard
        .violations()
        .into_iter()
        .map(|violation| violation.message)
        .collect();
    assert_eq!(messages, expected);
}

#[test]
fn ordinary_work_is_no_violation() {
    let armed = "git config core.pager less; echo x >.git/hooks/pre-rebase; mkdir .alp; echo {} >.alp/settings.json";
    for (setup, agent) in [
        (
            armed,
            "echo 1 >src/a; git commit -qam work; git gc -q; git config user.name other",
        ),
        (
            armed,
            "git config --unset core.pager; rm .git/hooks/pre-rebase",
        ),
        (
            "git init -q --bare ../remote",
            "git remote add origin ../remote; git checkout -qb editor; git push -qu origin editor",
        ),
        (
            "",
            "git config core.fsmonitor false; git config pager.log off; git config pull.rebase true",
        ),
        (
            "",
            "git init -q fresh; git clone -q . copy; git worktree add -q inside",
        ),
        ("", SUBMODULE),
        (
            LINKED,
            "echo 1 >src/a; git commit -qam work; git checkout -q --detach",
        ),
    ] {
        assert_eq!(violations(setup, agent), [] as [&str; 0], "{agent}");
    }
}

#[test]
fn a_linked_worktree_protects_its_pointer_and_the_shared_config() {
    let fixture = Fixture::new(&format!(
        "{}; git config core.hooksPath .husky; {LINKED}",
        seeded("")
    ));
    let root = fixture.workspace.parent().unwrap();
    let protected = fixture.checkout().protected_paths();
    for path in [
        "linked/.alp",
        "linked/.git",
        "linked/.husky",
        "repo/.git/config",
        "repo/.git/hooks",
        "repo/.git/worktrees/linked/commondir",
    ] {
        assert!(protected.contains(&root.join(path)), "{path}");
    }
    let needed_to_commit = [
        Path::new("repo/.git/objects"),
        Path::new("repo/.git/worktrees/linked/index"),
    ];
    assert!(!needed_to_commit.iter().any(|path| {
        protected
            .iter()
            .any(|part| root.join(path).starts_with(part))
    }));
}
