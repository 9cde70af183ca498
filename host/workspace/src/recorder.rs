//! Records work in the user's own checkout, where others write too.
//!
//! The changes are always the difference between two trees. An edit that provably came from neither an agent nor a check is
//! applied to the base as well, so it does not show as a change.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use alp_model::ids::TreeId;
use anyhow::Result;
use git2::Oid;

use crate::changes::{Change, ChangeKind, Changes, from_workspace};
use crate::history;
pub use crate::journal::Writer;
use crate::journal::{Journal, Saved};
use crate::repository::parse_id;
use crate::rules::PathRules;
use crate::scanner::{Scanner, failure};
use crate::snapshots::{Snapshots, oid, tree_id};
use crate::tree::{Id, Mode};

pub struct Recorder {
    scanner: Scanner,
    journal: Journal,
    rules: PathRules,
    /// Absolute paths whose changes never count as work, such as alp's own log.
    pub disowned: Vec<PathBuf>,
}

/// What changed while one writer was at work. Paths are relative to the workspace.
#[derive(Debug, Default)]
pub struct WrittenPaths {
    pub written: Vec<PathBuf>,
    /// The written paths that existed before.
    pub rewritten: Vec<PathBuf>,
    /// Changed paths that this writer could not have written.
    pub foreign: Vec<PathBuf>,
}

impl Recorder {
    /// Takes a first snapshot. On a store that was used before, it continues that recording, including a span that a killed
    /// process left open.
    pub fn open(snapshots: &Snapshots, rules: &PathRules) -> Result<Self> {
        let checkout = &snapshots.checkout;
        let saved =
            Saved::read(&snapshots.path).map_err(|error| failure(checkout.top(), &error))?;
        let started = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() as u32;
        let launch = saved
            .as_ref()
            .map(|saved| (&saved.launch_rules, saved.launched_at));
        let mut scanner = Scanner::new(snapshots, checkout, launch)?;
        let now = scanner.scan()?;
        let journal = match saved {
            Some(saved) => saved.journal(&scanner.snapshots, now, &rules.prefix)?,
            None => Journal::new(now, scanner.ignores.save(), started),
        };
        let mut recorder = Self {
            scanner,
            journal,
            rules: rules.clone(),
            disowned: Vec::new(),
        };
        if recorder.journal.open.is_none() {
            recorder.settle(now, &|_| true)?;
        }
        Ok(recorder)
    }

    pub fn snapshots(&self) -> &Snapshots {
        &self.scanner.snapshots
    }

    /// The working tree, as it was last seen.
    pub fn tree(&self) -> TreeId {
        tree_id(self.journal.last.0)
    }

    /// Sets a new base, so that every difference from `base` is a change, except at the absolute paths in `except`.
    pub fn rebase(&mut self, base: &TreeId, except: &[PathBuf]) -> Result<()> {
        let inside = except
            .iter()
            .filter_map(|path| path.strip_prefix(self.snapshots().checkout.top()).ok());
        let kept: Vec<_> = inside
            .map(|path| (path, self.scanner.tree.blob(path)))
            .collect();
        self.journal.base = Id(self.snapshots().edit(oid(base)?, &kept)?);
        self.journal.leftovers.0.clear();
        self.journal.save(&self.scanner.snapshots.path)
    }

    /// Attributes every change since the last snapshot to `writer`, unless it is shown to be someone else's.
    pub fn begin(&mut self, writer: Writer) -> Result<()> {
        self.journal.open = Some((writer, self.head()));
        self.journal.save(&self.scanner.snapshots.path)
    }

    pub fn is_open(&self) -> bool {
        self.journal.open.is_some()
    }

    /// Call once the writer's processes are dead. `kept_out` says whether the writer was unable to write an absolute path.
    pub fn end(&mut self, kept_out: &dyn Fn(&Path) -> bool) -> Result<WrittenPaths> {
        let now = self.scanner.scan()?;
        self.settle(now, kept_out)
    }

    fn head(&self) -> Option<Id> {
        parse_id(self.snapshots().checkout.repository.head()?.as_bytes()).map(Id)
    }

