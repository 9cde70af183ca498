//! Takes one snapshot of a repository and prints its tree's id, for benchmarks.

use std::process::Command;
use std::sync::Arc;

use alp_workspace::{Checkout, Git, GitCall, Repository, Snapshots};
use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    let directory = std::env::args_os()
        .nth(1)
        .context("usage: snapshot DIRECTORY")?;
    let repository =
        Repository::discover(directory.as_ref())?.context("not in a git repository")?;
    let runner = Arc::new(|call: GitCall| {
        ensure!(
            !call.confined,
            "this repository needs git in a sandbox, and this example has none"
        );
        Ok(Command::new("git")
            .args(call.arguments)
            .envs(call.variables)
            .output()?)
    });
    let store = tempfile::tempdir()?;
    let checkout = Checkout::open(
        repository,
        Git {
            output_directories: Default::default(),
            runner,
            user_directory: store.path().into(),
        },
    )?;
    println!("{}", Snapshots::open(&checkout, store.path(), &[])?.take()?);
    Ok(())
}
