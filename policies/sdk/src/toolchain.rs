//! What a language's tools must be able to write.

use serde::de::DeserializeOwned;

use crate::Result;
pub use crate::bindings::toolchain::alp::plugin::presets::*;
pub use crate::bindings::toolchain::alp::plugin::project_needs::*;

pub trait Toolchain {
    type Config: DeserializeOwned;

    fn presets(config: Self::Config) -> Vec<Preset>;

    /// What a project of the preset `name` needs besides its tracked files.
    fn needs(_name: &str, _config: Self::Config) -> Needs {
        Needs::default()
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
            use $crate::toolchain::{Needs, Preset, Toolchain, presets_of};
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
            }
            $crate::bindings::toolchain::raw_toolchain!(Export);
        };
    };
}
