//! What a language's tools must be able to write.

use serde::de::DeserializeOwned;

use crate::Result;
pub use crate::bindings::toolchain::alp::plugin::presets::*;

pub trait Toolchain {
    type Config: DeserializeOwned;

    fn presets(config: Self::Config) -> Vec<Preset>;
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
            use $crate::toolchain::{Preset, presets_of};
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
            }
            $crate::bindings::toolchain::raw_toolchain!(Export);
        };
    };
}
