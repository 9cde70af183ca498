//! `alp:plugin@0.1.2` as Rust types.
//!
//! They are written out, not generated, because their serde form is the format of fixtures: fields
//! in snake case, cases in kebab case, and defaults. Wasmtime checks them against every component.

// Wasmtime's derives implement its unsafe traits.
#![allow(unsafe_code, clippy::large_enum_variant)]

macro_rules! contract_type {
    ([$($own:tt)*] $($item:tt)*) => {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[derive(wasmtime::component::ComponentType, wasmtime::component::Lift, wasmtime::component::Lower)]
        $($own)*
        $($item)*
    };
}

macro_rules! record {
    ($($item:tt)*) => {
        contract_type!([#[component(record)] #[serde(deny_unknown_fields)]] $($item)*);
    };
}

macro_rules! variant {
    ($($item:tt)*) => {
        contract_type!([#[component(variant)] #[serde(rename_all = "kebab-case")]] $($item)*);
    };
}

macro_rules! enumeration {
    ($($item:tt)*) => {
        contract_type!([
            #[derive(Copy, Eq, Hash)] #[component(enum)] #[repr(u8)] #[serde(rename_all = "kebab-case")]
        ] $($item)*);
    };
}

mod adapter;
mod backlog;
mod conversing;
mod evaluator;
mod router;
mod toolchain;
mod types;

pub use adapter::*;
pub use backlog::*;
pub use conversing::*;
pub use evaluator::*;
pub use router::*;
pub use toolchain::*;
pub use types::*;

pub const VERSION: &str = "alp:plugin@0.1.2";

/// Serializes a contract field that holds JSON in a string as the JSON value itself.
mod embedded_json {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::Value;

    pub fn serialize<S: Serializer>(text: &str, out: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<Value>(text)
            .unwrap_or_default()
            .serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
        Ok(Value::deserialize(input)?.to_string())
    }
}
