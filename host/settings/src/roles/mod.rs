//! Custom roles in `.alp/agents/<id>/agent.yaml`, and whether a person has approved them.

pub mod definition;

use std::path::{Path, PathBuf};

use alp_model::text::sha256;
use alp_model::{Code, Error};
use anyhow::Result;

pub use self::definition::Definition;
use crate::trust::{Trust, TrustState};
use crate::{Project, StateHome, files, is_id, yaml};

const MAX_FILE_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub struct CustomRole {
    pub id: String,
    pub file: PathBuf,
    pub definition: Definition,
    /// What `definition` was read from, and what `digest` covers.
    pub text: String,
    pub digest: String,
    pub trust: TrustState,
}

impl CustomRole {
    /// For the router's `custom-role.definition`.
    pub fn definition_json(&self) -> serde_json::Value {
        serde_json::json!(self.definition)
    }
}

pub fn trust_subject(id: &str) -> String {
    format!("agent:{id}")
}

/// Every directory that holds an `agent.yaml`, valid or not, sorted.
pub fn ids(home: &StateHome, project: &Project) -> Vec<String> {
    let entries = project
        .directory(home)
        .and_then(|path| path.join("agents").read_dir().ok());
    let mut ids: Vec<_> = (entries.into_iter().flatten().flatten())
        .filter(|entry| entry.path().join("agent.yaml").exists())
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    ids.sort();
    ids
}

/// `None` when the project has no such role.
pub fn load(home: &StateHome, project: &Project, id: &str) -> Result<Option<CustomRole>> {
    let directory = project.directory(home);
    let Some(directory) = directory.filter(|_| ids(home, project).iter().any(|known| known == id))
    else {
        return Ok(None);
    };
    let file = directory.join("agents").join(id).join("agent.yaml");
    let text = files::read_text(&file, MAX_FILE_BYTES)?;
    let digest = sha256(&text);
    Ok(Some(CustomRole {
        id: id.to_owned(),
        definition: parse(&file, &text, id)?,
        trust: Trust::open(home, project).state(&trust_subject(id), &digest),
        file,
        text,
        digest,
    }))
}

/// The trusted roles, which routers may see. A broken or untrusted role is skipped, so that it affects only calls to itself.
pub fn trusted(home: &StateHome, project: &Project) -> Vec<CustomRole> {
    let roles = ids(home, project)
        .into_iter()
        .filter_map(|id| load(home, project, &id).ok()?);
    roles
        .filter(|role| role.trust == TrustState::Trusted)
        .collect()
}

/// Refuses `id` if it is a custom role that is broken or not trusted. Any other name passes.
pub fn require_trust(home: &StateHome, project: &Project, id: &str) -> Result<()> {
    match load(home, project, id)? {
        Some(role) if role.trust != TrustState::Trusted => {
            let message = format!("the custom role `{id}` is untrusted ({})", role.trust);
            let hint = format!("the user can approve it with `alp agent add {id}` on a terminal");
            Err(Error::new(Code::AgentUntrusted, message).hint(hint).into())
        }
        _ => Ok(()),
    }
}

/// Parses the file, and checks the rules that the host enforces. The router checks tools, memory and workflow.
fn parse(file: &Path, text: &str, id: &str) -> Result<Definition, Error> {
    let definition: Definition = yaml::deserialize(file, text.as_bytes())?;
    let (key, message) = if definition.schema_version != 1 {
        (
            "schemaVersion",
            "this version of alp reads only version 1".to_owned(),
        )
    } else if definition.id != id {
        ("id", format!("must be the directory's name, `{id}`"))
    } else if !is_id(id) {
        (
            "id",
            "use lower-case letters, digits, `.`, `_` and `-`".to_owned(),
        )
    } else if !definition.capabilities.workspace.write_roots.is_empty() {
        (
            "capabilities.workspace.writeRoots",
            "a custom role is read-only; only `worker` writes".to_owned(),
        )
    } else {
        return Ok(definition);
    };
    let root = yaml::parse(file, text.as_bytes())?;
    let node = key.split('.').try_fold(&root, |node, step| node.get(step));
    let line = node.map_or(1, |node| node.line);
    let error = Error::new(
        Code::InvalidAgent,
        format!("{}:{line}: {key}: {message}", file.display()),
    );
    Err(error.hint("correct the file, then run `alp agent add` again"))
}
