//! Getting a plugin from a URL, a git repository or an OCI registry, and publishing one.

mod git;
mod lock;
mod oci;
mod web;

use std::path::Path;

use alp_model::text::{excerpt, sha256};
use alp_model::{Code, Error, redact};
use alp_settings::Environment;
use anyhow::{Result, ensure};

pub use lock::{Lock, LockedPlugin};

use crate::plugin::MAX_COMPONENT_BYTES;
use crate::{Manifest, Plugin, Plugins, Provenance};

struct Download {
    wasm: Vec<u8>,
    /// The text of its `plugin.toml`.
    manifest: Option<String>,
    /// The name to use if there is no manifest.
    name: String,
    pinned: String,
}

/// Whether `text` names a remote source. It is a local path if it has no scheme and its first component exists.
pub fn is_remote(text: &str, cwd: &Path) -> bool {
    let has_registry = text.split_once('/').is_some_and(|(host, _)| {
        !host.starts_with('.') && (host == "localhost" || host.contains(['.', ':']))
    });
    text.contains("://")
        || (has_registry
            && !cwd
                .join(text.split('/').next().unwrap_or_default())
                .exists())
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(
        bytes <= MAX_COMPONENT_BYTES,
        "it is larger than {} MiB",
        MAX_COMPONENT_BYTES >> 20
    );
    Ok(())
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    #[expect(
        deprecated,
        reason = "the other provider doubles the C code that a source build compiles"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(work)
}

fn failure(verb: &str, source: &str, error: &anyhow::Error) -> Error {
    let message = redact(&format!(
        "cannot {verb} {}: {error:#}",
        excerpt(source, 300)
    ))
    .into_owned();
    Error::new(Code::PluginDownloadFailed, excerpt(&message, 1000)).hint("nothing was changed; a source is https://…/NAME.wasm, git+URL@REVISION#DIRECTORY or REGISTRY/NAME:TAG, and a registry may need `docker login`")
}

/// Downloads a plugin and checks it against the `expected` digest, before anything is compiled or stored.
fn download(source: &str, expected: Option<&str>, env: &Environment) -> Result<Download> {
    let found = if let Some(location) = git::location(source) {
        git::fetch(location, env)
    } else if source.contains("://") && !source.starts_with("oci://") {
        block_on(web::fetch(source))
    } else {
        block_on(oci::pull(source))
    };
    let found = found.map_err(|error| failure("get", source, &error))?;
    let actual = sha256(&found.wasm);
    if let Some(expected) = expected.filter(|expected| {
        !expected
            .trim_start_matches("sha256:")
            .eq_ignore_ascii_case(&actual)
    }) {
        let message = format!(
            "{} has the SHA-256 {actual}, and not {}",
            redact(source),
            excerpt(expected, 80)
        );
        return Err(Error::new(Code::PluginDigestMismatch, message).hint("nothing was installed; if it is meant to have changed, `alp plugin update` shows how").into());
    }
    Ok(found)
}

impl Plugins {
    pub fn fetch(&self, source: &str, sha256: Option<&str>, env: &Environment) -> Result<Plugin> {
        let Download {
            wasm,
            manifest,
            name,
            pinned,
        } = download(source, sha256, env)?;
        let mut plugin = match manifest {
            Some(text) => Plugin::of(Manifest::parse(&text, &redact(source))?, wasm),
            None => self.without_manifest(Plugin::of(
                Manifest::new(&name, "0.0.0", crate::Kind::Evaluator),
                wasm,
            ))?,
        };
        plugin.provenance = Some(Provenance {
            source: source.to_owned(),
            pinned,
        });
        Ok(plugin)
    }

    /// Pushes a plugin to an OCI registry, and returns its reference by digest.
    pub fn push(&self, plugin: &Plugin, reference: &str) -> Result<String> {
        let imports = self.inspect(plugin)?.imports;
        Ok(block_on(oci::push(plugin, imports, reference))
            .map_err(|error| failure("push to", reference, &error))?)
    }
}
