//! The generated side of the contract. Each world brings its own export macro.

#![allow(unsafe_code, clippy::all)]

pub use router::alp::plugin::types;

macro_rules! world {
    ($module:ident, $world:literal, $export:literal, $path:literal, { $($shared:tt)* }) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "wit",
                world: $world,
                pub_export_macro: true,
                export_macro_name: $export,
                default_bindings_module: $path,
                generate_unused_types: true,
                additional_derives: [PartialEq, Clone],
                with: { $($shared)* },
            });
        }
    };
}

world!(
    router,
    "router",
    "raw_router",
    "alp_sdk::bindings::router",
    {}
);
world!(toolchain, "guiding-toolchain", "raw_toolchain", "alp_sdk::bindings::toolchain", {
    "alp:plugin/types@0.1.2": crate::bindings::types
});
world!(evaluator, "evaluator", "raw_evaluator", "alp_sdk::bindings::evaluator", {
    "alp:plugin/types@0.1.2": crate::bindings::types
});
world!(adapter, "two-way-adapter", "raw_adapter", "alp_sdk::bindings::adapter", {
    "alp:plugin/types@0.1.2": crate::bindings::types
});
world!(backlog, "backlog", "raw_backlog", "alp_sdk::bindings::backlog", {
    "alp:plugin/types@0.1.2": crate::bindings::types
});
