//! Writes a new plugin project. It gets its own copy of the SDK or the WIT, so it needs no alp package from a registry.

use std::path::Path;

use alp_model::{Code, Error};
use alp_settings::files::write_atomically;
use anyhow::Result;

use super::Language;
use crate::{Kind, Manifest, Plugin};

type Files = &'static [(&'static str, &'static str)];

const TEMPLATES: Files = include!(concat!(env!("OUT_DIR"), "/templates.rs"));
const SDK_SOURCES: Files = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));
const WIT: Files = include!(concat!(env!("OUT_DIR"), "/wit.rs"));
const SDK_MANIFEST: &str = include_str!("../../templates/sdk.toml");

pub fn scaffold(directory: &Path, name: &str, kind: Kind, language: Language) -> Result<()> {
    Manifest::check_name(name)?;
    Plugin::check_name_is_free(name)?;
    let is_empty = || {
        directory
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
    };
    if directory.symlink_metadata().is_ok() && !is_empty() {
        let exists = Error::new(
            Code::PluginDirectoryExists,
            format!("{} already exists", directory.display()),
        );
        return Err(exists.hint("choose another name, or move it away").into());
    }
    let layers = [
        "common/all/".into(),
        format!("common/{kind}/"),
        format!("{language}/all/"),
        format!("{language}/{kind}/"),
    ];
    write_templates(&layers, directory, |text| {
        let text = text
            .replace("{{name}}", name)
            .replace("{{kind}}", kind.as_str());
        text.replace("{{source}}", language.source())
    })?;
    supply_contract(directory, language)
}

pub fn write_templates(
    layers: &[String],
    directory: &Path,
    fill: impl Fn(&str) -> String,
) -> Result<()> {
    for (path, text) in TEMPLATES {
        if let Some(path) = layers.iter().find_map(|layer| path.strip_prefix(layer)) {
            write_atomically(
                &directory.join(path.strip_suffix(".in").unwrap_or(path)),
                fill(text),
            )?;
        }
    }
    Ok(())
}

/// Writes `sdk/` or `wit/` unless the project has one: its copy fixes the version it is built for.
pub fn supply_contract(directory: &Path, language: Language) -> Result<()> {
    let copy = |files: Files, into: &Path| {
        files
            .iter()
            .try_for_each(|(path, text)| write_atomically(&into.join(path), text))
    };
    let sdk = directory.join("sdk");
    let wit = directory.join("wit");
    match language {
        Language::Rust if !sdk.exists() => {
            copy(SDK_SOURCES, &sdk.join("src"))?;
            copy(WIT, &sdk.join("wit"))?;
            write_atomically(&sdk.join("Cargo.toml"), SDK_MANIFEST)
        }
        Language::Python | Language::Js if !wit.exists() => copy(WIT, &wit),
        _ => Ok(()),
    }
}
