use std::path::{Path, PathBuf};
use std::time::Duration;

use super::limits::{MAX_QUEUED, WALL_CLOCK};
use super::*;
use crate::Time;
use crate::evidence::Budget;
use crate::ids::ExecutionId;
use crate::scope::WriteScope;
use crate::usage::Usage;
use crate::{Code, Error};

pub fn start() -> Time {
    "2026-09-11T02:00:00Z"
        .parse::<jiff::Timestamp>()
        .unwrap()
        .into()
}

pub fn id(name: &str) -> ExecutionId {
    name.to_owned().into()
}

pub fn paths(texts: &[&str]) -> Vec<PathBuf> {
    texts.iter().map(PathBuf::from).collect()
}

pub fn node(name: &str, roots: &[&str], now: Time) -> Execution {
    let scope = WriteScope {
        roots: paths(roots),
        exclusions: Vec::new(),
    };
    Execution {
        scope,
        ..Execution::new(id(name), WORKER, "/w".into(), now)
    }
}

pub fn exit(code: i32) -> Ending {
    Ending {
        exit_code: Some(code),
        ..Ending::default()
    }
}

/// Steps: `a>b` delegates, `a>b:/path` with a scope, `a=0` exits, and `!a` cancels.
fn play(steps: &str) -> Result<Tree, Error> {
    let mut tree = Tree::open(node("main", &[], start()));
    tree.start(&id("main"), start())?;
    for step in steps.split_whitespace() {
        if let Some((parent, child)) = step.split_once('>') {
            let parts: Vec<_> = child.split(':').collect();
            tree.admit(&id(parent), node(parts[0], &parts[1..], start()), &[])?;
            tree.start(&id(parts[0]), start())?;
        } else if let Some((name, code)) = step.split_once('=') {
            tree.finish(&id(name), exit(code.parse().unwrap()), start())?;
        } else {
            tree.cancel(
                &id(&step[1..]),
                CancelReason::UserRequest,
                PRINCIPAL,
                start(),
            )?;
        }
    }
    Ok(tree)
}

/// `before` is allowed, and then `last` is refused.
#[track_caller]
fn refused(before: &str, last: &str, code: Code) {
    play(before).unwrap();
    let error = play(&format!("{before} {last}")).unwrap_err();
    assert_eq!(error.code, code);
    assert!(error.hint.is_some());
}

