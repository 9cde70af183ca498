//! Finding the hidden paths that a command's output names, and the setting that would show each.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use alp_model::denial::Denial;
use alp_sandbox::{Mount, SandboxPlan};
use alp_workspace::Checkout;

use crate::logs::Tail;
use crate::{Confinement, Engine};

/// A failure's cause is near the start of its output, or near the end.
const END_BYTES: usize = 32 << 10;
const MOST_CANDIDATES: usize = 1000;
const MOST_HINTS: usize = 3;
const QUOTES: &str = "\"'`‘’\\:\n";
const SEPARATORS: &str = " \t\r,;=()[]{}<>|\u{1b}";

pub struct Mentions {
    start: Vec<u8>,
    end: Tail,
}

impl Default for Mentions {
    fn default() -> Self {
        Self {
            start: Vec::new(),
            end: Tail::new(END_BYTES),
        }
    }
}

impl Mentions {
    pub fn push(&mut self, bytes: &[u8]) {
        let room = END_BYTES - self.start.len();
        self.start.extend(&bytes[..room.min(bytes.len())]);
        self.end.push(bytes);
    }
}

/// The words in `text` that have a slash, last first. A quoted path may hold spaces, so it is also returned whole.
fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let phrases = text.rsplit(|c| QUOTES.contains(c)).map(str::trim);
    let words = phrases.flat_map(|phrase| {
        let whole = Some(phrase).filter(|phrase| phrase.starts_with('/'));
        let words = phrase.rsplit(|c| SEPARATORS.contains(c));
        whole
            .into_iter()
            .chain(words.map(|word| word.trim_end_matches('.')))
    });
    words.filter(|word| word.contains('/'))
}

/// `path` with each `..` resolved, and cut off before any `.git`.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path
        .components()
        .take_while(|part| part.as_os_str() != ".git")
    {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}

impl Engine {
    /// The paths that the output mentions and the sandbox hides, each with a fix. `cwd` is a path on the host.
    pub(crate) fn hidden_paths_in(
        &self,
        mentions: &Mentions,
        plan: &SandboxPlan,
        confinement: &Confinement,
        cwd: &Path,
    ) -> Vec<Denial> {
        let text = format!(
            "{}\n{}",
            String::from_utf8_lossy(&mentions.start),
            mentions.end.text()
        );
        let cwd = plan.inside(cwd);
        let mut seen = BTreeSet::new();
        let words = paths_in(&text).filter(|word| seen.insert(*word));
        let user = OnceCell::new();
        let mut hints = Vec::<Denial>::new();
        for word in words.take(MOST_CANDIDATES) {
            let named = plain(&cwd.join(self.env.expand_or_keep(word)));
            let hint = self
                .hint_for(&plan.outside(&named), plan)
                .or_else(|| self.hint_for_ignored(&named, plan, confinement, &user));
            hints.extend(hint.filter(|hint| !hints.contains(hint)));
        }
        hints.truncate(MOST_HINTS);
        hints
    }

    /// A hint for an ignored file that the user's checkout has and the sandbox's copy lacks, such as build output.
    fn hint_for_ignored(
        &self,
        named: &Path,
        plan: &SandboxPlan,
        confinement: &Confinement,
        user: &OnceCell<Option<Checkout>>,
    ) -> Option<Denial> {
        let mounted_copy = confinement.mounted_copy.as_ref()?;
        let real = named.canonicalize().ok()?;
        let inside = real.strip_prefix(&mounted_copy.at).ok()?;
        let copy = plan.outside(&real);
        let is_there = copy.symlink_metadata().is_ok()
            || mounted_copy
                .overlays
                .iter()
                .any(|lent| copy.starts_with(&lent.at));
        let is_withheld = self.hides(&real)
            || confinement
                .hidden
                .iter()
                .any(|hidden| real.starts_with(hidden));
        if is_there || is_withheld {
            return None;
        }
        let user = user.get_or_init(|| self.checkout(&mounted_copy.at, true).ok().flatten());
        user.as_ref()?.ignores_directory(&real).then(|| Denial {
            path: inside.to_string_lossy().into_owned(),
            preset: None,
            cure: Some(
                "git ignores it, so build it in the check, or name it in `scope.include`"
                    .to_owned(),
            ),
            is_hidden: true,
        })
    }

    fn hint_for(&self, named: &Path, plan: &SandboxPlan) -> Option<Denial> {
        // If the file does not exist, try its directory, which may be hidden.
        let path = named.ancestors().take(2).find(|path| path.exists())?;
        let real = path.canonicalize().ok()?;
        let (root, mount) = plan.mount_over(&real);
        let is_kernels = real.starts_with("/dev") || real.starts_with("/proc");
        if is_kernels
            || plan
                .mounts()
                .any(|(other, _)| other.starts_with(&real) && other != real)
        {
            return None;
        }
        // If `path` is a link that the sandbox already sees, the hint must name its target.
        let is_missing = path != named;
        let path = if plan.is_visible(path) { &real } else { path };
        let settings = self.home.settings_file();
        let is_unlisted = match mount {
            Mount::Unlisted => real != self.user_home(),
            // Give no hint for a directory: the sandbox's own `/tmp` may have one of the same name.
            Mount::Temporary => root == "/tmp" && !real.is_dir(),
            _ => root == "/run" && real != root,
        };
        let cure = if self
            .settings
            .hide
            .iter()
            .any(|hidden| real.starts_with(hidden))
            && mount.is_empty()
        {
            format!("sandbox.hide in {} names it", settings.display())
        } else if is_unlisted {
            let in_home = path.strip_prefix(self.env.expand_or_keep("~"));
            let spelt = in_home.map_or(path.to_owned(), |rest| Path::new("~").join(rest));
            let quoted = serde_json::Value::from(spelt.to_string_lossy());
            let line = format!(r#""sandbox": {{"expose": [{quoted}]}}"#);
            let to_write = is_missing.then(|| {
                format!(
                    ", and toolchain.writePaths lets {} be written",
                    named.display()
                )
            });
            format!(
                "{line} in {} lets it in{}",
                settings.display(),
                to_write.unwrap_or_default()
            )
        } else {
            return None;
        };
        Some(Denial {
            path: path.to_string_lossy().into_owned(),
            preset: None,
            cure: Some(cure),
            is_hidden: true,
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_tool_names_its_path() {
        for (output, path) in [
            ("cat: /srv/a b/c: No such file or directory", "/srv/a b/c"),
            (
                "error: failed to read `/h/lib/Cargo.toml`",
                "/h/lib/Cargo.toml",
            ),
            ("Cannot find module '../lib/a.js'", "../lib/a.js"),
            (r#"{"text":"no ~/data/x.\nDone"}"#, "~/data/x"),
            ("open(path=/srv/x) failed", "/srv/x"),
        ] {
            assert!(
                super::paths_in(output).any(|found| found == path),
                "{output}"
            );
        }
    }
}
