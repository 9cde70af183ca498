//! Takes one snapshot of a directory and prints its tree's id, for benchmarks.

use std::path::PathBuf;
use std::sync::Arc;

use alp_workspace::{Recorder, Repository};
use anyhow::{Context, Result, bail};

fn main() -> Result<()> {
    let directory = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .context("usage: snapshot DIRECTORY")?,
    );
    let repository = Repository::discover(&directory)?.context("not in a git repository")?;
    let store = tempfile::tempdir()?;
    let no_git =
        Arc::new(|_| bail!("this repository needs git, and this example has no sandbox for it"));
    let mut recorder = Recorder::new(&repository, &directory, store.path(), no_git)?;
    recorder.begin()?;
    println!(
        "{}",
        recorder.launch_tree().context("no snapshot was taken")?
    );
    Ok(())
}
