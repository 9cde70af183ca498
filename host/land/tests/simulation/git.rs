//! A repository in memory, whose trees are flat.

use std::collections::BTreeSet;
use std::path::PathBuf;

use alp_model::ids::TreeId;
use alp_model::promise::Commit;
use git2::{Odb, Oid, Repository, Signature, Time};

pub struct Git(Repository);

fn oid(id: &str) -> Oid {
    id.parse().unwrap()
}

impl Git {
    pub fn new() -> Self {
        let objects = Odb::new().unwrap();
        objects.add_new_mempack_backend(1).unwrap();
        Self(Repository::from_odb(objects).unwrap())
    }

    /// `tree` with these files written, or removed.
    pub fn edit(&self, tree: Option<&TreeId>, files: &[(String, Option<String>)]) -> TreeId {
        let tree = tree.map(|tree| self.0.find_tree(oid(&tree.0)).unwrap());
        let mut builder = self.0.treebuilder(tree.as_ref()).unwrap();
        for (name, content) in files {
            match content {
                Some(content) => drop(
                    builder
                        .insert(name, self.0.blob(content.as_bytes()).unwrap(), 0o100644)
                        .unwrap(),
                ),
                None => drop(builder.remove(name)),
            }
        }
        TreeId(builder.write().unwrap().to_string())
    }

    pub fn files(&self, tree: &TreeId) -> BTreeSet<String> {
        let tree = self.0.find_tree(oid(&tree.0)).unwrap();
        tree.iter()
            .map(|entry| String::from_utf8_lossy(entry.name_bytes()).into_owned())
            .collect()
    }

    pub fn merge(&self, base: &TreeId, ours: &TreeId, theirs: &TreeId) -> (TreeId, Vec<PathBuf>) {
        let [base, our, their] =
            [base, ours, theirs].map(|tree| self.0.find_tree(oid(&tree.0)).unwrap());
        let mut index = self.0.merge_trees(&base, &our, &their, None).unwrap();
        match index.has_conflicts() {
            true => (theirs.clone(), vec!["shared".into()]),
            false => (
                TreeId(index.write_tree_to(&self.0).unwrap().to_string()),
                Vec::new(),
            ),
        }
    }

    /// Its message is the name of its run, or empty for the user's own. A revert's is `reverts`, and `task:commit` for each.
    pub fn commit(&self, tree: &TreeId, parents: &[&str], message: &str, time: i64) -> String {
        let author = Signature::new("Test", "test@example.com", &Time::new(time, 0)).unwrap();
        let parents = parents
            .iter()
            .map(|id| self.0.find_commit(oid(id)).unwrap());
        let parents = Vec::from_iter(parents);
        let tree = self.0.find_tree(oid(&tree.0)).unwrap();
        self.0
            .commit(
                None,
                &author,
                &author,
                message,
                &tree,
                &Vec::from_iter(&parents),
            )
            .unwrap()
            .to_string()
    }

    pub fn message(&self, commit: &str) -> String {
        let commit = self.0.find_commit(oid(commit)).unwrap();
        String::from_utf8_lossy(commit.message_bytes()).into_owned()
    }

    /// Each task that the commit reverts, with a commit of that task.
    pub fn reverts(&self, commit: &str) -> Vec<(String, String)> {
        let message = self.message(commit);
        let pairs = message.split(' ').filter_map(|word| word.split_once(':'));
        pairs
            .map(|(task, id)| (task.to_owned(), id.to_owned()))
            .collect()
    }

    pub fn parent(&self, commit: &str) -> String {
        self.history(commit)[1].id.clone()
    }

    /// `base` has no merges.
    pub fn last_shared(&self, tip: &str, base: &str) -> Option<String> {
        let mut ids = self.history(base).into_iter().map(|commit| commit.id);
        ids.find(|id| self.contains(tip, id))
    }

    pub fn contains(&self, tip: &str, commit: &str) -> bool {
        let mut seen = BTreeSet::new();
        let mut open = vec![oid(tip)];
        while let Some(id) = open.pop() {
            if id == oid(commit) {
                return true;
            } else if seen.insert(id) {
                open.extend(self.0.find_commit(id).unwrap().parent_ids());
            }
        }
        false
    }

    pub fn tree_of(&self, commit: &str) -> TreeId {
        TreeId(
            self.0
                .find_commit(oid(commit))
                .unwrap()
                .tree_id()
                .to_string(),
        )
    }

    /// Newest first.
    pub fn history(&self, tip: &str) -> Vec<Commit> {
        let commits = std::iter::successors(self.0.find_commit(oid(tip)).ok(), |commit| {
            commit.parent(0).ok()
        });
        let listed = commits.map(|commit| Commit {
            id: commit.id().to_string(),
            run: Some(String::from_utf8_lossy(commit.message_bytes()).into_owned())
                .filter(|run| run.starts_with('t')),
            reverts: Vec::from_iter(
                self.reverts(&commit.id().to_string())
                    .into_iter()
                    .map(|it| it.1),
            ),
            time: commit.time().seconds(),
        });
        listed.collect()
    }
}
