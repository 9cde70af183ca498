//! A sandbox's copy of a login, kept in step with the user's own files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use alp_fs::{UntrustedDir, own};
use alp_proxy::RefreshTurn;
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;

use super::known::remember;
use super::lock::RefreshLock;
use super::tokens::{self, LoginHistory};
use super::{FILE_BYTES, read_json, read_json_in};

/// A CLI may have read the old token just before its copy was replaced. By this time it has sent it, or read the new one.
const SETTLING: Duration = Duration::from_secs(5);

pub struct LoginCopy {
    /// The user's real login directory.
    directory: PathBuf,
    copy: UntrustedDir,
    /// Each login file's name, and the content of the user's file when it was last read.
    files: Vec<(String, Value)>,
    lock_names: Vec<String>,
    earlier_tokens: BTreeSet<String>,
    lock: Option<RefreshLock>,
    replaced_at: Option<Instant>,
    /// Whether the sandbox has been to the login's server since the last refresh. None where no proxy can tell.
    pub has_asked: Option<bool>,
}

impl LoginCopy {
    /// `names` are the files of the login in `directory`, and the CLI's locks there.
    pub fn create(directory: &Path, names: &[String], copy: UntrustedDir) -> Result<Self> {
        let is_lock = |name: &String| name.ends_with(".lock") || name.ends_with(".lock/");
        let (lock_names, names): (Vec<_>, Vec<_>) = names.iter().cloned().partition(is_lock);
        let mut files = Vec::new();
        for name in names {
            let path = directory.join(&name);
            if path.is_file() {
                let text = alp_settings::files::read_text(&path, FILE_BYTES)?;
                put(&copy, &name, &text).context("cannot copy the login")?;
                files.push((name, serde_json::from_str(&text).unwrap_or_default()));
            }
        }
        let tokens = files.iter().flat_map(|(_, given)| tokens::all_in(given));
        let earlier_tokens = BTreeSet::from_iter(tokens);
        remember(earlier_tokens.clone());
        Ok(Self {
            directory: directory.to_owned(),
            copy,
            files,
            lock_names,
            earlier_tokens,
            lock: None,
            replaced_at: None,
            has_asked: None,
        })
    }

    /// Saves a refresh in the user's file, and gives the sandbox one that happened elsewhere.
    pub fn synchronise(&mut self) -> Result<()> {
        self.lock.take_if(|lock| lock.is_overdue());
        (0..self.files.len()).try_for_each(|index| {
            self.save_refresh(index)?;
            // Replacing the copy during the sandbox's own refresh could lose the new token.
            match self.lock {
                Some(_) => Ok(()),
                None => self.update_copy(index),
            }
        })
    }

    fn save_refresh(&mut self, index: usize) -> Result<()> {
        let (name, given) = &self.files[index];
        let circumstances = LoginHistory {
            now: Timestamp::now(),
            earlier: &self.earlier_tokens,
            may_have_asked: self.has_asked != Some(false),
        };
        let copy = read_json_in(&self.copy, name).unwrap_or_default();
        let Some(refreshed) = tokens::refreshed(given, &copy, given, &circumstances) else {
            return Ok(());
        };
        remember(tokens::all_in(&refreshed));
        let path = self.directory.join(name);
        let merge = |current| tokens::refreshed(given, &copy, &current, &circumstances);
        if let Some(merged) = read_json(&path).and_then(merge) {
            overwrite(&path, &merged).with_context(|| {
                format!("cannot save the refreshed login in {}", path.display())
            })?;
            self.earlier_tokens.extend(tokens::all_in(&refreshed));
            self.files[index].1 = refreshed;
            self.has_asked = self.has_asked.map(|_| false);
        }
        self.lock = None;
        Ok(())
    }

    fn update_copy(&mut self, index: usize) -> Result<()> {
        let (name, given) = &mut self.files[index];
        let current = read_json(&self.directory.join(&*name));
        let Some(current) = current.filter(|current| current != given) else {
            return Ok(());
        };
        let tokens = tokens::all_in(&current);
        remember(tokens.clone());
        if tokens != tokens::all_in(given) {
            self.replaced_at = Some(Instant::now());
        }
        self.earlier_tokens.extend(tokens);
        // Ignore a failure: the sandbox has put something in the file's way, which harms only that sandbox.
        let _ = put(&self.copy, name, &current.to_string());
        *given = current;
        Ok(())
    }

    /// Whether the sandbox may connect to the login's server now.
    pub fn ask_for_turn(&mut self) -> Result<RefreshTurn> {
        if self.lock.is_some() {
            return Ok(RefreshTurn::Go);
        }
        let lock = RefreshLock::take(&self.directory, &self.lock_names);
        let Some(lock) = lock.context("cannot lock the login")? else {
            return Ok(RefreshTurn::Wait);
        };
        self.synchronise()?;
        if self.replaced_at.is_some_and(|at| at.elapsed() < SETTLING) {
            return Ok(RefreshTurn::Spent);
        }
        for (name, _) in &self.files {
            // Check that the file is writable first: a refresh uses up the old token, so the new one must be saved.
            let path = self.directory.join(name);
            let opened = own::open_with(File::options().write(true), &path);
            opened.with_context(|| format!("cannot write {}", path.display()))?;
        }
        self.lock = Some(lock);
        self.has_asked = Some(true);
        Ok(RefreshTurn::Go)
    }

