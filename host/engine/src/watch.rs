//! Finds code that a run planted where mounts could not prevent it, such as a new git hook.
//! Planted files are moved into the evidence, and the originals are put back.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use alp_fs::{UntrustedDir, own};
use alp_model::redact;
use alp_model::text::{path, sha256};
use alp_sandbox::SandboxPlan;
use alp_settings::{StateHome, files};
use alp_workspace::{Guard, Violation};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::mounts_at_start::{EditorSaves, MountsAtStart};

const MAX_TEXT_BYTES: u64 = 1 << 20;

/// A path from which code would run, and which no mount can protect, since it is missing or is a link.
#[derive(PartialEq, Serialize, Deserialize)]
struct Unmountable {
    #[serde(with = "path")]
    path: PathBuf,
    /// Empty if it is no link.
    #[serde(with = "path")]
    target: PathBuf,
    exists: bool,
}

impl Unmountable {
    fn at(path: &Path) -> Option<Self> {
        let target = path.read_link().unwrap_or_default();
        let exists = path.exists();
        (!exists || path.is_symlink()).then(|| Self {
            path: path.to_owned(),
            target,
            exists,
        })
    }
}

/// The open directory that holds `path`, and the last name. It fails if a link is on the way.
fn directory_of(path: &Path) -> std::io::Result<(UntrustedDir, &Path)> {
    let name = path.file_name().unwrap_or_default();
    Ok((
        UntrustedDir::open_resolved(path.with_file_name(""))?,
        name.as_ref(),
    ))
}

#[derive(Serialize, Deserialize)]
pub struct PlantedCodeWatch {
    git: Option<Guard>,
    places: Vec<Unmountable>,
    #[serde(rename = "fence")]
    pub mounts_at_start: MountsAtStart,
    started_at: i64,
    #[serde(with = "path")]
    quarantine: PathBuf,
    #[serde(skip)]
    saves: Option<EditorSaves>,
    /// A lock on the saved file, so that `alp gc` does not remove it.
    #[serde(skip)]
    lock: Option<fs::File>,
}

impl PlantedCodeWatch {
    pub fn start(
        git: Option<Guard>,
        plan: &SandboxPlan,
        sandboxed: bool,
        executable_places: &[PathBuf],
        quarantine: &Path,
    ) -> Result<Self> {
        // Resolve the user's links now, so that any link found on the way later must be the writer's.
        let if_open = |path: &PathBuf| {
            let mut above = path.ancestors().skip(1);
            let (named, real) =
                above.find_map(|above| Some((above, above.canonicalize().ok()?)))?;
            let below = path.strip_prefix(named).ok()?;
            plan.is_writable(&real).then(|| real.join(below))
        };
        Ok(Self {
            git,
            places: executable_places
                .iter()
                .filter_map(if_open)
                .filter_map(|path| Unmountable::at(&path))
                .collect(),
            saves: sandboxed.then(|| EditorSaves::follow(plan)).flatten(),
            mounts_at_start: if sandboxed {
                MountsAtStart::of(plan)
            } else {
                MountsAtStart::default()
            },
            started_at: SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() as i64 - 1,
            quarantine: quarantine.to_owned(),
            lock: None,
        })
    }

    /// Where the watch is saved. Not in the evidence, since it holds copies of git's config.
    fn file(home: &StateHome, quarantine: &Path) -> PathBuf {
        home.executions().join(format!(
            "watch-{}",
            sha256(quarantine.as_os_str().as_encoded_bytes())
        ))
    }

    /// Saves the watch until [`Self::forget`], so that a later process can recover it if this one is killed.
    pub fn save(&mut self, home: &StateHome) -> Result<()> {
        let file = Self::file(home, &self.quarantine);
        files::write_atomically(&file, serde_json::to_vec(self)?)?;
        Ok(self.lock.insert(own::open(file)?).lock()?)
    }

    pub fn forget(&self, home: &StateHome) {
        let _ = own::remove_file(Self::file(home, &self.quarantine));
    }

    /// Loads the watch that a killed process left.
    pub fn recover(home: &StateHome, quarantine: &Path) -> Option<Self> {
        serde_json::from_slice(&own::read(Self::file(home, quarantine)).ok()?).ok()
    }

