//! Work that may land. Work is accepted only by a passing judgement or by a person's decision.

use std::collections::BTreeSet;

use alp_model::action::CheckList;
use alp_model::decision::Decision;
use alp_model::ids::TreeId;
use alp_model::judgement::Judgement;

/// One task's change, from `base` to `tree`.
#[derive(Clone, Debug, PartialEq)]
pub struct Work {
    pub run: String,
    /// The hop's index in its chain, from 0.
    pub hop: usize,
    pub task: String,
    pub base: TreeId,
    pub tree: TreeId,
    pub lists: Vec<CheckList>,
    /// True if a later task of the same chain builds on this work. That task may break this one's criteria.
    pub is_followed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Accepted {
    work: Work,
    /// The judgement of exactly the work's tree. None for work that was edited by hand after its last judgement.
    judgement: Option<Judgement>,
    waived: BTreeSet<String>,
}

pub struct Arrival {
    /// The task's place in its queue.
    pub index: usize,
    pub work: Accepted,
    /// The runs that must land before it.
    pub needs: Vec<String>,
}

impl Accepted {
    pub fn by_judge(work: Work, judgement: Judgement) -> Option<Self> {
        (judgement.is_pass() && judgement.tree.as_ref() == Some(&work.tree)).then(|| Self {
            work,
            judgement: Some(judgement),
            waived: BTreeSet::new(),
        })
    }

    /// The decision waives what the person saw fail, in the last judgement and on a merge, and nothing else.
    pub fn by_person(
        work: Work,
        decision: &Decision,
        seen: Judgement,
        seen_on_merge: &[String],
    ) -> Option<Self> {
        let named = Some(&decision.evidence_digest).filter(|tree| !tree.is_empty());
        let decided = named.or(seen.tree.as_ref().map(|tree| &tree.0));
        (decision.accepts() && decided == Some(&work.tree.0)).then(|| Self {
            waived: seen
                .failures()
                .chain(seen_on_merge.iter().cloned())
                .collect(),
            judgement: (seen.tree.as_ref() == Some(&work.tree)).then_some(seen),
            work,
        })
    }

    pub fn work(&self) -> &Work {
        &self.work
    }

    pub fn judgement(&self) -> Option<&Judgement> {
        self.judgement.as_ref()
    }

    pub(crate) fn waived(&self) -> &BTreeSet<String> {
        &self.waived
    }

    /// Work with waived checks, or with checks that may lapse, needs other checks than the rest of a batch, so it is judged alone.
    pub(crate) fn lands_alone(&self) -> bool {
        let mut steps = self.work.lists.iter().flat_map(CheckList::steps);
        !self.waived.is_empty() || steps.any(|step| step.may_lapse)
    }
}

#[cfg(test)]
mod tests {
    use alp_model::criterion::CriterionResult;
    use alp_model::criterion::CriterionVerdict;
    use alp_model::decision::Choice;

    use super::*;

    fn work(tree: &str) -> Work {
        Work {
            run: "run".to_owned(),
            hop: 0,
            task: "task".to_owned(),
            base: TreeId("base".to_owned()),
            tree: TreeId(tree.to_owned()),
            lists: Vec::new(),
            is_followed: false,
        }
    }

    fn judged(verdict: CriterionVerdict) -> Judgement {
        let result = |id: &str, verdict| CriterionResult {
            ac_id: id.to_owned(),
            verdict,
            ..CriterionResult::default()
        };
        Judgement {
            tree: Some(TreeId("judged".to_owned())),
            ..Judgement::of(
                &[
                    result("lint", CriterionVerdict::Pass),
                    result("test", verdict),
                ],
                &[],
            )
        }
    }

    fn decided(choice: Choice, tree: &str) -> Decision {
        let decision = Decision::new(
            choice,
            &["why".to_owned()],
            jiff::Timestamp::UNIX_EPOCH.into(),
        );
        Decision {
            evidence_digest: tree.to_owned(),
            ..decision.unwrap()
        }
    }

    #[test]
    fn the_judge_accepts_only_the_tree_that_passed() {
        let accepts = |tree, verdict| Accepted::by_judge(work(tree), judged(verdict)).is_some();
        assert!(accepts("judged", CriterionVerdict::Pass));
        assert!(!accepts("edited", CriterionVerdict::Pass));
        assert!(!accepts("judged", CriterionVerdict::Error));
    }

    #[test]
    fn a_person_accepts_one_tree_and_waives_only_what_failed() {
        let by_person = |choice, named, tree| {
            Accepted::by_person(
                work(tree),
                &decided(choice, named),
                judged(CriterionVerdict::Fail),
                &[],
            )
        };
        assert_eq!(by_person(Choice::Rejected, "judged", "judged"), None);
        assert_eq!(by_person(Choice::Accepted, "judged", "edited"), None);
        let edited = by_person(Choice::Accepted, "edited", "edited").unwrap();
        assert_eq!(
            (edited.judgement(), Vec::from_iter(edited.waived())),
            (None, vec![&"test".to_owned()])
        );
        assert!(
            by_person(Choice::Accepted, "judged", "judged")
                .unwrap()
                .judgement()
                .is_some()
        );
    }
}
