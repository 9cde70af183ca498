//! The git directory of a workspace or a view.

use crate::fixture::Fixture;

#[test]
fn its_settings_have_no_credentials() {
    let fixture = Fixture::usual();
    fixture.sh(
        "git config remote.origin.url https://me:SECRET@example.invalid/a.git
         git config remote.origin.pushurl 'https://SECRET@example.invalid/a.git?token=SECRET'
         git config remote.work.url ssh://git:SECRET@example.invalid/a.git
         git config remote.short.url git@example.invalid:a.git
         git config submodule.s.url https://me:SEC@RET@example.invalid/s@2.git
         git config url.https://SECRET@example.invalid/.insteadOf short:
         git config http.https://example.invalid/.extraHeader 'Authorization: basic SECRET'
         git config http.proxy me:SECRET@proxy.invalid:8080
         git config credential.helper '!echo password=SECRET'
         git config github.token SECRET
         git config user.email me@example.invalid",
    );
    fixture.view(&fixture.snapshots());
    assert_eq!(
        fixture.sh("git config -f ~/view/.git/config -l | grep -v ^core"),
        "remote.origin.url=https://example.invalid/a.git
remote.origin.pushurl=https://example.invalid/a.git
remote.work.url=ssh://git@example.invalid/a.git
remote.short.url=git@example.invalid:a.git
submodule.s.url=https://example.invalid/s@2.git
url.https://example.invalid/.insteadof=short:
http.proxy=proxy.invalid:8080
user.email=me@example.invalid
"
    );
}

#[test]
fn its_refs_are_packed_as_git_packs_them() {
    let fixture = Fixture::usual();
    fixture.sh(
        "git tag light; git tag -m note v1; git branch a/b; git branch a-b; git update-ref refs/bisect/bad HEAD
         git update-ref refs/remotes/origin/main HEAD; git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main",
    );
    fixture.view(&fixture.snapshots());
    let show = "cat .git/packed-refs .git/HEAD; git for-each-ref --format='%(refname) %(symref)'";
    assert_eq!(
        fixture.sh(&format!("cd ~/view; {show}")),
        fixture.sh(&format!("git pack-refs --all; {show}"))
    );
}
