//! The pre-commit hook that git would run for the user.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use alp_fs::UntrustedDir;
use alp_model::text::sha256;
use anyhow::Result;

use crate::checkout::Checkout;
use crate::files::MAX_FILE_BYTES;
use crate::followed;

const NAME: &str = "pre-commit";

pub struct Hook {
    /// Absolute, as git names it.
    pub path: PathBuf,
    pub script: Vec<u8>,
    directory: PathBuf,
    /// The path of the hooks directory in a view, relative to the view's top.
    place: PathBuf,
}

impl Checkout {
    pub fn pre_commit_hook(&self) -> Option<Hook> {
        let top = self.top();
        let git = &self.repository.common_dir;
        let named = self.hooks_path.as_ref();
        let named = named.map_or(git.join("hooks"), |path| top.join(path));
        let path = named.join(NAME);
        let directory = followed::resolve(&named).ok()?;
        let status = path.metadata().ok()?;
        let in_tree = directory.strip_prefix(top).ok();
        let in_tree = in_tree.filter(|inside| !inside.starts_with(".git"));
        (status.is_file() && status.mode() & 0o111 != 0).then_some(Hook {
            script: followed::read(&path).ok()?,
            place: in_tree.unwrap_or(Path::new(".git/hooks")).to_owned(),
            directory,
            path,
        })
    }
}

impl Hook {
    pub fn digest(&self) -> String {
        sha256(&self.script)
    }

    /// Copies the hook into `view`, with the files beside it, which it may call. Returns the hook's path from the top.
    pub fn install_in(&self, view: &Checkout) -> Result<PathBuf> {
        let top = view.files()?;
        let own = UntrustedDir::open(&self.directory)?;
        for entry in own
            .entries("")?
            .iter()
            .filter(|_| self.place != Path::new(""))
        {
            let place = self.place.join(&entry.path);
            if top.kind(&place).is_none() {
                own.copy_tree(&entry.path, &top, place)?;
            }
        }
        // The hook may be a link to a script that the work changed. If so, replace it with the user's version.
        let path = self.place.join(NAME);
        let found = top.open_file_through_links(&path);
        let found = found.and_then(|file| alp_fs::read_bounded(file, MAX_FILE_BYTES));
        if found.ok().as_ref() != Some(&self.script) {
            let _ = top.remove_file(&path);
            std::io::Write::write_all(&mut top.create_new(&path, 0o755)?, &self.script)?;
        }
        Ok(path)
    }
}
