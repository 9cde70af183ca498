//! The patch and the facts that evaluators read.

use std::path::Path;

use alp_workspace::{Changes, DiffLine, FileDiff, Side};

use crate::fixture::{Fixture, seeded};

#[track_caller]
fn round_trip(dirt: &str, agent: &str) {
    let fixture = Fixture::new(&format!("{}\n{dirt}", seeded("")));
    let before = fixture.state();
    let changes = fixture.record(agent);
    let after = fixture.state();
    assert_ne!(before, after);
    fixture.apply(&changes, "-R");
    assert_eq!(fixture.state(), before, "{agent}");
    fixture.apply(&changes, "");
    assert_eq!(fixture.state(), after, "{agent}");
}

#[test]
fn text_of_any_shape() {
    round_trip(
        "echo dirt >src/a; touch was-empty emptied-away",
        r"printf 'no end' >>src/a; : >src/b; echo 1 >was-empty; rm emptied-away; touch empty
        printf 'caf\xe9\r\n@@ x\n--- a\n' >latin",
    );
}

#[test]
fn binary_files() {
    round_trip(
        r"(printf '\0'; seq 9000) | tee big >gone; printf '\0a' >small",
        r"echo more >>big; rm gone; printf '\0b' >small; printf '\0' >new; printf '\0' >>src/a",
    );
}

#[test]
fn modes_and_kinds() {
    round_trip(
        "ln -s src/a link; ln -s src retarget",
        "chmod +x src/a; rm link; echo 1 >link; ln -sfn docs retarget; echo 1 >src/b; chmod +x src/b",
    );
    round_trip("chmod +x src/a; ln -s src link", "rm src/a link");
    round_trip(
        "",
        "rm -r docs src/a; echo file >docs; mkdir src/a; echo 1 >src/a/inner",
    );
}

#[test]
fn odd_names() {
    let each = r#"for name in 'a b' ' lead' $'new\nline' $'t\tab' 'q"uote' 'back\slash' tệp 文件 $'caf\xe9' -dash 'x b/y'; do"#;
    round_trip(
        "mkdir 'x b'",
        &format!(
            r#"{each} echo 1 >"./$name"; printf '\0' >"./$name.bin"; touch "./$name.empty"; done"#
        ),
    );
    round_trip(
        &format!(r#"mkdir 'x b'; {each} echo 1 >"./$name"; done"#),
        &format!(r#"{each} echo 2 >>"./$name"; done"#),
    );
}

#[test]
fn both_sides_can_be_read() {
    let fixture = Fixture::usual();
    let changes = fixture.record(r"printf 'zero\r\none\n' >src/a; rm src/b; printf '\0' >c");
    let read = |path, side| changes.read(Path::new(path), side).unwrap();
    assert_eq!(
        (read("src/b", Side::Before), read("src/b", Side::After)),
        (Some(b"two\n".to_vec()), None)
    );
    assert_eq!(read("docs/guide", Side::After).unwrap(), b"text\n");
    for not_a_file in ["docs", "", "/etc/passwd", "../repo/src/a", "src/a/x"] {
        assert_eq!(read(not_a_file, Side::After), None);
    }
    assert_eq!(
        changes.files(Side::Before).unwrap(),
        [".gitignore", "docs/guide", "src/a", "src/b"].map(Path::new)
    );
    assert_eq!(
        changes.files(Side::After).unwrap(),
        [".gitignore", "c", "docs/guide", "src/a"].map(Path::new)
    );
    let added = vec![DiffLine {
        number: 1,
        text: "zero".into(),
    }];
    assert_eq!(
        changes.diff(Path::new("src/a")).unwrap(),
        FileDiff {
            added,
            ..FileDiff::default()
        }
    );
    assert!(changes.diff(Path::new("c")).unwrap().binary);
}

#[test]
fn a_later_process_has_the_patch_even_without_the_repository() {
    let fixture = Fixture::usual();
    let changes = fixture.record(r"echo 1 >src/a; echo 1 >$'caf\xe9'");
    let json = serde_json::to_string(&changes).unwrap();
    let patch = changes.patch().unwrap();
    fixture.sh("rm -rf .git");
    let loaded: Changes = serde_json::from_str(&json).unwrap();
    assert_eq!(
        (loaded.list(), loaded.patch().unwrap()),
        (changes.list(), patch)
    );
}

#[test]
fn random_work_agrees_with_git_and_is_undone() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..12 {
        let mut script = || {
            let step = |_| {
                let path = (0..random.usize(1..4))
                    .map(|_| ["p", "q", "p.x"][random.usize(..3)])
                    .collect::<Vec<_>>()
                    .join("/");
                let text = random.u8(..3);
                match random.u8(..6) {
                    0 => format!("rm -rf {path} || true\n"),
                    1 => format!("[ ! -f {path} ] || chmod +x {path}\n"),
                    _ => format!(
                        "mkdir -p $(dirname {path}) && rm -rf {path} && echo {text} >{path} || true\n"
                    ),
                }
            };
            (0..10).map(step).collect::<String>()
        };
        let fixture = Fixture::new(&format!(
            "{}\n{} git add -A; git commit -qm base",
            seeded(""),
            script()
        ));
        let before = fixture.state();
        let changes = fixture.record(&script());
        assert_eq!(changes.paths(), fixture.git_paths());
        fixture.apply(&changes, "-R --allow-empty");
        assert_eq!(fixture.state(), before);
    }
}