fn states(tree: &Tree) -> String {
    let state = |node: &Execution| match &node.cancellation {
        Some(c) => format!(
            "{} {} {} {}",
            node.id, node.status, c.reason, c.requested_by
        ),
        None => format!("{} {}", node.id, node.status),
    };
    tree.executions
        .iter()
        .map(state)
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn each_ceiling_admits_up_to_its_line() {
    refused("main>a a>b", "b>c", Code::DepthLimitExceeded);
    refused(
        "main>a a=0 main>b b=1 main>c !c c=1 main>d d=0",
        "main>e",
        Code::ChildLimitExceeded,
    );
    refused(
        "main>a main>b a=0 main>c !c",
        "main>d",
        Code::ConcurrencyLimitExceeded,
    );
    refused(
        "main>a main>b a>c a>d b>e",
        "b>f",
        Code::GraphConcurrencyLimitExceeded,
    );
    let eight = "main>a a>c c=0 a>d d=0 a>e e=0 a>f f=0 main>b b>g g=0 b>h h=0";
    refused(eight, "b>i", Code::DelegationLimitExceeded);
    refused("main>a a=0", "a>b", Code::ParentNotActive);
    refused("main>a !a", "a>b", Code::ParentNotActive);
}

#[test]
fn the_first_failure_wins() {
    refused(
        "main>a a=0 main>b b=0 main>c main>d:/w",
        "main>e:/w",
        Code::ChildLimitExceeded,
    );
    refused(
        "main>a main>b:/w",
        "main>c:/w",
        Code::ConcurrencyLimitExceeded,
    );
}

#[test]
fn a_cancelled_ancestor_stops_delegation_below_it() {
    let mut tree = play("main>a !main").unwrap();
    *tree.get_mut(&id("a")).unwrap() = play("main>a").unwrap().executions.remove(1);
    let refusal = tree
        .admit(&id("a"), node("b", &[], start()), &[])
        .unwrap_err();
    assert_eq!(refusal.code, Code::ExecutionCancelled);
}

#[test]
fn a_scope_is_held_against_all_but_descendants_until_its_process_is_gone() {
    refused(
        "main>a:/w/src",
        "main>b:/w/src/parser",
        Code::WriteScopeOverlap,
    );
    refused("main>a:/w/src !a", "main>b:/w", Code::WriteScopeOverlap);
    play("main>a:/w/src main>b:/w/docs a>c:/w/src/parser").unwrap();
    play("main>a:/w a=0 main>b:/w").unwrap();

    let stranger = [node("other", &["/w/src/parser"], start())];
    let refusal = play("")
        .unwrap()
        .admit(&id("main"), node("a", &["/w/src"], start()), &stranger)
        .unwrap_err();
    assert_eq!(refusal.message, "other already owns src/parser");
    assert_eq!(
        refusal.hint.unwrap(),
        "wait for other, or add --exclude-scope src/parser"
    );
}

#[test]
fn cancellation_and_failure_go_down_and_completion_does_not() {
    let after = |steps| states(&play(&format!("main>a a>b main>c {steps}")).unwrap());
    assert_eq!(
        after("!a b=0 a=0"),
        "main running, a cancelled USER_REQUEST principal, b cancelled PARENT_CANCELLED a, c running"
    );
    assert_eq!(
        after("a=1"),
        "main running, a failed, b cancelling PARENT_FAILED a, c running"
    );
    assert_eq!(
        after("a=0 main=0"),
        "main completed, a completed, b running, c running"
    );
    assert_eq!(
        after("a=0 c=0 !main"),
        "main cancelling USER_REQUEST principal, a completed, b cancelling PARENT_CANCELLED a, c completed"
    );
}

#[test]
fn the_deadline_is_shared_and_cancels_everything() {
    let mut tree = play("main>a a>b a=0").unwrap();
    let just_before = start().after(WALL_CLOCK - Duration::from_millis(1));
    tree.clone()
        .admit(&id("main"), node("c", &[], just_before), &[])
        .unwrap();
    tree.expire(just_before);
    assert_eq!(states(&tree), "main running, a completed, b running");

    let deadline = start().after(WALL_CLOCK);
    assert_eq!(deadline.to_string(), "2026-09-11T04:00:00.000Z");
    let refusal = tree
        .admit(&id("main"), node("c", &[], deadline), &[])
        .unwrap_err();
    assert_eq!(refusal.code, Code::WallClockExceeded);
    tree.expire(deadline);
    assert_eq!(
        states(&tree),
        "main cancelling WALL_CLOCK_EXCEEDED deadline, a completed, b cancelling WALL_CLOCK_EXCEEDED deadline"
    );
}

#[test]
fn a_launch_that_stalls_fails_even_if_its_process_then_exits_well() {
    let mut tree = play("main>a").unwrap();
    tree.admit(&id("main"), node("b", &[], start()), &[])
        .unwrap();
    tree.expire(start().after(MAX_QUEUED - Duration::from_millis(1)));
    assert_eq!(states(&tree), "main running, a running, b preparing");
    tree.expire(start().after(MAX_QUEUED));
    tree.finish(&id("b"), exit(0), start()).unwrap();
    assert_eq!(states(&tree), "main running, a running, b failed");
    assert_eq!(
        tree.executions[2].error.as_ref().unwrap().code,
        Code::ExecutionNeverStarted
    );
}

#[test]
fn only_an_enforced_budget_cancels() {
    for (enforce_budget, calls, expected) in [
        (false, 3, "running"),
        (true, 2, "running"),
        (true, 3, "cancelling BUDGET_EXCEEDED budget"),
    ] {
        let mut tree = play("main>a").unwrap();
        tree.executions[1].budget = Budget {
            tokens: None,
            tool_calls: Some(2),
        };
        tree.executions[1].enforce_budget = enforce_budget;
        tree.count(
            &id("a"),
            Usage {
                tool_calls: Some(calls),
                ..Usage::default()
            },
            start(),
        )
        .unwrap();
        assert_eq!(states(&tree), format!("main running, a {expected}"));
    }
}

#[test]
fn scopes_only_narrow() {
    let mut parent = node("parent", &["/w/src"], start());
    parent.scope.exclusions = paths(&["/w/src/a/kept"]);
    let grant = |may_write, roots: &[&str], exclusions: &[&str], parent| {
        let roots = &paths(roots);
        let exclusions = &paths(exclusions);
        let workspace = Path::new("/w");
        let protected = Path::new("/w/state/alp");
        ScopeRequest {
            role: "role",
            may_write,
            workspace,
            roots,
            exclusions,
            protected,
            parent,
        }
        .grant()
    };
    for (may_write, roots, exclusions, parent, code) in [
        (
            false,
            &["/w/src"][..],
            &["/x"][..],
            None,
            Code::WriteScopeOnReadOnly,
        ),
        (false, &[], &["/w/src"], None, Code::ExcludeScopeOnReadOnly),
        (
            true,
            &["/w2"],
            &["/x"],
            None,
            Code::WriteScopeOutsideWorkspace,
        ),
        (true, &[], &[], None, Code::WriteScopeProtectedRoot),
        (
            true,
            &["/w/state/alp/x"],
            &[],
            None,
            Code::WriteScopeProtectedRoot,
        ),
        (
            true,
            &["/w/docs"],
            &[],
            Some(&parent),
            Code::WriteScopeExceedsParent,
        ),
        (
            true,
            &["/w/src/a/kept/x"],
            &[],
            Some(&parent),
            Code::WriteScopeExceedsParent,
        ),
        (
            true,
            &["/w/src"],
            &["/w/src2"],
            None,
            Code::ExcludeScopeOutsideWriteScope,
        ),
        (
            true,
            &["/w/src"],
            &["/w/src"],
            None,
            Code::ExcludeScopeCoversWriteScope,
        ),
    ] {
        assert_eq!(
            grant(may_write, roots, exclusions, parent)
                .unwrap_err()
                .code,
            code
        );
    }
    assert_eq!(grant(false, &[], &[], None), Ok(WriteScope::default()));
    assert_eq!(
        grant(
            true,
            &["/w/src/a", "/w/src/a"],
            &["/w/src/a/b"],
            Some(&parent)
        ),
        Ok(WriteScope {
            roots: paths(&["/w/src/a"]),
            exclusions: paths(&["/w/src/a/b", "/w/src/a/kept"])
        })
    );
}
