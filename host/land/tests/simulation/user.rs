//! What a user does while a queue runs.

use std::sync::Arc;

use alp_model::decision::{Choice, Decision};

use crate::world::{World, name};

impl World {
    pub fn user_acts(&self) {
        let task = self.pick(self.tasks.len());
        let tip = self.branch.borrow().clone();
        match (self.pick(8), tip) {
            (0, Some(tip)) => {
                self.user_commits(&tip, &format!("note-{}", self.seconds.get()), true)
            }
            (1, Some(tip)) => self.user_commits(&tip, &format!("breaks-{}", name(task)), true),
            (2, _) => {
                let earlier = self.reflog.borrow()[self.pick(self.reflog.borrow().len())].clone();
                self.user_moves(Some(earlier), "moves the branch by force");
            }
            (3, _) => self.user_moves(None, "deletes the branch"),
            (4, Some(tip)) => self.user_rebases(&tip),
            (5, _) => self.decide(task, Choice::Accepted),
            _ => self.decide(task, Choice::Rejected),
        }
    }

    fn user_moves(&self, tip: Option<String>, what: &str) {
        self.note(format!(
            "the user {what}: {:?}",
            tip.as_ref().map(|tip| self.tasks_on(tip))
        ));
        self.is_unseen.set(true);
        self.reflog.borrow_mut().extend(tip.clone());
        self.branch.replace(tip);
    }

    pub fn user_commits(&self, tip: &str, file: &str, adds: bool) {
        let tree = self.git.edit(
            Some(&self.git.tree_of(tip)),
            &[(file.to_owned(), adds.then(String::new))],
        );
        self.user_moves(
            Some(
                self.git
                    .commit(&tree, &[tip], "", self.seconds.get() as i64),
            ),
            &format!("commits {file}"),
        );
    }

    /// Onto a new first commit. Every commit gets another id, and keeps its message and its time.
    pub fn user_rebases(&self, tip: &str) {
        let note = [(format!("main-{}", self.seconds.get()), Some(String::new()))];
        let again =
            self.git
                .history(tip)
                .iter()
                .rev()
                .fold(None, |parent: Option<String>, commit| {
                    let tree = self.git.edit(Some(&self.git.tree_of(&commit.id)), &note);
                    Some(self.git.commit(
                        &tree,
                        parent.as_deref().as_slice(),
                        &self.git.message(&commit.id),
                        commit.time,
                    ))
                });
        self.user_moves(again, "rebases the branch");
    }

    /// A first decision on work that has not landed, or one on what has failed since.
    pub fn decide(&self, task: usize, choice: Choice) {
        let is_held = Arc::strong_count(&self.decisions) > 1;
        let has_landed = self.tasks_on_branch().contains(&task);
        let run = &mut self.runs.borrow_mut()[task];
        let is_open = run.decision.is_none() || !run.failed_on_merge.is_empty();
        let Some((work, _)) = run
            .work
            .as_ref()
            .filter(|_| is_open && !is_held && !has_landed)
        else {
            return;
        };
        self.note(format!("the user decides that t{task} is {choice}"));
        let decision = Decision::new(choice, &["why".to_owned()], self.now()).unwrap();
        run.decision = Some(Decision {
            evidence_digest: work.tree.0.clone(),
            ..decision
        });
        run.waived_on_merge.append(&mut run.failed_on_merge);
    }
}
