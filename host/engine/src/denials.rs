//! Finding the sandbox's refusals in a command's output, and the preset that would lift each.

use std::path::{Path, PathBuf};

use alp_model::denial::Denial;
use alp_sandbox::SandboxPlan;
use memchr::memmem;

use crate::hints::Mentions;
use crate::{Confinement, Engine};

/// "Read-only file system" without its first letter, which Go and Node print in lower case.
const SIGN: &[u8] = b"ead-only file system";
/// Cargo names the path a few lines before the cause.
const BYTES_BEFORE: usize = 600;
const BYTES_AFTER: usize = 400;
const MOST_DENIALS: usize = 10;
const MOST_SIGNS: usize = 1000;

#[derive(Default)]
pub struct DenialScanner {
    window: Vec<u8>,
    /// How much of the window has been searched.
    searched: usize,
    signs: usize,
    paths: Vec<String>,
    mentions: Mentions,
}

impl DenialScanner {
    pub fn push(&mut self, bytes: &[u8]) {
        self.mentions.push(bytes);
        if self.paths.len() >= MOST_DENIALS || self.signs >= MOST_SIGNS {
            return;
        }
        self.window.extend(bytes);
        self.search(self.window.len().saturating_sub(BYTES_AFTER));
        let spent = self.searched.saturating_sub(BYTES_BEFORE);
        self.window.drain(..spent);
        self.searched -= spent;
    }

    fn search(&mut self, until: usize) {
        let from = self.searched;
        let signs = memmem::find_iter(&self.window[from..], SIGN).map(|offset| from + offset);
        for at in signs.take_while(|at| *at < until).take(MOST_SIGNS) {
            self.signs += 1;
            let before = String::from_utf8_lossy(&self.window[at.saturating_sub(BYTES_BEFORE)..at]);
            let after =
                String::from_utf8_lossy(&self.window[at..self.window.len().min(at + BYTES_AFTER)]);
            let path = denied_path(&before, after.lines().next().unwrap_or_default());
            if let Some(path) = path.filter(|path| !self.paths.contains(path)) {
                self.paths.push(path);
            }
        }
        self.searched = from.max(until);
    }

    fn finish(mut self) -> Vec<String> {
        self.search(self.window.len());
        self.paths.truncate(MOST_DENIALS);
        self.paths
    }
}

fn last_quoted(line: &str) -> Option<&str> {
    let quotes = ['\'', '"', '`', '‘', '’'];
    let (rest, _) = line.rsplit_once(quotes)?;
    Some(rest.rsplit_once(quotes)?.1).filter(|text| !text.is_empty())
}

fn denied_path(before: &str, after: &str) -> Option<String> {
    let (earlier, line) = before.rsplit_once('\n').unwrap_or(("", before));
    let with_slash = |line: &'_ str| {
        let word = line.split_whitespace().rfind(|word| word.contains('/'))?;
        Some(word.trim_matches([':', ',', '.', '(', ')']).to_owned())
    };
    let named_in = |line: &str| {
        last_quoted(line)
            .map(str::to_owned)
            .or_else(|| with_slash(line))
    };
    // A shell's own form: `bash: line 1: out.txt: Read-only file system`.
    let last_field = || Some(line.rsplit(": ").nth(1)?.rsplit(' ').next()?.to_owned());
    last_quoted(after)
        .or_else(|| last_quoted(line))
        .map(str::to_owned)
        .or_else(last_field)
        .or_else(|| earlier.lines().rev().find_map(named_in))
}

impl Engine {
    /// The refused writes and hidden paths that the output names, each with a fix. `cwd` is a path on the host.
    pub(crate) fn explain_denials(
        &self,
        scanner: DenialScanner,
        plan: &SandboxPlan,
        confinement: &Confinement,
        cwd: &Path,
    ) -> Vec<Denial> {
        let mut hidden = match confinement.sandboxed {
            true => self.hidden_paths_in(&scanner.mentions, plan, confinement, cwd),
            false => Vec::new(),
        };
        let writes = self.denied_writes(scanner, plan, confinement, cwd);
        hidden.retain(|read| {
            !writes
                .iter()
                .any(|write| Path::new(&write.path).starts_with(&read.path))
        });
        if !hidden.is_empty() {
            let closed = self
                .closed_presets(&confinement.toolchain)
                .unwrap_or_default();
            for denial in hidden
                .iter_mut()
                .filter(|denial| !self.hides(denial.path.as_ref()))
            {
                let opens = closed.iter().find(|preset| {
                    let mut caches = preset
                        .caches
                        .iter()
                        .filter_map(|cache| self.env.expand(cache));
                    caches.any(|cache| Path::new(&denial.path).starts_with(cache))
                });
                denial.preset = opens.map(|preset| preset.name.clone());
            }
        }
        [writes, hidden].concat()
    }

