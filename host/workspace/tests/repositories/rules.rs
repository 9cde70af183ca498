//! Which paths a task's rules cover, and how much of that mounts can hold.

use std::path::{Path, PathBuf};

use alp_workspace::PathRules;

use crate::fixture::Fixture;

fn tree() -> Fixture {
    Fixture::new("git init -q; mkdir -p src/deep docs 'app/[id]'; touch src/{a.rs,b.txt,deep/c.rs} docs/d.md a.lock 'app/[id]/e.ts'
        ln -s docs manual; ln -s /usr out")
}

fn rules(workspace: &Path, allowed: &[&str], forbidden: &[&str]) -> PathRules {
    let patterns = |all: &[&str]| {
        all.iter()
            .flat_map(|typed| PathRules::patterns(typed, Path::new(typed), workspace))
            .collect()
    };
    let mut rules = PathRules::default();
    if !allowed.is_empty() {
        rules.allow_only(patterns(allowed));
    }
    rules.forbid(patterns(forbidden));
    rules
}

#[test]
fn patterns_cover_what_people_expect() {
    let tree = tree();
    for (pattern, covered, spared) in [
        ("src", "src/deep/c.rs", "src2/a.rs"),
        ("./src/", "src/a.rs", "docs/src/a.rs"),
        ("src/**", "src/deep/c.rs", "docs/d.md"),
        ("src/*.rs", "src/a.rs", "src/deep/c.rs"),
        ("*.lock", "src/deep/x.lock", "a.locks"),
        ("./*.lock", "a.lock", "src/a.lock"),
        ("**/gen", "src/gen/x", "src/gene"),
        ("app/[id]", "app/[id]/e.ts", "app/x/e.ts"),
        ("manual/d.md", "docs/d.md", "docs/e.md"),
    ] {
        let rules = rules(&tree.workspace, &[], &[pattern]);
        let breaks = |path: &str| rules.violation(Path::new(path)).is_some();
        assert_eq!(
            (breaks(covered), breaks(spared)),
            (true, false),
            "{pattern}"
        );
    }
}

#[test]
fn mounts_say_as_much_as_they_can() {
    let tree = tree();
    let mounts = |allowed: &[&str], forbidden: &[&str]| {
        let scope = rules(&tree.workspace, allowed, forbidden).confine(&tree.checkout());
        let show = |paths: &[PathBuf]| {
            let relative = paths
                .iter()
                .map(|path| format!("/{}", path.strip_prefix(&tree.workspace).unwrap().display()));
            relative.collect::<Vec<_>>().join(" ")
        };
        format!("{} but {}", show(&scope.roots), show(&scope.exclusions))
    };
    assert_eq!(
        mounts(&["src", "src/deep"], &["src/deep", "docs", "new"]),
        "/src but /src/deep"
    );
    assert_eq!(mounts(&["src/a.rs"], &[]), "/src but /src/b.txt /src/deep");
    assert_eq!(mounts(&["src/**/*.rs"], &[]), "/src but /src/b.txt");
    assert_eq!(
        mounts(&["src/new/x"], &[]),
        "/src but /src/a.rs /src/b.txt /src/deep"
    );
    assert_eq!(
        mounts(&["out/lib"], &[]),
        "/ but /.git /a.lock /app /docs /src"
    );
    assert_eq!(
        mounts(&[], &["*.rs", "out/lib"]),
        "/ but /src/a.rs /src/deep/c.rs"
    );
    assert_eq!(mounts(&["../elsewhere"], &[]), " but ");
}
