//! No order of delegations, ends and cancellations breaks a ceiling.

use crate::Code;
use std::collections::BTreeSet;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::tests::{exit, node, start};
use super::*;

#[derive(Clone, Copy, Debug)]
enum Step {
    Delegate(&'static [&'static str]),
    Finish(i32),
    Cancel,
    Interrupt,
    Pass { minutes: u64 },
}

fn steps() -> impl Strategy<Value = Vec<(Step, Index)>> {
    let scopes: &[&[&str]] = &[
        &[],
        &[],
        &[],
        &[],
        &[],
        &[],
        &["/w"],
        &["/w/a"],
        &["/w/a/b"],
        &["/w/c", "/w/d"],
    ];
    let step = prop_oneof![
        60 => select(scopes).prop_map(Step::Delegate),
        12 => Just(Step::Finish(0)),
        2 => Just(Step::Finish(1)),
        2 => Just(Step::Cancel),
        1 => Just(Step::Interrupt),
        2 => (1..130_u64).prop_map(|minutes| Step::Pass { minutes }),
    ];
    prop::collection::vec((step, any::<Index>()), 0..80)
}

/// The numbers are written out, so that a changed constant fails here.
fn check(before: &Tree, tree: &Tree) {
    assert!(tree.executions.len() <= 9);
    assert!(tree.live().count() <= 6);
    assert_eq!(
        tree.session.deadline,
        Some(start().after(Duration::from_secs(7200)))
    );
    for node in &tree.executions {
        assert!(tree.lineage(&node.id).count() <= 3);
        assert!(tree.children(&node.id).count() <= 4);
        assert!(
            tree.children(&node.id)
                .filter(|child| child.is_live())
                .count()
                <= 2
        );
        assert!(Some(node.created_at) < tree.session.deadline);
        assert_eq!(node.is_live(), node.ended_at.is_none());
        if !node.status.is_active() && node.status != Status::Completed {
            assert!(
                tree.descendants(&node.id)
                    .all(|below| !below.status.is_active())
            );
        }
    }
    for (a, b) in tree.live().flat_map(|a| tree.live().map(move |b| (a, b))) {
        let above = |a: &Execution, b: &Execution| tree.lineage(&b.id).any(|up| up.id == a.id);
        assert!(above(a, b) || above(b, a) || a.scope.overlap(&b.scope).is_none());
    }
    for ended in before.executions.iter().filter(|node| !node.is_live()) {
        assert_eq!(tree.get(&ended.id), Ok(ended));
    }
}

/// The codes of the refusals that it met.
fn play(steps: Vec<(Step, Index)>) -> Vec<Code> {
    let mut now = start();
    let mut tree = Tree::open(node("main", &[], now));
    tree.start(&tree.session.id.clone(), now).unwrap();
    let mut codes = Vec::new();
    for (number, (step, target)) in steps.into_iter().enumerate() {
        let before = tree.clone();
        let id = &target.get(&before.executions).id;
        match step {
            Step::Delegate(roots) => {
                match tree.admit(id, node(&number.to_string(), roots, now), &[]) {
                    Ok(child) => tree.start(&child.id, now).unwrap(),
                    Err(refusal) => {
                        assert_eq!(tree, before);
                        codes.push(refusal.code);
                    }
                }
            }
            Step::Finish(code) => tree.finish(id, exit(code), now).unwrap(),
            Step::Cancel => tree
                .cancel(id, CancelReason::UserRequest, PRINCIPAL, now)
                .unwrap(),
            Step::Interrupt => tree.interrupt(id, now).unwrap(),
            Step::Pass { minutes } => {
                now = now.after(Duration::from_secs(minutes * 60));
                // Sometimes a delegation comes before the clock is applied.
                if minutes % 2 == 0 {
                    tree.expire(now);
                }
            }
        }
        check(&before, &tree);
    }
    codes
}

#[test]
fn no_order_of_events_breaks_a_ceiling_and_the_orders_reach_each_one() {
    let config = Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    };
    let met = std::cell::RefCell::new(BTreeSet::new());
    let outcome = TestRunner::new(config).run(&steps(), |steps| {
        met.borrow_mut().extend(play(steps));
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(
        Vec::from_iter(met.into_inner()),
        [
            Code::ChildLimitExceeded,
            Code::ConcurrencyLimitExceeded,
            Code::DelegationLimitExceeded,
            Code::DepthLimitExceeded,
            Code::GraphConcurrencyLimitExceeded,
            Code::ParentNotActive,
            Code::WallClockExceeded,
            Code::WriteScopeOverlap,
        ]
    );
}
