//! The types of `wit/types.wit`, which documents them.

record! {
    pub struct Variable {
        pub name: String,
        pub value: String,
    }
}

enumeration! {
    #[derive(Default)]
    pub enum Access {
        #[component(name = "hidden")]
        Hidden,
        #[default]
        #[component(name = "read")]
        Read,
        #[component(name = "write")]
        Write,
    }
}

enumeration! {
    pub enum Tool {
        #[component(name = "read")]
        Read,
        #[component(name = "edit")]
        Edit,
        #[component(name = "shell")]
        Shell,
        #[component(name = "web")]
        Web,
    }
}

record! {
    pub struct MemoryGrant {
        pub path: String,
        #[serde(default)]
        pub writable: bool,
    }
}
