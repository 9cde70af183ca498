//! A built plugin in a git repository. Nothing is checked out, so none of the repository's code runs.

use std::process::{Command, Stdio};

use alp_settings::Environment;
use anyhow::{Context, Result, ensure};

use super::{Download, check_size};
use crate::{Manifest, Plugin};

/// The source as `URL@REVISION#DIRECTORY`, if it names a git repository.
pub fn location(source: &str) -> Option<&str> {
    let is_plain_git = source.starts_with("ssh://")
        || source.ends_with(".git")
        || [".git@", ".git#"].iter().any(|end| source.contains(end));
    source
        .strip_prefix("git+")
        .or(is_plain_git.then_some(source))
}

/// Looks for the revision's `@` only in the path, since an earlier `@` follows a user name.
fn split_revision(address: &str) -> Option<(&str, &str)> {
    let path_start = match address.find("://") {
        Some(scheme) => scheme + 3 + address[scheme + 3..].find('/')?,
        None => address.find(':')?,
    };
    let at = path_start + address[path_start..].find('@')?;
    Some((&address[..at], &address[at + 1..]))
}

pub fn fetch(location: &str, env: &Environment) -> Result<Download> {
    let (address, directory) = location.split_once('#').unwrap_or((location, ""));
    let (url, revision) = split_revision(address).context("it names no revision, such as @v1.0")?;

    let scratch = tempfile::tempdir()?;
    let git = |arguments: &[&str]| -> Result<Vec<u8>> {
        let mut command = Command::new("git");
        command
            .env_clear()
            .envs(&env.variables)
            .env("GIT_DIR", scratch.path())
            .env("GIT_ALLOW_PROTOCOL", "https:ssh:file");
        let output = command
            .args(arguments)
            .stdin(Stdio::null())
            .output()
            .context("cannot start git")?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(output.stdout)
    };
    let text = |arguments: &[&str]| anyhow::Ok(String::from_utf8(git(arguments)?)?);
    git(&["init", "--quiet", "--bare", "--template="])?;
    git(&[
        "fetch",
        "--quiet",
        "--depth=1",
        "--no-tags",
        "--",
        url,
        revision,
    ])?;
    let commit = text(&["rev-parse", "FETCH_HEAD^{commit}"])?
        .trim()
        .to_owned();
    let read = |file: &str| {
        let object = format!(
            "{commit}:{}",
            std::path::Path::new(directory).join(file).display()
        );
        let size = text(&["cat-file", "-s", &object]).with_context(|| {
            format!("{file} must be committed there, since alp builds nothing that it installs")
        })?;
        check_size(size.trim().parse()?)?;
        git(&["cat-file", "blob", &object])
    };
    Ok(Download {
        wasm: read(Plugin::COMPONENT)?,
        manifest: Some(String::from_utf8(read(Manifest::FILE)?)?),
        name: String::new(),
        pinned: format!("git+{url}@{commit}#{directory}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_name_is_no_revision() {
        for url in ["git@host:org/x.git", "ssh://git@host/x", "https://host/x"] {
            assert_eq!(split_revision(url), None);
            assert_eq!(split_revision(&format!("{url}@v1")), Some((url, "v1")));
        }
    }
}