    /// Finds planted code and moves it to the quarantine.
    /// Call when the writer's processes are dead. Each violation fails the run, and is reported once.
    pub fn clear(&mut self) -> Vec<Violation> {
        self.saves
            .iter_mut()
            .for_each(|saves| saves.mend(&mut self.mounts_at_start));
        let mut found = self.git.as_ref().map(Guard::violations).unwrap_or_default();
        found.retain(|violation| {
            violation.path.ends_with(".git") || !self.mounts_at_start.kept_out(&violation.path)
        });
        let moved = self
            .places
            .iter()
            .filter(|place| Unmountable::at(&place.path).as_ref() != Some(place));
        let moved: Vec<_> = moved.collect();
        let mut outcomes: Vec<(PathBuf, Result<PathBuf>)> = Vec::new();
        for place in moved {
            let restore = || match place.target == Path::new("") {
                true => Ok(()),
                false => {
                    let (directory, name) = directory_of(&place.path)?;
                    directory.symlink(&place.target, name)
                }
            };
            if place
                .path
                .read_link()
                .is_ok_and(|target| target == place.target)
            {
                outcomes.push((
                    place.path.clone(),
                    Err(anyhow::anyhow!("the link is your own")),
                ));
            } else {
                outcomes.push((
                    place.path.clone(),
                    self.take_away(&place.path)
                        .and_then(|copy| Ok(restore().map(|()| copy)?)),
                ));
            }
            if !found
                .iter()
                .any(|violation| violation.path.starts_with(&place.path))
            {
                found.push(Violation {
                    path: place.path.clone(),
                    message: "is new, and would be run or obeyed outside the sandbox".to_owned(),
                });
            }
        }
        for violation in &mut found {
            if !outcomes
                .iter()
                .any(|(path, _)| violation.path.starts_with(path))
            {
                outcomes.push((violation.path.clone(), self.undo(&violation.path)));
            }
            violation.message += &match outcomes
                .iter()
                .find(|(path, _)| violation.path.starts_with(path))
            {
                Some((_, Ok(copy))) => format!("; it was moved to {}", copy.display()),
                Some((_, Err(error))) => format!("; it is still there ({error})"),
                None => String::new(),
            };
        }
        found
    }

    fn undo(&self, path: &Path) -> Result<PathBuf> {
        let guard = self.git.as_ref().filter(|guard| guard.can_put_back(path));
        let Some(guard) = guard else {
            anyhow::bail!("what stood there was too large to keep")
        };
        if let Ok(found) = path.symlink_metadata() {
            anyhow::ensure!(
                !found.is_dir() || path.file_name().is_some_and(|name| name == ".alp"),
                "it is a directory"
            );
            // Leave older files alone: a planted setting can turn one of the user's own files into a hook.
            anyhow::ensure!(found.ctime() >= self.started_at, "it is older than the run");
        }
        let copy = self.take_away(path)?;
        guard.put_back(path)?;
        Ok(copy)
    }

    fn take_away(&self, path: &Path) -> Result<PathBuf> {
        own::create_dir_all(&self.quarantine)?;
        let number = own::read_dir(&self.quarantine)?.count() + 1;
        let copy = self.quarantine.join(format!(
            "{number}-{}",
            path.file_name().unwrap_or_default().display()
        ));
        if path.symlink_metadata().is_err() {
            return Ok(copy);
        }
        let (directory, name) = directory_of(path)?;
        let quarantine = UntrustedDir::open(&self.quarantine)?;
        let copy_name = copy.strip_prefix(&self.quarantine)?;
        let text = directory.read(name, MAX_TEXT_BYTES).map(String::from_utf8);
        match (directory.read_link(name), text) {
            (Ok(target), _) => {
                quarantine.write(copy_name, format!("a link to {}\n", target.display()))?
            }
            (_, Ok(Ok(text))) => quarantine.write(copy_name, &*redact(&text))?,
            _ => directory.copy_tree(name, &quarantine, copy_name)?,
        }
        directory.remove_tree(name)?;
        Ok(copy)
    }
}
