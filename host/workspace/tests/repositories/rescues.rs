//! What a writer destroys in the user's own directory can be got back, and nothing else is kept.

use alp_model::agent_details::Rescued;
use alp_model::scope::WriteScope;
use alp_workspace::Rescue;

use crate::fixture::Fixture;

const USERS: &str =
    "printf '.env\\ndata/\\nnode_modules/\\n' >>.git/info/exclude; mkdir data node_modules
    echo key >.env; echo rows >data/rows; touch node_modules/dep; echo draft >draft
    git switch -qc mine; git commit -q --allow-empty -m mine; git switch -q -
    echo stashed >src/a; git stash -q; echo edited >src/a";

fn rescued(fixture: &Fixture, has_git: bool, writer: &str) -> Option<Rescued> {
    let scope = WriteScope::whole(&fixture.workspace);
    let place = fixture.scratch.path().join("rescued");
    let rescue = Rescue::prepare(
        &fixture.workspace,
        has_git.then(|| fixture.checkout()),
        &scope,
        &place,
    )
    .unwrap();
    fixture.sh(writer);
    let rescued = rescue.finish().unwrap();
    assert_eq!(place.exists(), rescued.is_some());
    rescued
}

#[test]
fn files_branches_and_stashes_outlast_even_a_prune() {
    let fixture = Fixture::usual();
    fixture.sh(USERS);
    let destroys = "echo other >.env; git clean -fdxq -e .env; git reset -q --hard; git stash clear; git branch -qD mine
        git reflog expire --expire=now --all; git gc -q --prune=now";
    let Rescued {
        directory,
        files,
        refs,
        lost,
    } = rescued(&fixture, true, destroys).unwrap();
    assert_eq!(files, [".env", "data/rows", "draft", "src/a"]);
    assert_eq!(
        (refs, lost),
        (
            vec!["refs/heads/mine".to_owned(), "refs/stashes/0".to_owned()],
            vec![]
        )
    );
    let restores = format!(
        "cp -R {directory}/files/. .; git fetch -q {directory}/git mine:mine refs/stashes/0:refs/heads/stashed
        cat .env data/rows draft src/a; git log -1 --format=%s mine; git show stashed:src/a"
    );
    assert_eq!(
        fixture.sh(&restores).trim(),
        "key\nrows\ndraft\nedited\nmine\nstashed"
    );
}

#[test]
fn ordinary_work_leaves_nothing_behind() {
    let fixture = Fixture::usual();
    fixture.sh(USERS);
    let works = "echo more >>docs/guide; touch .env new; rm -r node_modules; git add docs; git commit -qm work";
    assert_eq!(rescued(&fixture, true, works), None);
}

#[test]
fn where_there_is_no_git_every_file_is_kept() {
    let fixture = Fixture::usual();
    fixture.sh("rm -rf .git");
    assert_eq!(
        rescued(&fixture, false, "rm src/a").unwrap().files,
        ["src/a"]
    );
}
