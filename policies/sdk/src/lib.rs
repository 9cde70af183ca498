//! Write an alp plugin in Rust: implement one trait, call one macro.
//!
//! The traits are plain Rust, so `cargo test` runs a plugin natively; the macros export it only
//! when it is built for WebAssembly.

pub mod adapter;
pub mod backlog;
pub mod evaluator;
pub mod router;
pub mod toolchain;

#[doc(hidden)]
pub mod bindings;

pub use bindings::types::{Access, MemoryGrant, Tool, Variable};
pub use {serde, serde_json};

/// The message of an error becomes the plugin's answer.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

impl Variable {
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
        }
    }
}

/// Owned copies of `texts`, for the contract's many lists of strings.
pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

#[doc(hidden)]
pub fn parse_config<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| format!("bad config: {error}").into())
}
