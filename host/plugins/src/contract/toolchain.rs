//! The types of `wit/toolchain.wit`, which documents them.

use super::Variable;

record! {
    pub struct BuildDirectory {
        pub path: String,
        #[serde(default)]
        pub redirect: Vec<Variable>,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Preset {
        pub name: String,
        pub caches: Vec<String>,
        #[component(name = "read-only")]
        pub read_only: Vec<String>,
        #[component(name = "build-directories")]
        pub build_directories: Vec<BuildDirectory>,
        pub variables: Vec<Variable>,
        #[component(name = "kept-variables")]
        pub kept_variables: Vec<String>,
        pub markers: Vec<String>,
    }
}
