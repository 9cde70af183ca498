//! The toolchain presets that a project needs and the machine has not turned on.

use alp_engine::Engine;
use anyhow::Result;
use serde_json::json;

pub struct Advice {
    pub problem: String,
    pub cure: String,
}

pub fn advice(engine: &Engine) -> Result<Option<Advice>> {
    let wanted = engine.wanted_presets(&engine.toolchain(&engine.project.root)?)?;
    if wanted.is_empty() {
        return Ok(None);
    }
    let reasons: Vec<_> = wanted
        .iter()
        .map(|(name, marker)| format!("{name} ({marker})"))
        .collect();
    let mut all = engine.settings.machine.added_presets.clone();
    all.extend(wanted.into_iter().map(|(name, _)| name));
    let file = engine.home.settings_file();
    Ok(Some(Advice {
        problem: format!(
            "This project needs a toolchain preset that is not on: {}",
            reasons.join(", ")
        ),
        cure: format!(
            "put this in {}: {}",
            file.display(),
            json!({ "toolchain": { "add": all } })
        ),
    }))
}
