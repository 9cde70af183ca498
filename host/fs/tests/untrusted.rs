//! Each refusal stands beside the same call on an honest path.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use alp_fs::{Kind, RepoPath, UntrustedDir, is_absent};
use tempfile::TempDir;

/// `inside` has honest entries, and links to `outside`.
fn fixture() -> (TempDir, UntrustedDir) {
    let scratch = tempfile::tempdir().unwrap();
    let script = "mkdir -p inside/real outside; echo secret >outside/file; cd inside
        echo honest >real/file; mkfifo pipe; ln -s ../outside out; ln -s ../outside/file leak
        ln -s \"$PWD/../outside/file\" absolute; ln -s real near; ln ../outside/file hard";
    sh(&scratch, script);
    let inside = UntrustedDir::open(scratch.path().join("inside")).unwrap();
    (scratch, inside)
}

fn sh(scratch: &TempDir, script: &str) -> String {
    let mut shell = Command::new("bash");
    let output = shell.args(["-ec", script]).current_dir(scratch).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn assert_outside_is_untouched(scratch: &TempDir) {
    assert_eq!(sh(scratch, "ls outside; cat outside/*"), "file\nsecret\n");
}

#[test]
fn a_repo_path_is_relative_and_never_goes_up() {
    for bad in ["/etc", "..", "a/../b", "a/.."] {
        assert!(RepoPath::new(bad).is_err(), "{bad}");
    }
    for (typed, plain) in [("./a//b/", "a/b"), (".", ""), ("..a", "..a")] {
        assert_eq!(RepoPath::new(typed).unwrap().as_os_str(), plain);
    }
}

#[test]
fn reading_follows_no_link_and_never_blocks() {
    let (_scratch, inside) = fixture();
    assert_eq!(inside.read("real/file", 7).unwrap(), b"honest\n");
    for path in ["leak", "absolute", "out/file", "near/file"] {
        assert!(is_absent(&inside.read(path, 99).unwrap_err()), "{path}");
    }
    for path in ["../outside/file", "pipe", "real"] {
        assert!(inside.read(path, 99).is_err(), "{path}");
    }
    assert!(inside.entries("out/").is_err() && inside.entries("pipe").is_err());
    assert_eq!(inside.kind("out/"), Some(Kind::Link));
    assert_eq!(inside.kind("out/file"), None);
    assert_eq!(inside.read_link("out").unwrap(), Path::new("../outside"));
}

#[test]
fn a_file_over_the_limit_is_an_error() {
    let (_scratch, inside) = fixture();
    let error = inside.read("real/file", 6).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::FileTooLarge);
}

#[test]
fn links_can_be_followed_only_while_they_stay_inside() {
    let (_scratch, inside) = fixture();
    assert!(inside.open_file_through_links("near/file").is_ok());
    for path in ["leak", "absolute", "out/file", "pipe"] {
        assert!(inside.open_file_through_links(path).is_err(), "{path}");
    }
}

#[test]
fn a_resolved_path_does_not_open_once_it_holds_a_link() {
    let (scratch, _) = fixture();
    let inside = scratch.path().canonicalize().unwrap().join("inside");
    assert!(UntrustedDir::open_resolved(inside.join("real")).is_ok());
    assert!(UntrustedDir::open_resolved(inside.join("near")).is_err());
}

#[test]
fn nothing_is_changed_through_a_link() {
    let (scratch, inside) = fixture();
    for (directory, is_allowed) in [("out", false), ("real", true)] {
        let at = |name: &str| Path::new(directory).join(name);
        let results = [
            inside.write(at("new"), "x"),
            inside.symlink("x", at("link")),
            inside.create_dir_all(at("a/b")).map(drop),
            inside.copy_tree("real/file", &inside, at("copy")),
            inside.rename(at("file"), &inside, at("moved")),
            inside.remove_file(at(if is_allowed { "moved" } else { "file" })),
            inside.remove_tree(at(if is_allowed { "a" } else { "file" })),
        ];
        assert_eq!(results.map(|result| result.is_ok()), [is_allowed; 7]);
    }
    assert_eq!(sh(&scratch, "ls inside/real"), "copy\nlink\nnew\n");
    for name in ["leak", "hard", "pipe"] {
        inside.write(name, "new").unwrap();
        assert_eq!(inside.read(name, 9).unwrap(), b"new");
    }
    assert_outside_is_untouched(&scratch);
}

#[test]
fn a_walk_is_in_order_and_enters_only_real_directories() {
    let (_scratch, inside) = fixture();
    let walk = |start: &str, skipped: &str| -> Vec<PathBuf> {
        let entries = inside.walk(Path::new(start), |entry| *entry.path != *skipped);
        entries.map(|entry| entry.unwrap().path.into()).collect()
    };
    let top = ["", "absolute", "hard", "leak", "near", "out", "pipe"];
    assert_eq!(walk("", "real"), top.map(PathBuf::from));
    assert_eq!(walk("real", "-"), ["real", "real/file"].map(PathBuf::from));
    assert_eq!(walk("out", "-"), [PathBuf::from("out")]);
    assert!(walk("out/file", "-").is_empty());
}

#[test]
fn a_copy_keeps_links_modes_and_times() {
    let (scratch, inside) = fixture();
    sh(
        &scratch,
        "chmod 750 inside/real/file; touch -d @1000 inside/real/file
         mkdir -p copy/all; ln -s ../../outside/file copy/all/hard",
    );
    let target = UntrustedDir::open(scratch.path().join("copy")).unwrap();
    inside.copy_tree("", &target, "all").unwrap();
    let file = target.metadata("all/real/file").unwrap();
    assert_eq!((file.mode() & 0o777, file.mtime()), (0o750, 1000));
    assert_eq!(target.kind("all/out"), Some(Kind::Link));
    assert_eq!(target.kind("all/hard"), Some(Kind::Link));
    assert_eq!(target.kind("all/pipe"), None);
    assert_outside_is_untouched(&scratch);
}

#[test]
fn a_tree_is_removed_however_deep_or_locked() {
    let (scratch, inside) = fixture();
    let mut deep = inside.open_dir("real").unwrap();
    for _ in 0..30 {
        deep = deep.create_dir_all("d".repeat(200)).unwrap();
    }
    sh(&scratch, "chmod 0 inside/real");
    let top = UntrustedDir::open(scratch.path()).unwrap();
    top.remove_tree("inside").unwrap();
    assert!(!fs::exists(scratch.path().join("inside")).unwrap());
    assert_outside_is_untouched(&scratch);
}

#[test]
fn the_files_that_are_opened_meanwhile_are_seen() {
    let (scratch, inside) = fixture();
    let opened = |script: &str| {
        let (_, opened) = inside.files_opened(["", "real"].map(Path::new), || sh(&scratch, script));
        Vec::from_iter(opened.unwrap())
    };
    assert_eq!(opened("cat inside/near/file"), [Path::new("real/file")]);
    assert!(opened("ls -l inside/real; cat outside/file").is_empty());
    let (ran, opened) = inside.files_opened([Path::new("out")], || true);
    assert!(ran && opened.is_err());
}
