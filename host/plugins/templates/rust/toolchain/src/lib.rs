//! Lets every sandbox write one tool's caches.

use alp_sdk::toolchain::{Preset, Toolchain};

const PRESET: &str = "{{name}}";

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    caches: Vec<String>,
}

pub struct Plugin;

impl Toolchain for Plugin {
    type Config = Config;

    fn presets(config: Config) -> Vec<Preset> {
        vec![Preset {
            caches: config.caches,
            ..Preset::named(PRESET)
        }]
    }
}

alp_sdk::export_toolchain!(Plugin);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_configured_caches_are_opened() {
        let caches = vec!["~/.cache/tool".into()];
        let presets = Plugin::presets(Config { caches });
        assert_eq!(presets[0].caches, ["~/.cache/tool"]);
    }
}