    fn settle(&mut self, now: Oid, kept_out: &dyn Fn(&Path) -> bool) -> Result<WrittenPaths> {
        let head = self.head();
        let Self {
            scanner,
            journal,
            rules,
            disowned,
        } = self;
        let checkout = &scanner.snapshots.checkout;
        let objects = scanner.snapshots.objects()?;
        let is_foreign = |path: &Path| {
            let path = checkout.top().join(path);
            disowned.contains(&path) || kept_out(&path)
        };
        let (writer, earlier_head) = journal.open.take().unzip();

        let edits = objects.compare(Some(journal.last.0), Some(now))?;
        let mut span = WrittenPaths::default();
        let mut absorbed = Vec::new();
        for edit in &edits {
            let in_base = objects.find(journal.base.0, &edit.path)?;
            let was_unchanged = in_base.filter(|blob| blob.mode != Mode::Directory) == edit.before;
            let named = from_workspace(&rules.prefix, &edit.path);
            if is_foreign(&edit.path) {
                absorbed.extend(was_unchanged.then_some((edit.path.as_path(), edit.after)));
                span.foreign.push(named);
                continue;
            }
            if writer == Some(Writer::Agent) {
                journal.leftovers.0.remove(&edit.path);
            } else if was_unchanged {
                journal.leftovers.0.insert(edit.path.clone(), ());
            }
            span.rewritten.extend(edit.before.map(|_| named.clone()));
            span.written.push(named);
        }
        journal.base = Id(scanner.snapshots.edit(journal.base.0, &absorbed)?);
        journal.last = Id(now);

        let mut unseen = rules.unseen(checkout, &|path| scanner.tree.holds(path));
        for path in unseen.keys() {
            journal.unseen.0.entry(path.clone()).or_default();
        }
        for (path, (base, last)) in &mut journal.unseen.0 {
            let digest = unseen.remove(path);
            if base == last && is_foreign(path) {
                base.clone_from(&digest);
            }
            *last = digest;
        }
        journal
            .build_output
            .0
            .retain(|path, _| scanner.build_output.contains(path));
        for path in &scanner.build_output {
            journal
                .build_output
                .0
                .entry(path.clone())
                .or_insert_with(|| writer == Some(Writer::Agent) && !is_foreign(path));
        }
        if let (Some(earlier), Some(head)) = (earlier_head, head)
            && earlier != Some(head)
            && !kept_out(&checkout.repository.git_dir)
        {
            for edit in history::committed(&objects, earlier.map(|id| id.0), head.0)? {
                journal
                    .committed
                    .0
                    .entry(edit.path)
                    .or_insert((edit.before, None))
                    .1 = edit.after;
            }
            journal.commit = Some(head);
        }
        journal.save(&scanner.snapshots.path)?;
        Ok(span)
    }

    /// From the base to the last snapshot.
    pub fn changes(&self) -> Result<Changes> {
        let Self {
            scanner,
            journal,
            rules,
            ..
        } = self;
        let named = |path: &PathBuf| from_workspace(&rules.prefix, path);
        let mut all =
            scanner
                .snapshots
                .changes(&tree_id(journal.base.0), &self.tree(), &rules.prefix)?;
        for (path, &(before, after)) in journal
            .committed
            .0
            .iter()
            .filter(|(path, _)| path.starts_with(&rules.prefix))
        {
            // An ignored file is in no snapshot, so the commit is all that shows its content.
            let (before, after) = match scanner.tree.blob(path) {
                None if after.is_some() => (before, after),
                blob => (blob, blob),
            };
            let path = named(path);
            match all
                .changes
                .binary_search_by(|change| change.path.cmp(&path))
            {
                Ok(place) => all.changes[place].committed = true,
                Err(place) => all.changes.insert(
                    place,
                    Change {
                        path,
                        kind: ChangeKind::Committed,
                        before,
                        after,
                        committed: true,
                    },
                ),
            }
        }
        all.commit = journal.commit.map(|id| id.0.to_string());
        all.nested = scanner.nested.iter().map(named).collect();
        all.ignored_directories = journal.made_output().into_iter().map(named).collect();
        all.leftovers = journal.leftovers.0.keys().map(named).collect();
        all.leftovers.sort();
        Ok(all)
    }

    /// The forbidden paths that changed but are in no tree, such as an ignored `.env`.
    pub fn unseen_changes(&self) -> Vec<PathBuf> {
        let changed = self
            .journal
            .unseen
            .0
            .iter()
            .filter(|(_, (base, last))| base != last);
        changed
            .map(|(path, _)| from_workspace(&self.rules.prefix, path))
            .collect()
    }
}
