//! What a language's tools must be able to write.

use serde::de::DeserializeOwned;

use crate::Result;
pub use crate::bindings::toolchain::alp::plugin::presets::*;
pub use crate::bindings::toolchain::alp::plugin::project_needs::*;
pub use crate::bindings::toolchain::alp::plugin::project_upkeep::*;
pub use crate::bindings::toolchain::alp::plugin::proposals::*;

pub trait Toolchain {
    type Config: DeserializeOwned;

    fn presets(config: Self::Config) -> Vec<Preset>;

    /// What a project of the preset `name` needs besides its tracked files.
    fn needs(_name: &str, _config: Self::Config) -> Needs {
        Needs::default()
    }

    /// How to regenerate the lock files of the preset `name`, and which manifest keys do not affect dependencies.
    fn upkeep(_name: &str, _config: Self::Config) -> Upkeep {
        Upkeep::default()
    }

    /// The names of directories that hold only dependencies or build output, provided that git ignores them.
    fn output_directories(_config: Self::Config) -> Vec<String> {
        Vec::new()
    }

    /// The paths that [`Self::propose`] needs to see.
    fn clues(_config: Self::Config) -> Vec<String> {
        Vec::new()
    }

    /// What `alp init` should write for a project with the files in `found`.
    fn propose(_found: &[Clue], _config: Self::Config) -> Proposal {
        Proposal::default()
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Upkeep {
    fn default() -> Self {
        Self {
            lock_files: Vec::new(),
            inert_keys: Vec::new(),
        }
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Proposal {
    fn default() -> Self {
        Self {
            tests: Vec::new(),
            setup: Vec::new(),
            services: Vec::new(),
        }
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Needs {
    fn default() -> Self {
        Self {
            directories: Vec::new(),
            manifests: Vec::new(),
            installs: Vec::new(),
            relocatable: false,
            build_caches: Vec::new(),
            hosts: Vec::new(),
        }
    }
}

impl Preset {
    /// A preset that opens nothing, to fill in with `..Preset::named("x")`.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            caches: Vec::new(),
            read_only: Vec::new(),
            build_directories: Vec::new(),
            variables: Vec::new(),
            kept_variables: Vec::new(),
            markers: Vec::new(),
        }
    }
}

#[doc(hidden)]
pub fn presets_of<T: Toolchain>(config: &str) -> Result<Vec<Preset>> {
    Ok(T::presets(crate::parse_config(config)?))
}

/// Makes a [`Toolchain`] this component's export.
#[macro_export]
macro_rules! export_toolchain {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            use $crate::toolchain::{Clue, Needs, Preset, Proposal, Toolchain, Upkeep, presets_of};
            struct Export;
            impl $crate::bindings::toolchain::Guest for Export {
                fn names(config: String) -> Vec<String> {
                    let presets = presets_of::<$plugin>(&config).unwrap_or_default();
                    presets.into_iter().map(|preset| preset.name).collect()
                }

                fn resolve(name: String, config: String) -> ::core::result::Result<Preset, String> {
                    let presets = presets_of::<$plugin>(&config).map_err(|e| e.to_string())?;
                    let found = presets.into_iter().find(|preset| preset.name == name);
                    found.ok_or_else(|| format!("there is no preset `{name}`"))
                }

                fn needs_of(name: String, config: String) -> ::core::result::Result<Needs, String> {
                    let config = $crate::parse_config(&config).map_err(|e| e.to_string())?;
                    Ok(<$plugin as Toolchain>::needs(&name, config))
                }

                fn upkeep_of(
                    name: String,
                    config: String,
                ) -> ::core::result::Result<Upkeep, String> {
                    let config = $crate::parse_config(&config).map_err(|e| e.to_string())?;
                    Ok(<$plugin as Toolchain>::upkeep(&name, config))
                }

                fn output_directories(
                    config: String,
                ) -> ::core::result::Result<Vec<String>, String> {
                    let config = $crate::parse_config(&config).map_err(|e| e.to_string())?;
                    Ok(<$plugin as Toolchain>::output_directories(config))
                }

                fn clues(config: String) -> ::core::result::Result<Vec<String>, String> {
                    let config = $crate::parse_config(&config).map_err(|e| e.to_string())?;
                    Ok(<$plugin as Toolchain>::clues(config))
                }

                fn propose(
                    found: Vec<Clue>,
                    config: String,
                ) -> ::core::result::Result<Proposal, String> {
                    let config = $crate::parse_config(&config).map_err(|e| e.to_string())?;
                    Ok(<$plugin as Toolchain>::propose(&found, config))
                }
            }
            $crate::bindings::toolchain::raw_toolchain!(Export);
        };
    };
}
