//! Backs up branches, tags and stashes, with hard links to the objects that a prune would delete.

use std::path::Path;

use alp_fs::{Kind, UntrustedDir};
use anyhow::Result;

use crate::Checkout;
use crate::git::alternates_text;
use crate::view::basic_config;

const REPOSITORY: &str = "git";
const STASHES: &str = "refs/stashes/";

pub struct KeptReferences {
    checkout: Checkout,
    /// Each ref's name and object id.
    before: Vec<(String, String)>,
}

/// Empty where git can no longer read the repository.
fn list(checkout: &Checkout) -> Vec<(String, String)> {
    let ask = |arguments: &[&str]| checkout.ask(arguments).unwrap_or_default();
    let named = ask(&[
        "for-each-ref",
        "--format=%(refname) %(objectname)",
        "refs/heads",
        "refs/tags",
    ]);
    let named = named
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, id)| (name.to_owned(), id.to_owned()));
    let stashes = ask(&["rev-list", "--walk-reflogs", "refs/stash", "--"]);
    named
        .chain(
            stashes
                .lines()
                .zip(0..)
                .map(|(id, number)| (format!("{STASHES}{number}"), id.to_owned())),
        )
        .collect()
}

impl KeptReferences {
    pub fn keep(checkout: Checkout, place: &UntrustedDir) -> Result<Self> {
        let repository = &checkout.repository;
        let before = list(&checkout);
        let own = UntrustedDir::open(&repository.common_dir)?;
        let kept = place.create_dir_all(REPOSITORY)?;
        for entry in own
            .walk(Path::new("objects"), |entry| *entry.path != *"objects/info")
            .flatten()
        {
            // A hard link fails across file systems. The backup then relies on the alternates below.
            let _ = match entry.kind {
                Kind::Directory => kept.create_dir(&entry.path),
                _ => own.hard_link(&entry.path, &kept, &entry.path),
            };
        }
        kept.create_dir_all("objects/info")?.write(
            "alternates",
            alternates_text(&repository.object_directories()),
        )?;
        kept.create_dir("refs")?;
        kept.write("HEAD", "ref: refs/heads/main\n")?;
        kept.write("config", basic_config(repository))?;
        kept.write(
            "packed-refs",
            String::from_iter(before.iter().map(|(name, id)| format!("{id} {name}\n"))),
        )?;
        Ok(Self { checkout, before })
    }

    /// Returns the names of the refs that are gone or have lost commits. Deletes the backup if there are none.
    pub fn sift(self, place: &UntrustedDir) -> Result<Vec<String>> {
        let now = list(&self.checkout);
        let is_there = |(name, id): &(String, String)| {
            now.iter()
                .any(|(other, at)| match name.starts_with(STASHES) {
                    true => other.starts_with(STASHES) && at == id,
                    false => other == name && (at == id || self.checkout.contains(at, id)),
                })
        };
        let gone = Vec::from_iter(
            self.before
                .iter()
                .filter(|before| !is_there(before))
                .map(|(name, _)| name.clone()),
        );
        if gone.is_empty() {
            place.remove_tree(REPOSITORY)?;
        }
        Ok(gone)
    }
}
