//! What a person has approved for one project. It is kept in the state home, which no sandbox sees.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use alp_model::text::{path_to_text, sha256};
use alp_model::{Code, Error};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{CommonSettings, Project, Settings, StateHome, VerifyCommand, files};

/// The subject under which a project's verify commands are trusted, all together.
pub const VERIFY: &str = "verify";

/// The subject for a project's [`CommonSettings`].
pub const TASK_DEFAULTS: &str = "task-defaults";

/// The subject for a project's pre-commit hook.
pub const HOOK: &str = "pre-commit-hook";

const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TrustState {
    Trusted,
    /// Another version was trusted.
    Changed,
    Untrusted,
}

impl std::fmt::Display for TrustState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Trusted => "trusted",
            Self::Changed => "changed since it was trusted",
            Self::Untrusted => "not trusted",
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Grant {
    version: u32,
    project: String,
    subject: String,
    digest: String,
    granted_at: jiff::Timestamp,
}

#[derive(Clone, Debug)]
pub struct Trust {
    directory: PathBuf,
    project: PathBuf,
}

impl Trust {
    pub fn open(home: &StateHome, project: &Project) -> Self {
        Self {
            directory: home.trust().join(project.digest()),
            project: project.root.clone(),
        }
    }

    /// Replaces any earlier grant for `subject`. Ask the person first.
    pub fn grant(&self, subject: &str, digest: &str) -> Result<()> {
        refuse_inside_sandbox()?;
        let grant = Grant {
            version: FORMAT,
            project: path_to_text(&self.project),
            subject: subject.to_owned(),
            digest: digest.to_owned(),
            granted_at: jiff::Timestamp::now(),
        };
        files::write_json(&self.file(subject), &grant)
    }

    /// Whether there was a grant to take back.
    pub fn revoke(&self, subject: &str) -> Result<bool> {
        refuse_inside_sandbox()?;
        let file = self.file(subject);
        match std::fs::remove_file(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed
                .map(|()| true)
                .with_context(|| format!("cannot remove {}", file.display())),
        }
    }

    pub fn holds(&self, subject: &str, digest: &str) -> bool {
        self.state(subject, digest) == TrustState::Trusted
    }

    /// A grant that cannot be read, or that a later version wrote, counts as none.
    pub fn state(&self, subject: &str, digest: &str) -> TrustState {
        let bytes = std::fs::read(self.file(subject)).unwrap_or_default();
        let grant = serde_json::from_slice::<Grant>(&bytes).ok();
        match grant.filter(|grant| grant.version == FORMAT) {
            Some(grant) if grant.digest == digest => TrustState::Trusted,
            Some(_) => TrustState::Changed,
            None => TrustState::Untrusted,
        }
    }

    /// Where the trusted bytes of the agents' set-up are kept.
    pub fn agent_config(&self) -> PathBuf {
        self.directory.join("agent-config")
    }

    /// One file for each subject, so that two grants at once lose neither.
    fn file(&self, subject: &str) -> PathBuf {
        self.directory.join(sha256(subject) + ".json")
    }
}

/// For commands that change what only the user may change. Inside a sandbox the state home is out
/// of reach anyway; this turns that into a clear refusal.
pub fn refuse_inside_sandbox() -> Result<()> {
    if Path::new("/run/alp").exists() {
        let error = Error::new(
            Code::PrincipalRequired,
            "only the user can do this, and not from inside a session or sandbox",
        );
        return Err(error
            .hint("run the command in a terminal of your own")
            .into());
    }
    Ok(())
}

/// One digest for all the commands, whatever their order.
pub fn verify_digest(commands: &[VerifyCommand]) -> String {
    let mut digests: Vec<_> = commands.iter().map(VerifyCommand::digest).collect();
    digests.sort();
    sha256(digests.concat())
}

pub fn verify_state(home: &StateHome, project: &Project, settings: &Settings) -> TrustState {
    Trust::open(home, project).state(VERIFY, &verify_digest(&settings.verify))
}

/// Whether exactly the commands in `settings` were approved.
pub fn verify_is_trusted(home: &StateHome, project: &Project, settings: &Settings) -> bool {
    verify_state(home, project, settings) == TrustState::Trusted
}

pub fn defaults_digest(settings: &Settings) -> String {
    sha256(settings.project.to_text())
}

/// The choices in effect, and a warning if some of the project's are ignored for lack of trust.
pub fn choices(
    home: &StateHome,
    project: &Project,
    settings: &Settings,
) -> (CommonSettings, Option<String>) {
    let own = &settings.project;
    let machine = settings.machine.clone();
    let whole = machine.clone().under(own.clone());
    let state = Trust::open(home, project).state(TASK_DEFAULTS, &defaults_digest(settings));
    if state == TrustState::Trusted {
        return (whole, None);
    }
    let tightened = machine.tightened_by(own);
    let warning = (tightened != whole).then(|| {
        format!(
            "the project's taskDefaults, plugins and toolchain settings are {state}, so only those that make a run stricter count; `alp trust verify` lets the rest in"
        )
    });
    (tightened, warning)
}
