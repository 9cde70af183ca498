//! What an adapter is shown of the machine and the project.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use alp_model::{Code, Error};
use alp_plugins::contract::{AdapterHost, Place, Situation};
use alp_sandbox::SandboxPlan;
use alp_workspace::Checkout;
use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags};

use super::keys::Placeholders;
use crate::agent_files::AgentFiles;

const FILE_BYTES: u64 = 16 << 20;
const MOST_ENTRIES: usize = 400;

/// Every version of each rules file that this engine has read, by path.
pub type SeenRules = Arc<Mutex<HashMap<PathBuf, Vec<String>>>>;

pub struct AdapterView {
    pub situation: Situation,
    pub plan: SandboxPlan,
    /// The CLI's own files. The adapter may read them, though the agent may not.
    pub own: AgentFiles,
    /// The user's own checkout.
    pub project: PathBuf,
    pub trusted: Option<PathBuf>,
    /// The agent's checkout and working directory.
    pub workspace: Option<(Checkout, PathBuf)>,
    pub seen: SeenRules,
    pub placeholders: Placeholders,
}

/// Reads a file if `may_read` accepts its real path. The real path matters, since an instruction file may be a link to anywhere.
#[expect(
    clippy::disallowed_methods,
    reason = "it asks about the file that it has opened, and cannot block"
)]
fn read_if(path: &Path, may_read: impl FnOnce(&Path) -> bool) -> Result<Option<String>> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    let Ok(file) = rustix::fs::open(path, flags, Mode::empty()).map(File::from) else {
        return Ok(None);
    };
    let real = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let found = file.metadata()?;
    if !found.is_file() || real.starts_with("/proc") || !may_read(&real) {
        return Ok(None);
    }
    if found.len() > FILE_BYTES {
        let message = format!(
            "{} is over the limit of {} MiB",
            path.display(),
            FILE_BYTES >> 20
        );
        return Err(Error::new(Code::FileTooLarge, message)
            .hint("shorten it")
            .into());
    }
    let mut bytes = Vec::new();
    file.take(FILE_BYTES)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}

impl AdapterView {
    pub fn read_users(&self, path: &Path) -> Result<Option<String>> {
        read_if(&self.plan.outside(path), |real| {
            self.plan.is_visible(real) || self.own.may_read(path, real)
        })
    }

    fn root(&self, place: Place) -> Option<&Path> {
        match place {
            Place::Machine => Some(Path::new("/")),
            Place::Project => Some(&self.project),
            Place::Trusted => self.trusted.as_deref(),
        }
    }
}

impl AdapterHost for AdapterView {
    fn situation(&self) -> Situation {
        self.situation.clone()
    }

    fn read(&self, place: Place, path: &str) -> Option<String> {
        let root = self.root(place)?;
        match place {
            Place::Machine => self.read_users(&root.join(path)),
            _ => read_if(&root.join(path), |real| {
                real.starts_with(root) || self.plan.is_visible(real)
            }),
        }
        .ok()?
    }

    fn entries(&self, place: Place, path: &str) -> Vec<String> {
        let directory = self
            .root(place)
            .and_then(|root| Some((root, root.join(path).canonicalize().ok()?)));
        let directory = directory.filter(|(root, real)| {
            let is_own = match place {
                Place::Machine => self.own.may_read(path.as_ref(), real),
                _ => real.starts_with(root),
            };
            is_own || self.plan.is_visible(real)
        });
        let entries = directory
            .into_iter()
            .flat_map(|(_, real)| real.read_dir())
            .flatten()
            .flatten()
            .take(MOST_ENTRIES);
        let mut names = Vec::from_iter(entries.flat_map(|entry| entry.file_name().into_string()));
        names.sort();
        names
    }

    fn rules(&self, path: &str) -> Vec<String> {
        let files = self
            .entries(Place::Project, path)
            .into_iter()
            .map(|name| format!("{path}/{name}"))
            .chain([path.to_owned()]);
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let texts = seen.entry(self.project.join(path)).or_default();
        for text in files.filter_map(|file| self.read(Place::Project, &file)) {
            if !texts.contains(&text) {
                texts.push(text);
            }
        }
        texts.clone()
    }

    fn nested(&self, name: &str) -> Vec<String> {
        let Some((checkout, directory)) = &self.workspace else {
            return Vec::new();
        };
        let below = checkout
            .tracked_under(directory)
            .into_iter()
            .filter(|path| path.ends_with(name) && path != Path::new(name));
        below
            .take(MOST_ENTRIES / 4)
            .map(|path| {
                self.plan
                    .inside(&directory.join(path))
                    .to_string_lossy()
                    .into_owned()
            })
            .collect()
    }

    fn placeholder(&self, key: &str) -> String {
        self.placeholders.of(key)
    }
}