    fn denied_writes(
        &self,
        scanner: DenialScanner,
        plan: &SandboxPlan,
        confinement: &Confinement,
        cwd: &Path,
    ) -> Vec<Denial> {
        let paths = scanner.finish();
        if paths.is_empty() {
            return Vec::new();
        }
        let closed = self
            .closed_presets(&confinement.toolchain)
            .unwrap_or_default();
        let cwd = plan.inside(cwd);
        let explain = |path: String| {
            let denied: PathBuf = cwd.join(&path).components().collect();
            let opens = closed.iter().find(|preset| {
                let caches = preset
                    .caches
                    .iter()
                    .filter_map(|cache| self.env.expand(cache));
                let builds = preset
                    .build_directories
                    .iter()
                    .map(|build| cwd.join(&build.path));
                caches
                    .chain(builds)
                    .any(|opened| denied.starts_with(opened))
            });
            let cure = opens
                .is_none()
                .then(|| self.cure(&denied, &plan.inside(&confinement.workspace), confinement));
            Denial {
                path: denied.to_string_lossy().into_owned(),
                preset: opens.map(|preset| preset.name.clone()),
                cure,
                is_hidden: false,
            }
        };
        // Drop paths that the sandbox can write: there the message was quoted from a file, or was about another disk.
        paths
            .into_iter()
            .map(explain)
            .filter(|denial| !plan.is_writable(&plan.outside(denial.path.as_ref())))
            .collect()
    }

    /// Says which setting would allow the write, or that none does.
    fn cure(&self, denied: &Path, workspace: &Path, confinement: &Confinement) -> String {
        let in_git = denied.iter().skip_while(|part| *part != ".git").nth(1);
        match (denied.strip_prefix(workspace), in_git) {
            _ if self.hides(denied) || denied.iter().any(|part| part == ".alp") => "nothing opens alp's own files, or what sandbox.hide names".to_owned(),
            (_, Some(name)) if ["hooks", "config", "config.lock"].iter().any(|own| name == *own) => "nothing opens git's hooks and settings".to_owned(),
            (_, Some(_)) => "only a run that may write its whole workspace can commit or stage, so leave that to `alp gate apply --commit` or to the caller".to_owned(),
            (Ok(_), _) if !confinement.scope.is_writer() => "this run may write nothing in its workspace; a task run from a plain terminal may".to_owned(),
            (Ok(inside), _) if confinement.scope.exclusions.iter().any(|path| confinement.workspace.join(inside).starts_with(path)) => "take it out of scope.forbidden_paths, or of --exclude-scope".to_owned(),
            (Ok(inside), _) => format!("add `{}` to scope.allowed_paths, or to --write-scope", inside.display()),
            (Err(_), _) if denied.starts_with(self.checkout_root()) => "it lies outside scope.cwd, so widen that".to_owned(),
            (Err(_), _) => "make its directory, and add that to toolchain.writePaths in the machine's settings".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_names_its_path_wherever_the_chunks_fall() {
        let output = [
            "touch: cannot touch '/a b/c': Read-only file system\n",
            "bash: line 1: out.txt: Read-only file system\n",
            &"x".repeat(5000),
            "\nerror: failed to create directory `/h/.cargo/x`\n\nCaused by:\n  Read-only file system (os error 30)\n",
            "Error: EROFS: read-only file system, open '/h/.npm/y'\n",
            "OSError: [Errno 30] Read-only file system: '/h/.cache/pip'\n",
            "go: mkdir /h/go/pkg: read-only file system\nall good\n",
        ]
        .concat();
        for size in [1, 7, 4096, output.len()] {
            let mut scanner = DenialScanner::default();
            output
                .as_bytes()
                .chunks(size)
                .for_each(|chunk| scanner.push(chunk));
            let expected = [
                "/a b/c",
                "out.txt",
                "/h/.cargo/x",
                "/h/.npm/y",
                "/h/.cache/pip",
                "/h/go/pkg",
            ];
            assert_eq!(scanner.finish(), expected, "in chunks of {size}");
        }
    }
}
