//! Which mode was asked for. The router knows which modes exist, and which is the default.

use alp_model::{Code, Error};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{Environment, StateHome, files};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ModeSource {
    Flag,
    Environment,
    Saved,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub name: String,
    pub source: ModeSource,
}

#[derive(Serialize, Deserialize)]
struct SavedMode {
    #[serde(default)]
    version: u32,
    mode: String,
}

/// `--mode`, then `ALP_MODE`, then `alp mode set`. `None` leaves it to a menu or the router.
pub fn choose(flag: Option<&str>, env: &Environment, home: &StateHome) -> Result<Option<Choice>> {
    let (name, source) = match (flag, env.get("ALP_MODE")) {
        (Some(name), _) => (Some(name.to_owned()), ModeSource::Flag),
        (None, Some(name)) => (Some(name.to_owned()), ModeSource::Environment),
        (None, None) => (saved(home)?, ModeSource::Saved),
    };
    Ok(name.map(|name| Choice { name, source }))
}

fn saved(home: &StateHome) -> Result<Option<String>> {
    let file = home.mode_file();
    let Some(text) = files::read_optional_text(&file, 4096)? else {
        return Ok(None);
    };
    let saved: SavedMode = serde_json::from_str(&text).map_err(|error| {
        Error::new(
            Code::InvalidSettings,
            format!("{}: {error}", file.display()),
        )
        .hint("run `alp mode set <mode>` to write it again")
    })?;
    Ok(Some(saved.mode))
}

pub fn save(home: &StateHome, mode: &str) -> Result<()> {
    let mode = mode.to_owned();
    files::write_json(&home.mode_file(), &SavedMode { version: 1, mode })
}
