//! Taking commits and LFS content from a workspace, whatever its worker left in `.git`.

use crate::fixture::Fixture;

/// Runs `worker` in a workspace, and makes its commits again. Gives their messages.
fn replay(fixture: &Fixture, worker: &str, afterwards: &str) -> anyhow::Result<Option<String>> {
    let snapshots = fixture.snapshots();
    let view = fixture.view(&snapshots);
    let script = format!("cd ~/view; {{ {worker}; }} >&2; git rev-parse HEAD; {afterwards}");
    let start = fixture.id("HEAD");
    let end = fixture.sh(&script);
    let snapshots = snapshots.borrowing(view.checkout.top());
    let Some(commits) = snapshots.commits_between(&start, end.trim()) else {
        return Ok(None);
    };
    let mut tip = start;
    for commit in commits {
        tip = snapshots.commit(&commit.tree, &tip, &commit.message)?;
    }
    let log = format!("git fsck --no-dangling; git log --format=%s HEAD..{tip}");
    Ok(Some(fixture.sh(&log)))
}

#[test]
fn commits_come_only_from_sound_files_inside_the_workspace() {
    let worker = "echo 1 >n; git add n; git commit -m one; echo 2 >n; git commit -am two";
    let head = "h=$(git rev-parse HEAD); file=.git/objects/${h:0:2}/${h:2}";
    for (afterwards, is_read) in [
        ("true", true),
        ("git gc -q", true),
        ("mkfifo .git/objects/pack/pack-1.{idx,pack}", true),
        ("mv .git/objects ~/away; ln -s ~/away .git/objects", false),
        ("mv $file ~/away; ln -s ~/away $file", false),
        ("rm -f $file; mkfifo $file", false),
        (
            "mv .git/objects ~/away; mkdir -p .git/objects/info; echo ~/away >.git/objects/info/alternates",
            false,
        ),
        (
            "p=$(git rev-parse HEAD^); cp -f .git/objects/${p:0:2}/${p:2} $file",
            false,
        ),
        ("truncate -s 2G .git/objects/pack/huge", false),
    ] {
        let found = replay(&Fixture::usual(), worker, &format!("{head}; {afterwards}"));
        let expected = is_read.then(|| "two\none\n".to_owned());
        assert_eq!(found.unwrap(), expected, "{afterwards}");
    }
}

#[test]
fn lfs_content_comes_only_from_a_plain_file_that_is_what_its_pointer_says() {
    let worker = "echo big >~/content; d=$(sha256sum <~/content | cut -c-64)
        printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 4\\n' $d >a.bin
        git add a.bin; git commit -m big
        file=.git/lfs/objects/${d:0:2}/${d:2:2}/$d; mkdir -p ${file%/*}";
    for (afterwards, is_made, stored) in [
        ("cp ~/content $file", true, "big\n"),
        ("ln -s ~/content $file", true, ""),
        (
            "cp ~/content $file; mv .git/lfs ~/away; ln -s ~/away .git/lfs",
            true,
            "",
        ),
        ("mkfifo $file", true, ""),
        ("echo bad >$file", false, ""),
        ("truncate -s 100G $file", false, ""),
    ] {
        let fixture = Fixture::usual();
        let made = replay(&fixture, worker, afterwards);
        assert_eq!(made.is_ok_and(|log| log.is_some()), is_made, "{afterwards}");
        let found = fixture.sh("find .git -path '.git/lfs/*' -type f -exec cat {} +");
        assert_eq!(found, stored, "{afterwards}");
    }
}
