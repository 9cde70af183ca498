//! Finding what each side renamed, so that the other side's changes follow it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::content::is_binary;
use super::{BASE, Merge, OUR_SIDE, THEIR_SIDE, is_file};
use crate::tree::{Blob, Mode};

/// Past this many pairs, only renames with no edit are found. Git has a limit too.
const MAX_PAIRS: usize = 1_000_000;

/// From the old path to the new.
type Renames = BTreeMap<PathBuf, PathBuf>;

fn other(side: usize) -> usize {
    OUR_SIDE + THEIR_SIDE - side
}

impl Merge<'_> {
    /// Puts the three versions of each renamed file under its new path.
    pub(super) fn follow_renames(&mut self) -> Result<()> {
        let mut renames = [
            Renames::new(),
            self.renames(OUR_SIDE)?,
            self.renames(THEIR_SIDE)?,
        ];
        let moves = [
            self.follow_directories(OUR_SIDE, &renames[OUR_SIDE])?,
            self.follow_directories(THEIR_SIDE, &renames[THEIR_SIDE])?,
        ];
        for (side, moves) in [THEIR_SIDE, OUR_SIDE].into_iter().zip(moves) {
            for (from, to) in moves {
                self.move_new_file(side, &from, &to, &mut renames[side])?;
            }
        }
        for side in [OUR_SIDE, THEIR_SIDE] {
            for (from, to) in &renames[side] {
                self.follow_file(side, from, to, renames[other(side)].get(from))?;
            }
        }
        Ok(())
    }

    fn follow_file(
        &mut self,
        side: usize,
        from: &Path,
        to: &Path,
        others_name: Option<&PathBuf>,
    ) -> Result<()> {
        let old = self.paths[from];
        let mut new = self.paths[to];
        match old[other(side)] {
            None if others_name.is_some_and(|name| name == to) => new[BASE] = old[BASE],
            // The other side deleted it, or gave it another name.
            None => drop(self.conflicts.insert(to.to_owned())),
            // A file that became a link, or a link that became a file, stays a conflict at its old path.
            Some(kept) if Some(is_file(kept)) != old[BASE].map(is_file) => {}
            Some(_) => {
                let mut versions = old;
                versions[side] = new[side];
                new[side] = self.resolve(to, versions)?;
                self.paths.insert(from.to_owned(), [None; 3]);
            }
        }
        self.paths.insert(to.to_owned(), new);
        Ok(())
    }

    /// The new paths for files that the other side added to a directory that `side` renamed.
    fn follow_directories(&self, side: usize, renames: &Renames) -> Result<Renames> {
        let mut moves = Renames::new();
        let mut targets = BTreeMap::new();
        for directory in self.abandoned_directories(side)? {
            let mut votes = BTreeMap::<&Path, usize>::new();
            for (from, to) in renames {
                let inside = from.strip_prefix(&directory).ok();
                let inside = inside.and_then(Path::parent);
                let parent = to.parent().zip(inside);
                if let Some((parent, inside)) = parent.filter(|(to, inside)| to.ends_with(inside)) {
                    let target = parent.ancestors().nth(inside.iter().count());
                    *votes.entry(target.unwrap_or(parent)).or_default() += 1;
                }
            }
            let winner = votes.into_iter().max_by_key(|(_, count)| *count);
            targets.extend(winner.map(|(target, _)| (directory, target)));
        }
        for (path, _) in self.added(other(side)) {
            let target = path.ancestors().skip(1).find_map(|directory| {
                let inside = path.strip_prefix(directory).ok()?;
                Some(targets.get(directory)?.join(inside))
            });
            moves.extend(target.map(|target| (path.to_owned(), target)));
        }
        Ok(moves)
    }

    /// Moves a new file into the renamed directory. As in git, the move is only a suggestion, so it counts as a conflict.
    fn move_new_file(
        &mut self,
        side: usize,
        from: &Path,
        to: &Path,
        renames: &mut Renames,
    ) -> Result<()> {
        let is_taken = self.paths.contains_key(to) || self.either_side_has(to)?;
        if is_taken {
            self.conflicts.insert(from.to_owned());
            return Ok(());
        }
        let blob = self.paths.get_mut(from).and_then(|old| old[side].take());
        self.paths.entry(to.to_owned()).or_default()[side] = blob;
        for name in renames.values_mut().filter(|name| *name == from) {
            to.clone_into(name);
        }
        self.conflicts.insert(to.to_owned());
        Ok(())
    }

    /// The directories that `side` removed, and in which the other side has a new file.
    fn abandoned_directories(&self, side: usize) -> Result<BTreeSet<PathBuf>> {
        let parents = self
            .added(other(side))
            .filter_map(|(path, _)| path.parent());
        let mut found = BTreeSet::new();
        for directory in BTreeSet::from_iter(parents) {
            let is_in = |side: usize| {
                let blob = self.objects.find(self.trees[side], directory)?;
                anyhow::Ok(blob.is_some_and(|blob| blob.mode == Mode::Directory))
            };
            if !is_in(side)? && is_in(BASE)? {
                found.insert(directory.to_owned());
            }
        }
        Ok(found)
    }

    fn added(&self, side: usize) -> impl Iterator<Item = (&Path, Blob)> {
        let new = self.paths.iter().filter(|(_, all)| all[BASE].is_none());
        new.filter_map(move |(path, versions)| Some((&**path, versions[side]?)))
    }

    fn renames(&self, side: usize) -> Result<Renames> {
        let abandoned = self.abandoned_directories(side)?;
        let matters = |path: &Path| {
            let versions = self.paths[path];
            versions[other(side)] != versions[BASE]
                || path.ancestors().any(|above| abandoned.contains(above))
        };
        let gone = self.paths.iter().filter(|(_, all)| all[side].is_none());
        let mut gone: Vec<_> = gone
            .filter_map(|(path, versions)| Some((&**path, versions[BASE]?)))
            .collect();
        let mut renames = Renames::new();
        if !gone.iter().any(|(path, _)| matters(path)) {
            return Ok(renames);
        }
        // Skip empty files, which would all match each other, and submodules, which have no content here.
        let has_content = |(_, blob): &(&Path, Blob)| {
            let header = self.objects.odb.read_header(blob.id);
            blob.mode != Mode::Submodule && header.is_ok_and(|(size, _)| size > 0)
        };
        gone.retain(has_content);

        let mut by_content = HashMap::<_, Vec<&Path>>::new();
        for (path, blob) in &gone {
            let same = by_content.entry((blob.id, is_file(*blob))).or_default();
            same.push(path);
        }
        let mut new = Vec::new();
        for (path, blob) in self.added(side).filter(has_content) {
            let same = by_content.get_mut(&(blob.id, is_file(blob)));
            let Some(same) = same.filter(|same| !same.is_empty()) else {
                new.push((path, blob));
                continue;
            };
            let namesake = same
                .iter()
                .position(|old| old.file_name() == path.file_name());
            renames.insert(same.remove(namesake.unwrap_or(0)).into(), path.into());
        }

        gone.retain(|(path, _)| !renames.contains_key(*path) && matters(path));
        if (1..=MAX_PAIRS).contains(&(gone.len() * new.len())) {
            renames.extend(self.renames_with_edits(&gone, &new)?);
        }
        Ok(renames)
    }

    /// Pairs files that share half of their bytes or more, the most alike first.
    fn renames_with_edits(&self, gone: &[(&Path, Blob)], new: &[(&Path, Blob)]) -> Result<Renames> {
        let pieces = |blob: Blob| {
            let is_readable = is_file(blob) && !self.objects.is_too_large(blob.id);
            let content = is_readable
                .then(|| self.objects.read(blob.id))
                .transpose()?;
            anyhow::Ok(Pieces::of(&content.unwrap_or_default()))
        };
        let old = gone.iter().map(|(path, blob)| Ok((*path, pieces(*blob)?)));
        let old = old.collect::<Result<Vec<_>>>()?;
        let mut pairs = Vec::new();
        for &(to, blob) in new {
            let after = pieces(blob)?;
            for (from, before) in &old {
                let is_namesake = from.file_name() == to.file_name();
                let score = before.similarity(&after);
                pairs.extend(score.map(|score| (Reverse((score, is_namesake)), *from, to)));
            }
        }
        pairs.sort();
        let mut renames = Renames::new();
        let mut used = BTreeSet::new();
        for (_, from, to) in pairs {
            if !renames.contains_key(from) && used.insert(to) {
                renames.insert(from.to_owned(), to.to_owned());
            }
        }
        Ok(renames)
    }
}

