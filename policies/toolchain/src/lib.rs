//! The built-in toolchain presets: what each language's tools must be able to write.

mod needs;
mod parts;
mod presets;

use alp_sdk::toolchain::{Needs, Preset, Toolchain};
use serde::de::IgnoredAny;

pub struct Builtin;

impl Toolchain for Builtin {
    type Config = IgnoredAny;

    fn presets(_: IgnoredAny) -> Vec<Preset> {
        use presets::{flutter, go, jvm, node, python, rust, xcode};
        vec![flutter(), go(), jvm(), node(), python(), rust(), xcode()]
    }

    fn needs(name: &str, _: IgnoredAny) -> Needs {
        needs::of(name)
    }
}

alp_sdk::export_toolchain!(Builtin);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_read_only_path_lies_inside_a_cache() {
        for preset in Builtin::presets(IgnoredAny) {
            for path in &preset.read_only {
                let inside = |cache: &String| path.starts_with(&format!("{cache}/"));
                assert!(preset.caches.iter().any(inside), "{path}");
            }
        }
    }

    /// Otherwise the tool would look in its usual place while the sandbox opens another.
    #[test]
    fn a_check_keeps_every_variable_that_moves_a_cache() {
        for preset in Builtin::presets(IgnoredAny) {
            for path in preset
                .caches
                .iter()
                .filter_map(|path| path.strip_prefix('$'))
            {
                let name = path.split('/').next().unwrap().to_owned();
                assert!(preset.kept_variables.contains(&name), "{name}");
            }
        }
    }

    #[test]
    fn a_moved_cargo_home_protects_its_programs_too() {
        let rust = presets::rust();
        for path in ["~/.cargo/bin", "$CARGO_HOME/bin", "$CARGO_HOME/config.toml"] {
            assert!(rust.read_only.contains(&path.to_owned()), "{path}");
        }
    }
}
