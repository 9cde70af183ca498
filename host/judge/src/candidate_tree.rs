//! The tree that is being judged, and where its objects are.

use std::path::Path;

use alp_model::ids::TreeId;
use alp_workspace::{GitState, Snapshots};

use crate::Origin;

/// A candidate's tree, from which any number of views can be made.
pub struct CandidateTree<'a> {
    pub snapshots: Snapshots,
    pub tree: TreeId,
    /// None stands for the user's own repository.
    state: Option<GitState<'a>>,
}

impl<'a> CandidateTree<'a> {
    pub fn of(origin: &Origin<'a>) -> Option<Self> {
        match origin {
            Origin::Checkout(recorder) => recorder.as_ref().map(|recorder| Self {
                snapshots: recorder.snapshots().clone(),
                tree: recorder.tree(),
                state: None,
            }),
            Origin::Tree(snapshots, tree, state) => Some(Self {
                snapshots: (*snapshots).clone(),
                tree: tree.clone(),
                state: Some(*state),
            }),
        }
    }

    pub fn of_tree(snapshots: &Snapshots, tree: &TreeId) -> Self {
        Self {
            snapshots: snapshots.clone(),
            tree: tree.clone(),
            state: None,
        }
    }

    /// The directory in which the work was done.
    pub fn workers(&self) -> Option<&Path> {
        match self.state {
            Some(GitState::CleanAt(_)) => None,
            Some(GitState::AsIn(origin)) => Some(&origin.work_tree),
            None => Some(self.snapshots.checkout.top()),
        }
    }

    pub fn state(&self) -> GitState<'_> {
        let users = GitState::AsIn(&self.snapshots.checkout.repository);
        self.state.unwrap_or(users)
    }

    pub fn view_of(&self, tree: &TreeId) -> Origin<'_> {
        Origin::Tree(&self.snapshots, tree.clone(), self.state())
    }
}
