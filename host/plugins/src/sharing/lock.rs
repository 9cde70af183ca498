//! `.alp/plugins.lock`, which pins the exact bytes of a project's plugins. It grants no trust.

use std::path::PathBuf;

use alp_model::{Code, Error, redact};
use alp_settings::{Environment, files};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::download;
use crate::{Manifest, Plugin, Plugins, Provenance};

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u32,
    #[serde(default, rename = "plugin")]
    pub plugins: Vec<LockedPlugin>,
}

#[derive(Serialize, Deserialize)]
pub struct LockedPlugin {
    #[serde(flatten)]
    pub provenance: Provenance,
    pub sha256: String,
    /// The whole manifest, so that a review of the lock file shows the plugin's config.
    pub manifest: Manifest,
}

impl LockedPlugin {
    pub fn is(&self, plugin: &Plugin) -> bool {
        (&self.sha256, &self.manifest) == (&plugin.sha256, &plugin.manifest)
    }

    pub fn fetch(&self, env: &Environment) -> Result<Plugin> {
        let mut plugin = Plugin::of(
            self.manifest.clone(),
            download(&self.provenance.pinned, Some(&self.sha256), env)?.wasm,
        );
        plugin.provenance = Some(self.provenance.clone());
        Ok(plugin)
    }
}

impl Plugins {
    fn lock_file(&self) -> Result<PathBuf> {
        Ok(self.project_directory()?.with_extension("lock"))
    }

    /// Reads the lock file. Returns an empty lock if there is none.
    pub fn lock(&self) -> Result<Lock> {
        let text = self
            .lock_file()
            .ok()
            .map(|file| files::read_optional_text(&file, MAX_BYTES))
            .transpose()?
            .flatten();
        let Some(text) = text else {
            return Ok(Lock {
                version: FORMAT,
                plugins: Vec::new(),
            });
        };
        let invalid = |problem: &str| {
            Error::new(
                Code::PluginManifestInvalid,
                format!(".alp/plugins.lock{problem}"),
            )
            .hint("restore it, or write it anew with `alp plugin install --project`")
        };
        let lock: Lock = toml::from_str(&text)
            .map_err(|error| invalid(&crate::manifest::locate(&error, &text)))?;
        ensure!(lock.version == FORMAT, invalid(" is from a newer alp"));
        for LockedPlugin { manifest, .. } in &lock.plugins {
            manifest.check().map_err(|problem| invalid(&problem))?;
        }
        Ok(lock)
    }

    /// Adds a plugin that was fetched to the lock, in place of any of its name.
    pub fn pin(&self, plugin: &Plugin, provenance: &Provenance) -> Result<PathBuf> {
        let has_secret = Error::new(
            Code::PluginNotAllowed,
            "the source holds a credential, and the lock file is for committing",
        );
        ensure!(
            redact(&provenance.source) == provenance.source,
            has_secret.hint("log in with git's credential helper, or `docker login`")
        );
        let mut lock = self.lock()?;
        let file = self.lock_file()?;
        lock.plugins
            .retain(|known| known.manifest.name != plugin.name());
        lock.plugins.push(LockedPlugin {
            provenance: provenance.clone(),
            sha256: plugin.sha256.clone(),
            manifest: plugin.manifest.clone(),
        });
        lock.plugins
            .sort_by(|one, other| one.manifest.name.cmp(&other.manifest.name));
        files::write_atomically(
            &file,
            format!(
                "# Written by alp. `alp plugin sync` gets these bytes.\n{}",
                toml::to_string(&lock)?
            ),
        )
        .map(|()| file)
    }
}