/// A file's fingerprint for git's similarity measure: its lines, cut into pieces of 64 bytes, with a byte count for each hash.
struct Pieces {
    size: usize,
    bytes_by_hash: HashMap<u64, usize>,
}

impl Pieces {
    fn of(content: &[u8]) -> Self {
        let is_text = !is_binary(content);
        let mut bytes_by_hash = HashMap::new();
        for line in content.split_inclusive(|byte| *byte == b'\n') {
            let unix = line.strip_suffix(b"\r\n").filter(|_| is_text);
            let unix = unix.map(|start| [start, b"\n"].concat());
            for piece in unix.as_deref().unwrap_or(line).chunks(64) {
                let mut hasher = DefaultHasher::new();
                piece.hash(&mut hasher);
                *bytes_by_hash.entry(hasher.finish()).or_default() += piece.len();
            }
        }
        Self {
            size: content.len(),
            bytes_by_hash,
        }
    }

    /// The similarity of two files, in parts per million. None if it is below half.
    fn similarity(&self, other: &Self) -> Option<usize> {
        let larger = self.size.max(other.size).max(1);
        if 2 * self.size.min(other.size) < larger {
            return None;
        }
        let pieces = self.bytes_by_hash.iter();
        let shared: usize = pieces
            .filter_map(|(hash, bytes)| Some(bytes.min(other.bytes_by_hash.get(hash)?)))
            .sum();
        (2 * shared >= larger).then(|| shared * 1_000_000 / larger)
    }
}
