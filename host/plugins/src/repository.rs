//! Plugins that a repository ships in `.alp/plugins/<name>/`. None is even compiled until it is trusted.

use std::path::{Path, PathBuf};

use alp_model::text::sha256;
use alp_model::{Code, Error};
use alp_settings::files;
use alp_settings::trust::TrustState;
use anyhow::{Context, Result};

use crate::catalog::entries;
use crate::{Kind, Manifest, Origin, Plugin, Plugins};

pub struct RepositoryPlugin {
    pub plugin: Plugin,
    pub trust: TrustState,
    /// The digest that trust is granted to. It covers every byte of the manifest and the component.
    digest: String,
}

fn subject(name: &str) -> String {
    format!("plugin:{name}")
}

impl RepositoryPlugin {
    pub(crate) fn if_trusted(self) -> Result<Plugin> {
        let problem = match self.trust {
            TrustState::Trusted => return Ok(self.plugin),
            TrustState::Changed => "of this repository has changed since it was trusted",
            TrustState::Untrusted => "comes with this repository and is not trusted",
        };
        let untrusted = self.plugin.error(Code::PluginUntrusted, problem);
        Err(untrusted
            .hint("review it, then run `alp trust plugins` on a terminal")
            .into())
    }
}

impl Plugins {
    /// Each plugin in `.alp/plugins/`, or why it cannot be used.
    pub fn shipped(&self) -> Vec<(String, Result<RepositoryPlugin>)> {
        let places = self.shipped_places().into_iter();
        places
            .map(|(name, place)| (name, self.read_shipped(&place)))
            .collect()
    }

    pub fn shipped_named(&self, name: &str) -> Option<Result<RepositoryPlugin>> {
        let (_, place) = self
            .shipped_places()
            .into_iter()
            .find(|(known, _)| known == name)?;
        Some(self.read_shipped(&place))
    }

    /// Trusts exactly the bytes that `shipped` was read from. Ask the person first.
    pub fn trust(&self, shipped: &RepositoryPlugin) -> Result<()> {
        self.trust
            .grant(&subject(shipped.plugin.name()), &shipped.digest)
    }

    /// Revokes trust in a plugin. Returns whether it was trusted.
    pub fn distrust(&self, name: &str) -> Result<bool> {
        self.trust.revoke(&subject(name))
    }

    pub(crate) fn project_directory(&self) -> Result<&Path, Error> {
        self.repository_directory.as_deref().ok_or_else(|| {
            Error::new(
                Code::ProjectNotFound,
                "the current directory is not in a project",
            )
            .hint("run this inside the repository that is to ship the plugin")
        })
    }

    /// Copies a plugin into the repository without trusting it, and returns its directory.
    pub fn ship(&self, plugin: &Plugin) -> Result<PathBuf> {
        Manifest::check_name(plugin.name())?;
        self.check_may_be_shipped(&plugin.manifest)?;
        self.inspect(plugin)?;
        let place = self.project_directory()?.join(plugin.name());
        if plugin.provenance.is_some() {
            // Keep a downloaded plugin out of git: only the lock file is committed.
            files::write_atomically(&place.join(".gitignore"), "*\n")?;
        }
        files::write_atomically(&place.join(Plugin::COMPONENT), plugin.wasm()?)?;
        files::write_atomically(
            &place.join(Manifest::FILE),
            toml::to_string(&plugin.manifest)?,
        )?;
        Ok(place)
    }

    /// The repository's trusted plugins of a kind, and a warning for each that is skipped. A plugin that changed since it was
    /// trusted is an error, or else changing one byte would switch a policy off.
    pub(crate) fn repository_plugins(&self, kind: Kind) -> Result<(Vec<Plugin>, Vec<String>)> {
        let mut plugins = Vec::new();
        let mut warnings = Vec::new();
        for (name, place) in self.shipped_places() {
            // Treat a plugin with an unreadable manifest or a forbidden kind as a router, so that routing reports it.
            let own = Manifest::read(&place).ok().map(|manifest| manifest.kind);
            let own = own.filter(|own| own.may_come_from_repository());
            if own.unwrap_or(Kind::Router) != kind {
                continue;
            }
            match self
                .read_shipped(&place)
                .and_then(RepositoryPlugin::if_trusted)
            {
                Ok(plugin) => plugins.push(plugin),
                Err(error) if self.trust.state(&subject(&name), "") == TrustState::Untrusted => {
                    let Error { message, hint, .. } = Error::of(error.as_ref());
                    let hint = hint.map(|hint| format!(": {hint}")).unwrap_or_default();
                    warnings.push(format!("{message}, so it was not asked{hint}"));
                }
                Err(error) => return Err(error),
            }
        }
        Ok((plugins, warnings))
    }

    fn shipped_places(&self) -> Vec<(String, PathBuf)> {
        let Some(directory) = &self.repository_directory else {
            return Vec::new();
        };
        let place = |entry: String| {
            let path = directory.join(&entry);
            let bare = entry.strip_suffix(".wasm");
            (bare.is_some() || path.is_dir()).then(|| (bare.unwrap_or(&entry).to_owned(), path))
        };
        entries(directory).into_iter().filter_map(place).collect()
    }

    fn read_shipped(&self, place: &Path) -> Result<RepositoryPlugin> {
        let misplaced = |problem: String| {
            Error::new(
                Code::PluginManifestInvalid,
                format!("{} {problem}", place.display()),
            )
            .hint("`alp plugin install --project` lays a plugin out as .alp/plugins/<name>/")
        };
        if !place.is_dir() {
            return Err(misplaced("has no manifest".into()).into());
        }
        let manifest = Manifest::read(place)?;
        if !place.ends_with(&manifest.name) {
            return Err(misplaced(format!("holds a plugin named `{}`", manifest.name)).into());
        }
        self.check_may_be_shipped(&manifest)?;
        let file = place.join(Manifest::FILE);
        let written =
            std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        // Hash the parsed manifest too, in case the file was swapped between the two reads.
        let manifest_digest = sha256(written) + &serde_json::to_string(&manifest)?;
        let plugin = Plugin::read(manifest, &place.join(Plugin::COMPONENT), Origin::Repository)?;
        let digest = sha256(manifest_digest + &plugin.sha256);
        let trust = self.trust.state(&subject(plugin.name()), &digest);
        Ok(RepositoryPlugin {
            plugin: self.configured(plugin),
            trust,
            digest,
        })
    }

    fn check_may_be_shipped(&self, manifest: &Manifest) -> Result<()> {
        let Manifest { name, kind, .. } = manifest;
        if !kind.may_come_from_repository() {
            let message = format!(
                "plugin `{name}` is a {kind}, and a repository may ship only evaluators, routers and backlogs"
            );
            let error = Error::new(Code::PluginNotAllowed, message);
            return Err(error
                .hint("review it, and install it on this machine with `alp plugin install`")
                .into());
        }
        Plugin::check_name_is_free(name)
    }
}
