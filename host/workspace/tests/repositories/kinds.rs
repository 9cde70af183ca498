//! Each kind of repository gives the same changed paths as git itself.

use std::path::Path;

use alp_workspace::Side;

use crate::fixture::{Fixture, seeded, status, summary};

const WORK: &str = "echo 1 >src/a; rm src/b; mkdir src/new; echo 3 >src/new/c; touch src/x.log";

/// Also checks that the patch undoes the work, and that a commit is seen.
#[track_caller]
fn agrees_with_git(setup: &str, agent: &str) -> Fixture {
    let fixture = Fixture::new(setup);
    assert_eq!(fixture.git_paths(), [] as [&Path; 0]);
    let state = || {
        fixture
            .state()
            .lines()
            .filter(|line| !line.ends_with(".log"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let before = state();
    let mut recorder = fixture.recorder("store");
    let changes = fixture.span(&mut recorder, agent);
    assert!(!changes.list().is_empty());
    assert_eq!(changes.paths(), fixture.git_paths());
    assert_eq!(status(&recorder), fixture.sh("git status --porcelain"));
    fixture.apply(&changes, "-R");
    assert_eq!(state(), before);

    fixture.sh("echo dirt >src/a");
    let changes = fixture.record("git commit -qm dirt src/a");
    assert_eq!(summary(&changes), ["Committed src/a"]);
    assert_eq!(
        changes.commit(),
        Some(fixture.sh("git rev-parse HEAD").trim())
    );
    fixture
}

fn then(more: &str) -> String {
    format!("{}\n{more}", seeded(""))
}

#[test]
fn plain_and_packed() {
    agrees_with_git(&then(""), WORK);
    agrees_with_git(&then("git gc -q; git update-index --index-version 4"), WORK);
}

#[test]
fn a_snapshot_is_the_tree_that_git_would_write() {
    for init in ["", "--object-format=sha256"] {
        let fixture = Fixture::new(&seeded(init));
        let changes = fixture.record(&format!(
            "{WORK}; touch src.rs src-x src0; chmod +x src0; ln -s src link"
        ));
        assert_eq!(
            changes.tree().0,
            fixture.sh("git add -A; git write-tree").trim()
        );
    }
}

#[test]
fn sha256() {
    agrees_with_git(
        &seeded("--object-format=sha256"),
        &format!("{WORK}; printf '\\0\\1' >binary"),
    );
}

#[test]
fn reftable() {
    agrees_with_git(&seeded("--ref-format=reftable"), WORK);
    agrees_with_git(
        &format!(
            "{}; git worktree add -q ../linked; cd ../linked",
            seeded("--ref-format=reftable --object-format=sha256")
        ),
        WORK,
    );
}

#[test]
fn split_index() {
    agrees_with_git(
        &then("git config core.splitIndex true; git update-index --split-index"),
        WORK,
    );
}

#[test]
fn sparse_checkout() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let fixture = agrees_with_git(&then(&format!("git sparse-checkout set {index} src")), WORK);
        let widened = fixture.record("git sparse-checkout add docs; test -f docs/guide");
        assert_eq!(summary(&widened), [] as [&str; 0]);
    }
}

#[test]
fn lfs() {
    let setup = "git lfs install --local; git lfs track '*.bin'; echo old >a.bin; echo same >b.bin; git add -A; git commit -qm lfs";
    let fixture = agrees_with_git(
        &then(setup),
        &format!("{WORK}; echo new >a.bin; touch b.bin; echo c >'c \"d\".bin'"),
    );
    let changes = fixture.record("echo newer >a.bin");
    assert!(
        changes
            .read(Path::new("a.bin"), Side::After)
            .unwrap()
            .unwrap()
            .starts_with(b"version https://git-lfs")
    );
}

#[test]
fn line_end_conversion() {
    let setup = "printf 'a\\r\\nb\\r\\n' >kept; git add kept; git commit -qm kept
        printf '* text=auto\\n*.bat eol=crlf\\n' >.gitattributes; printf 'a\\r\\nb\\r\\n' | tee one.bat >two.bat; git add -A; git commit -qm eol";
    let fixture = agrees_with_git(
        &then(setup),
        "touch kept one.bat; printf 'c\\r\\n' >>two.bat",
    );
    let diff = fixture
        .record("printf 'c\\r\\n' >>two.bat")
        .diff(Path::new("two.bat"))
        .unwrap();
    assert_eq!((diff.added.len(), diff.removed.len()), (1, 0));
}

const SUBMODULE: &str =
    "git clone -q . ../library; git submodule -q add ../library lib/sub; git commit -qm sub";

#[test]
fn submodules() {
    let fixture = agrees_with_git(&then(SUBMODULE), &format!("{WORK}; cd lib/sub; {WORK}"));
    assert_eq!(
        summary(&fixture.record("echo 1 >lib/sub/src/a")),
        ["Modified lib/sub/src/a"]
    );
    let changes = fixture.record("git -C lib/sub commit -qam inside");
    assert_eq!(summary(&changes), ["Modified lib/sub"]);
    assert_eq!(changes.paths(), fixture.git_paths());
    assert_eq!(
        changes.read(Path::new("lib/sub"), Side::After).unwrap(),
        None
    );
}

#[test]
fn checking_out_a_submodule_is_no_change() {
    let fixture = Fixture::new(&then(&format!(
        "{SUBMODULE}; git clone -q . ../clone; cd ../clone; git config submodule.lib/sub.url ~/library"
    )));
    let changes = fixture.record("git submodule -q update --init; echo 1 >lib/sub/src/a");
    assert_eq!(summary(&changes), ["Modified lib/sub/src/a"]);
}

#[test]
fn a_workspace_that_is_a_submodule() {
    agrees_with_git(&then(&format!("{SUBMODULE}; cd lib/sub")), WORK);
}

#[test]
fn nested_repositories() {
    let fixture = Fixture::usual();
    let changes = fixture.record(&format!(
        "mkdir inner; cd inner; {}",
        seeded("--object-format=sha256")
    ));
    assert_eq!(changes.paths(), fixture.git_paths());
    assert_eq!(summary(&fixture.record("true")), [] as [&str; 0]);
    let changes = fixture.record("echo 1 >inner/src/a; touch inner/x.log");
    assert_eq!(summary(&changes), ["Modified inner/src/a"]);
    assert_eq!(changes.paths(), fixture.git_paths());
}

#[test]
fn linked_worktree() {
    agrees_with_git(&then("git worktree add -q ../linked; cd ../linked"), WORK);
}

#[test]
fn a_workspace_that_is_a_subdirectory() {
    let setup = then("mkdir -p apps/web; git mv src apps/web; git commit -qm move; cd apps/web");
    let fixture = agrees_with_git(&setup, WORK);
    assert_eq!(
        summary(&fixture.record("echo 1 >../../docs/guide; git commit -qam outside")),
        ["Modified ../../docs/guide"]
    );
}

#[test]
fn shallow_clone_under_a_name_that_is_not_utf8() {
    agrees_with_git(
        &then(
            "git commit -q --allow-empty -m second; git clone -q --depth 1 file://$PWD ../$'caf\\xe9'; cd ../caf*",
        ),
        WORK,
    );
}

#[test]
fn a_merge_conflict_at_launch() {
    let fixture = Fixture::new(&then(
        "git checkout -qb other; echo x >src/a; git commit -qam x; git checkout -q main; echo y >src/a; git commit -qam y; ! git merge other",
    ));
    assert_eq!(summary(&fixture.record("true")), [] as [&str; 0]);
    assert_eq!(
        summary(&fixture.record("echo x >src/a")),
        ["Modified src/a"]
    );
}

#[test]
fn ignore_patterns() {
    let rules = r"printf '%s\r\n' '/top' 'deep/**/x' '!keep.log' '{a,b}' '\#c' 'only/' '[0-9]*' 'sp\ ' '*.o' 'all/*' '!all/but' '[' >>.gitignore
        echo '!*.o' >src/.gitignore; echo local >>.git/info/exclude; git add -A; git commit -qm rules";
    let fixture = Fixture::new(&then(rules));
    let changes = fixture.record(
        "mkdir -p deep/1x deep/a/b src/only all/but all/not; touch top src/top deep/x deep/a/b/x deep/a/y keep.log drop.log \
         a '{a,b}' '#c' only src/only/z 9lives 'sp ' sp m.o src/m.o local all/but/f all/not/f all/g",
    );
    assert_eq!(changes.paths(), fixture.git_paths());
}

#[test]
fn status_is_what_git_prints() {
    for agent in [
        "true",
        "echo 1 >src/a; rm src/b; mkdir -p new/deep; touch new/deep/f a z",
        "echo 1 >src/a; echo n >n; git add -A; echo 2 >src/a",
        "git mv src/a src/z",
        "touch 'a b' tệp; echo n >n; git add -N n",
        "touch n; git add -N n",
        "rm src/a; ln -s b src/a",
    ] {
        let fixture = Fixture::usual();
        let mut recorder = fixture.recorder("store");
        fixture.span(&mut recorder, agent);
        assert_eq!(
            status(&recorder),
            fixture.sh("git status --porcelain"),
            "{agent}"
        );
    }
}

#[test]
fn only_an_ignored_directory_without_tracked_files_is_free_for_build_output() {
    let fixture = Fixture::new(&then("printf 'coverage/\\ndocs/\\n' >>.gitignore"));
    let free = |path| {
        fixture
            .checkout()
            .ignores_directory(&fixture.workspace.join(path))
    };
    assert_eq!(
        ["coverage", "src/coverage/html", "docs", "src", "other"].map(free),
        [true, true, false, false, false]
    );
}
