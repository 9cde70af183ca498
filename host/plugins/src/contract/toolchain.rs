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

record! {
    pub struct Install {
        pub marker: String,
        pub locked: bool,
        pub command: String,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Needs {
        pub directories: Vec<String>,
        pub manifests: Vec<String>,
        pub installs: Vec<Install>,
        pub relocatable: bool,
        #[component(name = "build-caches")]
        pub build_caches: Vec<String>,
        pub hosts: Vec<String>,
    }
}

record! {
    pub struct LockFile {
        pub name: String,
        pub mend: String,
    }
}

record! {
    pub struct InertKeys {
        pub manifest: String,
        pub keys: Vec<String>,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Upkeep {
        #[component(name = "lock-files")]
        pub lock_files: Vec<LockFile>,
        #[component(name = "inert-keys")]
        pub inert_keys: Vec<InertKeys>,
    }
}

record! {
    pub struct Clue {
        pub path: String,
        pub text: String,
    }
}

record! {
    pub struct TestCommand {
        pub language: String,
        pub run: String,
    }
}

record! {
    pub struct Service {
        pub run: String,
        pub ready: String,
    }
}

record! {
    #[derive(Default)]
    pub struct Proposal {
        pub tests: Vec<TestCommand>,
        pub setup: Vec<String>,
        pub services: Vec<Service>,
    }
}
