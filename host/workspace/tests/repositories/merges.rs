//! Merges, with `git merge` as the oracle.

use std::path::{Path, PathBuf};

use alp_workspace::{Merged, Snapshots};

use crate::fixture::Fixture;

/// `put` and `link` replace whatever is in their way.
const HELPERS: &str = r#"
room() { local up=$1; while [[ $up == */* ]]; do up=${up%/*}; [[ -d $up && ! -L $up ]] || rm -f $up 2>/dev/null || true; done; rm -rf $1; mkdir -p ./$(dirname $1); }
plain() { [[ -f $1 && $(realpath $1) == $PWD/$1 ]]; }
put() { room $1; seq -f "$2 %g" 9 >$1; }
link() { room $1; ln -s $2 $1; }
line() { ! plain $1 || sed -i "$2s/\$/ $3/" $1; }
save() { git add -A; git commit -q --allow-empty -m $1; git tag -f $1 >/dev/null; }
"#;

struct Outcome {
    merged: Merged,
    /// Git's tree, if it merged without a conflict.
    gits_tree: Option<String>,
    gits_conflicts: Vec<PathBuf>,
    /// The base, ours and theirs.
    trees: [alp_model::ids::TreeId; 3],
}

fn merge(fixture: &Fixture, snapshots: &Snapshots, [base, ours, theirs]: [&str; 3]) -> Outcome {
    let answer = fixture.sh(&format!(
        "{HELPERS} git read-tree --empty; git clean -qfdx; rm -f .git/MERGE_*
         {base}\n save base; {theirs}\n save theirs; git reset -q --hard base; {ours}\n save ours
         git rev-parse base^{{tree}} ours^{{tree}} theirs^{{tree}}
         if git merge theirs -m merged >&2; then git rev-parse HEAD^{{tree}}; else echo; git ls-files -u | cut -f2 | uniq; fi"
    ));
    let lines: Vec<_> = answer.lines().collect();
    let trees = [0, 1, 2].map(|line| alp_model::ids::TreeId(lines[line].to_owned()));
    Outcome {
        merged: snapshots.merge(&trees[0], &trees[1], &trees[2]).unwrap(),
        gits_tree: Some(lines[3].to_owned()).filter(|tree| !tree.is_empty()),
        gits_conflicts: lines[4..].iter().map(PathBuf::from).collect(),
        trees,
    }
}

impl Outcome {
    fn assert_like_git(&self, snapshots: &Snapshots, scripts: [&str; 3]) {
        let Merged { tree, conflicts } = &self.merged;
        let clean_tree = conflicts.is_empty().then(|| tree.0.clone());
        let story = format!(
            "{scripts:#?}: {conflicts:?}, and git has {:?}",
            self.gits_conflicts
        );
        assert_eq!(clean_tree, self.gits_tree, "{story}");
        // Whatever a side wrote is in the result, or was merged there as git does, or is listed.
        let [base, ours, theirs] = self
            .trees
            .each_ref()
            .map(|tree| snapshots.files(tree).unwrap());
        let result = snapshots.files(tree).unwrap();
        for (side, other) in [(&ours, &theirs), (&theirs, &ours)] {
            for (path, id) in side.iter().filter(|(path, id)| base.get(*path) != Some(id)) {
                let is_kept = result.contains_key(path) || result.values().any(|kept| kept == id);
                let was_renamed = base.contains_key(path) && !other.contains_key(path);
                let is_listed = |listed: &PathBuf| listed.file_name() == path.file_name();
                assert!(
                    is_kept || was_renamed || conflicts.iter().any(is_listed),
                    "{path:?} in {story}"
                );
            }
        }
    }
}

#[test]
fn each_kind_of_merge_ends_as_gits_does() {
    let fixture = Fixture::usual();
    let snapshots = fixture.snapshots();
    let base = r"put f f; put d/a a; put d/b b; put d-x x; put log log; put lock lock; put sub/log s
        printf 'a\0\n1\n2\n3\n4\n' >binary; link l f
        printf '/log merge=union\nlock -merge\nbinary merge=union\n' >.gitattributes; echo 'log binary' >sub/.gitattributes";
    for (ours, theirs, conflicts) in [
        ("line f 1 x", "line f 9 y; chmod +x f", ""),
        ("line f 1 x", "line f 1 y", "f"),
        ("line f 1 x", "rm f", "f"),
        ("rm f", "chmod +x f", "f"),
        ("line f 1 x", "link f log", "f"),
        ("link l a", "link l b", "l"),
        ("put n n", "put n n; chmod +x n", "n"),
        ("put d/new n", "link d f", "d d~theirs"),
        ("put d o", "line d/a 1 y", "d d/a d~ours"),
        ("put n o; put n-x x", "put n/a t", "n n~ours"),
        ("line f 1 x", "put d t", ""),
        ("line binary 2 x", "line binary 5 y", "binary"),
        ("echo x >>log", "echo y >>log", ""),
        ("line lock 1 x", "line lock 9 y", "lock"),
        ("line sub/log 1 x", "line sub/log 9 y", "sub/log"),
        (
            "echo x >>f",
            "echo y >>f; echo 'f merge=union' >>.gitattributes",
            "f",
        ),
        ("mv f g; line g 1 x", "line f 9 y; chmod +x f", ""),
        ("mv f g", "mv f g; line g 1 y", ""),
        ("mv f g", "mv f h", "g h"),
        ("mv f g", "rm f", "g"),
        ("mv f g", "put g t", "g"),
        ("mv d e", "put d/new n", "e/new"),
        ("mv d e", "line d/a 1 y", ""),
    ] {
        let outcome = merge(&fixture, &snapshots, [base, ours, theirs]);
        outcome.assert_like_git(&snapshots, ["", ours, theirs]);
        let expected: Vec<_> = conflicts.split_whitespace().map(Path::new).collect();
        assert_eq!(outcome.merged.conflicts, expected, "{ours} | {theirs}");
    }
}

#[test]
fn no_merge_driver_runs_and_its_file_is_a_conflict() {
    let fixture = Fixture::usual();
    let base = "put f f; echo 'f merge=mine' >.gitattributes";
    let undefined = merge(
        &fixture,
        &fixture.snapshots(),
        [base, "line f 1 x", "line f 9 y"],
    );
    assert_eq!(Some(undefined.merged.tree.0), undefined.gits_tree);
    fixture.sh("git config merge.mine.driver 'touch ~/ran'");
    let [base, ours, theirs] = &undefined.trees;
    let merged = fixture.snapshots().merge(base, ours, theirs).unwrap();
    assert_eq!(merged.conflicts, [Path::new("f")]);
    assert!(!fixture.scratch.path().join("ran").exists());
}

#[test]
fn random_merges_end_as_gits_do() {
    const PATHS: [&str; 9] = ["a", "a/x", "b", "d", "d-x", "d/p", "d/q", "e/p", "log"];
    let fixture = Fixture::usual();
    let snapshots = fixture.snapshots();
    let base = "put a a; put b b; put d/p p; put d/q q; put log log; echo 'log merge=union' >.gitattributes";
    let seeds = std::env::var("ALP_TEST_SEEDS").map_or(40, |count| count.parse().unwrap());
    let mut clean = 0;
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let [ours, theirs] = [(); 2].map(|()| {
            let steps = (0..random.usize(1..4)).map(|_| {
                let [path, to] = [(); 2].map(|()| random.choice(PATHS).unwrap());
                let word = format!("w{}", random.u16(..));
                match random.u8(..10) {
                    0 => format!("put {path} {word}"),
                    1 => format!("link {path} {word}"),
                    2 => format!("rm -rf {path} 2>/dev/null || true"),
                    3 => format!("! plain {path} || chmod +x {path}"),
                    4 => format!("! plain {path} || printf '\\0' >>{path}"),
                    5 | 6 => format!(
                        "if [ -e {path} ]; then mv {path} ~/moving; room {to}; mv ~/moving {to}; fi"
                    ),
                    _ => format!("line {path} {} {word}", random.u8(1..10)),
                }
            });
            Vec::from_iter(steps).join("\n")
        });
        let outcome = merge(&fixture, &snapshots, [base, &ours, &theirs]);
        outcome.assert_like_git(&snapshots, [&format!("seed {seed}"), &ours, &theirs]);
        clean += u64::from(outcome.gits_tree.is_some());
    }
    assert!(0 < clean && clean < seeds);
}
