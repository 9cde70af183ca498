use std::fs;

use alp_settings::yaml;

use super::*;
use crate::task::{Defaults, read};

fn tree() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for file in [
        "src/a.rs",
        "src/b.txt",
        "src/deep/c.rs",
        "docs/d.md",
        "a.lock",
        "app/[id]/e.ts",
    ] {
        let path = directory.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    std::os::unix::fs::symlink("docs", directory.path().join("manual")).unwrap();
    std::os::unix::fs::symlink("/usr", directory.path().join("out")).unwrap();
    directory
}

fn rules(workspace: &Path, scope: &str) -> PathRules {
    let text = format!(
        "id: t\ngoal: g\nscope: {{{scope}}}\nacceptance_criteria: [{{id: a, verify: {{cmd: x}}}}]"
    );
    let file = Path::new("t.yaml");
    let task = read(
        file,
        &yaml::parse(file, text.as_bytes()).unwrap(),
        &Defaults::default(),
        true,
    )
    .unwrap();
    let env = Environment {
        variables: [("HOME".into(), workspace.into())].into(),
        cwd: workspace.into(),
    };
    PathRules::new(&env, &task, workspace, workspace)
}

#[test]
fn patterns_cover_what_people_expect() {
    let tree = tree();
    for (pattern, covered, spared) in [
        ("src", "src/deep/c.rs", "src2/a.rs"),
        ("./src/", "src/a.rs", "docs/src/a.rs"),
        ("src/**", "src/deep/c.rs", "docs/d.md"),
        ("~/src", "src/a.rs", "docs/d.md"),
        ("src/*.rs", "src/a.rs", "src/deep/c.rs"),
        ("*.lock", "src/deep/x.lock", "a.locks"),
        ("./*.lock", "a.lock", "src/a.lock"),
        ("**/gen", "src/gen/x", "src/gene"),
        ("app/[id]", "app/[id]/e.ts", "app/x/e.ts"),
        ("manual/d.md", "docs/d.md", "docs/e.md"),
    ] {
        let rules = rules(tree.path(), &format!("forbidden_paths: '{pattern}'"));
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
    let mounts = |scope: &str| {
        let scope = rules(tree.path(), scope).confine().scope;
        let show = |paths: &[PathBuf]| {
            let relative = paths
                .iter()
                .map(|path| format!("/{}", path.strip_prefix(tree.path()).unwrap().display()));
            relative.collect::<Vec<_>>().join(" ")
        };
        format!("{} but {}", show(&scope.roots), show(&scope.exclusions))
    };
    assert_eq!(
        mounts("allowed_paths: [src, src/deep], forbidden_paths: [src/deep, docs, new]"),
        "/src but /src/deep"
    );
    assert_eq!(
        mounts("allowed_paths: [src/a.rs]"),
        "/src but /src/b.txt /src/deep"
    );
    assert_eq!(
        mounts("allowed_paths: ['src/**/*.rs']"),
        "/src but /src/b.txt"
    );
    assert_eq!(
        mounts("allowed_paths: [src/new/x]"),
        "/src but /src/a.rs /src/b.txt /src/deep"
    );
    assert_eq!(
        mounts("allowed_paths: [out/lib]"),
        "/ but /a.lock /app /docs /src"
    );
    assert_eq!(
        mounts("forbidden_paths: ['*.rs', out/lib]"),
        "/ but /src/a.rs /src/deep/c.rs"
    );
    assert_eq!(mounts("allowed_paths: [../elsewhere]"), " but ");
}
