//! One file's change as lines, and as a patch. No attribute can make a text file binary here.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use git2::{DiffOptions, Patch};

use crate::files::as_bytes;
use crate::git::quoted;
use crate::objects::Objects;
use crate::tree::{Blob, Mode};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiffLine {
    /// Counted from 1, in the old file for a removed line and in the new file for an added one.
    pub number: u32,
    /// Without its line end.
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileDiff {
    pub binary: bool,
    pub added: Vec<DiffLine>,
    pub removed: Vec<DiffLine>,
}

/// The lines that differ, as evaluators see them.
pub fn lines(before: &[u8], after: &[u8]) -> Result<FileDiff> {
    let mut patch = Patch::from_buffers(
        before,
        None,
        after,
        None,
        Some(DiffOptions::new().context_lines(0)),
    )?;
    let mut diff = FileDiff {
        binary: patch.delta().flags().is_binary(),
        ..FileDiff::default()
    };
    patch.print(&mut |_, _, line| {
        let (list, number) = match line.origin() {
            '+' => (&mut diff.added, line.new_lineno()),
            '-' => (&mut diff.removed, line.old_lineno()),
            _ => return true,
        };
        let text = String::from_utf8_lossy(line.content())
            .trim_end_matches(['\n', '\r'])
            .to_owned();
        list.extend(number.map(|number| DiffLine { number, text }));
        true
    })?;
    Ok(diff)
}

/// Writes a note about a change that the patch leaves out. `git apply` ignores text before the first file.
pub(crate) fn write_omission(out: &mut Vec<u8>, path: &Path, after: Option<Blob>) -> Result<()> {
    let name = quoted(as_bytes(path));
    match after.filter(|blob| blob.mode == Mode::Submodule) {
        Some(head) => writeln!(
            out,
            "# Not in this patch: the HEAD of {name} moved to {}",
            head.id
        )?,
        None => writeln!(
            out,
            "# Not in this patch: {name} changed, but is too large or unreadable"
        )?,
    }
    Ok(())
}

pub(crate) fn write(
    out: &mut Vec<u8>,
    objects: &Objects,
    path: &Path,
    before: Option<Blob>,
    after: Option<Blob>,
) -> Result<()> {
    if let (Some(old), Some(new)) = (before, after)
        && (old.mode == Mode::Symlink) != (new.mode == Mode::Symlink)
    {
        write(out, objects, path, before, None)?;
        return write(out, objects, path, None, after);
    }
    let [old_name, new_name] = [b"a/", b"b/"].map(|side| quoted(&[side, as_bytes(path)].concat()));
    writeln!(out, "diff --git {old_name} {new_name}")?;
    let mut unchanged_mode = String::new();
    match (
        before.map(|blob| blob.mode.octal()),
        after.map(|blob| blob.mode.octal()),
    ) {
        (None, Some(mode)) => writeln!(out, "new file mode {mode}")?,
        (Some(mode), None) if mode == "100644" => writeln!(out, "deleted file mode {mode}")?,
        // Without the second line, git 2.47 brings back a link or a script as a plain file.
        (Some(mode), None) => writeln!(out, "deleted file mode {mode}\nnew mode {mode}")?,
        (Some(old), Some(new)) if old != new => writeln!(out, "old mode {old}\nnew mode {new}")?,
        (mode, _) => unchanged_mode = format!(" {}", mode.unwrap_or_default()),
    }
    let ids = [before, after].map(|blob| blob.map(|blob| blob.id.to_string()));
    if ids[0] == ids[1] {
        return Ok(());
    }
    let absent = "0".repeat(
        ids.iter()
            .flatten()
            .map(String::len)
            .max()
            .unwrap_or_default(),
    );
    let [old_id, new_id] = ids.map(|id| id.unwrap_or_else(|| absent.clone()));
    writeln!(out, "index {old_id}..{new_id}{unchanged_mode}")?;

    let [old, new] =
        [before, after].map(|blob| blob.map_or(Ok(Vec::new()), |blob| objects.read(blob.id)));
    let old = old?;
    let new = new?;
    let text = Patch::from_buffers(
        &old,
        None,
        &new,
        None,
        Some(DiffOptions::new().show_binary(true)),
    )?
    .to_buf()?;
    // libgit2 saw only two buffers, so its header knows neither the name nor the modes.
    let mut body = text
        .split_inclusive(|&byte| byte == b'\n')
        .skip_while(|line| !line.starts_with(b"@@") && !line.starts_with(b"GIT binary patch"))
        .peekable();
    if body.peek().is_some_and(|line| line.starts_with(b"@@")) {
        for (marker, name, blob) in [("---", old_name, before), ("+++", new_name, after)] {
            match blob {
                None => writeln!(out, "{marker} /dev/null")?,
                Some(_) if name.contains(' ') => writeln!(out, "{marker} {name}\t")?,
                Some(_) => writeln!(out, "{marker} {name}")?,
            }
        }
    }
    body.for_each(|line| out.extend(line));
    Ok(())
}
