//! The built-in toolchain presets: what each language's tools must be able to write.

mod needs;
mod parts;
mod presets;
mod projects;
mod services;
mod upkeep;

use alp_sdk::toolchain::{Clue, Needs, Preset, Proposal, Toolchain, Upkeep};
use serde::de::IgnoredAny;

const OUTPUT_DIRECTORIES: &str = "__pycache__ _build bin build coverage dist htmlcov node_modules obj out target vendor venv \
    .build .cache .dart_tool .gradle .hypothesis .next .nuxt .svelte-kit .terraform .tox .turbo .venv";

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

    fn upkeep(name: &str, _: IgnoredAny) -> Upkeep {
        upkeep::of(name)
    }

    fn output_directories(_: IgnoredAny) -> Vec<String> {
        OUTPUT_DIRECTORIES
            .split_whitespace()
            .map(str::to_owned)
            .collect()
    }

    fn clues(_: IgnoredAny) -> Vec<String> {
        let paths = [projects::CLUES, services::CLUES].into_iter();
        paths
            .flat_map(str::split_whitespace)
            .map(str::to_owned)
            .collect()
    }

    fn propose(found: &[Clue], _: IgnoredAny) -> Proposal {
        Proposal {
            tests: projects::test_commands(found),
            setup: projects::setup_commands(found),
            services: services::named_in(found),
        }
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
