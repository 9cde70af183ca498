//! One plugin: its manifest, its digest, and where its component is.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alp_model::text::{head, sha256};
use alp_model::{Code, Error};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Kind, Manifest};

pub(crate) const MAX_COMPONENT_BYTES: u64 = 128 << 20;

struct Builtin {
    kind: Kind,
    name: &'static str,
    sha256: &'static str,
    wasm: &'static [u8],
    /// Machine code, compiled when alp was built. Empty if Wasmtime could not compile for the target.
    native: &'static [u8],
}

static BUILTINS: &[Builtin] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    BuiltIn,
    Installed,
    Repository,
    /// Named by its path, to be tested, inspected or installed.
    File,
}

impl Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::BuiltIn => "built-in",
            Self::Installed => "installed",
            Self::Repository => "repository",
            Self::File => "file",
        })
    }
}

/// Where a plugin came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// The source as the user named it. `alp plugin update` fetches from it again.
    pub source: String,
    /// The source with its branch or tag replaced by a commit or a digest.
    pub pinned: String,
}

#[derive(Clone)]
pub(crate) enum Wasm {
    Embedded {
        wasm: &'static [u8],
        native: &'static [u8],
    },
    /// Read once, so that what runs is what was hashed.
    Read(Arc<Vec<u8>>),
    /// Read when it is needed, and compared with the digest then.
    Pinned(PathBuf),
}

#[derive(Clone)]
pub struct Plugin {
    pub manifest: Manifest,
    pub origin: Origin,
    /// The digest of the component.
    pub sha256: String,
    /// The user's settings for it.
    pub(crate) settings: Map<String, Value>,
    pub(crate) code: Wasm,
    pub provenance: Option<Provenance>,
}

impl Plugin {
    /// Where `alp plugin build` puts the component, beside the manifest.
    pub const COMPONENT: &str = "plugin.wasm";

    pub(crate) fn builtins() -> impl Iterator<Item = Self> {
        BUILTINS.iter().map(|builtin| Self {
            manifest: Manifest {
                // A long timeout: the built-ins read whole diffs, on machines that agents keep busy.
                timeout_ms: Some(120_000),
                ..Manifest::new(builtin.name, env!("CARGO_PKG_VERSION"), builtin.kind)
            },
            origin: Origin::BuiltIn,
            sha256: builtin.sha256.to_owned(),
            settings: Map::new(),
            code: Wasm::Embedded {
                wasm: builtin.wasm,
                native: builtin.native,
            },
            provenance: None,
        })
    }

    pub(crate) fn read(manifest: Manifest, file: &Path, origin: Origin) -> Result<Self> {
        let wasm = read_component(file).map_err(|error| {
            let message = format!(
                "plugin `{}`: cannot read {}: {error}",
                manifest.name,
                file.display()
            );
            Error::new(Code::PluginInvalid, message).hint("build it with `alp plugin build`")
        })?;
        Ok(Self {
            origin,
            ..Self::of(manifest, wasm)
        })
    }

    pub(crate) fn of(manifest: Manifest, wasm: Vec<u8>) -> Self {
        Self {
            manifest,
            origin: Origin::File,
            sha256: sha256(&wasm),
            settings: Map::new(),
            code: Wasm::Read(Arc::new(wasm)),
            provenance: None,
        }
    }

    pub(crate) fn check_name_is_free(name: &str) -> Result<()> {
        if BUILTINS.iter().any(|builtin| builtin.name == name) {
            let taken = Error::new(
                Code::PluginNameTaken,
                format!("plugin `{name}` has the name of a built-in"),
            );
            return Err(taken.hint("choose another name").into());
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// Whether the component still has its digest.
    pub fn verify(&self) -> Result<()> {
        self.wasm().map(drop)
    }

    pub(crate) fn wasm(&self) -> Result<Cow<'_, [u8]>> {
        let file = match &self.code {
            Wasm::Embedded { wasm, .. } => return Ok(Cow::Borrowed(wasm)),
            Wasm::Read(wasm) => return Ok(Cow::Borrowed(wasm)),
            Wasm::Pinned(file) => file,
        };
        let problem = match read_component(file) {
            Ok(wasm) if sha256(&wasm) == self.sha256 => return Ok(Cow::Owned(wasm)),
            Ok(_) => "no longer has the SHA-256 that was pinned when it was installed".to_owned(),
            Err(error) => format!("cannot be read from {}: {error}", file.display()),
        };
        let changed = self.error(Code::PluginChanged, problem);
        Err(changed
            .hint("install it again with `alp plugin install`")
            .into())
    }

    /// The config as JSON. For each key, `given` overrides the user's settings, which override the manifest's defaults.
    pub(crate) fn config(&self, given: &Value) -> String {
        let mut config = self.manifest.config.clone();
        config.extend(self.settings.clone());
        match given {
            Value::Object(given) => config.extend(given.clone()),
            Value::Null => {}
            other => return other.to_string(),
        }
        Value::Object(config).to_string()
    }

    /// An error whose message is the plugin's name followed by `problem`.
    pub(crate) fn error(&self, code: Code, problem: impl Display) -> Error {
        let message = format!("plugin `{}` {problem}", self.name());
        Error::new(code, head(&message, 4000))
    }

    pub(crate) fn bad_answer(&self, problem: impl Display) -> anyhow::Error {
        self.error(Code::PluginBadAnswer, problem).into()
    }

    /// The plugin's own error.
    pub(crate) fn failed(&self, message: &str) -> anyhow::Error {
        self.error(Code::PluginFailed, format!("reports: {message}"))
            .into()
    }
}

fn read_component(path: &Path) -> io::Result<Vec<u8>> {
    // Check the file's type first: a repository could make it a link to a pipe, and opening a pipe blocks.
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_COMPONENT_BYTES {
        let limit = MAX_COMPONENT_BYTES >> 20;
        return Err(io::Error::other(format!(
            "it is not a file of at most {limit} MiB"
        )));
    }
    let mut wasm = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?
        .take(MAX_COMPONENT_BYTES)
        .read_to_end(&mut wasm)?;
    Ok(wasm)
}

/// Whether `path` is relative and stays below where it starts.
pub(crate) fn stays_inside(path: &str) -> bool {
    !path.starts_with('/') && !path.contains('\0') && path.split('/').all(|part| part != "..")
}

/// Whether `path` is `.`, or another spelling of it.
pub(crate) fn names_nothing(path: &str) -> bool {
    path.split('/').all(|part| matches!(part, "" | "."))
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(['=', '\0'])
}