    /// Saves a last refresh, once the sandbox has ended.
    /// Returns the user's files whose copy lost a token other than by a refresh.
    pub fn finish(&mut self) -> Result<Vec<PathBuf>> {
        let saved = (0..self.files.len()).try_for_each(|index| self.save_refresh(index));
        self.lock = None;
        saved?;
        let is_changed = |(name, given): &&(String, Value)| {
            let copy = read_json_in(&self.copy, name).unwrap_or_default();
            !tokens::all_in(&copy).is_superset(&tokens::all_in(given))
        };
        let changed = self.files.iter().filter(is_changed);
        Ok(changed.map(|(name, _)| self.directory.join(name)).collect())
    }
}

/// Writes a draft and renames it, so that the CLI never reads half a file.
fn put(copy: &UntrustedDir, name: &str, text: &str) -> io::Result<()> {
    const DRAFT: &str = ".alp-draft";
    copy.create_dir_all(Path::new(name).parent().unwrap_or(Path::new("")))?;
    copy.create_new(DRAFT, 0o600)?.write_all(text.as_bytes())?;
    copy.rename(DRAFT, copy, name)
}

/// Writes in place, since the file may be a link, or a mount of its own in a container.
/// Pads with spaces to the old length, so that the file is valid JSON even before it is truncated.
fn overwrite(path: &Path, login: &Value) -> io::Result<()> {
    let mut bytes = serde_json::to_vec_pretty(login)?;
    let length = bytes.len();
    let mut file = own::open_with(File::options().write(true), path)?;
    bytes.resize(length.max(file.metadata()?.len() as usize), b' ');
    file.write_all(&bytes)?;
    file.set_len(length as u64)?;
    file.sync_all()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;
    use tempfile::TempDir;

    use super::*;

    fn login(number: u32) -> Value {
        json!({"access": format!("access-token-{number}"), "refresh": format!("refresh-token-{number}"), "expires": number})
    }

    fn write(directory: &TempDir, login: &Value) {
        fs::write(directory.path().join("auth.json"), format!("{login:#}  \n")).unwrap();
    }

    fn read(directory: &TempDir) -> Option<Value> {
        read_json(&directory.path().join("auth.json"))
    }

    fn sandbox(home: &TempDir) -> (TempDir, LoginCopy) {
        let own = tempfile::tempdir().unwrap();
        let names = ["auth.json".into()];
        let copy = UntrustedDir::open(&own).unwrap();
        (own, LoginCopy::create(home.path(), &names, copy).unwrap())
    }

    fn logged_in() -> TempDir {
        let home = tempfile::tempdir().unwrap();
        write(&home, &login(1));
        home
    }

    #[test]
    fn one_sandbox_refreshes_and_the_other_gets_the_result() {
        let home = logged_in();
        let (first_files, mut first) = sandbox(&home);
        let (second_files, mut second) = sandbox(&home);
        assert_eq!(first.ask_for_turn().unwrap(), RefreshTurn::Go);
        assert_eq!(second.ask_for_turn().unwrap(), RefreshTurn::Wait);
        write(&first_files, &login(2));
        first.synchronise().unwrap();
        assert_eq!(second.ask_for_turn().unwrap(), RefreshTurn::Spent);
        assert_eq!(
            [read(&home), read(&second_files)],
            [2, 2].map(|n| Some(login(n)))
        );
        assert!(first.finish().unwrap().is_empty() && second.finish().unwrap().is_empty());
    }

    #[test]
    fn a_sandbox_that_ends_without_refreshing_gives_up_its_turn() {
        let home = logged_in();
        let (_first_files, mut first) = sandbox(&home);
        let (_second_files, mut second) = sandbox(&home);
        assert_eq!(first.ask_for_turn().unwrap(), RefreshTurn::Go);
        first.finish().unwrap();
        assert_eq!(second.ask_for_turn().unwrap(), RefreshTurn::Go);
    }

    #[test]
    fn a_link_in_the_copy_leads_nowhere() {
        let home = logged_in();
        let other = tempfile::tempdir().unwrap();
        let (files, mut copy) = sandbox(&home);
        write(&other, &login(5));
        let path = files.path().join("auth.json");
        fs::remove_file(&path).unwrap();
        std::os::unix::fs::symlink(other.path().join("auth.json"), path).unwrap();
        copy.synchronise().unwrap();
        assert_eq!(read(&home), Some(login(1)));
        write(&home, &login(2));
        copy.synchronise().unwrap();
        assert_eq!([read(&other), read(&files)], [5, 2].map(|n| Some(login(n))));
    }

    #[test]
    fn a_refresh_does_not_undo_the_users_logout() {
        let home = logged_in();
        let (files, mut copy) = sandbox(&home);
        fs::remove_file(home.path().join("auth.json")).unwrap();
        write(&files, &login(2));
        copy.finish().unwrap();
        assert_eq!(read(&home), None);
    }
}
